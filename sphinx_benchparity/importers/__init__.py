"""Timings that other tools made: one module per format, each recognised by its content."""
