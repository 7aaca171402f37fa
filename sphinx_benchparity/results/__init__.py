"""Compute the figures, verdicts and caveats that a reader asks for, as data with no layout."""
