"""Runs a `command` variant. Each trial runs the command once, with any processes that it starts."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from .. import linux
from ..clock import clocks
from ..meters import memory
from ..protocol import RunTrial, SetUp
from ..reports import MemoryReport, RehearsalReport, TimingReport, TrialReport, WarmUpReport
from ..stops import CommandError, RefusalError, describe_exit
from ..trial.calls import ProcessContext
from . import BaseTarget

_PR_SET_CHILD_SUBREAPER = 36


class CommandTarget(BaseTarget):
    def worker(self, request: SetUp, process: ProcessContext) -> CommandWorker:
        return CommandWorker(request.job.command, request.job.prepare)


class CommandWorker:
    exact_memory = False  # Only sampling from outside can add up a tree of processes.

    def __init__(self, command: list[str], prepare: list[str]) -> None:
        self._command, self._prepare = command, prepare
        # Adopt the command's orphans, or their CPU time would be lost.
        linux.call_libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # Not /dev/null, since programs like grep notice that, and skip their work.
        reading, self._output = os.pipe()
        threading.Thread(target=_discard, args=[reading], daemon=True).start()

    def prepare(self) -> None:
        try:
            self._execute(self._prepare, output=None)  # So that a failure shows what it printed.
        except RefusalError as error:
            raise CommandError(f"has a prepare command that {error}") from None

    def leave_case(self) -> str:
        return ""

    def run(self, request: RunTrial) -> TrialReport:
        seconds, usages = self._execute(self._command, self._output)
        if request.kind == "memory":
            return MemoryReport(_largest_process(usages))
        if request.kind == "warmup":
            return WarmUpReport(seconds)
        if request.kind == "rehearsal":
            return RehearsalReport(seconds)
        user, system = sum(u.ru_utime for u in usages), sum(u.ru_stime for u in usages)
        cpu_times = {"user_time": user, "system_time": system} if usages else {}
        return TimingReport({"time": seconds, **cpu_times})

    def _execute(self, command: list[str], output: int | None) -> tuple[float, list[Any]]:
        """Run the command, and return its seconds and a list of resource usages.

        The list has the command's own usage, and that of each process that it left behind.
        """
        started = clocks.timer()
        try:
            process = subprocess.Popen(command, stdout=output, start_new_session=True)
        except OSError as error:
            raise RefusalError(
                f"cannot start {command[0]!r}: {error.strerror}. "
                "Install it, or correct the command. There is no shell: list each argument."
            ) from None
        if sys.platform == "win32":
            process.wait()
            seconds, usages = clocks.timer() - started, []
        else:
            _, status, usage = os.wait4(process.pid, 0)
            seconds, usages = clocks.timer() - started, [usage]
            process.returncode = os.waitstatus_to_exitcode(status)
            with suppress(OSError):  # What it left running would disturb the next trial.
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                while True:
                    usages.append(os.wait4(-process.pid, 0)[2])
        if process.returncode:
            raise CommandError(describe_exit(process.returncode))
        return seconds, usages


def _discard(descriptor: int) -> None:
    while os.read(descriptor, 2**16):
        pass


def _largest_process(usages: list[Any]) -> dict[str, float]:
    """Return the peak memory of the command's largest process, or {} if that is unknown.

    Linux starts a child's peak at its parent's. So unless the command's peak is clearly above this
    worker's peak, it says nothing about the command.
    """
    if sys.platform != "linux":
        return {}
    peak = max(usage.ru_maxrss for usage in usages) * 1024
    return {"host_memory": peak} if peak > memory.peak() + 2**20 else {}
