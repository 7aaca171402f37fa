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
    "rounds": "Ratios pair the samples of each round",
    "blocks": "Ratios compare the two medians in each block",
    "none": "Ratios compare geometric means",
}


def method(rows: Sequence[Row]) -> str:
    """What a reader of a table must know of how its figures were measured and computed."""
    has_intervals = all(row.benchmark.has_one_variant for row in rows)
    medians = (
        "Figures are medians, with 95% intervals." if has_intervals else "Figures are medians."
    )
    return " ".join(
        filter(
            None, [medians, *_statistics(rows), timing_method(rows), _pairing(rows), oom_note(rows)]
        )
    )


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


def _pairing(rows: Sequence[Row]) -> str:
    compared = [row for row in rows if row.comparison and not row.metric.is_error]
    told = set(map(_pairing_of, compared))
    if compared and all(row.metric.observed for row in compared):
        told = {"Ratios pair the blocks"}
    if any(
        row.difference and row.difference.bounded and not row.difference.is_constant
        for row in compared
    ):
        caution = "so they need not follow from the medians. Intervals are 95%."
        return f"{'. '.join(sorted(told))}, {caution}"
    return " ".join(f"{each}." for each in sorted(told))


def _pairing_of(row: Row) -> str:
    if not (origin := row.result.origin):
        return "Ratios pair the trials of each round"
    if row.variant.name in origin.summaries or row.benchmark.baseline.name in origin.summaries:
        return "Ratios are those of the medians that the tool stored"
    return _METHODS[row.pairing]
