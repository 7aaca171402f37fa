"""Decide which cases may share their workers, and check that sharing changes no result."""

import math
import operator
from dataclasses import replace
from itertools import pairwise
from statistics import median

from ..declaration.keys import Benchmark, CaseValues
from ..model.record import case_key
from .case import CaseRun
from .passes.schedule import CrowdedError, RepeatError
from .plan import Observer

_NO_SIZES = ("threads", "ranks")
_ROUNDS, _LONGEST_CHECK = 9, 5  # Rounds and seconds. Long trials get as few as 3 rounds.
# The factors by which a kept worker must differ in the typical round, and in nearly every round.
_TYPICAL_GAP, _STEADY_GAP = 1.1, 1.05


class Sizes:
    """Finds the numeric parameters of a sweep that look like sizes, and orders cases by them.

    Cases that differ only in such parameters may share workers.
    """

    def __init__(self, benchmark: Benchmark) -> None:
        self._keys = [
            key
            for key, values in benchmark.sweep.items()
            if key not in _NO_SIZES and all(type(value) in (int, float) for value in values)
            if max(values) > 1
        ]

    def all_but_sizes(self, case: CaseValues) -> bytes:
        return case_key({key: value for key, value in case.items() if key not in self._keys})

    def of(self, case: CaseValues) -> list[float]:
        """Return a sort key that puts the smallest case first."""
        sizes = [abs(case.get(key, 1)) for key in self._keys]
        return [sum(sizes), *sizes]

    def rising_with(self, first: CaseValues, others: dict[int, CaseValues]) -> list[int]:
        """Return the indices of the cases in `others` that may share workers with the case `first`.

        These cases and `first` can be ordered so that no size ever decreases. That is required
        because an allocator or a library's buffer remembers the largest size that it has seen.
        """
        last = start = self.of(first)
        indices = []
        for sizes, index in sorted((self.of(case), index) for index, case in others.items()):
            if all(all(map(operator.le, *sorted([sizes, known]))) for known in (start, last)):
                last = sizes
                indices.append(index)
        return indices


def disagreement(cases: list[CaseRun], name: str) -> str:
    """Check whether a variant's worker that served earlier cases behaves like a new worker.

    Return how their outputs or times differ, or "" if they agree. The two workers take turns on the
    largest case that reused a worker, since that case is most at risk. This finds leftover state
    that a worker cannot detect itself, like that of glibc's heap.
    """
    active, kept = [case for case in cases if name in case.schedule.active], cases[0].bench.kept
    pairs = [two for two in pairwise(active) if two[1].runs[name].had_kept_worker]
    if not pairs:
        return ""
    (before, case), worker = pairs[-1], kept.waiting.get(name)
    if not worker or not worker.is_kept:  # The kept worker has been replaced since that case.
        kept.end([name])
        _times(_beside_a_new_worker(before, name))
    if not (times := _times(check := _beside_a_new_worker(case, name))):
        return f"{name!r} failed after its earlier cases"
    if check.measured().case.runs[name].outputs == "mismatch":
        return f"{name!r} gave other outputs after its earlier cases"
    gaps = sorted(math.log(used / new) for new, used in zip(*times, strict=True) if new and used)
    gap, ends = median(gaps or [0]), len(gaps) // 5
    steady = min(g * math.copysign(1, gap) for g in gaps[ends : len(gaps) - ends] or [0])
    if abs(gap) > math.log(_TYPICAL_GAP) and steady > math.log(_STEADY_GAP):
        return f"{name!r} took {math.exp(gap):.2f} times as long after its earlier cases"
    return ""


def _times(check: CaseRun) -> list[list[float]]:
    """Time one block of `check`, a case from `_beside_a_new_worker`.

    Return the new worker's times and the reused worker's times, or `[]` if either worker fails.
    """
    try:
        times = list(check.time_block().values())
    except (RepeatError, CrowdedError):
        check.workers.end_all()
        return []
    check.bench.kept.end([check.schedule.benchmark.baseline.name])
    return times if times[1:] else []


def _beside_a_new_worker(case: CaseRun, name: str) -> CaseRun:
    """Return a copy of `case` that compares the variant `name` with itself.

    The baseline runs in a new worker, and the other variant in the worker kept from earlier cases.
    """
    schedule, processes = case.schedule, case.schedule.processes[name]
    benchmark, conditions = schedule.benchmark, schedule.tally.case.conditions
    outputs = "ignore" if benchmark.outputs_for(benchmark.variant(name)) == "ignore" else "match"
    kept = replace(benchmark.variant(name), outputs=outputs)
    rounds_run = sum(sample.variant == name for sample in schedule.tally.case.timing)
    affordable = _LONGEST_CHECK * rounds_run / (sum(conditions.seconds) or 1)
    variants = replace(kept, name=f"{name} anew"), kept
    rounds = max(min(int(affordable), _ROUNDS), 3)
    pair = replace(benchmark, variants=variants, rounds=rounds, adds_rounds=False, max_time=1e9)
    plan = replace(
        case.plan,
        benchmark=pair,
        launch=lambda *_: (processes.launch, processes.job),
        observer_for=lambda _: Observer(),
    )
    check = CaseRun(plan, schedule.case, case.bench)
    for attribute in ("holds_trials", "warmups", "new_arguments", "returns_none"):
        setattr(check.schedule, attribute, getattr(schedule, attribute))
    for variant in check.schedule.processes.values():
        variant.preloads, variant.has_checked_preloads = processes.preloads, True
        check.schedule.devices[variant.name] = schedule.devices[name]
    check.workers.own_pages = set(check.schedule.processes)
    return check
