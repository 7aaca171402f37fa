"""Format numbers with only the digits that their intervals support."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..analysis.intervals import Estimate
from ..model.caveats import Amount
from ..model.units import convertible_to

# Each entry has the smallest value that a unit is used for, the unit's name, and its size.
Units = list[tuple[float, str, float]]


def _prefixed(unit: str) -> Units:
    """List the SI multiples of a unit, each with the smallest value that it is used for.

    GB/s and TFLOP/s are used up to 10,000, because GPUs' specifications are quoted in those units.
    """
    sizes = {"P": 1e15, "T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
    least = {"TB/s": 1e13, "PFLOP/s": 1e16}
    named = ((prefix + unit, size) for prefix, size in sizes.items())
    return [*((least.get(name, size), name, size) for name, size in named), (0, unit, 1)]


def _counted(unit: str) -> Units:
    """List the multiples (k, M, G) of a rate like tokens/s. Return [] for any other unit."""
    if not re.fullmatch(r"[a-z]\w+s/s", unit):
        return []
    return [(1e9, f"G {unit}", 1e9), (1e6, f"M {unit}", 1e6), (1e4, f"k {unit}", 1e3), (0, unit, 1)]


_UNITS: dict[str, Units] = {
    "s": [(1, "s", 1), (1e-3, "ms", 1e-3), (1e-6, "µs", 1e-6), (0, "ns", 1e-9)],
    "B": [(10 * 2**30, "GiB", 2**30), (2**17, "MiB", 2**20), (0, "KiB", 2**10)],
    "B/s": _prefixed("B/s"),
    "FLOP/s": _prefixed("FLOP/s"),
}
_UNIT_OF_NOTHING = {"s": ("s", 1), "B": ("MiB", 2**20)}
_ROUNDING = 1e-9
_SMALLEST_WRITTEN_OUT = 1e-4


class Written(NamedTuple):
    """Holds an estimate as text. With no interval, `low` and `high` are empty."""

    value: str
    low: str
    high: str

    @property
    def ends(self) -> str:
        """Return the interval, like "1.2 to 1.4", or "" if both ends print the same."""
        return f"{self.low} to {self.high}" if self.low != self.high else ""


def written(estimate: Estimate, text_of: Callable[[float], str]) -> Written:
    low, high = map(text_of, (estimate.low, estimate.high)) if estimate.bounded else ("", "")
    return Written(text_of(estimate.value), low, high)


@dataclass(frozen=True)
class Scale:
    """Formats the values of one column or axis in one unit."""

    unit: str
    size: float = 1
    digits: int = 3  # Significant digits.
    base_unit: str = ""  # Set if the values are so far apart that each needs a unit of its own.

    @staticmethod
    def fitting(values: Iterable[float], unit: str, wanted: str = "") -> "Scale":
        """Return a scale whose unit makes the values easy to read, like ms for times near 0.01 s.

        The largest value decides the unit, but the next smaller unit is taken if other values would
        fall below 0.1. A `wanted` unit overrides this choice.
        """
        if wanted:
            return Scale(wanted, convertible_to(unit)[wanted])
        if not (units := _UNITS.get(unit) or _counted(unit)):
            return Scale(unit)
        if not (sizes := [abs(value) * (1 + _ROUNDING) for value in values if value]):
            return Scale(*_UNIT_OF_NOTHING.get(unit, (unit, 1)))
        least, most = min(sizes), max(sizes)
        (_, name, size), *smaller = (choice for choice in units if most >= choice[0])
        if smaller and least < size / 10 < most < 10_000 * smaller[0][2]:
            _, name, size = smaller[0]
        return Scale(name, size, base_unit=unit if least < min(size, most) / 100 else "")

    def titled(self, title: str) -> str:
        return f"{title} ({self.unit})" if self.unit and not self.base_unit else title

    def for_axis(self) -> "Scale":
        return replace(self, base_unit="")

    def telling_apart(self, pairs: Sequence[tuple[float, float]]) -> "Scale":
        """Return the scale with enough digits to print the values in each pair differently."""
        pairs = [(a, b) for a, b in pairs if not math.isclose(a, b, rel_tol=10 * _ROUNDING)]
        scale = self
        while any(scale.number(a) == scale.number(b) for a, b in pairs):
            scale = replace(scale, digits=scale.digits + 1)
        return scale

    def number(self, value: float) -> str:
        """Format a value for a table cell, leaving out the unit if the column's title shows it."""
        if self.base_unit:
            return self.quantity(value)
        return _fixed(value / self.size, _decimals(value / self.size, self.digits))

    def quantity(self, value: float) -> str:
        scale = Scale.fitting([value], self.base_unit) if self.base_unit else self
        return f"{replace(scale, digits=self.digits).number(value)} {scale.unit}".strip()

    def signed(self, estimate: Estimate, suffix: str = "") -> Written:
        """Format a difference and its interval in this scale's unit, with plus or minus signs."""
        if self.base_unit:
            return difference(estimate, self.base_unit)
        scaled = estimate.scaled(1 / self.size)
        decimals = _decimals(max(abs(scaled.value), _margin(scaled)), self.digits)
        decimals = max(0, min(decimals, _supported(scaled, decimals)))
        return written(scaled, lambda x: f"{_fixed(x, decimals, '+')} {suffix}".strip())


def quantity(value: float, unit: str) -> str:
    return Scale.fitting([value], unit).quantity(value)


def gibibytes(size: int | None) -> str:
    """Format the memory of a machine or a GPU. Empty if it is unknown."""
    return f"{size / 2**30:.0f} GiB" if size else ""


def exact(value: float) -> str:
    """Format a number as one would write it in a TOML file, like 1e-5 and not 1e-05."""
    return f"{value:g}".replace("e-0", "e-")


def error(value: float, is_share: bool) -> str:
    """Format the size of the error in a variant's output, to two significant digits.

    A relative error (`is_share`) becomes a percentage, unless it is very small or very large.
    """
    rounded = float(f"{value:.2g}")
    return f"{100 * rounded:g}%" if is_share and 1e-3 <= rounded < 100 else exact(rounded)


def amount(given: Amount) -> str:
    """Format a number in a caveat."""
    if given.unit == "%":
        return _fixed(given.value, 0, "+" if given.signed else "") + "%"
    if given.signed:
        return difference(Estimate(given.value), given.unit).value
    return quantity(given.value, given.unit) if given.unit else f"{given.value:.10g}"


def difference(estimate: Estimate, unit: str, figure: float = 0) -> Written:
    """Format a difference and its interval, with signs and a unit.

    `figure` is the value that the difference is shown beside. Both get the same unit, unless they
    are too far apart in size.
    """
    scale = Scale.fitting([max(abs(estimate.value), _margin(estimate)), figure], unit)
    if scale.base_unit:
        return difference(estimate, unit)
    shown_unit = "points" if unit == "%" else scale.unit  # "%" would read as a relative change.
    return scale.signed(estimate, shown_unit)


def percent(ratio: Estimate) -> Written:
    change = ratio.scaled(100, -100).without_noise(100 * _ROUNDING)
    margin = _margin(change)
    is_tiny = _ROUNDING < max(abs(change.value), margin) < 0.1 or _ROUNDING < margin < 0.05
    decimals = 2 if is_tiny else max(0, min(1, _supported(change, 1)))
    return written(change, lambda x: f"{_fixed(x, decimals, '+')}%")


def is_clear(estimate: Estimate, no_change: float) -> bool:
    """Return whether the estimate's interval excludes `no_change`."""
    noise = _ROUNDING * no_change
    return estimate.low > no_change + noise or estimate.high < no_change - noise


def times(ratio: Estimate) -> Written:
    margin = _margin(ratio)
    decimals = 0 if margin >= 3 else 1 if margin >= 0.3 else 2
    decimals += _ROUNDING < margin < 0.005 and ratio.value < 1.5
    if ratio.value >= 10:
        decimals = min(decimals, int(ratio.value < 100 and margin > _ROUNDING * ratio.value))
    if ratio.value < 0.1 or (ratio.value < 1 and not decimals):
        decimals = max(decimals, _decimals(ratio.value, 2))
    if ratio.bounded and not ratio.is_constant:
        are_alike = _fixed(ratio.low, decimals) == _fixed(ratio.high, decimals)
        decimals += are_alike or (not decimals and 1 < ratio.low < 1.5)
    while is_clear(ratio, 1) and float(_fixed(ratio.value, decimals)) == 1:
        decimals += 1
    return _factor(ratio, decimals)


def speedup(factor: Estimate) -> Written:
    """Format a speed-up and its interval, like "1.60×". From 2× on, use at most one decimal."""
    is_small = round(factor.value, 2) < 2
    return times(factor) if is_small or _margin(factor) >= 0.3 else _factor(factor, 1)


def _factor(ratio: Estimate, decimals: int) -> Written:
    texts = written(ratio, lambda x: _fixed(x, decimals))
    return texts._replace(value=f"{texts.value}×")


def _margin(estimate: Estimate) -> float:
    return estimate.half_width if estimate.bounded else 0


def _supported(estimate: Estimate, otherwise: int) -> int:
    """Return how many decimals the estimate's interval justifies, or `otherwise` if it has none.

    They show the interval's half-width to one significant digit, or to two if it starts with 1 or
    2.
    """
    margin = _margin(estimate)
    if margin > _ROUNDING * abs(estimate.value):
        return -math.floor(math.log10(margin / 3))
    return otherwise


def _decimals(value: float, digits: int = 3) -> int:
    """Return how many decimals show `value` to that many significant digits."""
    rounded = float(f"{abs(value):.{digits}g}")
    return max(0, digits - 1 - math.floor(math.log10(rounded))) if 0 < rounded < math.inf else 0


def _fixed(value: float, decimals: int, sign: str = "") -> str:
    """Format a value with this many decimals, or with more if it would otherwise print as zero.

    A very small value gets an exponent.
    """
    if not value:
        return f"{0:.{decimals}f}"
    text = f"{value:{sign}.{decimals}f}"
    if float(text) and abs(value) >= _SMALLEST_WRITTEN_OUT:
        return text
    digits = max(1, decimals + 1 + math.floor(math.log10(abs(value))))
    return f"{value:{sign}.{digits}g}".replace("e-0", "e-")
