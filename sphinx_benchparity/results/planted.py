"""Define the self-test of `benchparity doctor`, and check its results.

The test measures differences of known size, like twice the work or a leak of 1 MiB.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..analysis.comparison import Comparison, compare
from ..analysis.intervals import Estimate
from ..analysis.series import observe
from ..model.caveats import Amount
from ..model.metrics import BUILT_IN, Metric
from ..model.record import Record
from .comparing import why_unreadable

_MIB = 2**20
_PEAK, _LEAK = 256 * _MIB, _MIB
_LEEWAY = 0.15  # Relative, for times. A real fault is severalfold, and mere load must not fail.
_LEEWAY_IN_NOISE = 0.4  # For a ratio whose interval contains the planted one.
_LEEWAY_FOR_SHORT_CALLS = 0.3
_LEEWAY_FOR_MEMORY = 0.05

# The parameters of each variant, the baseline first.
TIMES: dict[str, dict[str, Any]] = {
    "base": {"effect": "work", "times": 10, "waits": True},
    "same": {"effect": "work", "times": 10, "waits": True},
    "double": {"effect": "work", "times": 20, "waits": True},
    "queued": {"effect": "work", "times": 10, "waits": False},
    "short": {"effect": "short_call"},
}
MEMORY: dict[str, dict[str, Any]] = {
    "base": {"effect": "memory", "peak": 2 * _LEAK, "leak": 0},
    "more": {"effect": "memory", "peak": 2 * _LEAK + _PEAK, "leak": _LEAK},
}
_RATIOS = {
    "same": ("no difference", 1),
    "double": ("a time ratio", 2),
    "queued": ("queued work", 1),
}


Reading = Amount | Estimate | str  # An estimate is a ratio.


class Check(NamedTuple):
    name: str
    device: str
    expected: Reading
    got: Reading
    ok: bool
    library: str


def checks_of(record: Record, library: str) -> Iterator[Check]:
    """Yield a `Check` for each known effect, which says whether the record measured it correctly.

    The record must hold the variants in `TIMES`, or those in `MEMORY`.
    """
    runs = record.cases[0].runs
    if failures := [run.reason for run in runs.values() if run.status != "measured"]:
        yield Check("measuring", record.device, "a result", failures[0], False, library)
        return
    queues = record.device != "cpu" or library == "JAX"
    found = _memory(record) if "more" in runs else _times(record, queues)
    for name, expected, got, ok in found:
        yield Check(name, record.device, expected, got, ok, library)


def _times(record: Record, queues: bool) -> Iterator[tuple[str, Reading, Reading, bool]]:
    case = record.cases[0]
    for variant, (name, planted) in _RATIOS.items():
        if variant == "queued" and not queues:
            continue
        comparison = _compared(record, variant, BUILT_IN["time"])
        assert comparison
        ratio = comparison.typical.ratio
        is_inside = ratio and ratio.low <= planted <= ratio.high
        leeway = _LEEWAY_IN_NOISE if is_inside else _LEEWAY
        is_right = bool(ratio and _is_near(ratio.value, planted, leeway))
        yield name, Estimate(planted), ratio or "no time at all", is_right
    measured, reference = (  # Take minima, since the reference takes longer and meets more stalls.
        min(sample.values[metric] for sample in case.timing if sample.variant == "short")
        for metric in ("time", "reference")
    )
    times = Amount(reference, "s"), Amount(measured, "s")
    yield "a short call", *times, _is_near(measured, reference, _LEEWAY_FOR_SHORT_CALLS)


def _memory(record: Record) -> Iterator[tuple[str, Reading, Reading, bool]]:
    where = "host" if record.device == "cpu" else "gpu"
    effects = [("a memory peak", f"{where}_memory", _PEAK), ("a leak", f"{where}_leak", _LEAK)]
    if record.device == "mps" or why_unreadable(BUILT_IN[f"{where}_memory"], record.cases[0]):
        del effects[0]  # There is no peak to check.
    for name, metric, planted in effects:
        comparison = _compared(record, "more", BUILT_IN[metric])
        size = comparison.typical.difference.value if comparison else 0
        got: Reading = Amount(size, "B") if comparison else "no reading"
        yield name, Amount(planted, "B"), got, _is_near(size, planted, _LEEWAY_FOR_MEMORY)


def _compared(record: Record, variant: str, metric: Metric) -> Comparison | None:
    baseline, samples = (observe(record.cases[0], name, metric) for name in ("base", variant))
    return compare(baseline, samples, metric)


def _is_near(value: float, planted: float, leeway: float) -> bool:
    return 1 / (1 + leeway) <= value / planted <= 1 + leeway if planted else False
