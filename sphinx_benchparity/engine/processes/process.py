"""The runner's end of one launcher or worker process."""

import io
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from ...worker import channel
from ...worker.protocol import Reply, RunnerRequest

_WORKER = Path(channel.__file__).parent
BOOT = _WORKER / "starting" / "boot.py"
_TAIL_BYTES = 8000
_LONGEST_STOPPING = 0.1  # Seconds.
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]")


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
