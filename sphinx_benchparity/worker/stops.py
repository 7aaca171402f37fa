"""Defines the ways in which a variant stops, other than by an exception of its own."""

import signal
from collections.abc import Callable, Iterable


class Skip(BaseException):
    """Skips the variant. It is a BaseException, so that `except Exception` lets it through."""


class RefusalError(Exception):
    """A problem that its message explains in full, with no need for a traceback."""


class CommandError(RefusalError):
    """A command failed, and its output says why."""


class NotFoundError(RefusalError):
    """The function, test or case that a variant names does not exist in the loaded code."""


class WrongTestError(NotFoundError):
    """A test cannot be measured as it is declared. The message is shown after the test's name."""


class RunsOnceError(RefusalError):
    """A test cannot be run again in the same process."""


def did_you_mean(name: str, known: Iterable[str], key: Callable[[str], str] = str) -> str:
    """Return "Did you mean ...?" with the name in `known` that is nearest to `name`, or else "".

    Names are compared after `key` is applied to them.
    """
    from difflib import get_close_matches  # Workers need it only once they fail.

    by_key = {key(choice): choice for choice in known}
    close = get_close_matches(key(name), by_key, n=1)
    return f"Did you mean {by_key[close[0]]!r}?" if close else ""


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    return f"was killed by {name}" + (", perhaps for lack of memory" if name == "SIGKILL" else "")
