"""Quantities as people type them: "0.3 s", "2MiB", "5%"."""

import math
import re
from collections.abc import Mapping

from .errors import UserError, unknown
from .text import plural, singular

SECONDS: Mapping[str, float] = {
    "ns": 1e-9,
    **dict.fromkeys(["us", "µs", "μs"], 1e-6),
    "ms": 1e-3,
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
    **dict.fromkeys(["week", "weeks"], 7 * 86400),
}
BYTES: Mapping[str, float] = {
    "B": 1,
    "KiB": 2**10,
    "MiB": 2**20,
    "GiB": 2**30,
    "kB": 1e3,
    "MB": 1e6,
    "GB": 1e9,
}
_PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
BYTE_RATES: Mapping[str, float] = {
    **{f"{prefix}B/s": size for prefix, size in _PREFIXES.items()},
    **{f"{prefix}iB/s": 1024**power for power, prefix in enumerate("KMGT", 1)},
}
FLOP_RATES: Mapping[str, float] = {f"{prefix}FLOP/s": size for prefix, size in _PREFIXES.items()}
FRACTIONS: Mapping[str, float] = {"%": 0.01}

# Not compiled here, since most builds read no rate.
_PER_SECOND = r"(?i: ?(?:/|[ _]per[ _]) ?(?:s|sec|second))"
_BYTE_RATE = rf"([kKMGTP]?i?)B(?:ytes?)?{_PER_SECOND}"
_FLOP_RATE = rf"(?i)([kmgtp]?)flop(?:s?{_PER_SECOND}|(?-i:S))"
_COUNT_RATE = rf"(?:([kKMG]) )?(?i:([a-z][a-z_]*?){_PER_SECOND})"
_NO_COUNT = r"[kmgtp]?(i?b|byte|bit|flop)s?|time"  # As in Gb/s, which may mean bits.
_ABBREVIATED = {"it": "iteration", "iter": "iteration", "tok": "token", "img": "image"}

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d.,\s].*?)?\s*")


def split_quantity(text: str) -> tuple[float, str]:
    """Split a quantity into its number and its unit, which may be empty."""
    match = _QUANTITY.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    if not match or not math.isfinite(float(match[1])):
        raise UserError(f"{text!r} is not a number with a unit. Write it like '5%' or '0.3 s'.")
    return float(match[1]), match[2] or ""


def positive_quantity(text: str, units: Mapping[str, float], example: str) -> float:
    """Parse `text` as a quantity above zero, and return it in the base unit of `units`."""
    number, unit = split_quantity(text)
    if not unit:
        raise UserError(f"{text!r} has no unit. Write it like {example!r}.")
    if unit not in units:
        raise UserError(unknown("unit", unit, units))
    if number <= 0:
        raise UserError(f"{text!r} must be above zero.")
    return number * units[unit]


def in_base_unit(number: float, unit: str) -> tuple[float, str]:
    """Convert a quantity to s, B, B/s, FLOP/s, or a count per second like tokens/s."""
    if rate := _rate(unit):
        return number * rate[0], rate[1]
    return (number * SECONDS[unit], "s") if unit in SECONDS else (number * BYTES[unit], "B")


def is_rate(unit: str) -> bool:
    return bool(_rate(unit))


def kind_of(base_unit: str) -> str:
    return {"s": "times", "B": "sizes"}.get(base_unit, f"rates in {base_unit}")


def count_of(base_unit: str) -> str:
    """Return what a rate counts, like "token" for tokens/s."""
    return {"B/s": "byte", "FLOP/s": "flop"}.get(base_unit, singular(base_unit.removesuffix("/s")))


def _rate(unit: str) -> tuple[float, str] | None:
    """Return a rate unit's size and base unit, like (1e9, "B/s") for GB/s, or else None."""
    if found := re.fullmatch(_BYTE_RATE, unit):
        size = BYTE_RATES.get(f"{'k' if found[1] == 'K' else found[1]}B/s")
        return (size, "B/s") if size else None
    if found := re.fullmatch(_FLOP_RATE, unit):
        return _PREFIXES[found[1].upper().replace("K", "k")], "FLOP/s"
    found = re.fullmatch(_COUNT_RATE, unit)
    if not found or re.fullmatch(_NO_COUNT, word := found[2].lower()) or word in SECONDS:
        return None
    count = _ABBREVIATED.get(singular(word), singular(word))
    return _PREFIXES[(found[1] or "").replace("K", "k")], f"{plural(count)}/s"


def convertible_to(unit: str) -> Mapping[str, float]:
    """Return the units of the same kind as `unit`, each with its size in `unit`."""
    for family in (SECONDS, BYTES, BYTE_RATES, FLOP_RATES):
        if unit in family:
            return {name: size / family[unit] for name, size in family.items()}
    return {unit: 1}
