"""Runs a project's pytest and asv benchmarks. Only this package imports those tools."""
