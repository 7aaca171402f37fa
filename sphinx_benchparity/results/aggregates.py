"""Combine several cases or metrics into one figure: aggregates, totals, and scaling over ranks."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..analysis.comparison import compare
from ..analysis.intervals import Contrast, Estimate, geometric_mean, mean_of_estimates
from ..analysis.series import Observation, observe
from ..model.metrics import BUILT_IN
from ..model.text import counted
from .ranking import compared
from .rows import Row, by_variant, case_of, grouped

AGGREGATES = ("max", "min", "range", "mean")
OWN_FIGURES = ("typical", "median")  # The fields that need no baseline.

FIGURES: dict[str, Callable[[Row], Estimate | None]] = {
    "median": lambda row: None if row.median is None else Estimate(row.median),
    "typical": lambda row: None if row.typical is None else Estimate(row.typical),
    "change": lambda row: row.difference,
    "phrase": lambda row: row.difference,
    "speedup": lambda row: row.speedup,
    "ratio": lambda row: row.ratio,
    "percent": lambda row: row.ratio,
    "difference": lambda row: row.difference,
}


class Aggregate(NamedTuple):
    figures: list[Estimate]  # Two for a range, and none if no case has a figure.
    rows: list[Row]  # The rows that went into the figures.
    left_out: list[Row]

    @property
    def coverage(self) -> str:
        """Say how many cases were used, and why the rest were not, like "4 of 6 cases: 2 skipped".

        The text is empty if every case was used.
        """
        if not self.left_out:
            return ""
        causes = Counter(map(_why_left_out, self.left_out)).items()
        total = counted(len(self.rows) + len(self.left_out), "case")
        return f"{len(self.rows)} of {total}: {', '.join(f'{n} {why}' for why, n in causes)}"

    @property
    def leaves_out_only_skipped(self) -> bool:
        """Return whether the only cases missing from the aggregate were skipped on purpose."""
        runs = (row.baseline_run if row.measured else row.run for row in self.left_out)
        return all(run and run.status == "skipped" for run in runs)


def aggregate(rows: Sequence[Row], field: str, how: str) -> Aggregate:
    figures, used, left_out = [], [], []
    for row in rows:
        if row.verdict != "invalid" and (figure := FIGURES[field](row)):
            figures.append(figure)
            used.append(row)
        else:
            left_out.append(row)
    if not figures:
        return Aggregate([], [], left_out)
    if how == "mean":
        mean = geometric_mean if field in ("speedup", "ratio", "percent") else mean_of_estimates
        return Aggregate([mean(figures)], used, left_out)
    least, most = (pick(figures, key=lambda estimate: estimate.value) for pick in (min, max))
    return Aggregate({"min": [least], "max": [most], "range": [least, most]}[how], used, left_out)


def mean_row(rows: Sequence[Row]) -> Row:
    """Return a copy of the first row that holds the mean difference and mean ratio of all rows."""
    assert rows[0].comparison
    ratios = [row.ratio for row in rows if row.ratio]
    difference = mean_of_estimates([row.difference for row in rows if row.difference])
    mean = Contrast(difference, geometric_mean(ratios) if len(ratios) == len(rows) else None)
    return replace(rows[0], comparison=replace(rows[0].comparison, typical=mean))


def add_up(rows: Sequence[Row]) -> bool:
    """Return whether it makes sense to add up the rows' metrics, as a stacked plot does.

    The metrics must share a unit, and no metric may include another, as `time` includes
    `time.encode`. Rates and percentiles never add up.
    """
    metrics = {row.metric.name: row.metric for row in rows}.values()
    has_whole = any(b.base.startswith(f"{a.base}.") for a in metrics for b in metrics)
    are_alike = len({(metric.unit, metric.better, metric.per) for metric in metrics}) < 2
    return are_alike and not has_whole and not any(m.rate_of or m.share for m in metrics)


def totals(rows: Sequence[Row]) -> dict[str, Row]:
    """Return a row for each variant that holds the sum of its metrics, by variant name.

    The rows must be of one case. A variant gets no total if any of its figures is missing.
    """
    sums = {}
    for name, parts in by_variant(rows).items():
        if all(part.level for part in parts):
            tables = [{(o.block, o.round): o.value for o in part.observations} for part in parts]
            shared = [key for key in tables[0] if all(key in table for table in tables)]
            sums[name] = replace(
                parts[0],
                observations=[Observation(sum(t[key] for t in tables), *key) for key in shared],
                given_figure=sum(part.typical or 0 for part in parts),
                caveats=[caveat for part in parts for caveat in part.caveats],
            )
    baseline = sums.get(rows[0].benchmark.baseline.name)
    return {
        name: replace(
            row, comparison=compared(row, baseline) if row.comparison and baseline else None
        )
        for name, row in sums.items()
    }


def _why_left_out(row: Row) -> str:
    if row.verdict == "invalid":
        return "with different outputs"
    if row.comparison:
        return "with no ratio"
    if not (run := row.baseline_run if row.measured else row.run) or run.status == "measured":
        return "not measured"
    cause = "ran out of memory" if run.out_of_memory else run.status
    if row.measured:
        return f"where the baseline {'was skipped' if cause == 'skipped' else cause}"
    return cause


def scalings(rows: Sequence[Row]) -> Iterator[tuple[Row, int, Contrast, Estimate]]:
    """Compare each variant's time at each number of ranks with its time at the fewest ranks.

    Yield (row, fewest ranks, change in time, parallel efficiency) for each comparison.
    """
    timed = [row for row in rows if row.metric.base == "time" and "ranks" in row.values]
    valid = [row for row in timed if row.observations and row.verdict != "invalid"]
    alike = grouped(valid, lambda row: (row.variant.name, case_of(row, "ranks"), row.machine))
    for variant_rows in alike.values():
        by_ranks = {row.values["ranks"]: row.case for row in variant_rows if row.case}
        name, time, fewest = variant_rows[0].variant.name, BUILT_IN["time"], min(by_ranks)
        for ranks in sorted(by_ranks)[1:]:
            more, few = (observe(by_ranks[count], name, time) for count in (ranks, fewest))
            comparison = compare(few, more, time, "none")
            if comparison and (ratio := comparison.typical.ratio):
                row = next(row for row in variant_rows if row.values["ranks"] == ranks)
                yield row, fewest, comparison.typical, ratio.inverse().scaled(fewest / ranks)
