"""The one exception for the user's mistakes, and shared wording for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal, NamedTuple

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
    by_lower_case = {choice.lower(): choice for choice in known}
    # Otherwise "xpu" would be suggested.
    name = "cuda" if name.lower() == "gpu" and "cuda" in by_lower_case else name
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from: {some(by_lower_case.values(), _MOST_LISTED)}." if by_lower_case else ""
