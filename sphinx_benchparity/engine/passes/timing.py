"""One block of the timing pass."""

from collections import defaultdict
from contextlib import suppress
from statistics import median
from typing import Any

import numpy as np

from ...analysis.series import ranks_to_keep
from ...model.metrics import BUILT_IN, CPU_TIMES, PHASE, RESERVED
from ...model.record import CPU_TIME, Observed, OwnMetric, Sample
from ...worker.protocol import RunTrial
from ...worker.reports import TimingReport, TrialReport
from ..events import COMPARING
from ..host.nvml import GpuProbe
from ..host.probes import LoadProbe
from ..parity.checking import ParityChecker
from ..parity.preparing import without_root
from ..processes.ranks import StoppedError
from .rounds import Rounds, TimedTrial
from .schedule import Pace
from .workers import Workers

_STEADY = 1.04  # A block is steady if its median batch is within this factor of its quickest.
_CHOOSES_A_GPU = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"}


class TimingBlock:
    def __init__(self, workers: Workers, rounds: Rounds, pace: Pace) -> None:
        self._workers, self._rounds, self._pace = workers, rounds, pace
        self._schedule, self._tally = schedule, tally = workers.schedule, workers.schedule.tally
        self._block, self._baseline = tally.blocks, schedule.benchmark.baseline.name
        self._parity = ParityChecker(schedule.benchmark, schedule.case, tally.outputs)
        # The values from `trial.observe`, by variant and name.
        self._observed: dict[tuple[str, str], list[bytes]] = defaultdict(list)
        self._observed_kinds = {summary.name: summary.kind for summary in tally.case.observed}
        self._samples: dict[str, list[Sample]] = {name: [] for name in schedule.active}
        self._baseline_requests: dict[int, RunTrial] = {}  # By round.

    def run(self) -> dict[str, list[float]]:
        """Run the block, add its samples to the case's `Tally`, and return each variant's times."""
        schedule, pace, block, bench = self._schedule, self._pace, self._block, self._schedule.bench
        self._tally.metrics |= bench.metrics
        gpus = GpuProbe(bench.nvml, bench.placement.handles[: schedule.ranks])
        pace.begin_block()
        load, conditions = LoadProbe(), self._tally.case.conditions
        rounds = self._workers.rounds(block, schedule.active, self._count_rounds, "timing")
        for round_, group in rounds:
            outputs_of = {name for name in group if self._wants_output(name, round_)}
            trials = self._rounds.run(block, round_, group, outputs_of, pace.is_first_block)
            if schedule.plan.leaves_out_waits and len(trials) == len(schedule.processes):
                _leave_out_waits(list(trials.values()))
            for name, trial in trials.items():
                pace.note_trial(trial.seconds)
                with schedule.guard(name):
                    self._add_sample(name, round_, trial.reports)
                    if not schedule.holds_trials:
                        self._note_trial(name, round_, trial)
            if pace.is_first_block:
                pace.plan_rounds(block)
            if schedule.holds_trials and round_ + 1 >= self._count_rounds():
                self._release(group, round_)
            conditions.throttling = sorted({*conditions.throttling, *gpus.throttling()})
            with schedule.spending.on(COMPARING):
                self._parity.compare(more_to_come=not schedule.resident)
        seconds, other_load = load.read()
        conditions.seconds.append(seconds)
        conditions.other_load += [] if other_load is None else [other_load]
        with schedule.spending.on(COMPARING):
            for (variant, name), parts in self._observed.items():
                kind, content = self._observed_kinds[name], b"".join(parts)
                self._tally.case.observed.append(summarised(variant, block, name, kind, content))
            self._parity.end_block(self._baseline_output_again)
        bench.metrics |= self._tally.metrics
        return self._times()

    def _times(self) -> dict[str, list[float]]:
        return {n: [s.values["time"] for s in self._samples[n]] for n in self._schedule.active}

    def _count_rounds(self) -> int:
        """Return how many rounds the block should have, judging by the rounds so far.

        That is usually the planned number. If each round is a batch of calls and the batches' times
        vary, rounds are added one at a time while the block is short.
        """
        schedule, planned, times = self._schedule, self._pace.rounds, list(self._times().values())
        if not (schedule.holds_trials and schedule.benchmark.adds_rounds and times and all(times)):
            return planned
        is_unsteady = any(median(batches) > _STEADY * min(batches) for batches in times)
        return max(planned, len(times[0]) + (is_unsteady and self._pace.has_room_for_round()))

    def _wants_output(self, name: str, round_: int) -> bool:
        """Return whether the variant should send its output in this round.

        Large outputs take longer to compare than to compute, so they are sent in only one round of
        a block. An output that is not compared is asked for once, to check that it is not a lazy
        object whose work escaped the timing.
        """
        if not self._schedule.benchmark.needs_output_of(name):
            return round_ == self._block == 0
        return not self._tally.outputs.are_large or round_ == self._block % self._pace.rounds

    def _release(self, names: list[str], round_: int) -> None:
        """End the trials that wait inside `trial.repeat`, and store their counts and outputs."""
        schedule = self._schedule
        wants_output = not self._block or any(map(schedule.benchmark.needs_output_of, names))
        schedule.begin_together(names, request := RunTrial("release", 0, (), wants_output))
        for name in schedule.shuffled(names):
            with schedule.guard(name):
                reports = schedule.run(name, request, TimingReport, COMPARING)
                sent = schedule.processes[name].history[-1]
                self._note_trial(name, round_, TimedTrial(sent, reports, 0))
                for sample in self._samples[name]:
                    sample.counts = reports[0].stated.counts

    def _baseline_output_again(self, round_: int) -> list[Any]:
        """Run the baseline's trials up to `round_` again. Return `[output]`, or `[]` on failure.

        This shows how much the baseline's output varies. The trials run in a new interpreter, since
        a library may choose its kernels once per process, and another choice may round differently.
        """
        schedule, baseline = self._schedule, self._baseline
        history = schedule.processes[baseline].history
        *earlier, last = history[: history.index(self._baseline_requests[round_]) + 1]
        with suppress(StoppedError), self._workers.alone(baseline, self._block) as alone:
            for request in earlier:
                schedule.run(baseline, request, TrialReport, extra_worker=alone)
            output = schedule.run(baseline, last, TimingReport, extra_worker=alone)[0].output
            return [without_root(output, alone.launch.tree)]
        return []

    def _add_sample(self, name: str, round_: int, reports: list[TimingReport]) -> None:
        first, run = reports[0], self._tally.case.runs[name]
        if not self._samples[name]:
            self._note_first_call(name)
        left_out = CPU_TIMES if CPU_TIME in self._tally.case.conditions.unreadable else ()
        values = {key: _over_ranks(key, reports) for key in first.values if key not in left_out}
        self._samples[name].append(sample := Sample(name, self._block, round_, values))
        self._tally.case.timing.append(sample)
        self._tally.impressions[name].calls.append(first.repeats.timed)
        run.cold_cache = first.repeats.cold_cache
        run.gc_off |= first.gc_off
        run.compiling_trials += first.compiled

    def _note_first_call(self, name: str) -> None:
        """Store the time of the first warm-up in the variant's current worker.

        The first block gives no sample of the metric `first_call`, since it also fills caches on
        disk. Nor does a worker that has served an earlier case.
        """
        case, is_kept = self._tally.case, self._schedule.processes[name].is_kept
        case.runs[name].had_kept_worker |= is_kept
        if not self._schedule.warmups:
            return
        report = self._workers.first_reports[name]
        if not report.compiled:
            self._tally.impressions[name].first_times.append(report.time)
        if self._block and not is_kept and report.first_call is not None:
            values = {"first_call": round(report.first_call, 9)}
            case.first_call.append(Sample(name, self._block, 0, values))

    def _note_trial(self, name: str, round_: int, trial: TimedTrial) -> None:
        """Store what a trial gave besides its time: counts, metrics, notes and output."""
        reports, first, run = trial.reports, trial.reports[0], self._tally.case.runs[name]
        impressions, sample = self._tally.impressions[name], self._samples[name][-1]
        self._check_gpus(name, reports)
        sample.values |= self._own_metrics(first)
        sample.counts = first.stated.counts
        for report in reports:
            self._note_observations(name, report)
        run.overwritten = sorted({*run.overwritten, *first.stated.overwritten})
        run.settings |= first.settings  # Some settings come only with an output.
        run.notes, run.left_gpu_idle = first.stated.notes, first.gpu.left_idle
        run.gave_up_compiling |= first.gave_up_compiling
        if any(report.uncounted_children for report in reports):
            run.without_children = list(dict.fromkeys([*run.without_children, *CPU_TIMES]))
        impressions.untimed_calls.append(first.repeats.first_seconds)
        impressions.background_work.append(first.background_work)
        if name == self._baseline:
            self._baseline_requests[round_] = trial.request
        if trial.request.wants_output:
            impressions.deferred_work.append(first.deferred_work)
            if self._schedule.benchmark.needs_output_of(name):
                calls = first.repeats.made + len(trial.request.lead_in)
                tree = self._schedule.processes[name].launch.tree
                self._parity.add(name, round_, without_root(first.output, tree), calls)

    def _check_gpus(self, name: str, reports: list[TimingReport]) -> None:
        if _CHOOSES_A_GPU & self._schedule.benchmark.variant(name).env.keys():
            return  # The variant chose its GPU on purpose, and the page shows that.
        for report, uuid in zip(reports, self._schedule.bench.placement.uuids, strict=False):
            if uuid and report.gpu.uuid not in ("", uuid):
                raise StoppedError(
                    "ran on another GPU than the one that the record would name. Use "
                    "trial.device, and set CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER outside it."
                )

    def _own_metrics(self, report: TimingReport) -> dict[str, float]:
        for name, (_, unit, better) in report.stated.metrics.items():
            if name in RESERVED:
                raise StoppedError(f"reports the metric {name!r}, which is built in. Rename it.")
            _note_kind(self._tally.metrics, name, OwnMetric(unit, better), "reports", "reported")
        return {name: value for name, (value, _, _) in report.stated.metrics.items()}

    def _note_observations(self, variant: str, report: TimingReport) -> None:
        for name, (content, unit, better) in report.stated.observed.items():
            if f"{name}.".startswith(PHASE):
                raise StoppedError(f"observes {name!r}, a name that is kept for phases. Rename it.")
            _note_kind(self._observed_kinds, name, OwnMetric(unit, better), "observes", "observed")
            self._observed[variant, name].append(content)


def _note_kind(seen: dict[str, OwnMetric], name: str, new: OwnMetric, does: str, done: str) -> None:
    """Store a metric's unit and better direction in `seen`. Raise StoppedError if they changed.

    `does` and `done` are the verbs for the error's message.
    """
    if (known := seen.setdefault(name, new)) != new:
        raise StoppedError(
            f"{does} {name!r} with unit={new.unit!r}, better={new.better!r}, but it was {done} "
            f"with unit={known.unit!r}, better={known.better!r}. Make them agree."
        )


def summarised(variant: str, block: int, name: str, kind: OwnMetric, content: bytes) -> Observed:
    """Reduce one block's values from `trial.observe` to their mean and a set of quantiles."""
    values = np.sort(np.frombuffer(content, float))
    ranks = ranks_to_keep(len(values))
    mean, *kept = (float(f"{value:.7g}") for value in (values.mean(), *values[ranks]))
    return Observed(variant, block, name, kind, mean, ranks, kept)


def _leave_out_waits(trials: list[TimedTrial]) -> None:
    """Subtract the time spent waiting for a CPU core from each trial of one round.

    To keep the comparison fair, nothing is changed unless the wait is known for every trial.
    """
    reports = [report for trial in trials for report in trial.reports]
    if len(reports) == len(trials) and all(report.time_on_core for report in reports):
        for report in reports:
            report.values["time"] = report.time_on_core


def _over_ranks(metric: str, reports: list[TimingReport]) -> float:
    values = [report.values[metric] for report in reports]
    if BUILT_IN[metric].adds_over_ranks:
        return round(sum(values), 12 if reports[0].repeats.timed else 6)
    return max(values)
