"""The light jobs, behind a slow import."""

import time

from harness.jobs.light import makes_cycles, makes_large_buffers, spins

__all__ = ["makes_cycles", "makes_large_buffers", "spins"]

time.sleep(0.3)
