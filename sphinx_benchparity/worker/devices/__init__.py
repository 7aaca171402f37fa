"""Waiting for a device and reading its memory, with one file for each library."""
