"""Compute the figures, verdicts and caveats that answer a query, as data with no layout."""
