"""A sweep in one sentence: its two ends, and no list of every case."""

from collections import Counter
from collections.abc import Sequence

from ..analysis.intervals import Estimate
from ..model.text import listing
from ..results import numbers
from ..results.rows import Row, case_of
from . import gains
from .document import Text, strong


def across_cases(rows: Sequence[Row]) -> Text:
    """For one variant and metric, in two or more cases that were compared with the baseline."""
    as_gains = all(row.speedup for row in rows) and any(map(gains.is_large_gain, rows))
    return [*(_gains(rows) if as_gains else _changes(rows)), f"{_against_budget(rows)}."]


def _gains(rows: Sequence[Row]) -> Text:
    first, metric = rows[0], rows[0].metric
    worst, *_, best = sorted(rows, key=lambda row: row.speedup.value if row.speedup else 0)

    def end(row: Row) -> Text:
        assert row.speedup
        if row.speedup.value >= 1:
            factor, word = row.speedup, gains.better_word(metric)
        else:
            factor, word = row.speedup.inverse(), gains.worse_word(metric)
        texts = numbers.times(factor)
        unclear = "no clear difference, " if row.change == "unclear" and factor.bounded else ""
        detail = f" at {case_of(row)} ({unclear}{numbers.interval(texts, factor)})"
        return [strong(f"{texts[0]} {word}"), detail]

    what = "" if metric.name == "time" else f" in {metric.title}"
    lead = f"Against {first.benchmark.baseline.label}{what}, {first.variant.label} ranges from "
    return [lead, *end(worst), " to ", *end(best)]


def _changes(rows: Sequence[Row]) -> Text:
    first, relative = rows[0], all(row.ratio for row in rows)

    def estimate(row: Row) -> Estimate:
        chosen = row.ratio if relative else row.difference
        assert chosen
        return chosen

    def end(row: Row) -> Text:
        found = estimate(row)
        texts = numbers.percent(found) if relative else numbers.difference(found, row.metric.unit)
        return [strong(texts[0]), f" at {case_of(row)} ({numbers.interval(texts, found)})"]

    lowest, *_, highest = sorted(rows, key=lambda row: estimate(row).value)
    lead = f"{first.variant.label} differs from {first.benchmark.baseline.label}"
    return [f"{lead} in {first.metric.title} by between ", *end(lowest), " and ", *end(highest)]


def _against_budget(rows: Sequence[Row]) -> str:
    tally = Counter(row.verdict for row in rows if row.verdict)
    if not rows[0].budget or not tally:
        return ""
    parts = [f"{name} in {count}" for name, count in sorted(tally.items(), reverse=True)]
    outcome = f"{listing(parts)} of {len(rows)} cases"
    return f"; against the budget of {rows[0].budget.text}, it is {outcome}"
