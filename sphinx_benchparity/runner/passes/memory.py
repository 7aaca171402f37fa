"""The memory and leak passes, which have workers of their own."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from ...analysis.series import LEAK_STRETCH
from ...model.metrics import HOST_RESOLUTION
from ...model.record import Sample
from ...worker.protocol import TrialKind
from ..host.probes import MemorySampler, TreeSampler
from .pace import Pace
from .schedule import Schedule

FEWEST_MEMORY_BLOCKS, MOST_MEMORY_BLOCKS = 3, 6
LEAK_SETTLING = 3  # Trials for caches to fill, which is growth but no leak.
FEWEST_STRETCHES, MOST_STRETCHES = 2, 5


class Reading(NamedTuple):
    sample: Sample
    exact: bool  # Otherwise it was sampled from outside.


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
    pids, exact = schedule.processes[name].pids, schedule.exact_memory[name]
    if name not in schedule.calls:
        tree = TreeSampler(pids[0])
        largest = run(tree.sample)[0].values.get("host_memory", 0)
        peak = max(tree.peak, largest)  # Of a command too brief to be seen, nothing is known.
        sample = Sample(name, block, round_, {"host_memory": peak} if peak else {})
        return Reading(sample, tree.peak <= largest + HOST_RESOLUTION)
    sampler = None if exact else MemorySampler(pids)
    reports = run(sampler.sample if sampler else None)
    values = {key: max(report.values[key] for report in reports) for key in reports[0].values}
    if sampler:
        values |= (
            {"host_leak": sampler.level()} if kind == "leak" else {"host_memory": sampler.rise()}
        )
    return Reading(Sample(name, block, round_, values, reports[0].counts), exact)


def _steady(samples: list[Sample]) -> bool:
    series = defaultdict(list)
    for sample in samples:
        for metric, value in sample.values.items():
            series[sample.variant, metric].append(value)
    return all(max(values) - min(values) < HOST_RESOLUTION / 2 for values in series.values())
