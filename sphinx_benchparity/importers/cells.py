"""Headers and numbers as people type them into a spreadsheet."""

import re
import unicodedata
from collections.abc import Iterable

from ..model.errors import UserError
from ..model.units import BYTES, SECONDS

_SPELLED_OUT = {"nano": "ns", "micro": "us", "milli": "ms"}
_UNITS = {
    **{name.casefold(): name for name in (*SECONDS, *BYTES)},
    **{f"{p}second{s}": unit for p, unit in _SPELLED_OUT.items() for s in ("", "s")},
    "secs": "s",
    "msec": "ms",
    "usec": "us",
    "mins": "min",
    "byte": "B",
    "bytes": "B",
}
# After an underscore these are as likely a model's size, or the minimum.
_UNSAFE_SUFFIXES = {"h", "d", "b", "min", "day", "days", "week", "weeks"}
_BRACKETED = re.compile(r"(.*?) ?[(\[] ?(?:in )?([^()\[\]]*?) ?[)\]]")
_SUFFIXED = re.compile(r"(.+?)(?: in | ?[/,] ?| )([^ /,]+)")
_NUMBER = re.compile(r"([-+]?)([\d.,][\d.,' ’]*?)((?:e[-+]?\d+)?) ?([^\W\d]*)")  # noqa: RUF001
_GROUPED = r"[1-9]\d{0,2}(?:[%s' ’]\d{3})+"  # noqa: RUF001


def plain(text: str) -> str:
    """Without the differences in case and spacing that no reader would mind."""
    visible = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", text))
    return " ".join(visible.replace("\N{MINUS SIGN}", "-").casefold().split())


def name_key(text: str) -> str:
    return " ".join(re.sub(r"[_-]", " ", plain(text)).split())


def unit_named(text: str) -> str | None:
    return _UNITS.get(plain(text).strip("()[]"))


def split_header(text: str) -> tuple[str, str | None]:
    """The name and the unit in "Time (ms)", "time [ms]" or "time_ms"."""
    key = name_key(text)[:500]
    if (found := _BRACKETED.fullmatch(key)) and (unit := unit_named(found[2])):
        return found[1], unit
    found = _SUFFIXED.fullmatch(key)
    if found and found[2] not in _UNSAFE_SUFFIXES and (unit := unit_named(found[2])):
        return found[1], unit
    return key, None


def looks_numeric(text: str) -> bool:
    return bool(_parts(text))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that some of these numbers can only be read with."""
    marks: set[str] = set()
    for parts in filter(None, map(_parts, texts)):
        readable = [mark for mark in ".," if _digits(parts[2], mark)]
        marks.update(readable if len(readable) == 1 else ())
    return marks


def quantity(text: str, mark: str | None) -> tuple[float, str | None]:
    """The number, and its unit if it has one. With no `mark`, both readings must agree."""
    parts = _parts(text)
    readings = {_digits(parts[2], each) for each in mark or ".,"} - {None} if parts else set()
    if not parts or not readings:
        mixed = f", with {mark!r} as the decimal mark" if parts and mark else ""
        raise UserError(f"{text.strip()!r:.60} is not a number{mixed}. Correct it, or delete it.")
    if len(readings) > 1:
        raise UserError(
            f"{text.strip()!r} may have a decimal mark or a thousands separator. "
            'Give the variant decimal = "." or decimal = ",".'
        )
    number = float(f"{parts[1]}{readings.pop()}{parts[3]}")
    if not 0 <= number < 1e30:
        raise UserError(f"{text.strip()!r:.60} cannot be what a run took. Correct it.")
    if parts[4] and not unit_named(parts[4]):
        raise UserError(f"{text.strip()!r:.60} has an unknown unit. Use s, ms, us, ns or min.")
    return number, unit_named(parts[4])


def _parts(text: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(plain(text).lstrip("'")) if len(text) < 100 else None


def _digits(text: str, mark: str) -> str | None:
    """As Python writes it, if `mark` can be its decimal mark."""
    whole, _, fraction = text.strip().partition(mark)
    grouped = _GROUPED % ("," if mark == "." else ".")
    if not re.fullmatch(rf"\d*|{grouped}", whole) or not re.fullmatch(r"\d*", fraction):
        return None
    digits = re.sub(r"\D", "", whole)
    return f"{digits or 0}.{fraction or 0}" if digits or fraction else None
