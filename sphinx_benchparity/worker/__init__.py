"""Holds the code of launchers and workers, the processes in which the user's code runs.

It needs only the standard library, on Python 3.9+. The runner, in `runner/`, starts these processes
and sends them requests.
"""
