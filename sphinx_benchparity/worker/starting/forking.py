"""Forking a launcher, and whether its forks would be as good as new interpreters."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

from ..meters import children
from .sharing import Shared

# jemalloc, which pyarrow starts, prepares for a fork and does without its thread in the child.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About threads; see `obstacle`.
        return os.fork()


def fork_group() -> int:
    """The fork leads a process group, so that what it starts is paused and ended with it."""
    pid = fork()
    with suppress(OSError):  # Both do it, since either may run first.
        os.setpgid(pid, pid)
    return pid


def reap(pid: int) -> int:
    """Ends a fork's process group, and gives the fork's exit status."""
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    with suppress(ChildProcessError):  # The variant's import has told Python to ignore SIGCHLD.
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return 1


def obstacle(shared: Shared) -> str:
    """Why it cannot be forked. Empty if it can."""
    if sys.platform != "linux":
        return "only Linux can fork safely"
    if os.environ.get("BENCHPARITY_FORK") == "0":
        return "BENCHPARITY_FORK is 0"
    if threads := [each for each in threading.enumerate() if each is not threading.main_thread()]:
        return f"its import left the thread {threads[0].name!r} running"
    if children.exist():  # A fork would not be their parent, and could not count their work.
        return "its import left a child process running"
    if what_is_shared := shared.obstacle():
        return what_is_shared
    canary = fork()
    if canary == 0:
        cuda = sys.modules.get("torch.cuda")
        os._exit(1 if cuda and getattr(cuda, "_is_in_bad_fork", bool)() else 0)
    if os.waitpid(canary, 0)[1]:
        return "its import started CUDA"
    # Pools that prepare for a fork, like NumPy's OpenBLAS, have now stopped their threads. Any
    # thread that is left, like OpenMP's, is one that a child would wait for in vain.
    for _ in range(20):
        if not (names := _native_threads()):
            return ""
        time.sleep(0.005)  # A joined thread stays listed for a moment.
    if names[0] == Path("/proc/self/comm").read_text().strip():
        return "its import left an unnamed native thread running, as OpenMP does after any work"
    return f"its import left the native thread {names[0]!r} running"


def _native_threads() -> list[str]:
    names = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            if task.name != str(os.getpid()):
                names.append((task / "comm").read_text().strip())
    return [name for name in names if name not in _HARMLESS_THREADS]
