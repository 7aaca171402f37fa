"""Define what every format's reader returns, and the checks that the readers share."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Literal, TypeVar

import msgspec

from ..model.caveats import Caveat
from ..model.errors import UserError
from ..model.origin import Summary
from ..model.text import some

T = TypeVar("T")
Labels = dict[str, set[str]]  # By a column's title, the different texts in it.


@dataclass
class Timings:
    """One variant's results on one machine, in one case."""

    values: Sequence[float] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)  # Each value's block or process, if it has one.
    rounds: list[str] = field(default_factory=list)
    summary: Summary | None = None
    unit: str | None = "s"  # None where the file does not say.
    has_blocks: bool = False  # Whether blocks mean the same for the file's other variants.
    status: Literal["measured", "failed", "skipped"] = "measured"
    reason: str = ""
    out_of_memory: bool = False
    machine: str = ""
    case: dict[str, Any] = field(default_factory=dict)
    hardware: str = ""
    python: str = ""  # The version that ran the benchmark.
    commit: str = ""
    date: datetime.date | None = None
    caveats: list[Caveat] = field(default_factory=list, compare=False)  # They name their variant.
    labels: Labels = field(default_factory=dict)  # The texts in a long table's other columns.


def shaped(data: Any, kind: type[T]) -> T:
    """Convert parsed JSON to the type `kind`, or raise an error that names the wrong field."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"{error}. Export it again from the tool.") from None


def pick(name: str, entries: Mapping[str, T]) -> T:
    if name not in entries:
        raise absent(name, entries)
    return entries[name]


def absent(name: str, names: Iterable[str]) -> UserError:
    known = list(names)
    near = get_close_matches(name, known[:2000], n=5, cutoff=0.5)
    listed = f"The nearest: {some(map(repr, near), 5)}" if near else ""
    listed = listed or f"It has {some(map(repr, known), 12) or 'none'}"
    return UserError(f"has nothing named {name!r}. {listed}. Set the variant's name to one.")


def amounts(numbers: Iterable[object], what: str) -> list[float]:
    """Return the numbers as floats, or raise if any is not a number, is negative or is too large.

    `what` names the source of the numbers in the error message.
    """
    checked = []
    for number in numbers:
        if not isinstance(number, int | float) or isinstance(number, bool):
            raise UserError(f"{what} holds {number!r:.60}, which is not a number. Export it again.")
        if not 0 <= number < 1e30:  # NaN fails this too.
            raise UserError(f"{what} holds {number!r:.60}, which is out of range. Export it again.")
        checked.append(float(number))
    return checked


def summary(median: object, low: object, high: object, what: str) -> Summary:
    if low is None or high is None:
        return Summary(amounts([median], what)[0])
    middle, first, third = amounts([median, low, high], what)
    return Summary(middle, (first, third))


def day(text: object) -> datetime.date | None:
    """Return the date in a timestamp that begins with the year, or else None.

    Other orders are not read, since a date like 01/02 is ambiguous.
    """
    if found := re.match(r"(\d{4})[-/](\d\d)[-/](\d\d)", str(text)):
        with suppress(ValueError):
            return datetime.date(*map(int, found.groups()))
    return None
