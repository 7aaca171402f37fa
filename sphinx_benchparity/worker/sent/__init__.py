"""Rebuilds in a worker the functions that were passed to `measure`.

It also restores the state of the process that called `measure`, like its globals and torch's modes.
"""
