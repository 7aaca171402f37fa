"""Say how the figures were measured and computed."""

from collections.abc import Iterator, Sequence

from ..model.text import listing
from ..results.rows import Row, grouped, machine_of, varies

_WARM_GPU = (
    "Times are per call, from a batch of calls between two waits for the GPU, with a warm L2 cache"
)
_COLD_GPU = (
    "Times are per call, from the GPU's own events, with the L2 cache overwritten before each call"
)
_CPU = "Times are per call, from a batch of calls"
_PAIRINGS = {"rounds": "round by round", "blocks": "block by block", "none": "by geometric means"}


def method(rows: Sequence[Row]) -> str:
    rows = [row.as_declared for row in rows]
    return " ".join(filter(None, [_figures(rows), *_statistics(rows), _timing(rows)]))


def _figures(rows: Sequence[Row]) -> str:
    means = list(dict.fromkeys(row.metric.title for row in rows if row.metric.by_mean))
    kind = "median" if not means else "mean"
    if means and not all(row.metric.by_mean for row in rows):
        kind = f"median (for {listing(means)}, a mean)"
    if not (compared := [row for row in rows if row.comparison]):
        return f"Each figure is a {kind}."
    baselines = list(dict.fromkeys(row.benchmark.baseline.label for row in compared))
    how = " or ".join(sorted(set(map(_pairing_of, compared))))
    return (
        f"{'Each baseline' if baselines[1:] else baselines[0]} is given as a {kind}. "
        f"Each other variant is that value with its change applied. Changes are estimated {how}."
    )


def _statistics(rows: Sequence[Row]) -> Iterator[str]:
    if any(row.metric.observed for row in rows):
        yield "Percentiles, means and maxima are taken over each block's observations."
    if any(row.metric.measured_in == "first_call" and row.measured for row in rows):
        yield "First calls are one from each block after the first, with any cache on disk warm."
    if any(row.metric.is_error or row.errors for row in rows):
        yield "An output error is the largest that was seen."
    if any(row.out_of_memory for row in rows):
        yield "OOM means out of memory."


def _timing(rows: Sequence[Row]) -> str:
    """Say how calls were timed, unless each trial was one call between two clock readings."""
    timed = [row for row in rows if row.observations and row.metric.measured_in == "timing"]
    users: dict[str, dict[str, None]] = {}
    by_machine = not any(varies(group, _method_of) for group in grouped(timed, machine_of).values())
    for row in timed:
        name = f"on {row.machine}" if by_machine else row.variant.label
        users.setdefault(_method_of(row), {})[name] = None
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


def _pairing_of(row: Row) -> str:
    if not (origin := row.result.origin):
        is_by_block = row.metric.observed or row.metric.by_mean
        return _PAIRINGS["blocks" if is_by_block else "rounds"]
    if row.variant.name in origin.summaries or row.benchmark.baseline.name in origin.summaries:
        return "by the medians that the tool stored"
    return _PAIRINGS[row.pairing]
