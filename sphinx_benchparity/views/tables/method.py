"""The note under a table: how its figures were measured and computed."""

from collections.abc import Iterator, Sequence

from ...model.text import listing
from ...results.rows import Row, grouped, machine_of, varies

_WARM_GPU = (
    "Times are per call, from a batch of calls between two waits for the GPU, with a warm L2 cache"
)
_COLD_GPU = (
    "Times are per call, from the GPU's own events, with the L2 cache overwritten before each call"
)
_CPU = "Times are per call, from a batch of calls"
_METHODS = {
    "rounds": "pair the samples of each round",
    "blocks": "compare the two medians in each block",
    "none": "compare geometric means",
}


def method(rows: Sequence[Row]) -> str:
    """What a reader of a table must know of how its figures were measured and computed."""
    return " ".join(
        filter(None, [_figures(rows), *_statistics(rows), timing_method(rows), oom_note(rows)])
    )


def _figures(rows: Sequence[Row]) -> str:
    means = list(dict.fromkeys(row.metric.title for row in rows if row.metric.by_mean))
    kind = "median" if not means else "mean"
    if means and not all(row.metric.by_mean for row in rows):
        kind = f"median (for {listing(means)}, its mean)"
    if all(row.benchmark.has_one_variant for row in rows):
        return f"Each figure is a {kind.replace('its', 'a')}, with its 95% interval."
    gaps = (row.difference for row in rows if row.difference)
    intervals = " Intervals are 95%." * any(gap.bounded and not gap.is_constant for gap in gaps)
    if not (how := sorted({_pairing_of(row) for row in rows if row.ratio})):
        return f"Each figure is a {kind.replace('its', 'a')}.{intervals}"
    others = f"The others follow from their ratios, which {' or '.join(how)}."
    return f"The baseline's figure is its {kind}. {others}{intervals}"


def _statistics(rows: Sequence[Row]) -> Iterator[str]:
    if any(row.metric.observed for row in rows):
        yield "Percentiles, means and maxima are taken over each block's observations."
    if any(row.metric.measured_in == "first_call" and row.measured for row in rows):
        yield "First calls are one from each block after the first, with any cache on disk warm."
    if any(row.metric.is_error or row.errors for row in rows):
        yield "An output error is the largest that was seen."


def oom_note(rows: Sequence[Row]) -> str:
    if not any(row.out_of_memory for row in rows):
        return ""
    unchecked = any(row.had_no_reference for row in rows)
    return "OOM means out of memory." + (" Beside it, outputs are unchecked." if unchecked else "")


def timing_method(rows: Sequence[Row]) -> str:
    """Where that is not one call between two readings of the clock."""
    timed = [row for row in rows if row.observations and row.metric.measured_in == "timing"]
    users: dict[str, dict[str, None]] = {}
    by_machine = not any(varies(own, _method_of) for own in grouped(timed, machine_of).values())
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
        return "pair the blocks" if is_by_block else "pair the trials of each round"
    if row.variant.name in origin.summaries or row.benchmark.baseline.name in origin.summaries:
        return "are those of the medians that the tool stored"
    return _METHODS[row.pairing]
