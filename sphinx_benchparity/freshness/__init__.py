"""Find what a result depends on, and whether any of that has changed.

Only the module `changes` decides whether a result is out of date.
"""
