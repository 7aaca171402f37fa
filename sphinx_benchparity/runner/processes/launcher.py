"""The runner's end of one launcher process."""

import io
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from ...worker import channel
from ...worker.protocol import Exited, Reply, Request

_WORKER = Path(channel.__file__).parent
BOOT = _WORKER / "starting" / "boot.py"
_TAIL_BYTES = 8000
_LONGEST_STOPPING = 0.1  # Seconds.
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]")


class Launcher:
    """Passes on each reply as it comes. Its threads sleep during a trial, unless that prints."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        rank: int,
        inbox: "queue.SimpleQueue[tuple[int, Reply]]",
        echo: Callable[[str], None] | None,
    ) -> None:
        self.process = process
        self.pid = process.pid  # Of whoever answers: the launcher, or its current worker.
        self._deliver: Callable[[Reply], None] = lambda reply: inbox.put((rank, reply))
        self._echo = echo
        self._tail = b""
        self._paused = False
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._drain, daemon=True).start()
        threading.Thread(target=self._await_exit, daemon=True).start()

    def send(self, request: Request) -> None:
        assert self.process.stdin
        self._tail = b""
        with suppress(OSError):  # If it has died, an `Exited` is on its way.
            self._set_paused(False)
            channel.send(self.process.stdin, request)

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
            elif paused:
                psutil.Process(self.pid).suspend()
            else:
                psutil.Process(self.pid).resume()

    def last_output(self) -> str:
        time.sleep(0.1)  # Let the last words through the pipe.
        lines = self._tail.decode(errors="replace").replace("\r", "\n").split("\n")
        return _TERMINAL_CODES.sub("", "\n".join(filter(str.strip, lines[-60:])))

    def current_stack(self) -> str:
        """Where it is stuck, as faulthandler tells it."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.kill(self.pid, signal.SIGUSR1)
                time.sleep(0.3)
        lines = self.last_output().split("\n")
        ours = str(_WORKER), f"{os.sep}_pytest{os.sep}", f"{os.sep}pluggy{os.sep}"
        return "\n".join(line for line in lines if not any(each in line for each in ours))

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as stream:
            while reply := channel.receive(stream):
                self._deliver(reply)

    def _drain(self) -> None:
        assert isinstance(self.process.stderr, io.BufferedReader)
        with self.process.stderr as stream:
            while printed := stream.read1(2**16):
                self._tail = (self._tail + printed[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                if self._echo:
                    self._echo(printed.decode(errors="replace"))

    def _await_exit(self) -> None:
        # The end of the pipe is no sign: a DataLoader's workers may hold it open.
        status = self.process.wait()
        self._listener.join(timeout=0.5)
        self._deliver(Exited(status))
