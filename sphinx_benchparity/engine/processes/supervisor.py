"""Start single processes and talk to them, and make sure that none outlives the measurement."""

import io
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from ...model.errors import OutOfTimeError
from ...worker import channel
from ...worker.channel import KEYBOARD, SCRATCH
from ...worker.protocol import Reply, RunnerRequest
from . import reaper

_WORKER = Path(channel.__file__).parent
BOOT = _WORKER / "starting" / "boot.py"
_TAIL_BYTES = 8000
_LONGEST_STOPPING = 0.1  # Seconds.
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]")
# These options put a process out of reach of Ctrl-C, and of a kill of our process group.
_APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class Console(NamedTuple):
    """Connects workers to the terminal, so that a user can see their output and debug them."""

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


class ProcessHandle:
    """Sends requests to one process, and passes on each reply as it comes.

    The threads that do this sleep during a trial, unless the trial prints.
    """

    def __init__(
        self,
        pid: int,
        pipes: tuple[Any, Any, Any],
        deliver: Callable[[Reply | None], None],
        echo: Callable[[str], None] | None = None,
    ) -> None:
        """Start reading the `pipes`, which carry requests, replies and printed output.

        `deliver` gets each reply, and None when the process has ended.
        """
        self.pid = pid
        self._requests: IO[bytes] = pipes[0]
        self._tail = b""
        self._paused = False
        threading.Thread(target=_listen, args=(pipes[1], deliver), daemon=True).start()
        threading.Thread(target=self._drain, args=(pipes[2], echo), daemon=True).start()

    def send(self, request: RunnerRequest) -> None:
        self._tail = b""
        with suppress(OSError):  # A dead process is noticed when its replies end.
            self._set_paused(False)
            channel.send(self._requests, request)

    def hang_up(self) -> None:
        with suppress(OSError):
            self._requests.close()

    def pause(self) -> None:
        """Stop the worker, its threads and its children, until the next request."""
        self._set_paused(True)
        deadline = time.monotonic() + _LONGEST_STOPPING
        with suppress(psutil.Error):  # Its other threads run on until one has taken the signal.
            worker = psutil.Process(self.pid)
            while worker.status() != psutil.STATUS_STOPPED and time.monotonic() < deadline:
                time.sleep(0.0001)

    def _set_paused(self, paused: bool) -> None:
        if paused == self._paused:
            return
        self._paused = paused
        with suppress(OSError, psutil.Error):
            if sys.platform != "win32":
                os.killpg(os.getpgid(self.pid), signal.SIGSTOP if paused else signal.SIGCONT)
                return
            worker = psutil.Process(self.pid)
            for process in (worker, *worker.children(recursive=True)):
                with suppress(psutil.Error):
                    (process.suspend if paused else process.resume)()

    def last_output(self) -> str:
        time.sleep(0.1)  # Let the last output come through the pipe.
        lines = self._tail.decode(errors="replace").replace("\r", "\n").split("\n")
        if len(self._tail) == _TAIL_BYTES:  # It may start in the middle of a secret.
            lines[0] = re.sub(r"^\S{0,200}", "…", lines[0])
        return _TERMINAL_CODES.sub("", "\n".join(filter(str.strip, lines[-60:])))

    def current_stack(self) -> str:
        """Return the stack of a stuck process, from faulthandler, without our frames."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.kill(self.pid, signal.SIGUSR1)
                time.sleep(0.3)
        lines = self.last_output().split("\n")
        ours = str(_WORKER), f"{os.sep}_pytest{os.sep}", f"{os.sep}pluggy{os.sep}"
        return "\n".join(line for line in lines if not any(path in line for path in ours))

    def _drain(self, output: io.BufferedReader, echo: Callable[[str], None] | None) -> None:
        with output:
            while printed := output.read1(2**16):
                self._tail = (self._tail + printed[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                if echo:
                    echo(printed.decode(errors="replace"))


def _listen(replies: IO[bytes], deliver: Callable[[Reply | None], None]) -> None:
    with replies:
        while reply := channel.receive(replies):
            deliver(reply)
    deliver(None)
