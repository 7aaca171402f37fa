"""The worker of a `command` variant: each trial is a whole process, with all that it starts."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from contextlib import suppress

from . import libc
from .device import Device
from .failures import describe_exit
from .meters import memory
from .meters.clock import Stopwatch
from .protocol import RunTrial, TrialReport
from .trial import CommandError, RefusalError

if sys.platform != "win32":
    import resource

_PR_SET_CHILD_SUBREAPER = 36


class CommandWorker:
    exact_memory = False  # Only sampling from outside can add up a tree of processes.

    def __init__(self, command: list[str]) -> None:
        self._command = command

    def run(self, request: RunTrial) -> TrialReport:
        # Adopt the command's orphans, or their CPU time would be lost.
        libc.call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        stopwatch = Stopwatch(Device())
        stopwatch.start()
        self._execute()
        stopwatch.stop()
        return TrialReport(_largest_process() if request.kind == "memory" else stopwatch.values)

    def _execute(self) -> None:
        try:
            process = subprocess.Popen(
                self._command, stdout=subprocess.DEVNULL, start_new_session=True
            )
        except OSError as error:
            raise RefusalError(
                f"cannot start {self._command[0]!r}: {error.strerror}. "
                "Install it, or correct the command. There is no shell: list each argument."
            ) from None
        status = process.wait()
        if sys.platform != "win32":
            with suppress(OSError):  # What it left running would disturb the next trial.
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                while True:
                    os.waitpid(-process.pid, 0)
        if status:
            raise CommandError(describe_exit(status))


def _largest_process() -> dict[str, float]:
    """The kernel's exact peak. It starts from ours, so it is the command's only if it is higher."""
    if sys.platform != "linux":
        return {}
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    return {"host_memory": peak} if peak > memory.peak() + 2**20 else {}
