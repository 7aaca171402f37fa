"""Which cases may share their workers, and a check that sharing changes no result."""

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
_ROUNDS, _LONGEST_CHECK = 9, 5  # The latter is in seconds. Long trials get as few as 3 rounds.
# The factors by which a kept worker must differ in the typical round, and in nearly every round.
_TYPICAL_GAP, _STEADY_GAP = 1.1, 1.05


class Sizes:
    """The keys of a sweep that are sizes. Cases that differ in nothing else may share workers."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._keys = [
            key
            for key, values in benchmark.sweep.items()
            if key not in _NO_SIZES and all(type(each) in (int, float) for each in values)
            if max(values) > 1
        ]

    def all_but_sizes(self, case: CaseValues) -> bytes:
        return case_key({key: value for key, value in case.items() if key not in self._keys})

    def of(self, case: CaseValues) -> list[float]:
        """Return what to sort by, for the smallest case to come first."""
        sizes = [abs(case.get(key, 1)) for key in self._keys]
        return [sum(sizes), *sizes]

    def rising_with(self, first: CaseValues, others: dict[int, CaseValues]) -> list[int]:
        """Choose as many of the others as can be sorted with the first so that no size falls.

        An allocator or a library's buffer remembers the largest size that it has seen.
        """
        last = start = self.of(first)
        indices = []
        for own, index in sorted((self.of(case), index) for index, case in others.items()):
            if all(all(map(operator.le, *sorted([own, each]))) for each in (start, last)):
                last = own
                indices.append(index)
        return indices


def disagreement(cases: list[CaseRun], name: str) -> str:
    """Run a case in a variant's kept worker and in a new one, taking turns. Say how they differ.

    This finds state that a worker cannot see in itself, like that of glibc's heap. The case is the
    largest that had a kept worker, which is most at risk.
    """
    own, kept = [case for case in cases if name in case.schedule.active], cases[0].bench.kept
    pairs = [
        pair for pair in pairwise(own) if pair[1].schedule.tally.case.runs[name].had_kept_worker
    ]
    if not pairs:
        return ""
    (before, case), worker = pairs[-1], kept.waiting.get(name)
    if not worker or not worker.is_kept:  # It has been replaced since.
        kept.end([name])
        _times(_beside_a_new_worker(before, name))
    if not (times := _times(twins := _beside_a_new_worker(case, name))):
        return f"{name!r} failed after its earlier cases"
    if twins.measured().case.runs[name].outputs == "mismatch":
        return f"{name!r} gave other outputs after its earlier cases"
    gaps = sorted(math.log(used / new) for new, used in zip(*times, strict=True) if new and used)
    gap, ends = median(gaps or [0]), len(gaps) // 5
    steady = min(each * math.copysign(1, gap) for each in gaps[ends : len(gaps) - ends] or [0])
    if abs(gap) > math.log(_TYPICAL_GAP) and steady > math.log(_STEADY_GAP):
        return f"{name!r} took {math.exp(gap):.2f} times as long after its earlier cases"
    return ""


def _times(twins: CaseRun) -> list[list[float]]:
    """Return the new worker's times and the kept one's, or nothing if either fails."""
    try:
        times = list(twins.time_block().values())
    except (RepeatError, CrowdedError):
        twins.workers.end_all()
        return []
    twins.bench.kept.end([twins.schedule.benchmark.baseline.name])
    return times if times[1:] else []


def _beside_a_new_worker(case: CaseRun, name: str) -> CaseRun:
    schedule, processes = case.schedule, case.schedule.processes[name]
    benchmark, conditions = schedule.benchmark, schedule.tally.case.conditions
    outputs = "ignore" if benchmark.outputs_for(benchmark.variant(name)) == "ignore" else "match"
    kept = replace(benchmark.variant(name), outputs=outputs)
    own_rounds = sum(each.variant == name for each in schedule.tally.case.timing)
    affordable = _LONGEST_CHECK * own_rounds / (sum(conditions.seconds) or 1)
    variants = replace(kept, name=f"{name} anew"), kept
    rounds = max(min(int(affordable), _ROUNDS), 3)
    pair = replace(benchmark, variants=variants, rounds=rounds, adds_rounds=False, max_time=1e9)
    plan = replace(
        case.plan,
        benchmark=pair,
        launch=lambda *_: (processes.launch, processes.job),
        observer_for=lambda _: Observer(),
    )
    twins = CaseRun(plan, schedule.case, case.bench)
    for known in ("holds_trials", "warmups", "new_arguments", "returns_none"):
        setattr(twins.schedule, known, getattr(schedule, known))
    for each in twins.schedule.processes.values():
        each.preloads, each.has_checked_preloads = processes.preloads, True
        twins.schedule.devices[each.name] = schedule.devices[name]
    twins.workers.own_pages = set(twins.schedule.processes)
    return twins
