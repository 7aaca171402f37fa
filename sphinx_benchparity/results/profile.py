"""Where a variant's extra time goes: its profile less the baseline's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..model.errors import UserError
from ..model.record import Profile, package_of
from .rows import Row, grouped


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
                reference[package_of(entry)] = reference.get(package_of(entry), 0) + sign * moved
        return _gaps(self.own.packages, reference)

    def operators(self) -> dict[str, float]:
        return _gaps(self.own.operators, self.reference.operators)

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


def _gaps(own: Mapping[str, float], reference: Mapping[str, float]) -> dict[str, float]:
    gaps = {name: own.get(name, 0) - reference.get(name, 0) for name in {**own, **reference}}
    return {name: gaps[name] for name in sorted(gaps, key=lambda name: -gaps[name]) if gaps[name]}
