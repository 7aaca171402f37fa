"""The same jobs, behind a slow import."""

import time

from harness.jobs.equals import loops, repeated_loops

__all__ = ["loops", "repeated_loops"]

time.sleep(0.4)
