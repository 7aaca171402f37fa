"""Intervals and verdicts, derived from raw samples on every reading."""
