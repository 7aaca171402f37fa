"""Code that runs in the user's process. It uses only the standard library, on Python 3.9+."""
