"""End the processes of a measurement, even if the main process is killed outright.

The main process runs this file as a script, and holds a pipe to it. When the pipe closes, the
script kills what is left and deletes the scratch folder. It imports nothing from this package, so
that it starts quickly.
"""

import os
import shutil
import sys
import time
from collections.abc import Collection
from contextlib import suppress

import psutil

MARK = "BENCHPARITY_MEASUREMENT"


def leave_mark(pid: int, mark: str) -> None:
    """Mark a process and its future children, so that `end_processes` can find them.

    The mark is a number stored in RLIMIT_LOCKS, a resource limit that Linux ignores. Unlike an
    environment variable, it reaches even a child that is given another environment.
    """
    if sys.platform == "linux":
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(pid)
            process.rlimit(psutil.RLIMIT_LOCKS, (int(mark), process.rlimit(psutil.RLIMIT_LOCKS)[1]))


def end_processes(sessions: Collection[int], mark: str | None = None) -> None:
    """Kill every process in `sessions`, and those that left their session but carry `mark`."""
    killed: set[psutil.Process] = set()
    for _ in range(20):  # They may fork while we look.
        doomed = [ours for pid in psutil.pids() if (ours := _if_ours(pid, sessions, mark))]
        if not doomed:
            return
        for process in set(doomed) - killed:
            with suppress(psutil.Error):
                doomed += process.children(recursive=True)
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        killed.update(doomed)
        time.sleep(0.001)


def _if_ours(pid: int, sessions: Collection[int], mark: str | None) -> psutil.Process | None:
    with suppress(OSError, psutil.Error):
        session = pid if sys.platform == "win32" else os.getsid(pid)
        if session in sessions or (mark and _has_mark(psutil.Process(pid), mark)):
            process = psutil.Process(pid)
            return process if process.status() != psutil.STATUS_ZOMBIE else None
    return None


def _has_mark(process: psutil.Process, mark: str) -> bool:
    in_limit = sys.platform == "linux" and process.rlimit(psutil.RLIMIT_LOCKS)[0] == int(mark)
    return in_limit or process.environ().get(MARK) == mark


def main(mark: str, scratch: str) -> None:
    sessions: set[int] = set()
    for line in sys.stdin:  # "+pid" when a launcher starts, "-pid" once it is gone.
        (sessions.add if line[0] == "+" else sessions.discard)(int(line[1:]))
    end_processes(sessions, mark)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
