"""The memory and leak passes, which have workers of their own."""

import math
from collections.abc import Sequence

from ...analysis.series import LEAK_STRETCH
from ...model.metrics import HOST_PEAKS, HOST_RESOLUTION
from ...model.record import RESIDENT_MEMORY, Sample
from ...worker.protocol import RunTrial
from ...worker.reports import MemoryReport
from ..host.probes import GpuSampler, MemorySampler, TreeSampler
from .schedule import Pace, TrialSchedule
from .workers import Workers

LEAK_SETTLING = 3  # Trials for caches to fill, which is growth but no leak.
FEWEST_STRETCHES, MOST_STRETCHES = 2, 5
LEAK_CALLS = "repeated call"  # The count in a leak sample whose trial made several calls.
NOTABLE_SHARE = 0.1  # Of a trial's time. Children that take less, like `uname`, do not matter.


def can_read_peaks(schedule: TrialSchedule) -> bool:
    has_gpu = any(schedule.devices[name] != "cpu" for name in schedule.active)
    return has_gpu or RESIDENT_MEMORY not in schedule.tally.case.conditions.unreadable


def add_peaks(workers: Workers) -> None:
    """Run one block of the memory pass. Peaks hardly vary, so one round is enough."""
    schedule, block = workers.schedule, workers.schedule.tally.memory_blocks
    request = RunTrial("memory", schedule.seed("memory", block, 0))
    for _, group in workers.rounds(block, schedule.active, lambda: 1, "memory"):
        processes = [schedule.processes[name] for name in schedule.shuffled(group)]
        samplers = {variant.name: list(map(MemorySampler, variant.pids)) for variant in processes}
        # Only the worker that is waited for is sampled, so the others must read their own peaks.
        if not schedule.has_children and all(variant.exact_memory for variant in processes):
            schedule.begin_together(group, request)
        for name, rank_samplers in samplers.items():
            with schedule.guard(name):
                sample = Sample(name, block, 0, {})
                if name in schedule.in_workers:
                    is_exact = _read_peaks_of_call(schedule, request, sample, rank_samplers)
                else:
                    is_exact = _read_peaks_of_command(schedule, request, sample)
                _add(schedule, schedule.tally.case.memory, sample, is_exact)
    schedule.tally.memory_blocks += 1


def add_levels(workers: Workers, pace: Pace) -> None:
    """Run the leak pass: read the memory in use after each of many trials in one worker.

    During the first few rounds, the number of repeated calls in a trial grows tenfold each round,
    while all variants stay well within `plan.leak_seconds`. Many calls reveal a leak that is too
    small to measure in one call.
    """
    schedule, calls, has_begun = workers.schedule, 1, False
    plan, levels = schedule.plan, schedule.tally.case.leak

    def count() -> int:
        if plan.screens_for_leaks and has_begun and (calls == 1 or _grow_alike(levels)):
            return 0
        stretches = MOST_STRETCHES if pace.has_time_for_pass() else FEWEST_STRETCHES
        return LEAK_SETTLING + 1 + stretches * LEAK_STRETCH

    for round_, group in workers.rounds(0, schedule.in_workers, count, "memory"):
        slowest, has_begun = 0.0, schedule.resident
        for name in schedule.shuffled(group):
            with schedule.guard(name):
                sample = Sample(name, 0, round_, {})
                slowest = max(slowest, _read_levels(schedule, sample, calls))
                if round_ >= LEAK_SETTLING:
                    _add(schedule, levels, sample, schedule.processes[name].exact_memory)
        if round_ < LEAK_SETTLING and schedule.resident and 10 * slowest < plan.leak_seconds:
            calls *= 10


def _grow_alike(levels: list[Sample]) -> bool:
    """Return whether all variants' memory grew equally between their first two readings."""
    first, second = (
        {sample.variant: sample.values for sample in levels if sample.round == round_}
        for round_ in (LEAK_SETTLING, LEAK_SETTLING + 1)
    )
    growths = [
        [second[name].get(meter, 0) - first[name].get(meter, 0) for name in second]
        for meter in ("host_leak", "gpu_leak")
    ]
    return bool(second) and all(max(row) - min(row) < HOST_RESOLUTION / 2 for row in growths)


def _add(schedule: TrialSchedule, samples: list[Sample], sample: Sample, is_exact: bool) -> None:
    """Add `sample` to `samples`, without any host peaks that this system cannot measure.

    `is_exact` is false if the memory was polled from outside the worker, which can miss a peak.
    """
    case = schedule.tally.case
    for name in HOST_PEAKS if RESIDENT_MEMORY in case.conditions.unreadable else ():
        sample.values.pop(name, None)
    samples.append(sample)
    case.conditions.sampled_memory |= not is_exact
    case.runs[sample.variant].had_kept_worker |= schedule.processes[sample.variant].is_kept


def _read_peaks_of_command(schedule: TrialSchedule, request: RunTrial, sample: Sample) -> bool:
    """Run a command's trial, and put its peak memory in `sample`.

    Return False if the host peak came from polling, and so may be too low.
    """
    tree = TreeSampler(schedule.processes[sample.variant].pids[0])
    (report,), gpus = _sampled_trial(schedule, sample.variant, request, [tree])
    largest = report.values.get("host_memory", 0)
    if peak := max(tree.peak, largest):  # A command may be too brief to be seen at all.
        sample.values |= dict.fromkeys(HOST_PEAKS, peak)
    if on_gpus := gpus.peak():
        sample.values["gpu_footprint"] = on_gpus
    return tree.peak <= largest + HOST_RESOLUTION


def _read_peaks_of_call(
    schedule: TrialSchedule, request: RunTrial, sample: Sample, samplers: list[MemorySampler]
) -> bool:
    """Run a function's or a test's trial, and put its peak memory in `sample`.

    Return False if the host peak may be too low, since it relies on polling.
    """
    processes, run = schedule.processes[sample.variant], schedule.tally.case.runs[sample.variant]
    reports, gpus = _sampled_trial(schedule, sample.variant, request, samplers)
    pairs, exact = list(zip(reports, samplers, strict=True)), processes.exact_memory
    for report, sampler in pairs:
        if not processes.exact_memory or sampler.saw_children:
            exact &= not _raise_to_sampled(report, sampler)
    _take_largest_rank(sample, reports)
    bases = [report.basis for report in reports if report.basis]
    shared = [basis.mapped_files for basis in bases]  # Ranks share their libraries.
    total = sum(report.values["host_footprint"] for report in reports)
    sample.values["host_footprint"] = total - sum(shared) + max(shared)
    regions = (pair for b in bases for pair in zip(b.regions, b.given_back, strict=True))
    if on_gpus := max((gpus.peak(*times, returned) for times, returned in regions), default=0):
        sample.values["gpu_footprint"] = on_gpus
    for footprint in ("host_footprint", "gpu_footprint") if processes.is_kept else ():
        sample.values.pop(footprint, None)  # It would hold what earlier cases have loaded.
    run.peak_covers_warm_up |= reports[0].peak_covers_warm_up
    # Children may do real work, but end too soon to be seen.
    if any(r.children_share > NOTABLE_SHARE and not s.saw_children for r, s in pairs):
        run.without_children = list(dict.fromkeys([*run.without_children, *HOST_PEAKS]))
    return exact


def _read_levels(schedule: TrialSchedule, sample: Sample, calls: int) -> float:
    """Run a trial of the leak pass, and put the memory in use afterwards in `sample`.

    Return the seconds that the trial's repeated calls took, or infinity if it has no call that can
    be repeated.
    """
    samplers = list(map(MemorySampler, schedule.processes[sample.variant].pids))
    request = RunTrial("leak", schedule.seed("leak", 0, sample.round), calls=calls)
    reports = schedule.run(sample.variant, request, MemoryReport)
    for report, sampler in zip(reports, samplers, strict=True):
        worker, children = sampler.levels()
        report.values["host_leak"] = report.values.get("host_leak", worker) + children
    _take_largest_rank(sample, reports)
    if calls > 1:
        sample.counts = {name: n * calls for name, n in (sample.counts | {LEAK_CALLS: 1}).items()}
    return math.inf if reports[0].repeated_for is None else reports[0].repeated_for


def _sampled_trial(
    schedule: TrialSchedule,
    name: str,
    request: RunTrial,
    host: Sequence[MemorySampler | TreeSampler],
) -> tuple[list[MemoryReport], GpuSampler]:
    gpus = GpuSampler(schedule.bench.nvml, schedule.processes[name].pids)

    def poll() -> None:
        for sampler in host:
            sampler.sample()
        if schedule.devices[name] == "cuda":
            gpus.sample()

    return schedule.run(name, request, MemoryReport, poll=poll), gpus


def _take_largest_rank(sample: Sample, reports: list[MemoryReport]) -> None:
    sample.values = {key: max(r.values[key] for r in reports) for key in reports[0].values}
    sample.counts = reports[0].counts


def _raise_to_sampled(report: MemoryReport, sampler: MemorySampler) -> bool:
    """Replace the report's host peaks with the sampler's, where the sampler's are higher.

    The sampler also counts child processes. Return whether a peak rose by more than
    `HOST_RESOLUTION`.
    """
    assert report.basis
    rise, peak = sampler.peak(report.basis.regions, report.basis.level)
    reported = [report.values.get(name, 0) for name in HOST_PEAKS]
    highest = [max(pair) for pair in zip(reported, (rise, peak - report.basis.ours), strict=True)]
    report.values.update(zip(HOST_PEAKS, highest, strict=True))
    return any(new > old + HOST_RESOLUTION for old, new in zip(reported, highest, strict=True))
