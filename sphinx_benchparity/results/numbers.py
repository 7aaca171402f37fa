"""Numbers with only the digits that their intervals support."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from ..analysis.comparison import Contrast
from ..analysis.intervals import Estimate

# The least size that each unit is used for, its name, and its size.
Units = list[tuple[float, str, float]]


def _prefixed(unit: str) -> Units:
    """GB/s and TFLOP/s last up to 10,000, since a GPU's figures are known in those."""
    sizes = {"P": 1e15, "T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
    least = {"TB/s": 1e13, "PFLOP/s": 1e16}
    named = ((prefix + unit, size) for prefix, size in sizes.items())
    return [*((least.get(name, size), name, size) for name, size in named), (0, unit, 1)]


def _counted(unit: str) -> Units:
    """For a rate like tokens/s. Empty for any other unit."""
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


@dataclass(frozen=True)
class Scale:
    """One unit for a column or an axis."""

    unit: str
    size: float = 1

    @staticmethod
    def fitting(values: Iterable[float], unit: str) -> "Scale":
        if not (units := _UNITS.get(unit) or _counted(unit)):
            return Scale(unit)
        if not (sizes := [abs(value) for value in values if abs(value) > 1e-13]):
            return Scale(*_UNIT_OF_NOTHING.get(unit, (unit, 1)))
        typical = median(sizes) * (1 + _ROUNDING)
        return next(Scale(name, size) for least, name, size in units if typical >= least)

    def titled(self, title: str) -> str:
        return f"{title} ({self.unit})" if self.unit else title

    def number(self, value: float) -> str:
        return _fixed(value / self.size, _three_digits(value / self.size))

    def quantity(self, value: float) -> str:
        return f"{self.number(value)} {self.unit}".strip()

    def signed(self, estimate: Estimate) -> tuple[str, str, str, str]:
        """The value, the low and high ends, and the half-width."""
        scaled = estimate.scaled(1 / self.size)
        margin = scaled.half_width if scaled.bounded else 0
        decimals = _three_digits(max(abs(scaled.value), margin))
        decimals = max(0, min(decimals, _supported(scaled, decimals)))
        value, low, high = (_fixed(x, decimals, "+") for x in _parts(scaled))
        return value, low, high, _fixed(margin, decimals)


def quantity(value: float, unit: str) -> str:
    return Scale.fitting([value], unit).quantity(value)


def difference(estimate: Estimate, unit: str) -> tuple[str, str, str]:
    """The value and both ends, each signed and with its unit."""
    scale = Scale.fitting([max(abs(estimate.value), _margin(estimate))], unit)
    value, low, high = (f"{text} {scale.unit}".strip() for text in scale.signed(estimate)[:3])
    return value, low, high


def percent(ratio: Estimate) -> tuple[str, str, str]:
    change = ratio.scaled(100, -100)
    tiny = _ROUNDING < max(abs(change.value), _margin(change)) < 0.1
    decimals = (
        2 if tiny or _ROUNDING < _margin(change) < 0.05 else max(0, min(1, _supported(change, 1)))
    )
    value, low, high = (_fixed(x, decimals, "+") + "%" for x in _parts(change))
    return value, low, high


def change(contrast: Contrast, unit: str) -> tuple[str, str, str]:
    """In percent where there is a ratio, and as a difference otherwise."""
    return percent(contrast.ratio) if contrast.ratio else difference(contrast.difference, unit)


def interval(texts: tuple[str, str, str], estimate: Estimate) -> str:
    return f"95% interval {texts[1]} to {texts[2]}" if estimate.bounded else "no interval"


def times(ratio: Estimate) -> tuple[str, str, str]:
    margin = _margin(ratio)
    decimals = 0 if margin >= 3 else 1 if margin >= 0.3 else 3 if _ROUNDING < margin < 0.005 else 2
    if (least := ratio.low if ratio.bounded else ratio.value) < 0.1 or (least < 1 and not decimals):
        decimals = max(decimals, _three_digits(least) - 1)  # No ratio may read as zero.
    value, low, high = (_fixed(x, decimals) for x in _parts(ratio))
    return f"{value}×", low, high


def speedup(factor: Estimate) -> tuple[str, str, str]:
    """From 2×, one decimal is all that a reader wants."""
    if round(factor.value, 2) < 2 or _margin(factor) >= 0.3:
        return times(factor)
    value, low, high = (_fixed(x, 1) for x in _parts(factor))
    return f"{value}×", low, high


def _parts(estimate: Estimate) -> tuple[float, float, float]:
    return estimate.value, estimate.low, estimate.high


def _margin(estimate: Estimate) -> float:
    return estimate.half_width if estimate.bounded else 0


def _supported(estimate: Estimate, otherwise: int) -> int:
    """Decimals that show the half-width to one digit, or to two if it starts with 1 or 2."""
    margin = _margin(estimate)
    return -math.floor(math.log10(margin / 3)) if margin > _ROUNDING else otherwise


def _three_digits(value: float) -> int:
    rounded = float(f"{abs(value):.3g}")
    return max(0, 2 - math.floor(math.log10(rounded))) if _ROUNDING < rounded < math.inf else 0


def _fixed(value: float, decimals: int, sign: str = "") -> str:
    text = f"{value:{sign}.{decimals}f}"
    return text.lstrip("+-") if float(text) == 0 else text
