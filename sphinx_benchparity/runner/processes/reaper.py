"""Ends the processes of a measurement, even when the runner is killed outright.

Run as a script, it waits for the runner's end of a pipe to close and then cleans up. It imports
nothing of ours, so it starts quickly.
"""

import os
import shutil
import sys
from collections.abc import Collection
from contextlib import suppress

import psutil

MARK = "BENCHPARITY_MEASUREMENT"


def end_processes(sessions: Collection[int], mark: str | None = None) -> None:
    """Kill these launchers and all they started. The mark finds those that left the session."""
    for _ in range(20):  # They may fork while we look.
        doomed = [process for process in psutil.process_iter() if _ours(process, sessions, mark)]
        if not doomed:
            return
        for process in list(doomed):
            with suppress(psutil.Error):
                doomed += process.children(recursive=True)
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()


def _ours(process: psutil.Process, sessions: Collection[int], mark: str | None) -> bool:
    try:
        session = process.pid if sys.platform == "win32" else os.getsid(process.pid)
        ours = session in sessions or bool(mark and process.environ().get(MARK) == mark)
        return ours and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False


def main(mark: str, scratch: str) -> None:
    sessions: set[int] = set()
    for line in sys.stdin:  # "+pid" when a launcher starts, "-pid" once it is gone.
        (sessions.add if line[0] == "+" else sessions.discard)(int(line[1:]))
    end_processes(sessions, mark)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
