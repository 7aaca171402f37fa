"""Build the tables that say where a variant's extra time goes."""

from collections.abc import Iterator, Sequence

from ..analysis.intervals import Estimate
from ..model.record import Profile
from ..model.text import counted, some
from ..results.explanation import Cost, Explanation
from .document import Block, Column, Paragraph, Table, Text, code, remark, strong
from .numbers import Scale, difference
from .places import Places
from .wording import with_error

_OPERATORS_SHOWN = 6
_ACTIVITIES = ("host compute", "kernel launch", "device compute", "copies", "communication")


def as_blocks(explained: Sequence[Explanation]) -> Iterator[Block]:
    places = Places([diff.row for diff in explained])
    for diff in explained:
        yield Paragraph(_introduction(diff, places.name(diff.row)))
        packages, costs = diff.main_packages(), diff.costs()
        if packages[1:]:
            yield _ranking(diff, "Package", packages, len(diff.packages()) > len(packages))
        yield _ranking(diff, "Where", costs, has_rest=len(diff.functions()) > len(costs))
        if calls := diff.calls():  # Their times overlap, since one may call another.
            yield _ranking(diff, "Call, with all that it calls", calls, has_rest=False)
        if diff.own.operators or diff.reference.operators:
            yield _activities(diff)
            yield Paragraph([_operators(diff), _device_unseen(diff)])


def _introduction(diff: Explanation, scope: str) -> Text:
    row, baseline = diff.row, diff.baseline
    assert row.difference
    unclear = " The timing shows no clear difference, so this may be noise."
    profiled = difference(Estimate(diff.extra), "s").value
    timed = difference(Estimate(row.difference.value), "s").value
    return [
        strong(f"{row.variant.label}, compared with {baseline.variant.label}"),
        with_error([row]),
        f"{scope and f' ({scope})'}. The difference per trial is {timed}, and {profiled} under the "
        "profiler, which overstates small functions that are called often. The tables divide up "
        "the latter. A function's own time leaves out the Python functions that it calls.",
        unclear if row.change == "unclear" else "",
    ]


def _name(cost: Cost, diff: Explanation) -> Text:
    if cost.is_new:
        return [code(cost.name), remark(f" (only in {diff.row.variant.label})")]
    if cost.is_remainder:
        return ["The rest of ", code(cost.name)]
    if cost.caller:
        return [code(cost.name), " called from ", code(cost.caller)]
    return [code(cost.name)]


def _ranking(diff: Explanation, what: str, costs: Sequence[Cost], has_rest: bool) -> Table:
    """Build a table of the extra time in each function or package. `what` titles its first column.

    With `has_rest`, add a last line for the extra time that `costs` does not cover.
    """
    scale = Scale.fitting([max((abs(cost.difference) for cost in costs), default=0)], "s")

    def line(name: Text, gap: float) -> list[Text]:
        return [name, [f"{gap / scale.size:+.2f}"]]

    lines = [line(_name(cost, diff), cost.difference) for cost in costs]
    if has_rest:
        lines.append(line(["All others"], diff.extra - sum(cost.difference for cost in costs)))
    return Table([Column(what), Column(scale.titled("Extra per trial"), True)], lines)


def _activities(diff: Explanation) -> Table:
    """Build a table of how the time inside torch divides into compute, copies and so on.

    It gives percentages and not times, since each profile is of one trial, whose times are noisy.
    """

    def share(profile: Profile, name: str) -> Text:
        return [f"{profile.activities.get(name, 0) / (sum(profile.activities.values()) or 1):.0%}"]

    sides = ((diff.baseline, diff.reference), (diff.row, diff.own))
    columns = [Column(row.variant.label, numeric=True) for row, _ in sides]
    lines: list[list[Text]] = [
        [[name], *(share(profile, name) for _, profile in sides)]
        for name in _ACTIVITIES
        if any(name in profile.activities for _, profile in sides)
    ]
    return Table([Column("Share of the time inside torch"), *columns], lines)


def _operators(diff: Explanation) -> str:
    new, old = (sum(side.operators.values()) for side in (diff.own, diff.reference))
    if not (gaps := sorted(diff.operators().items(), key=lambda item: -abs(item[1]))):
        return f"Both make the same {counted(new, 'operator call')} per trial."
    listed = some((f"{name} {gap:+.0f}" for name, gap in gaps), _OPERATORS_SHOWN)
    return f"Operator calls per trial go from {old} to {new}. The counts differ in {listed}."


def _device_unseen(diff: Explanation) -> str:
    record = diff.row.result.record
    for row, profile in ((diff.row, diff.own), (diff.baseline, diff.reference)):
        on_gpu = record and row.run and record.device_of(row.run) != "cpu"
        if on_gpu and profile.operators and "device compute" not in profile.activities:
            return " The profiler could not see into the GPU, so the shares leave out its time."
    return ""
