"""Meters, which read time, memory, profiles and settings around a timed region."""
