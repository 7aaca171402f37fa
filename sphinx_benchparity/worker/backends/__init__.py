"""Waiting for a device and reading its memory, in one file for each device library."""
