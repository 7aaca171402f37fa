"""Speed-up and efficiency, for a benchmark that sweeps `ranks`."""

from collections.abc import Iterator, Sequence

from ..analysis.comparison import compare
from ..analysis.series import observe
from ..model.declaration import case_text
from ..model.metrics import BUILT_IN
from . import tables
from .blocks import Block, Column, Paragraph, Table, Text, muted
from .rows import Row, grouped, machine_of, varies

_TIME = BUILT_IN["time"]
_METHOD = (
    "Speed-up is a trial's time on the fewest ranks over its time on more, and efficiency is that "
    "per rank added. Both assume that a trial does the same total work on any number of ranks. "
    "Cases are not interleaved, so a change in the machine's speed between them would pass for "
    "scaling. The interval is Welch's, over blocks."
)


def scaling(rows: Sequence[Row]) -> Iterator[Block]:
    timed = [row for row in rows if row.metric.base == "time" and "ranks" in row.values]
    valid = [row for row in timed if row.observations and row.verdict != "invalid"]

    def series(row: Row) -> str:
        others = case_text({key: value for key, value in row.values.items() if key != "ranks"})
        machine = machine_of(row) * varies(rows, machine_of)
        return ", ".join(filter(None, [row.variant.label, others, machine]))

    lines = []
    for own in grouped(valid, lambda row: (row.variant.name, series(row))).values():
        by_ranks = {row.values["ranks"]: row for row in own}
        fewest, *more = (by_ranks[ranks] for ranks in sorted(by_ranks))
        lines += [[[series(row)], *cells] for row in more if (cells := _cells(fewest, row))]
    if lines:
        numeric = (Column(title, numeric=True) for title in ("Ranks", "Speed-up", "Efficiency"))
        yield Table([Column("Variant"), *numeric], lines)
        yield Paragraph([_METHOD], small=True)


def _cells(fewest: Row, row: Row) -> list[Text]:
    assert fewest.case
    assert row.case
    times = (observe(each, row.variant.name, _TIME) for each in (row.case, fewest.case))
    comparison = compare(next(times), next(times), _TIME, "none")
    if not comparison or not (speed_up := comparison.typical.ratio):
        return []
    ranks = fewest.values["ranks"], row.values["ranks"]
    share = speed_up.scaled(ranks[0] / ranks[1])
    interval = [muted(f" ({share.low:.0%} to {share.high:.0%})")] * share.bounded
    return [
        ["{} to {}".format(*ranks)],
        tables.times_text(speed_up),
        [f"{share.value:.0%}", *interval],
    ]
