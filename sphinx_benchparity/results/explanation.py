"""Find where a variant's extra time goes, by subtracting the baseline's profile from its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model.errors import UserError
from ..model.record import Profile, module_of, package_of
from .rows import Row, by_place

_MOST_OF_A_KIND = 8
_NEGLIGIBLE = 0.01  # Of the largest difference.
_NOTABLE = 0.03  # Of the whole difference, where that is spread thinly.
_LARGE_CALL = 0.1  # Of the whole difference.
_MOST_UNEXPLAINED = 0.2


class Cost(NamedTuple):
    """Holds the extra time of a function, or of a module or package minus its listed parts."""

    name: str
    difference: float
    caller: str = ""
    is_remainder: bool = False
    is_new: bool = False  # True for a call that the baseline does not make.


@dataclass(frozen=True)
class Explanation:
    row: Row
    baseline: Row
    own: Profile  # The variant's profile.
    reference: Profile  # The baseline's profile.

    @property
    def extra(self) -> float:
        return sum(self.own.packages.values()) - sum(self.reference.packages.values())

    def functions(self) -> dict[str, float]:
        return _gaps(self.own.functions, self._as_compared(self.reference.functions))

    def packages(self) -> dict[str, float]:
        return self._group_gaps(self.own.packages, self.reference.packages, package_of)

    def caller(self, function: str) -> str:
        """Name the project's function that causes most of a library function's difference."""
        callers, others = (side.callers.get(function, {}) for side in (self.own, self.reference))
        gaps = _gaps(callers, self._as_compared(others))
        whole = self.own.functions.get(function, 0) - self.reference.functions.get(function, 0)
        return next((name for name, gap in gaps.items() if whole and gap / whole > 0.5), "")

    def costs(self) -> list[Cost]:
        """List the functions that differ most, and then modules and packages if much is left."""
        functions = self.functions()
        least = _NEGLIGIBLE * max(map(abs, functions.values()), default=0)
        costs = [Cost(name, gap, self.caller(name)) for name, gap in _largest(functions, least)]
        if not self._is_explained(costs):
            least = _NOTABLE * abs(self.extra)
            costs = [cost for cost in costs if abs(cost.difference) > least]
            modules = self._group_gaps(self.own.modules, self.reference.modules, module_of)
            costs += _remainders(modules if self.own.modules else {}, costs, module_of, least)
        if not self._is_explained(costs):
            costs += _remainders(self.packages(), costs, package_of, least / 3)
        return sorted(costs, key=lambda cost: -cost.difference)

    def calls(self) -> list[Cost]:
        """List the calls that grew most, callees included, with at most one for each class."""
        entries = {self.own.entry, self.reference.entry}
        largest: dict[str, Cost] = {}
        for name, gap in _gaps(self.own.totals, self.reference.totals).items():
            if name not in entries and self.extra > 0 and gap > _LARGE_CALL * self.extra:
                module, _, qualified = name.partition(":")
                call = Cost(name, gap, is_new=name not in self.reference.totals)
                largest.setdefault(f"{module}:{qualified.rpartition('.')[0]}", call)
        return list(largest.values())[:_MOST_OF_A_KIND]

    def _is_explained(self, costs: Sequence[Cost]) -> bool:
        left = self.extra - sum(cost.difference for cost in costs)
        return abs(left) <= _MOST_UNEXPLAINED * abs(self.extra)

    def _group_gaps(
        self, times: Mapping[str, float], base: Mapping[str, float], group_of: Callable[[str], str]
    ) -> dict[str, float]:
        reference = dict(base)
        if self._entries_correspond:
            moved = self.reference.functions.get(self.reference.entry, 0)
            for entry, sign in ((self.reference.entry, -1), (self.own.entry, 1)):
                reference[group_of(entry)] = reference.get(group_of(entry), 0) + sign * moved
        return _gaps(times, reference)

    def operators(self) -> dict[str, float]:
        return _gaps(self.own.operators, self.reference.operators)

    @property
    def _entries_correspond(self) -> bool:
        """Return whether the two variants' entry functions count as one, under different names."""
        profile, reference = self.own, self.reference
        nested = reference.entry in profile.functions or profile.entry in reference.functions
        return bool(profile.entry and reference.entry) and not nested

    def _as_compared(self, functions: Mapping[str, float]) -> dict[str, float]:
        renamed = {self.reference.entry: self.own.entry} if self._entries_correspond else {}
        return {renamed.get(name, name): time for name, time in functions.items()}


def explanations(rows: Sequence[Row]) -> list[Explanation]:
    """Explain each compared variant that has a profile. The rows must be of the metric `time`."""
    if alone := [row.benchmark.name for row in rows if row.benchmark.has_one_variant]:
        raise UserError(
            f"{alone[0]!r} has one variant, so no extra time to explain. "
            "To explain a change, use 'benchparity compare REV'."
        )
    if without := [row for row in rows if "profile" not in row.benchmark.passes]:
        name = without[0].benchmark.name
        raise UserError(
            f'{name!r} has no profile. Add "profile" to its passes, as in '
            f'passes = ["memory", "profile"], then run: benchparity cache refresh {name}'
        )
    return [
        Explanation(row, baseline, row.run.profile, baseline.run.profile)
        for place in by_place(rows)
        for baseline in place
        if baseline.is_baseline
        for row in place
        if row.comparison and row.run and row.run.profile and baseline.run and baseline.run.profile
    ]


def _gaps(variant: Mapping[str, float], base: Mapping[str, float]) -> dict[str, float]:
    gaps = {name: variant.get(name, 0) - base.get(name, 0) for name in {**variant, **base}}
    return {name: gaps[name] for name in sorted(gaps, key=lambda name: -gaps[name]) if gaps[name]}


def _largest(gaps: Mapping[str, float], least: float) -> list[tuple[str, float]]:
    ranked = sorted(gaps.items(), key=lambda item: -abs(item[1]))[:_MOST_OF_A_KIND]
    return [(name, gap) for name, gap in ranked if abs(gap) > least]


def _remainders(
    gaps: Mapping[str, float], listed: Sequence[Cost], group_of: Callable[[str], str], least: float
) -> list[Cost]:
    left, begun = dict(gaps), {group_of(cost.name) for cost in listed}
    for cost in listed:
        if (group := group_of(cost.name)) in left:
            left[group] -= cost.difference
    return [Cost(name, gap, is_remainder=name in begun) for name, gap in _largest(left, least)]
