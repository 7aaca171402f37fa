"""Keeps references to the real clocks, since a variant may replace those in `time` while it runs.

They are attributes of an object, because freezegun also replaces them in every module's globals.
"""

import time
from types import SimpleNamespace

clocks = SimpleNamespace(timer=time.perf_counter, monotonic=time.monotonic, date=time.time)
clocks.real_timer, clocks.thread = time.perf_counter, time.thread_time
clocks.skipped_imports = 0.0  # The seconds that preloading has saved this process so far.
