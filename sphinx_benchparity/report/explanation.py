"""Where a variant's extra time goes: its profile less the baseline's."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..model.errors import UserError, some
from ..model.record import Profile
from .blocks import Block, Column, Paragraph, Table, Text, code, counted, strong
from .numbers import Scale, quantity
from .rows import Row, grouped, scopes

_FUNCTIONS_SHOWN = 8
_PACKAGES_SHOWN = 5
_OPERATORS_SHOWN = 6
_NEGLIGIBLE = 0.01  # Of the largest difference.
_ACTIVITIES = ("host compute", "kernel launch", "device compute", "copies", "communication")


@dataclass(frozen=True)
class Explanation:
    row: Row
    baseline: Row
    own: Profile
    reference: Profile

    @property
    def extra(self) -> float:
        return sum(self.own.packages.values()) - sum(self.reference.packages.values())

    def share(self, difference: float) -> float | None:
        return difference / self.extra if self.extra else None

    def functions(self) -> dict[str, float]:
        return _gaps(self.own.functions, self._as_compared(self.reference.functions))

    def packages(self) -> dict[str, float]:
        reference = dict(self.reference.packages)
        if self._entries_correspond:
            moved = self.reference.functions.get(self.reference.entry, 0)
            for entry, sign in ((self.reference.entry, -1), (self.own.entry, 1)):
                reference[_package(entry)] = reference.get(_package(entry), 0) + sign * moved
        return _gaps(self.own.packages, reference)

    @property
    def _entries_correspond(self) -> bool:
        """Work done directly in either variant's own function is the same work by another name."""
        own, reference = self.own, self.reference
        nested = reference.entry in own.functions or own.entry in reference.functions
        return bool(own.entry and reference.entry) and not nested

    def _as_compared(self, functions: Mapping[str, float]) -> dict[str, float]:
        renamed = {self.reference.entry: self.own.entry} if self._entries_correspond else {}
        return {renamed.get(name, name): time for name, time in functions.items()}


def explanations(rows: Sequence[Row]) -> list[Explanation]:
    """From rows of the metric `time`."""
    if without := [row for row in rows if "profile" not in row.benchmark.passes]:
        name = without[0].benchmark.name
        raise UserError(
            f'{name!r} has no profile. Add "profile" to its passes, as in '
            f'passes = ["memory", "profile"], then run: benchparity cache refresh {name}'
        )
    return [
        Explanation(row, baseline, row.run.profile, baseline.run.profile)
        for baseline, *others in grouped(rows, lambda row: row.place).values()
        for row in others
        if row.comparison and row.run and row.run.profile and baseline.run and baseline.run.profile
    ]


def as_json(explained: Sequence[Explanation]) -> str:
    rows: list[dict[str, Any]] = [
        {
            "variant": each.row.variant.name,
            "function": function,
            "difference": difference,
            "share": each.share(difference),
            "machine": each.row.machine,
            "case": each.row.values,
            "state": each.row.state,
        }
        for each in explained
        for function, difference in each.functions().items()
    ]
    rows.sort(key=lambda row: -row["difference"])
    return json.dumps({"schema": 1, "rows": rows}, indent=2) + "\n"


def as_blocks(explained: Sequence[Explanation]) -> Iterator[Block]:
    scope = scopes([each.row for each in explained])
    for each in explained:
        yield Paragraph(_introduction(each, scope(each.row)))
        yield _ranking(each, "Package", each.packages(), _PACKAGES_SHOWN)
        yield _ranking(each, "Function", each.functions(), _FUNCTIONS_SHOWN)
        if each.own.operators or each.reference.operators:
            yield _activities(each)
            yield Paragraph([_operators(each)])


def _introduction(each: Explanation, scope: str) -> Text:
    row, baseline = each.row, each.baseline
    assert row.difference
    distortion = " and ".join(
        f"{side.variant.label} by {profile.slowdown:.1f}×"
        for side, profile in ((row, each.own), (baseline, each.reference))
    )
    unclear = " The timing shows no clear difference, so this may be noise." * (
        row.change == "unclear"
    )
    return [
        strong(f"{row.variant.label} against {baseline.variant.label}"),
        f"{scope and f' ({scope})'}. A trial differs by {quantity(each.extra, 's')} under the "
        f"profiler, and by {quantity(row.difference.value, 's')} without it. The profiler slows "
        f"{distortion}, and overstates small functions that are called often. Times are "
        f"each function's own, with its built-in calls, as medians of {each.own.trials} trials."
        + unclear,
    ]


def _ranking(each: Explanation, what: str, gaps: Mapping[str, float], most: int) -> Table:
    largest = sorted(gaps, key=lambda name: -abs(gaps[name]))[:most]
    least = _NEGLIGIBLE * max(map(abs, gaps.values()), default=0)
    shown = {name: gap for name, gap in gaps.items() if name in largest and abs(gap) > least}
    scale = Scale.fitting([max(map(abs, shown.values()), default=0)], "s")

    def line(name: Text, gap: float) -> list[Text]:
        share = each.share(gap)
        return [name, [f"{gap / scale.size:+.2f}"], ["" if share is None else f"{share:z.0%}"]]

    lines = [line([code(name)], gap) for name, gap in shown.items()]
    if len(gaps) > len(shown):
        lines.append(line(["All others"], each.extra - sum(shown.values())))
    columns = [Column(what), Column(scale.titled("Extra per trial"), True), Column("Share", True)]
    return Table(columns, lines)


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
    own, reference = each.own.operators, each.reference.operators
    told = (
        f"{each.row.variant.label} makes {counted(sum(own.values()), 'operator call')} per trial "
        f"and {each.baseline.variant.label} {sum(reference.values())}."
    )
    gaps = sorted(_gaps(own, reference).items(), key=lambda item: -abs(item[1]))
    listed = some((f"{name} {gap:+.0f}" for name, gap in gaps), _OPERATORS_SHOWN)
    return f"{told} The counts differ in {listed}." if gaps else f"{told} They are the same ones."


def _gaps(own: Mapping[str, float], reference: Mapping[str, float]) -> dict[str, float]:
    gaps = {name: own.get(name, 0) - reference.get(name, 0) for name in {**own, **reference}}
    return {name: gaps[name] for name in sorted(gaps, key=lambda name: -gaps[name]) if gaps[name]}


def _package(function: str) -> str:
    return function.partition(":")[0].partition(".")[0]
