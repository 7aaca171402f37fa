"""The timing pass of one case."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from statistics import median, median_low, mode
from typing import Any

from msgspec import structs

from ...declaration.keys import CaseValues
from ...model.metrics import BUILT_IN, RESERVED
from ...model.record import Case, Conditions, OwnMetric, Run, Sample
from ...worker.protocol import RunTrial
from ...worker.reports import TimingReport, TrialReport, WarmUpReport
from ..host.nvml import GpuProbe
from ..host.probes import LoadProbe
from ..processes.ranks import StoppedError
from ..spending import COMPARING
from . import stopping
from .observations import Observations
from .output_differences import without_root
from .pace import Pace
from .parity import Parity
from .rounds import Rounds, Trial
from .workers import Workers

_CHOOSES_A_GPU = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"}


class TimingPass:
    def __init__(
        self,
        workers: Workers,
        values: CaseValues,
        pace: Pace,
        gpus: GpuProbe,
        metrics: Mapping[str, OwnMetric],
    ) -> None:
        """`metrics` are those of earlier cases, whose units must not change."""
        self._workers, self._schedule = workers, workers.schedule
        self._pace = pace
        self._gpus = gpus
        self._metrics = dict(metrics)
        self._baseline = self._schedule.benchmark.baseline.name
        self._rounds = Rounds(workers)
        self._parity = Parity(self._schedule.benchmark, values)
        self._observations = Observations()
        self._baseline_requests: dict[int, RunTrial] = {}  # By round, in this block.
        self._background: dict[str, list[str]] = defaultdict(list)
        self._untimed_calls: dict[str, list[float]] = defaultdict(list)
        self._calls: dict[str, list[int]] = defaultdict(list)
        self._deferred: dict[str, list[str]] = defaultdict(list)
        # Counted while no worker is alive, since ids from another namespace cannot tell ours.
        conditions = Conditions(gpu_processes=gpus.processes(), resident=self._schedule.resident)
        self._case = Case(
            values, {n: Run("measured") for n in self._schedule.processes}, conditions
        )

    def wants_block(self) -> bool:
        schedule = self._schedule
        rules = stopping.may_stop_early, stopping.has_declared_precision
        asked = [partial(rule, schedule, self._case) for rule in rules]
        if schedule.is_settled and not schedule.benchmark.precision:
            asked = [partial(self._is_settled, is_early) for is_early in (True, False)]
        return bool(schedule.active) and self._pace.wants_block(*asked)

    def _is_settled(self, is_early: bool) -> bool:
        assert self._schedule.is_settled
        conditions = structs.replace(self._case.conditions, stopped_early=is_early)
        so_far = structs.replace(
            self._case, conditions=conditions, observed=self._observations.blocks
        )
        return bool(self._schedule.stopped) or self._schedule.is_settled(so_far, self._metrics)

    def run_block(self) -> None:
        schedule, pace, block = self._schedule, self._pace, self._pace.blocks_done
        pace.begin_block()
        load = LoadProbe()
        for round_, group in self._workers.rounds(
            block, schedule.active, lambda: pace.rounds, later_blocks=pace.later_blocks
        ):
            outputs_of = {name for name in group if self._wants_output(name, block, round_)}
            for name, trial in self._rounds.run(block, round_, group, outputs_of).items():
                pace.note_trial(trial.seconds)
                with schedule.guard(name):
                    self._note_trial(name, block, round_, trial)
            if block == 0:
                pace.plan_rounds()
            with schedule.spending.on(COMPARING):
                self._parity.compare(more_to_come=not schedule.resident)
        seconds, other_load = load.read()
        self._case.conditions.seconds.append(seconds)
        self._case.conditions.other_load += [] if other_load is None else [other_load]
        pace.end_block()
        with schedule.spending.on(COMPARING):
            self._observations.end_block(block)
            self._parity.end_block(partial(self._baseline_output_again, block))

    def result(self) -> tuple[Case, dict[str, OwnMetric]]:
        case = self._case
        case.runs = {name: self._parity.marked(name, run) for name, run in case.runs.items()}
        for name, run in case.runs.items():
            warm_ups = self._workers.first_warm_ups[name]
            run.first_call = _slow_first_call(list(warm_ups.values()))
            run.changed_input = any(each.changed_input for each in warm_ups.values())
            run.calls = median_low(self._calls[name] or [0])
            run.untimed_call = round(median(self._untimed_calls[name] or [0]), 9)
            run.background_work = mode(self._background[name] or [""])
            run.deferred_work = mode(self._deferred[name] or [""])
            case.first_call += _first_calls(name, warm_ups)
        environments = (each.launch.environment for each in self._schedule.processes.values())
        case.conditions.fixed_hash_seed = any(
            each.get("PYTHONHASHSEED", "").isdigit() for each in environments
        )
        case.conditions.stopped_early = self._pace.stopped_early
        case.observed = self._observations.blocks
        return case, self._metrics

    def _wants_output(self, name: str, block: int, round_: int) -> bool:
        """Large outputs take longer to compare than to compute, so one round of a block has theirs.

        Those that are not to be compared are looked at as often, for work that is not done.
        """
        needed = self._schedule.benchmark.needs_output_of(name)
        if self._schedule.benchmark.suite and not needed and block:
            return False
        return (
            needed and not self._parity.has_large_outputs
        ) or round_ == block % self._pace.rounds

    def _baseline_output_again(self, block: int, round_: int) -> list[Any]:
        """After the same trials as before, or nothing if that fails.

        It comes from a new interpreter, since a choice of kernels lasts for a process.
        """
        history = self._schedule.processes[self._baseline].history
        *earlier, last = history[: history.index(self._baseline_requests[round_]) + 1]
        with suppress(StoppedError), self._workers.alone(self._baseline, block) as processes:
            for request in earlier:
                self._schedule.run(processes, request, TrialReport)
            output = self._schedule.run(processes, last, TimingReport)[0].output
            return [without_root(output, processes.launch.tree)]
        return []

    def _note_trial(self, name: str, block: int, round_: int, trial: Trial) -> None:
        reports, first, run = trial.reports, trial.reports[0], self._case.runs[name]
        self._check_gpus(name, reports)
        values = {metric: _over_ranks(metric, reports) for metric in first.values}
        values |= self._own_metrics(first)
        self._case.timing.append(Sample(name, block, round_, values, first.stated.counts))
        self._observations.add(name, reports)
        run.overwritten = sorted({*run.overwritten, *first.stated.overwritten})
        run.settings |= first.settings  # Those of the output come only with an output.
        run.notes, run.left_gpu_idle = first.stated.notes, first.gpu.left_idle
        run.cold_cache = first.repeats.cold_cache
        run.gc_off |= first.gc_off
        run.compiling_trials += first.compiled
        if any(report.uncounted_children for report in reports):
            run.without_children = ["user_time", "system_time"]
        self._calls[name].append(first.repeats.timed)
        self._untimed_calls[name].append(first.repeats.first_seconds)
        self._background[name].append(first.background_work)
        if name == self._baseline:
            self._baseline_requests[round_] = trial.request
        if trial.request.wants_output:
            self._deferred[name].append(first.deferred_work)
            if self._schedule.benchmark.needs_output_of(name):
                calls = first.repeats.made + len(trial.request.lead_in)
                tree = self._schedule.processes[name].launch.tree
                self._parity.add(name, round_, without_root(first.output, tree), calls)
        conditions = self._case.conditions
        conditions.throttling = sorted({*conditions.throttling, *self._gpus.throttling()})

    def _check_gpus(self, name: str, reports: list[TimingReport]) -> None:
        if _CHOOSES_A_GPU & self._schedule.benchmark.variant(name).env.keys():
            return  # On purpose, and the page shows it.
        for report, uuid in zip(reports, self._gpus.uuids, strict=False):
            if uuid and report.gpu.uuid not in ("", uuid):
                raise StoppedError(
                    "ran on another GPU than the one that the record would name. Use "
                    "trial.device, and set CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER outside it."
                )

    def _own_metrics(self, report: TimingReport) -> dict[str, float]:
        for name, (_, unit, better) in report.stated.metrics.items():
            if name in RESERVED:
                raise StoppedError(f"reports the metric {name!r}, which is built in. Rename it.")
            known = self._metrics.setdefault(name, OwnMetric(unit, better))
            if known != OwnMetric(unit, better):
                raise StoppedError(
                    f"reports {name!r} with unit={unit!r}, better={better!r}, but it was reported "
                    f"with unit={known.unit!r}, better={known.better!r}. Make them agree."
                )
        return {name: value for name, (value, _, _) in report.stated.metrics.items()}


def _over_ranks(metric: str, reports: list[TimingReport]) -> float:
    values = [report.values[metric] for report in reports]
    if BUILT_IN[metric].adds_over_ranks:
        return round(sum(values), 12 if reports[0].repeats.timed else 6)
    return max(values)


def _first_calls(name: str, warm_ups: Mapping[int, WarmUpReport]) -> list[Sample]:
    """Without the first block's, which may have filled caches on disk for the others.

    Leaving out only the blocks that cannot tell would bias the rest.
    """
    later = {block: each.first_call for block, each in warm_ups.items() if block}
    known = {block: round(time, 9) for block, time in later.items() if time is not None}
    if len(known) < len(later):
        return []
    return [Sample(name, block, 0, {"first_call": time}) for block, time in known.items()]


def _slow_first_call(reports: list[WarmUpReport]) -> float:
    """The typical one. A cache on disk shows only in the very first, unless that one imported."""
    if not (times := [report.time for report in reports]):
        return 0
    imported = reports[0].imports and reports[0].imports.modules
    return round(max(median(times), 0 if imported else times[0]), 9)
