"""The same jobs, behind a slow import."""

import time

from harness.jobs.equals import loops, walks_a_set, walks_another_set

__all__ = ["loops", "walks_a_set", "walks_another_set"]

time.sleep(0.4)
