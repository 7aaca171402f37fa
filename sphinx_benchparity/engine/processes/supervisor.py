"""Starts launchers and builds, and makes sure that no process outlives the measurement."""

import math
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...model.errors import OutOfTimeError
from ...worker.channel import KEYBOARD, SCRATCH
from . import reaper

# These options put a process out of reach of Ctrl-C, and of a kill of our process group.
_APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class Console(NamedTuple):
    """Connects workers to the terminal, for an author who is trying variants out."""

    echo: Callable[[str, str], None]  # Gets a variant's name, and what it has just printed.
    debug: bool  # Whether workers read our standard input, and an exception opens pdb.


class Supervisor:
    def __init__(self, console: Console | None = None, deadline: float = math.inf) -> None:
        """Set the `deadline`, on the monotonic clock, after which no reply is waited for."""
        self.console, self.deadline = console, deadline

    def __enter__(self) -> "Supervisor":
        self.scratch = Path(tempfile.mkdtemp(prefix="benchparity-")).resolve()
        self._mark = str(uuid.uuid4().int >> 68)
        self._reaper = subprocess.Popen(
            [sys.executable, reaper.__file__, self._mark, self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            **_APART,
        )
        self._running: set[subprocess.Popen[bytes]] = set()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            reaper.end_processes([process.pid for process in self._running])  # All at once.
            for process in list(self._running):
                self.end(process)
        finally:
            self._reaper.communicate()

    def start(
        self, command: list[str], environment: Mapping[str, str], folder: Path
    ) -> subprocess.Popen[bytes]:
        environment = {**environment, SCRATCH: str(self.scratch)}
        keyboard = []
        if self.console:
            environment |= {"PYTHONUNBUFFERED": "1"}
        if sys.platform == "win32":  # Its pipes would have a code page that lacks most characters.
            environment |= {"PYTHONIOENCODING": "utf-8"}
            environment |= {KEYBOARD: "CONIN$"} if self.console and self.console.debug else {}
        elif self.console and self.console.debug:
            keyboard = [os.dup(0)]
            environment |= {KEYBOARD: str(keyboard[0])}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self._spawn(command, environment, cwd=folder, pass_fds=keyboard, **pipes)
        for descriptor in keyboard:
            os.close(descriptor)
        return process

    def run(
        self,
        command: list[str],
        environment: Mapping[str, str],
        folder: Path,
        log: IO[str],
        timeout: float,
    ) -> int | None:
        """Run a program to its end. Return its exit status, or None if it timed out."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = self._spawn(command, environment, cwd=folder, **streams)
        try:
            return process.wait(min(timeout, self.deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            if time.monotonic() >= self.deadline:
                raise OutOfTimeError from None
            return None
        finally:
            self.end(process)

    def _spawn(
        self, command: list[str], environment: Mapping[str, str], **options: Any
    ) -> subprocess.Popen[bytes]:
        marked = {**environment, reaper.MARK: self._mark}
        process = subprocess.Popen(command, env=marked, **options, **_APART)
        reaper.leave_mark(process.pid, self._mark)
        self._running.add(process)
        self._tell(f"+{process.pid}\n")
        return process

    def end(self, process: subprocess.Popen[bytes]) -> int:
        """Kill `process` with all that it started, and return its exit status."""
        if process in self._running:
            reaper.end_processes([process.pid])
            process.wait()
            self._running.remove(process)
            self._tell(f"-{process.pid}\n")
            if process.stdin:
                with suppress(OSError):
                    process.stdin.close()
        return process.returncode

    def _tell(self, line: str) -> None:
        assert self._reaper.stdin
        with suppress(OSError):
            self._reaper.stdin.write(line.encode())
