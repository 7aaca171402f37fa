"""Plot one metric against another, like speed against quality."""

from collections.abc import Sequence

from ...model.text import joined, listing
from ...results.ranking import best_tradeoffs
from ...results.rows import Row, by_metric, by_variant
from ..outputs import error_note
from ..view import View
from .axes import LevelAxis
from .chart import Chart, Panel, Point
from .panels import Colours, change, flaw, panels


def tradeoff(rows: Sequence[Row], colour: Colours, _: View) -> Chart:
    """Plot the first metric across, and the second up."""
    across, up = by_metric(rows)
    axes = LevelAxis(across), LevelAxis(up)

    def point(x: Row, y: Row, best: set[str]) -> Point:
        speed = next((change(row) for row in (x, y) if row.metric.is_speed), "")
        lines = [x.variant.label, speed, error_note([x, y]), flaw(x) or flaw(y)]
        name, text = x.variant.name, "\n".join(filter(None, lines))
        right, high = axes[0].estimate(x), axes[1].estimate(y)
        return Point(text, name, colour[name], x=right, y=high, is_best=name in best)

    shown, sentences = [], []
    for title, panel_rows in panels(rows):
        pairs = [(x, y) for x, y in by_variant(panel_rows).values()]
        lacking = listing([x.variant.label for x, y in pairs if not (x.level and y.level)])
        if pairs := [(x, y) for x, y in pairs if x.level and y.level]:
            best = best_tradeoffs(pairs)
            heading = joined(title, lacking and f"no valid figures for {lacking}")
            shown.append(Panel(heading, [point(x, y, best) for x, y in pairs]))
            labels = listing([x.variant.label for x, _ in pairs if x.variant.name in best])
            sentences += [f"Best trade-offs{title and f' at {title}'}: {labels}."] * bool(labels)
    metric = up[0].metric
    return Chart(
        "tradeoff",
        axes[1].label,
        shown,
        position_label=axes[0].label,
        description=" ".join(sentences),
        from_zero=metric.built_in or metric.is_speed,
        is_share=metric.unit == "%" and all((row.typical or 0) <= 100 for row in up),
    )
