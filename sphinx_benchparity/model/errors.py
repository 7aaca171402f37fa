"""The exceptions and warnings that users see, and shared wording for their messages."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..worker.stops import did_you_mean
from .masking import shortened
from .text import some

_MOST_LISTED = 12
_LONGEST_MESSAGE = 10_000


class OutOfTimeError(Exception):
    """The time that `--time-limit` allows has passed."""


class UserError(Exception):
    """A wrong call, declaration or input file. Shown as a message, never as a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(shortened(message, _LONGEST_MESSAGE))


class Problem(NamedTuple):
    """A warning in a build, or a finding of a check."""

    subtype: Literal["missing", "stale", "failed", "mismatch", "budget", "claim", "usage"]
    message: str


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, and suggest valid names."""
    return f"unknown {kind} {name!r}. {suggest(name, known)}".strip()


def suggest(name: str, known: Iterable[str]) -> str:
    """Name the known choice that is nearest to `name`, or list the choices if none is near."""
    choices = {choice.lower(): choice for choice in known}
    # Otherwise "xpu" would be suggested.
    name = "cuda" if name.lower() == "gpu" and "cuda" in choices else name
    listed = f"Choose from: {some(choices.values(), _MOST_LISTED)}." if choices else ""
    return did_you_mean(name, choices.values(), str.lower) or listed
