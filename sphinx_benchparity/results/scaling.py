"""Compute the speed-up and efficiency of a benchmark that sweeps `ranks`."""

from collections.abc import Iterator, Sequence

from ..analysis.comparison import compare
from ..analysis.intervals import Contrast, Estimate
from ..analysis.series import observe
from ..model.metrics import BUILT_IN
from .rows import Row, case_of, grouped


def scalings(rows: Sequence[Row]) -> Iterator[tuple[Row, int, Contrast, Estimate]]:
    """Yield (row, fewest ranks, change in time from the fewest ranks, parallel efficiency)."""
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
