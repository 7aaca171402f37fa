"""Waits for a device and reads its memory, with one file for each library."""
