"""Find where a variant's extra time goes, by subtracting the baseline's profile from its own."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

from ..model.errors import UserError
from ..model.record import Profile, module_of, package_of
from .rows import Row, by_place

_MOST_OF_A_KIND, _MOST_PACKAGES = 8, 5
_NEGLIGIBLE = 0.01  # Of the largest difference.
_NOTABLE = 0.03  # Of the whole difference, where that is spread thinly.
_LARGE_CALL = 0.1  # Of the whole difference.
_MOST_UNEXPLAINED = 0.2


class Cost(NamedTuple):
    """Holds how much more time the variant spends than the baseline in one piece of code.

    The piece is a function, a module or a package. With `is_remainder`, the time leaves out the
    parts of the module or package that are listed separately.
    """

    name: str
    difference: float
    caller: str = ""
    is_remainder: bool = False
    is_new: bool = False  # True for a call that the baseline does not make.


@dataclass(frozen=True)
class Explanation:
    """Compares a variant's profile with the baseline's, by function, package or operator."""

    row: Row
    baseline: Row
    own: Profile  # The variant's profile.
    reference: Profile  # The baseline's profile, from `_aligned`.

    @property
    def extra(self) -> float:
        return sum(self.own.packages.values()) - sum(self.reference.packages.values())

    def functions(self) -> dict[str, float]:
        return _gaps(self.own.functions, self.reference.functions)

    def packages(self) -> dict[str, float]:
        return _gaps(self.own.packages, self.reference.packages)

    def operators(self) -> dict[str, float]:
        return _gaps(self.own.operators, self.reference.operators)

    def caller(self, function: str) -> str:
        """Name the project's function whose calls cause most of the time difference in `function`.

        `function` belongs to a library. Return "" if no caller accounts for more than half.
        """
        gaps = _gaps(self.own.callers.get(function, {}), self.reference.callers.get(function, {}))
        whole = self.own.functions.get(function, 0) - self.reference.functions.get(function, 0)
        return next((name for name, gap in gaps.items() if whole and gap / whole > 0.5), "")

    def costs(self) -> list[Cost]:
        """List the functions whose times differ most between the variant and the baseline.

        If they leave much of the difference unexplained, list modules too, and then packages.
        """
        costs = [Cost(name, gap, self.caller(name)) for name, gap in _largest(self.functions())]
        if not self._is_explained(costs):
            least = _NOTABLE * abs(self.extra)
            costs = [cost for cost in costs if abs(cost.difference) > least]
            modules = _gaps(self.own.modules, self.reference.modules) if self.own.modules else {}
            costs += _remainders(modules, costs, module_of, least)
        if not self._is_explained(costs):
            costs += _remainders(self.packages(), costs, package_of, least / 3)
        return sorted(costs, key=lambda cost: -cost.difference)

    def main_packages(self) -> list[Cost]:
        largest = _largest(self.packages())[:_MOST_PACKAGES]
        return sorted(starmap(Cost, largest), key=lambda cost: -cost.difference)

    def calls(self) -> list[Cost]:
        """List the functions whose time grew most, counting the functions that they call.

        At most one method of each class is listed, and one plain function of each module.
        """
        entries = {self.own.entry, self.reference.entry}
        largest: dict[str, Cost] = {}
        for name, gap in _gaps(self.own.totals, self.reference.totals).items():
            if name not in entries and self.extra > 0 and gap > _LARGE_CALL * self.extra:
                module, _, qualified = name.partition(":")
                call = Cost(name, gap, is_new=name not in self.reference.totals)
                largest.setdefault(f"{module}:{qualified.rpartition('.')[0]}", call)
        # A call adds nothing if the function's own time, which `costs` lists, is nearly all of it.
        own_times = {cost.name: cost.difference for cost in self.costs()}
        calls = list(largest.values())[:_MOST_OF_A_KIND]
        return [call for call in calls if call.difference > 1.1 * own_times.get(call.name, 0)]

    def _is_explained(self, costs: Sequence[Cost]) -> bool:
        left = self.extra - sum(cost.difference for cost in costs)
        return abs(left) <= _MOST_UNEXPLAINED * abs(self.extra)


def explanations(rows: Sequence[Row]) -> list[Explanation]:
    """Return an `Explanation` for each variant that was profiled and compared with the baseline.

    The rows must be of the metric `time`.
    """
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
        Explanation(row, baseline, own, _aligned(reference, own))
        for place in by_place(rows)
        for baseline in place
        if baseline.is_baseline and baseline.run and (reference := baseline.run.profile)
        for row in place
        if row.comparison and row.run and (own := row.run.profile)
    ]


def _aligned(reference: Profile, own: Profile) -> Profile:
    """Return the baseline's profile, with its top function renamed to the variant's top function.

    The two functions then count as one when the profiles are subtracted. Nothing is renamed if
    either function appears in the other's profile. `reference` is the baseline's profile.
    """
    old, new = reference.entry, own.entry
    if not old or not new or old in own.functions or new in reference.functions:
        return reference

    def renamed(times: Mapping[str, float]) -> dict[str, float]:
        return {new if name == old else name: time for name, time in times.items()}

    aligned = deepcopy(reference)
    aligned.functions = renamed(reference.functions)
    aligned.callers = {function: renamed(times) for function, times in reference.callers.items()}
    for times, group_of in (aligned.packages, package_of), (aligned.modules, module_of):
        for group, sign in (group_of(old), -1), (group_of(new), 1):
            times[group] = times.get(group, 0) + sign * reference.functions.get(old, 0)
    return aligned


def _gaps(variant: Mapping[str, float], base: Mapping[str, float]) -> dict[str, float]:
    gaps = {name: variant.get(name, 0) - base.get(name, 0) for name in {**variant, **base}}
    return {name: gaps[name] for name in sorted(gaps, key=lambda name: -gaps[name]) if gaps[name]}


def _largest(gaps: Mapping[str, float], least: float | None = None) -> list[tuple[str, float]]:
    """List the few largest time differences, positive or negative, whose size exceeds `least`.

    By default, `least` is a small share of the largest difference.
    """
    if least is None:
        least = _NEGLIGIBLE * max(map(abs, gaps.values()), default=0)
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
