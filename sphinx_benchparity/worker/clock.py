"""Keeps references to the real clock functions, since a variant may replace them in `time`.

The references are attributes of an object, and not globals, because the library freezegun also
replaces clock functions in every module's globals.
"""

import time
from types import SimpleNamespace

clocks = SimpleNamespace(timer=time.perf_counter, monotonic=time.monotonic, date=time.time)
clocks.real_timer, clocks.thread = time.perf_counter, time.thread_time
clocks.skipped_imports = 0.0  # The seconds saved so far by the launcher's early imports.
