"""Compute intervals and verdicts from the raw samples, each time a record is read."""
