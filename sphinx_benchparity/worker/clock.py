"""Our own references to the clocks, which a variant may replace while it runs.

They are attributes of an object, because freezegun also replaces them in every module's globals.
"""

import time
from types import SimpleNamespace

clocks = SimpleNamespace(timer=time.perf_counter, monotonic=time.monotonic, date=time.time)
clocks.real_timer, clocks.thread = time.perf_counter, time.thread_time
clocks.skipped_imports = 0.0  # The seconds that preloading has saved this process so far.


def take_timer() -> None:
    """Called after a variant's import, so that a simulator can bring a clock of its own."""
    clocks.timer = time.perf_counter
