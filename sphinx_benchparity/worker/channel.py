"""Carries the messages in `protocol` between the runner and a launcher or a worker.

A message is one line with a prefix, so that neither start-up output nor half a message from a
killed worker can corrupt the next message. A large reply goes into a file, and the line holds only
its path.
"""

from __future__ import annotations

import ast
import base64
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from .protocol import FORK_PIPES, RegionEnding, Reply, RunnerRequest
from .reports import TimingReport

KEYBOARD = "BENCHPARITY_KEYBOARD"  # Holds the descriptor or device to read under `run --pdb`.
SCRATCH = "BENCHPARITY_SCRATCH"  # Holds the folder for large replies. The runner deletes it.

_START, _BATCH, _END = b"<benchparity ", b"<batch ", b">\n"
_LONGEST_LINE = 2**16  # Beyond this, a file is about ten times as quick.
_PICKLE_VERSION = 4  # Known to every interpreter that we support.


def send(stream: IO[bytes], message: RunnerRequest | Reply, file: Path | None = None) -> None:
    content = pickle.dumps(message, _PICKLE_VERSION)
    if file and len(content) > _LONGEST_LINE:
        with suppress(OSError):  # On a full disk, send the message in the line.
            file.write_bytes(content)
            content = pickle.dumps(str(file), _PICKLE_VERSION)
    stream.write(b"\n" + _START + base64.b64encode(content) + _END)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """Return the next message, or None once the sender has closed the stream."""
    for line in iter(stream.readline, b""):
        if line.startswith(_BATCH) and line.endswith(_END):
            return TimingReport.from_plain(
                *ast.literal_eval(line[len(_BATCH) : -len(_END)].decode())
            )
        if line.startswith(_START) and line.endswith(_END):
            message = pickle.loads(base64.b64decode(line[len(_START) : -len(_END)]))
            return _load_and_delete(Path(message)) if isinstance(message, str) else message
    return None


def _load_and_delete(file: Path) -> Any:
    content = file.read_bytes()
    file.unlink()
    return pickle.loads(content)


class Channel:
    """A worker's link to the runner, over the pipes that were the worker's stdin and stdout.

    Both streams are redirected, so that user code cannot read requests or print among the replies.
    """

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        self.scratch = Path(os.environ.pop(SCRATCH))
        self.has_keyboard = KEYBOARD in os.environ
        keyboard = os.environ.pop(KEYBOARD, os.devnull)
        source = int(keyboard) if keyboard.isdigit() else os.open(keyboard, os.O_RDONLY)
        os.dup2(source, 0)
        os.close(source)
        os.dup2(2, 1)
        if hasattr(os, "register_at_fork"):  # A child must not keep a dead worker's pipes open.
            os.register_at_fork(after_in_child=self._close)

    @staticmethod
    def open_pipes(path: str) -> list[int]:
        """Open the named pipes for the next fork. The runner holds their other ends open."""
        modes = os.O_RDONLY, os.O_WRONLY, os.O_WRONLY
        return [os.open(f"{path}.{name}", mode) for name, mode in zip(FORK_PIPES, modes)]

    def switch_to(self, requests: int, replies: int, output: int) -> None:
        self._incoming, self._outgoing = os.fdopen(requests, "rb"), os.fdopen(replies, "wb")
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)

    def _close(self) -> None:
        for stream in (self._incoming, self._outgoing):
            with suppress(OSError):
                stream.close()

    def send(self, reply: Reply) -> None:
        reply.pid = os.getpid()
        send(self._outgoing, reply, self.scratch / f"reply-{reply.pid}")

    def send_batch(self, report: TimingReport) -> None:
        """Send the report on a batch of calls as short text, for which Python never calls malloc.

        Pickling the report would rearrange malloc's heap. A function that makes large arrays would
        then pay for page faults in its next ten calls, whereas in a plain loop it pays only at the
        start.
        """
        self._outgoing.write(_BATCH + repr(report.as_plain()).encode() + _END)
        self._outgoing.flush()

    def receive(self) -> Any:
        return receive(self._incoming)

    def await_sample(self) -> None:
        """Ask the runner to sample this process's memory, and wait until it has."""
        self.send(RegionEnding())
        self.receive()
