"""Intervals and verdicts, computed from the raw samples each time a record is read."""
