"""Plain lines. Data goes to standard output, and messages to standard error."""

import re
import sys

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """A label or a reason must not be able to drive the terminal."""
    return _CONTROLS.sub(" ", text)


def say(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)
