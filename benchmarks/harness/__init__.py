"""Measures this tool, beside its peers: `make harness`. docs/accuracy.md shows the results."""
