"""The plot of one metric against another, like speed against quality."""

from collections.abc import Iterator, Sequence

from ...model.text import capitalized, listing
from ...results.ranking import best_tradeoffs
from ...results.rows import Row, grouped, labels_of
from .. import wording
from ..document import Block, Paragraph
from ..numbers import Scale
from ..outputs import error_note
from .chart import Chart, Panel, Point
from .panels import Colours, flaw, panels

_KEY = (
    "A filled marker is a best trade-off: no other variant is clearly better in one metric and at "
    "least as good in the other. Bars are 95% intervals."
)


def tradeoff(rows: Sequence[Row], colour: Colours) -> tuple[Chart | None, list[Block]]:
    """The first metric runs across, and the second up. The blocks go under the chart."""
    across, up = grouped(rows, lambda row: row.metric.name).values()
    scales = [
        Scale.fitting((r.typical or 0 for r in own), own[0].metric.unit) for own in (across, up)
    ]
    shown, told, left_out = [], [], []
    for title, own in panels(rows):
        pairs = [(x, y) for x, y in grouped(own, lambda row: row.variant.name).values()]
        left_out += [x for x, y in pairs if not (x.level and y.level)]
        if pairs := [(x, y) for x, y in pairs if x.level and y.level]:
            best = best_tradeoffs(pairs)
            shown.append(Panel(title, list(_points(pairs, best, scales, colour))))
            where = f" at {title}" if title else ""
            labels = [x.variant.label for x, _ in pairs if x.variant.name in best]
            told += [f"Best trade-offs{where}: {listing(labels)}."] if labels else []
    names = listing(labels_of(left_out))
    missing = f"Not drawn where it lacks a valid figure: {names}." if names else ""
    if not shown:
        return None, [Paragraph([missing], small=True)]
    x_label, y_label = (
        f"{scale.titled(capitalized(own[0].metric.title))}, {own[0].metric.better} is better"
        for scale, own in zip(scales, (across, up), strict=True)
    )
    is_share = up[0].metric.unit == "%" and all((row.typical or 0) <= 100 for row in up)
    chart = Chart(
        "tradeoff", y_label, shown, None, x_label, description=" ".join(told), is_share=is_share
    )
    return chart, [Paragraph([f"{_KEY} {missing}".rstrip()], small=True)]


def _points(
    pairs: Sequence[tuple[Row, Row]], best: set[str], scales: Sequence[Scale], colour: Colours
) -> Iterator[Point]:
    for x, y in pairs:
        assert x.level
        assert y.level
        lines = [x.variant.label, _speed(x, y), error_note([x, y]), flaw(x) or flaw(y)]
        yield Point(
            "\n".join(filter(None, lines)),
            colour[x.variant.name],
            x=x.level.scaled(1 / scales[0].size),
            y=y.level.scaled(1 / scales[1].size),
            is_best=x.variant.name in best,
        )


def _speed(*rows: Row) -> str:
    if rows[0].is_baseline:
        return "baseline"
    speeds = (row for row in rows if row.comparison and wording.is_speed(row.metric))
    return next((wording.worded(row).how for row in speeds), "")
