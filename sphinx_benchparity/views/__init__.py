"""Turn results into a document that `render` can write in any format.

This package reads no files and computes no intervals. The package `results` does both.
"""
