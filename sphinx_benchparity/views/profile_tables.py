"""The tables that say where a variant's extra time goes."""

from collections.abc import Iterator, Sequence

from ..analysis.intervals import Estimate
from ..model.record import Profile
from ..model.text import counted, some
from ..results.explanation import Cost, Explanation
from .document import Block, Column, Paragraph, Table, Text, code, remark, strong
from .numbers import Scale, difference
from .outputs import with_error
from .places import Places

_PACKAGES_SHOWN = 5
_OPERATORS_SHOWN = 6
_NEGLIGIBLE = 0.01  # Of the largest difference.
_ACTIVITIES = ("host compute", "kernel launch", "device compute", "copies", "communication")


def as_blocks(explained: Sequence[Explanation]) -> Iterator[Block]:
    places = Places([each.row for each in explained])
    for each in explained:
        yield Paragraph(_introduction(each, places.name(each.row)))
        packages, costs = _packages(each), each.costs()
        if packages[1:]:
            yield _ranking(each, "Package", packages, len(each.packages()) > len(packages))
        yield _ranking(each, "Where", costs, has_rest=len(each.functions()) > len(costs))
        explained_alone = {cost.name: 1.1 * cost.difference for cost in costs}
        calls = [
            call for call in each.calls() if call.difference > explained_alone.get(call.name, 0)
        ]
        if calls:  # Their times overlap, since one may call another.
            yield _ranking(each, "Call, with all that it calls", calls, has_rest=False)
        if each.own.operators or each.reference.operators:
            yield _activities(each)
            yield Paragraph([_operators(each), _device_unseen(each)])


def _introduction(each: Explanation, scope: str) -> Text:
    row, baseline = each.row, each.baseline
    assert row.difference
    unclear = " The timing shows no clear difference, so this may be noise."
    profiled, timed = (
        difference(Estimate(gap), "s")[0] for gap in (each.extra, row.difference.value)
    )
    return [
        strong(f"{row.variant.label}, compared with {baseline.variant.label}"),
        with_error([row]),
        f"{scope and f' ({scope})'}. The difference per trial is {timed}, and {profiled} under the "
        "profiler, which overstates small functions that are called often. The tables divide up "
        "the latter. A function's own time leaves out the Python functions that it calls.",
        unclear if row.change == "unclear" else "",
    ]


def _packages(each: Explanation) -> list[Cost]:
    gaps = each.packages()
    largest = sorted(gaps, key=lambda name: -abs(gaps[name]))[:_PACKAGES_SHOWN]
    least = _NEGLIGIBLE * max(map(abs, gaps.values()), default=0)
    return [Cost(name, gap) for name, gap in gaps.items() if name in largest and abs(gap) > least]


def _name(cost: Cost, each: Explanation) -> Text:
    if cost.is_new:
        return [code(cost.name), remark(f" (only in {each.row.variant.label})")]
    if cost.is_remainder:
        return ["The rest of ", code(cost.name)]
    return [code(cost.name), *([remark(" called from "), code(cost.caller)] if cost.caller else [])]


def _ranking(each: Explanation, what: str, costs: Sequence[Cost], has_rest: bool) -> Table:
    """Tabulate the costs. With `has_rest`, a last line has the extra time that they leave."""
    scale = Scale.fitting([max((abs(cost.difference) for cost in costs), default=0)], "s")

    def line(name: Text, gap: float) -> list[Text]:
        return [name, [f"{gap / scale.size:+.2f}"]]

    lines = [line(_name(cost, each), cost.difference) for cost in costs]
    if has_rest:
        lines.append(line(["All others"], each.extra - sum(cost.difference for cost in costs)))
    return Table([Column(what), Column(scale.titled("Extra per trial"), True)], lines)


def _activities(each: Explanation) -> Table:
    """As shares: they come from one trial each, whose times would mostly compare the noise."""

    def share(profile: Profile, name: str) -> Text:
        return [f"{profile.activities.get(name, 0) / (sum(profile.activities.values()) or 1):.0%}"]

    sides = ((each.baseline, each.reference), (each.row, each.own))
    columns = [Column(row.variant.label, numeric=True) for row, _ in sides]
    lines: list[list[Text]] = [
        [[name], *(share(profile, name) for _, profile in sides)]
        for name in _ACTIVITIES
        if any(name in profile.activities for _, profile in sides)
    ]
    return Table([Column("Share of the time inside torch"), *columns], lines)


def _operators(each: Explanation) -> str:
    own, reference = (sum(side.operators.values()) for side in (each.own, each.reference))
    if not (gaps := sorted(each.operators().items(), key=lambda item: -abs(item[1]))):
        return f"Both make the same {counted(own, 'operator call')} per trial."
    listed = some((f"{name} {gap:+.0f}" for name, gap in gaps), _OPERATORS_SHOWN)
    return f"Operator calls per trial go from {reference} to {own}. The counts differ in {listed}."


def _device_unseen(each: Explanation) -> str:
    record = each.row.result.record
    for row, profile in ((each.row, each.own), (each.baseline, each.reference)):
        on_gpu = record and row.run and record.device_of(row.run) != "cpu"
        if on_gpu and profile.operators and "device compute" not in profile.activities:
            return " The profiler could not see into the GPU, so the shares leave out its time."
    return ""
