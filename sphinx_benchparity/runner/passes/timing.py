"""The timing pass of one case."""

import time
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from statistics import fmean, median, median_low, mode
from typing import NamedTuple

from ...analysis.comparison import compare
from ...analysis.series import observe
from ...model.metrics import BUILT_IN, RESERVED, SHORTEST_REGION
from ...model.record import Case, Conditions, Observed, OwnMetric, Run, Sample
from ...worker.protocol import TrialReport
from ..host.nvml import GpuProbe
from ..host.probes import LoadProbe
from ..host.steady import CoreFinder
from ..processes.variant import StoppedError
from ..spending import COMPARING, TRIALS
from .observations import Observations
from .pace import Pace
from .parity import Parity
from .schedule import Schedule

_MOST_COPYING = 0.02  # Of the typical timed region.
_CHOOSES_A_GPU = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"}


class CopiedError(Exception):
    """Forked workers spent their timed trials copying pages, so the case must begin again."""


class Timing(NamedTuple):
    samples: list[Sample]
    runs: dict[str, Run]
    conditions: Conditions
    metrics: dict[str, OwnMetric]
    observed: list[Observed]


class TimingPass:
    def __init__(
        self, schedule: Schedule, pace: Pace, gpus: GpuProbe, metrics: Mapping[str, OwnMetric]
    ) -> None:
        """`metrics` are those of earlier cases, whose units must not change."""
        benchmark = schedule.benchmark
        self._schedule = schedule
        self._pace = pace
        self._gpus = gpus
        self._metrics = dict(metrics)
        self._baseline = benchmark.baseline.name
        self._cores = CoreFinder()
        self._parity = Parity(benchmark, schedule.case)
        self._observations = Observations()
        self._samples: list[Sample] = []
        self._first_calls: dict[str, list[TrialReport]] = defaultdict(list)
        self._background: dict[str, list[str]] = defaultdict(list)
        self._runs = {name: Run("measured") for name in schedule.processes}
        self._regions: list[float] = []  # How long each timed region lasted.
        self._untimed_calls: dict[str, list[float]] = defaultdict(list)
        self._calls: dict[str, list[int]] = defaultdict(list)
        self._copying: dict[str, list[float]] = defaultdict(list)  # As shares of those regions.
        self._deferred: dict[str, list[str]] = defaultdict(list)
        self._hash_seeds: list[int] = []
        self._conditions = Conditions(
            # Counted while no worker is alive, since ids from another namespace cannot tell ours.
            gpu_processes=gpus.processes(),
            resident=schedule.resident,
            cache_released=schedule.releases_cache,
        )

    def wants_block(self) -> bool:
        return bool(self._schedule.active) and self._pace.wants_block(self._imprecise)

    def run_block(self) -> None:
        schedule, pace, block = self._schedule, self._pace, self._pace.blocks_done
        # From earlier blocks alone, so that variants that run one after another are treated alike.
        round_time = fmean(self._regions or [0]) * len(schedule.active)
        pace.begin_block()
        load, spending = LoadProbe(), schedule.spending
        earlier_trials = spending.seconds[TRIALS]
        for round_, group in schedule.rounds(block, schedule.active, lambda: pace.rounds):
            schedule.core = self._cores.core_for_round(schedule.core, round_time)
            for name in schedule.shuffled(group):
                with schedule.guard(name):
                    self._run_trial(name, block, round_)
            if block == 0:
                pace.plan_rounds()
            with spending.on(COMPARING):
                self._parity.compare(more_to_come=not schedule.resident)
        if block == 0:
            if any(median(shares) > _MOST_COPYING for shares in self._copying.values()):
                raise CopiedError
            variants = (schedule.processes[name] for name in schedule.active)
            schedule.starts.note_first_block(spending.seconds[TRIALS] - earlier_trials, variants)
        self._hash_seeds.append(schedule.hash_seed)
        seconds, other_load = load.read()
        self._conditions.seconds.append(seconds)
        self._conditions.other_load.append(other_load)
        pace.end_block()
        for name, report in schedule.first_calls.items():
            self._first_calls[name].append(report)
        with spending.on(COMPARING):
            self._observations.end_block(block)
            self._parity.end_block(partial(schedule.repeat_outputs, self._baseline, block))

    def result(self) -> Timing:
        runs = {name: self._parity.marked(name, run) for name, run in self._runs.items()}
        for name, run in runs.items():
            run.first_call = _first_call(self._first_calls[name])
            run.calls = median_low(self._calls[name] or [0])
            run.untimed_call = round(median(self._untimed_calls[name] or [0]), 9)
            run.background_work = mode(self._background[name] or [""])
            run.deferred_work = mode(self._deferred[name] or [""])
        self._conditions.fixed_hash_seed = self._had_fixed_hash_seed()
        return Timing(
            self._samples, runs, self._conditions, self._metrics, self._observations.blocks
        )

    def _had_fixed_hash_seed(self) -> bool:
        environments = (each.launch.environment for each in self._schedule.processes.values())
        by_user = any(each.get("PYTHONHASHSEED", "").isdigit() for each in environments)
        return by_user or len(set(self._hash_seeds)) < len(self._hash_seeds)

    def _run_trial(self, name: str, block: int, round_: int) -> None:
        started = time.monotonic()
        # Large outputs take longer to compare than to compute, so one round of a block has theirs.
        # Those that are not to be compared are looked at as often, for work that is not done.
        needed = self._schedule.benchmark.needs_output_of(name)
        every_round = needed and not self._parity.has_large_outputs
        compared = every_round or round_ == block % self._pace.rounds
        seed = self._schedule.seed(block, round_)
        reports = self._schedule.run(name, "timing", seed, wants_output=compared)
        self._pace.note_trial(time.monotonic() - started)
        self._check_gpus(name, reports)
        first = reports[0]
        values = {metric: _over_ranks(metric, reports) for metric in first.values}
        values |= self._own_metrics(first)
        self._samples.append(Sample(name, block, round_, values, first.counts))
        self._observations.add(name, reports)
        run = self._runs[name]
        run.overwritten = sorted({*run.overwritten, *first.overwritten})
        run.settings |= first.settings  # Those of the output come only with an output.
        run.notes, run.left_gpu_idle = first.notes, first.left_gpu_idle
        run.cold_cache = first.cold_cache
        run.crowded |= self._schedule.shares_gpu(name) and any(each.ran_short for each in reports)
        self._calls[name].append(first.calls)
        self._untimed_calls[name].append(first.untimed_call)
        self._regions.append(region := values["time"] * (first.calls or 1))
        copying = max(each.copying_time for each in reports)
        self._copying[name].append(copying / region if region > SHORTEST_REGION else 0)
        run.gc_off |= first.gc_off
        run.compiling_trials += first.compiled
        if any(report.uncounted_children for report in reports):
            run.without_children = ["user_time", "system_time"]
        self._background[name].append(first.background_work)
        if compared and needed:
            self._parity.add(name, round_, first.output, first.calls_made)
        if compared:
            self._deferred[name].append(first.deferred_work)
        throttling = {*self._conditions.throttling, *self._gpus.throttling()}
        self._conditions.throttling = sorted(throttling)

    def _check_gpus(self, name: str, reports: list[TrialReport]) -> None:
        if _CHOOSES_A_GPU & self._schedule.benchmark.variant(name).env.keys():
            return  # On purpose, and the page shows it.
        for report, uuid in zip(reports, self._gpus.uuids, strict=False):
            if uuid and report.gpu_uuid not in ("", uuid):
                raise StoppedError(
                    "ran on another GPU than the one that the record would name. Use "
                    "trial.device, and set CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER outside it."
                )

    def _own_metrics(self, report: TrialReport) -> dict[str, float]:
        for name, (_, unit, better) in report.metrics.items():
            if name in RESERVED:
                raise StoppedError(f"reports the metric {name!r}, which is built in. Rename it.")
            known = self._metrics.setdefault(name, OwnMetric(unit, better))
            if known != OwnMetric(unit, better):
                raise StoppedError(
                    f"reports {name!r} with unit={unit!r}, better={better!r}, but it was reported "
                    f"with unit={known.unit!r}, better={known.better!r}. Make them agree."
                )
        return {name: value for name, (value, _, _) in report.metrics.items()}

    def _imprecise(self) -> bool:
        """Stopping on the interval's width is sound; stopping on a verdict would not be."""
        precision, metric = self._schedule.benchmark.precision, BUILT_IN["time"]
        if precision is None:
            return False
        case = Case({}, self._runs, self._conditions, self._samples)
        baseline = observe(case, self._baseline, metric)
        for name in set(self._schedule.active) - {self._baseline}:
            comparison = compare(baseline, observe(case, name, metric), metric)
            if comparison and (ratio := comparison.typical.ratio) and ratio.half_width > precision:
                return True
        return False


def _over_ranks(metric: str, reports: list[TrialReport]) -> float:
    values = [report.values[metric] for report in reports]
    if BUILT_IN[metric].adds_over_ranks:
        return round(sum(values), 12 if reports[0].calls else 6)
    return max(values)


def _first_call(reports: list[TrialReport]) -> float:
    """The typical one. A cache on disk shows only in the very first, unless that one imported."""
    times = [report.values["time"] for report in reports]
    if not times:
        return 0
    imported = reports[0].imports and reports[0].imports.modules
    return round(max(median(times), 0 if imported else times[0]), 9)
