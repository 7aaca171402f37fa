"""The light jobs, behind an import that is too slow to repeat for every block."""

import time

from harness.jobs.light import makes_cycles, makes_large_buffers, spins

__all__ = ["makes_cycles", "makes_large_buffers", "spins"]

time.sleep(0.3)
