"""Read headers and numbers as people type them into a spreadsheet."""

import re
import unicodedata
from array import array
from collections.abc import Sequence

from ..model.errors import UserError
from ..model.units import BYTES, SECONDS, count_of, in_base_unit, is_rate

NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}

_SPELLED_OUT = {"nano": "ns", "micro": "us", "milli": "ms"}
_UNITS = {
    **{name.casefold(): name for name in (*SECONDS, *BYTES)},
    **{f"{p}second{s}": unit for p, unit in _SPELLED_OUT.items() for s in ("", "s")},
    **{f"{p}{end}": unit for p, unit in _SPELLED_OUT.items() for end in ("s", "sec", "secs")},
    "hrs": "h",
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
_NUMBER = re.compile(r"'*([-+]?)([.,]?\d[\d.,' ’]*?)((?:e[-+]?\d+)?) ?([^\W\d]*)")  # noqa: RUF001
_WITH_SPREAD = re.compile(
    r"(?P<mean>.*?\S) ?(?:±|\+/?-) ?[\d.,]+(?:e-?\d+)? ?(?:%|(?P<unit>[^\W\d]*))"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ’]\d{{3}})+)(?:[{mark}](\d*))?")  # noqa: RUF001
    for mark, other in (".,", ",.")
}
_SIMPLE = {mark: re.compile(rf"\d{{1,20}}(?:[{mark}]\d+)?(?:e-\d+)?") for mark in ".,"}
# In running text, a word is a unit if it is announced, or if it can hardly be anything else.
_ANNOUNCED = re.compile(r"(?:\bin |[(\[]|units?\W+)(\w+)|[,:/_-] ?(\w+)\W*$")
_UNMISTAKABLE = re.compile(
    r"(?<!\d )(?<![^\W_])(ms|ns|μs|[mu]secs?|(?i:(milli|micro|nano)(?:s|secs?|seconds?)))\b"
)
_RATE = re.compile(
    r"""(?xi)(?<![^\W_])(
        (?!(time|latency|duration|runtime)\b)[^\W\d_]+
          \ ?(/|\ (per|each|every|a)\ |_per_)\ ?(s|sec|second)
      | (op|item|it|iter|token|image|img|sample|req|[kmgt]?i?b|[kmgt]?flop)s?\ ?/\ ?([mμun]s|min|h)
      | [kmgt]?flops | [fqrt]ps | [kmg]bps | [kmg]?hz | throughput | bandwidth | speed.?up | cycles
    )(?![^\W_])"""
)
# Any other word before "/s" may name a time, as in "elapsed/s". So it needs the variant's `unit`.
_USUAL_COUNTS = re.compile(
    "byte|flop|token|image|sample|item|iteration|op|operation|req|request|query|step|batch|frame"
    "|row|record|event|message|call|element|sequence|example"
)
_AT_ONCE = 2**12  # Cells, so that their copies take little memory.
_DIGITS_ALIKE = str.maketrans("\0" + "0123456789", "0" + "1" * 10)


def plain(text: str) -> str:
    """Normalise the case, spacing and Unicode form of `text`."""
    usual = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return " ".join(usual.casefold().split())


def name_key(text: str) -> str:
    """Normalise a name for matching: ignore its letter case, and treat `_` and `-` as spaces."""
    return " ".join(re.sub(r"[_-]", " ", plain(text)).split())


def unit_named(text: str) -> str | None:
    return None if text[:1].isdigit() else _UNITS.get(plain(text).strip("()[]"))


def rate_named(text: str) -> str | None:
    """Return the unit if the whole of `text` is a well-known rate, like "GB/s", or else None."""
    unit = " ".join(unicodedata.normalize("NFKC", text[:100]).strip("()[] ").split())
    usual = is_rate(unit) and _USUAL_COUNTS.fullmatch(count_of(in_base_unit(1, unit)[1]))
    return unit if usual else None


def measure_named(text: str) -> str | None:
    """Return the unit of time, size or rate that all of `text` names, if it names one."""
    return unit_named(text) or rate_named(text)


def measure_in_cell(text: str) -> str | None:
    """Return the unit in a cell of a column of units, like "ms" or "Latency (ms)"."""
    return measure_named(text) or split_header(text)[1]


def unit_in(text: str) -> str | None:
    """Return the first unit other than seconds that a title or header mentions, or else None."""
    announced = _ANNOUNCED.findall(plain(text)[:500])
    words = [first or last for first, last in announced if first == "h" or len(first or last) > 1]
    words += [word for word, _ in _UNMISTAKABLE.findall(unicodedata.normalize("NFKC", text))]
    units = (unit_named(word) for word in words)
    return next((unit for unit in units if unit and SECONDS.get(unit) != 1), None)


def rate_in(text: str) -> str | None:
    """Return the part of `text` that suggests a rate or a ratio, like "GB/s" or "speedup".

    Return None if there is no such part.
    """
    found = _RATE.search(unicodedata.normalize("NFKC", text[:500]))
    return found[0] if found else None


def mentions_a_unit(text: str) -> bool:
    return bool(unit_named(text) or rate_in(text))


def split_header(text: str) -> tuple[str, str | None]:
    """Return the name and the unit in "Time (ms)", "time [ms]", "time_ms" or "Fused (GB/s)"."""
    cased = " ".join(unicodedata.normalize("NFKC", text[:500]).split())  # Gb/s is not GB/s.
    if (found := _BRACKETED.fullmatch(cased)) and rate_in(found[2]):
        return name_key(found[1]), rate_named(found[2])
    key = name_key(text)[:500]
    if (found := _BRACKETED.fullmatch(key)) and (unit := unit_named(found[2])):
        return found[1], unit
    found = _SUFFIXED.fullmatch(key)
    if found and found[2] not in _UNSAFE_SUFFIXES and (unit := unit_named(found[2])):
        return found[1], unit
    return key, None


def siblings_of_min(title: str, header: list[str]) -> list[str]:
    """Return the titles in `header` that equal `title` but for another word in place of "min".

    For example, "time (max)" is such a title for "time (min)". It suggests that "min" means the
    minimum, and not minutes.
    """
    before, *after = re.split(r"\bmin\b", name_key(title), maxsplit=1)
    pattern = f"{re.escape(before)}(.+){re.escape(''.join(after))}"
    found = {text: re.fullmatch(pattern, name_key(text)) for text in header if after}
    return [text for text, match in found.items() if match and not unit_named(match[1])]


def looks_numeric(text: str) -> bool:
    return bool(_parts(text))


def needed_marks(texts: list[str]) -> set[str]:
    """Return the decimal marks, out of "." and ",", that the numbers in `texts` must be using.

    For example, "1,5" must use ",". A number like "1,500" could use either, and so adds nothing.
    """
    # With all digits made the same, many numbers reduce to a few shapes. Only a leading 0 matters.
    shapes: set[str] = set()
    for start in range(0, len(texts), _AT_ONCE):
        listed = "\n".join(["", *texts[start : start + _AT_ONCE]]).replace("\n0", "\n\0")
        shapes.update(listed.translate(_DIGITS_ALIKE).split("\n"))
    readings = (_readings(parts[2], ".,") for parts in map(_parts, shapes) if parts)
    return {mark for reading in readings if len(reading) == 1 for mark in reading}


def plain_numbers(texts: list[str], mark: str | None) -> Sequence[float]:
    """Parse `texts` quickly if all are bare numbers with this decimal `mark`. Else return []."""
    if not mark or not re.fullmatch(rf"[0-9eE+{mark}-]*", "".join(texts)):
        return []
    try:
        numbers = array(
            "d", map(float, texts if mark == "." else (text.replace(",", ".") for text in texts))
        )
    except ValueError:
        return []
    return numbers if numbers and 0 <= min(numbers) <= max(numbers) < 1e30 else []


def quantity(text: str, mark: str | None) -> tuple[float, str | None]:
    """Parse a cell like "1.5 ms", and return its number and its unit, which may be None.

    If the decimal `mark` is None, raise for an ambiguous number like "1,500".
    """
    if mark and _SIMPLE[mark].fullmatch(text):  # A fast path, for millions of plain cells.
        return float(text.replace(",", ".")), None
    parts = _parts(text)
    readings = set(_readings(parts[2], mark or ".,").values()) if parts else set()
    if not parts or not readings:
        mixed = f", with {mark!r} as the decimal mark" if parts and mark else ""
        raise UserError(f"{text!r:.60} is not a number{mixed}. Correct it, or delete it.")
    if len(readings) > 1:
        raise UserError(
            f"{text!r} may have a decimal mark or a thousands separator. "
            'Give the variant decimal = "." or decimal = ",".'
        )
    number = float(f"{parts[1]}{readings.pop()}{parts[3]}")
    if not 0 <= number < 1e30:
        raise UserError(f"{text!r:.60} is negative or too large. Correct it.")
    if parts[4] and not unit_named(parts[4]):
        raise UserError(f"{text!r:.60} has an unknown unit. Use s, ms, us, ns or min.")
    return number, unit_named(parts[4])


def _parts(text: str) -> re.Match[str] | None:
    if len(text) >= 100:
        return None
    text = plain(text)
    if found := _WITH_SPREAD.fullmatch(text):  # The unit may follow the spread alone.
        text = found["mean"] + ("" if found["mean"][-1].isalpha() else found["unit"] or "")
    return _NUMBER.fullmatch(text)


def _readings(digits: str, marks: str) -> dict[str, str]:
    """Try each of `marks` as the decimal mark of `digits`, and return the valid readings by mark.

    Each reading is in Python's notation: "1,500" gives {".": "1500.0", ",": "1.500"}.
    """
    found = {mark: _DIGITS[mark].fullmatch(digits.strip()) for mark in marks}
    return {mark: re.sub(r"\D", "", m[1]) + f".{m[2] or 0}" for mark, m in found.items() if m}
