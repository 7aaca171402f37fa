"""The loop of `spin`, behind an import that is too slow to repeat for every block."""

import time

from harness.spin import variant

__all__ = ["variant"]

time.sleep(0.4)
