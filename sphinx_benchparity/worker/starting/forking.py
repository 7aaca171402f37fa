"""Forks a launcher, and checks that its forks would be as good as new interpreters."""

from __future__ import annotations

import os
import re
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

from ..loaded.watch import open_files
from ..meters import children

# jemalloc, which pyarrow starts, prepares for a fork and does without its thread in the child.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)
# Matches the memory of multiprocessing's Value and Array. A lock holds no state between trials.
_SHARED_MEMORY = rb" rw-s .* (?!/dev/shm/sem\.)/\S+ \(deleted\)$"


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About threads; see `obstacle`.
        return os.fork()


def fork_group() -> int:
    """Fork, put the child in a new process group, and return what `os.fork` does.

    One signal to that group then pauses or kills the child with all its descendants.
    """
    pid = fork()
    with suppress(OSError):  # Parent and child both do this, since either may run first.
        os.setpgid(pid, pid)
    return pid


def reap(pid: int) -> int:
    """Kill a fork's process group, and return the fork's exit status."""
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    with suppress(ChildProcessError):  # The variant's import has told Python to ignore SIGCHLD.
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return 1


def obstacle(open_before: set[str], made: list[Path]) -> str:
    """Return why this launcher cannot safely be forked after importing a variant, or "" if it can.

    `open_before` names the files that were open before that import. `made` lists the files and
    folders that the import made.
    """
    if threads := [t for t in threading.enumerate() if t is not threading.main_thread()]:
        return f"its import left the thread {threads[0].name!r} running"
    if children.exist():  # A fork would not be their parent, and could not count their work.
        return "its import left a child process running"
    if left_open := sorted(open_files() - open_before):
        kind, colon, _ = left_open[0].partition(":[")
        return f"its import left {f'a {kind}' if colon else Path(kind).name} open"
    if existing := [path for path in made if path.exists()]:
        return f"its import made {existing[0].name}, which workers must not share"
    if re.search(_SHARED_MEMORY, Path("/proc/self/maps").read_bytes(), re.MULTILINE):
        return "its import made shared memory"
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
