"""Copies of the project at a commit or as it is now, each with its own build and caches."""
