"""Whether this process can be forked without hanging or crippling the child."""

from __future__ import annotations

import os
import sys
import threading
import time
import warnings
from pathlib import Path

from .meters import children


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About threads; see `is_safe`.
        return os.fork()


def is_safe() -> bool:
    if sys.platform != "linux" or os.environ.get("BENCHPARITY_FORK") == "0":
        return False
    if threading.active_count() > 1:
        return False
    if children.exist():  # A fork would not be their parent, and could not count their work.
        return False
    canary = fork()
    if canary == 0:
        cuda = sys.modules.get("torch.cuda")
        os._exit(1 if cuda and getattr(cuda, "_is_in_bad_fork", bool)() else 0)
    _, status = os.waitpid(canary, 0)
    # Pools that prepare for a fork, like NumPy's OpenBLAS, have now stopped their threads. Any
    # thread that is left, like OpenMP's, is one that a child would wait for in vain.
    return status == 0 and _becomes_single_threaded()


def _becomes_single_threaded() -> bool:
    for _ in range(20):  # A joined thread stays listed for a moment.
        if len(list(Path("/proc/self/task").iterdir())) == 1:
            return True
        time.sleep(0.005)
    return False
