"""Messages between the runner and a launcher or its worker.

A message is one marked line, so that neither start-up noise nor half a message from a killed
worker can spoil the next. It holds built-in types only.
"""

from __future__ import annotations

import base64
import os
import pickle
from typing import IO, Any

Message = dict[str, Any]

_START, _END = b"<benchparity ", b">\n"
_PROTOCOL = 4  # Known to every interpreter that we support.


def send(stream: IO[bytes], message: Message) -> None:
    stream.write(b"\n" + _START + base64.b64encode(pickle.dumps(message, _PROTOCOL)) + _END)
    stream.flush()


def receive(stream: IO[bytes]) -> Message | None:
    """The next message, or None once the other side is gone."""
    for line in iter(stream.readline, b""):
        if line.startswith(_START) and line.endswith(_END):
            message: Message = pickle.loads(base64.b64decode(line[len(_START) : -len(_END)]))
            return message
    return None


class Channel:
    """Takes over standard input and output, so that user code can reach neither."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)

    def send(self, **message: Any) -> None:
        send(self._outgoing, message)

    def receive(self) -> Message | None:
        return receive(self._incoming)
