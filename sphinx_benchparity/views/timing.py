"""How the times were taken, where that is not one call between two readings of the clock."""

from collections.abc import Sequence

from ..model.text import listing
from ..results.rows import Row

_WARM_GPU = (
    "Times are per call, from a batch of calls between two waits for the GPU, with a warm L2 cache"
)
_COLD_GPU = (
    "Times are per call, from the GPU's own events, with the L2 cache overwritten before each call"
)
_CPU = "Times are per call, from a batch of calls"


def timing_method(rows: Sequence[Row]) -> str:
    timed = [row for row in rows if row.observations and row.metric.measured_in == "timing"]
    users: dict[str, dict[str, None]] = {}
    for row in timed:
        users.setdefault(_method_of(row), {})[row.variant.label] = None
    return " ".join(
        f"{method} ({listing(list(labels))})." if len(users) > 1 else f"{method}."
        for method, labels in users.items()
        if method
    )


def _method_of(row: Row) -> str:
    run, record = row.run, row.result.record
    if not run or not record or not run.calls:
        return ""
    if record.device_of(run) == "cpu":
        return _CPU
    return _COLD_GPU if run.cold_cache else _WARM_GPU
