"""The memory and leak passes, which have workers of their own."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from ...analysis.series import LEAK_STRETCH
from ...model.metrics import HOST_RESOLUTION
from ...model.record import Sample
from ...worker.protocol import TrialKind, TrialReport
from ..host.probes import MemorySampler, TreeSampler
from .pace import Pace
from .schedule import Schedule

FEWEST_MEMORY_BLOCKS, MOST_MEMORY_BLOCKS = 3, 6
LEAK_SETTLING = 3  # Trials for caches to fill, which is growth but no leak.
FEWEST_STRETCHES, MOST_STRETCHES = 2, 5
HOST_PEAKS = ("host_memory", "host_footprint")  # The same for a command, which starts from zero.
_NOTABLE_SHARE = 0.1  # Of a trial's time. Libraries ask programs like `uname` in passing.


class Reading(NamedTuple):
    sample: Sample
    exact: bool  # Otherwise it was sampled from outside.
    missed_children: bool = False  # Whether they did real work, and ended too soon to be seen.
    covers_warm_up: bool = False  # Whether the GPU's peak does.


def peaks(schedule: Schedule, pace: Pace) -> list[Reading]:
    """Peaks hardly vary, so a few blocks of one round do, with more only while they disagree."""
    readings: list[Reading] = []
    for block in range(MOST_MEMORY_BLOCKS):
        steady = _steady([reading.sample for reading in readings])
        if block >= FEWEST_MEMORY_BLOCKS and (steady or not pace.has_time()):
            break
        for round_, name in schedule.turns(block, schedule.active, lambda: 1, for_memory=True):
            with schedule.guard(name):
                readings.append(_read(schedule, name, "memory", block, round_))
    return readings


def levels(schedule: Schedule, pace: Pace) -> list[Reading]:
    """The memory that is in use after each of many trials in one worker."""

    def count() -> int:
        stretches = MOST_STRETCHES if pace.has_time() else FEWEST_STRETCHES
        return LEAK_SETTLING + 1 + stretches * LEAK_STRETCH

    readings = []
    for round_, name in schedule.turns(0, schedule.calls, count, for_memory=True):
        with schedule.guard(name):
            readings.append(_read(schedule, name, "leak", 0, round_))
    return [reading for reading in readings if reading.sample.round >= LEAK_SETTLING]


def _read(schedule: Schedule, name: str, kind: TrialKind, block: int, round_: int) -> Reading:
    run = partial(schedule.run, name, kind, schedule.seed(kind, block, round_))
    pids, exact = schedule.processes[name].pids, schedule.processes[name].exact_memory
    if name not in schedule.calls:
        tree = TreeSampler(pids[0])
        largest = run(tree.sample)[0].values.get("host_memory", 0)
        peak = max(tree.peak, largest)  # Of a command too brief to be seen, nothing is known.
        sample = Sample(name, block, round_, dict.fromkeys(HOST_PEAKS, peak) if peak else {})
        return Reading(sample, tree.peak <= largest + HOST_RESOLUTION)
    samplers = [MemorySampler(pid) for pid in pids]

    def poll() -> None:
        for sampler in samplers:
            sampler.sample()

    reports = run(poll if kind == "memory" else None)
    pairs = list(zip(reports, samplers, strict=True))
    for report, sampler in pairs:
        if kind == "leak":
            report.values["host_leak"] = _level(report, sampler)
        elif not schedule.processes[name].exact_memory or sampler.saw_children:
            exact &= not _raise_to_sampled(report, sampler)
    values = {key: max(report.values[key] for report in reports) for key in reports[0].values}
    if kind == "memory":
        shared = [report.memory.mapped_files for report in reports if report.memory]
        total = sum(report.values["host_footprint"] for report in reports)
        values["host_footprint"] = total - sum(shared) + max(shared)  # Ranks share their libraries.
    missed = any(r.children_share > _NOTABLE_SHARE and not s.saw_children for r, s in pairs)
    sample = Sample(name, block, round_, values, reports[0].counts)
    return Reading(sample, exact, missed, reports[0].peak_covers_warm_up)


def _raise_to_sampled(report: TrialReport, sampler: MemorySampler) -> bool:
    """Add what was seen from outside, children included. Returns whether that raised a peak."""
    assert report.memory
    rise, peak = sampler.peak(report.memory.regions, report.memory.level)
    own = [report.values.get(name, 0) for name in HOST_PEAKS]
    highest = [max(pair) for pair in zip(own, (rise, peak - report.memory.ours), strict=True)]
    report.values.update(zip(HOST_PEAKS, highest, strict=True))
    return any(new > old + HOST_RESOLUTION for old, new in zip(own, highest, strict=True))


def _level(report: TrialReport, sampler: MemorySampler) -> float:
    own, children = sampler.levels()
    return report.values.get("host_leak", own) + children


def _steady(samples: list[Sample]) -> bool:
    series = defaultdict(list)
    for sample in samples:
        for metric, value in sample.values.items():
            series[sample.variant, metric].append(value)
    return all(max(values) - min(values) < HOST_RESOLUTION / 2 for values in series.values())
