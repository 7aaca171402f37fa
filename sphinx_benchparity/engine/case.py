"""The steps of one case: its rehearsal, its extra passes, and its timed blocks."""

import pickle
import time
from dataclasses import replace
from enum import IntEnum
from statistics import median, median_low, mode
from typing import NamedTuple

from msgspec import structs

from ..declaration.keys import CaseValues
from ..model.record import Run
from ..worker.reports import LinesReport
from .parity.checking import ParityChecker
from .passes import peaks_and_leaks, profile
from .passes.rehearsal import Rehearsal
from .passes.rounds import Rounds, cold_trials
from .passes.schedule import (
    EARLY_STOPS,
    FEWEST_BLOCKS,
    Bench,
    CrowdedError,
    NeedsNewWorkersError,
    Pace,
    RepeatError,
    TrialSchedule,
)
from .passes.timing import TimingBlock
from .passes.workers import Workers
from .plan import CaseSamples, Plan
from .processes.launchers import WATCHED

_FEWEST_MEMORY_BLOCKS, _MOST_MEMORY_BLOCKS = 2, 6
_MOST_REPETITIONS = 3  # How often a first block is repeated while its trials get quicker.


class Stage(IntEnum):
    """The stages of a case, in order.

    Timing comes after the other passes, so that a run that is cut short has a complete case once
    the minimum number of blocks has been timed.
    """

    REHEARSAL, MEMORY, LEAK, PROFILE, TIMING, EXPLAINING = range(6)


class Step(NamedTuple):
    stage: Stage
    block: int = 0


class CaseRun:
    """Takes one case through its steps, one for each call of `advance`."""

    def __init__(self, plan: Plan, values: CaseValues, bench: Bench) -> None:
        self.schedule = TrialSchedule(plan, values, bench)
        self.plan, self.bench, self.observer = plan, bench, self.schedule.observer
        self.workers = Workers(self.schedule)
        self.step: Step | None = Step(Stage.REHEARSAL, WATCHED)  # The next step, if any is left.
        self._rehearsal, self._is_worth_timing = Rehearsal(self.workers), True
        self._lines: list[LinesReport] = []
        self._is_paused = False
        self._step_started = time.monotonic()
        self.start_over()

    def start_over(self) -> None:
        """Forget all samples, but not what the rehearsal has shown."""
        self.schedule.start_over()
        self._rounds = Rounds(self.workers)
        self._pace = Pace(self.schedule.benchmark, self.plan.block_seconds, self._seconds_used)
        if not self.step or self.step.stage != Stage.REHEARSAL:
            self._step_started = time.monotonic()
            self._choose_holding()
            self.step = self._next_step()

    @property
    def runs(self) -> dict[str, Run]:
        return self.schedule.tally.case.runs

    @property
    def sure_blocks(self) -> int:
        return min(self._pace.sure_blocks(self.schedule.tally.blocks), self.plan.most_blocks)

    def advance(self) -> None:
        """Take the case's next step. If the step is interrupted, its samples are discarded."""
        schedule, step = self.schedule, self.step
        assert step
        before, self._step_started = pickle.dumps(schedule.tally), time.monotonic()
        later = range(step.block + 1, self.sure_blocks)
        self.workers.later_blocks = () if step.block == WATCHED else later
        try:
            self._take(step)
        except BaseException as error:
            schedule.tally = pickle.loads(before)
            if not isinstance(error, RepeatError | CrowdedError | NeedsNewWorkersError):
                raise
            self._recover(error)
            return
        schedule.tally.seconds, self._step_started = self._seconds_used(), time.monotonic()
        self.step = self._next_step()
        awaits_check = step.stage == Stage.TIMING and self.bench.kept.is_unchecked
        if step.stage != Stage.REHEARSAL and not awaits_check:
            self.hand_over_tally()

    def hand_over_tally(self) -> None:
        """Give the observer the case's results so far, so that an interrupted run can resume.

        Do nothing if a variant has failed or been skipped since the rehearsal.
        """
        if self.schedule.active == self._rehearsed:
            self.observer.note_tally(self.schedule.tally)

    def time_block(self) -> dict[str, list[float]]:
        return TimingBlock(self.workers, self._rounds, self._pace).run()

    def so_far(self) -> CaseSamples:
        schedule, tally = self.schedule, self.schedule.tally
        case = structs.replace(tally.case, values=schedule.case)
        placement = self.bench.placement
        return CaseSamples(schedule.benchmark, case, schedule.active, tally.metrics, placement)

    def measured(self) -> CaseSamples:
        schedule, result = self.schedule, self.so_far()
        case, processes = result.case, schedule.processes
        parity = ParityChecker(schedule.benchmark, schedule.case, schedule.tally.outputs)
        case.runs = {n: self._completed(n, parity.marked(n, run)) for n, run in case.runs.items()}
        # Drop a variant's first calls if most are missing, since the rest would be biased.
        sampled = [sample.variant for sample in case.first_call]
        enough = (schedule.tally.blocks - 1) / 2
        case.first_call = [s for s in case.first_call if sampled.count(s.variant) > enough]
        seeds = (v.launch.environment.get("PYTHONHASHSEED", "") for v in processes.values())
        case.conditions.fixed_hash_seed = any(map(str.isdigit, seeds))
        loaded = {name: variant.loaded for name, variant in processes.items()}
        ticks = (reply.clock_resolution for reply in loaded.values() if reply)
        case.conditions.clock_resolution = max(ticks, default=0)
        result.paused = pickle.loads(pickle.dumps(schedule.tally)) if self._is_paused else None
        return replace(result, metrics=dict(result.metrics), loaded=loaded, lines=self._lines)

    def _next_step(self) -> Step | None:
        benchmark, tally = self.schedule.benchmark, self.schedule.tally
        self._is_paused = False
        if not self.schedule.active or not self._is_worth_timing:
            return None
        if "memory" in benchmark.passes and not tally.blocks and self._wants_peaks():
            return Step(Stage.MEMORY, tally.memory_blocks)
        for stage in () if benchmark.runs_once else (Stage.LEAK, Stage.PROFILE):
            if stage.name.lower() in set(benchmark.passes) - set(tally.passes_done):
                return Step(stage)
        if self._wants_block():
            self._is_paused = tally.blocks >= self.plan.most_blocks
            return None if self._is_paused else Step(Stage.TIMING, tally.blocks)
        can_explain = len(self.schedule.in_workers) > 1 and not benchmark.runs_once
        is_due = can_explain and "explaining" not in tally.passes_done
        self._explaining = self.observer.passes_to_explain(self.so_far()) if is_due else set()
        return Step(Stage.EXPLAINING) if self._explaining else None

    def _wants_peaks(self) -> bool:
        if not peaks_and_leaks.can_read_peaks(self.schedule):
            return False
        done = self.schedule.tally.memory_blocks
        if done < _FEWEST_MEMORY_BLOCKS:
            return True
        may_go_on = done < _MOST_MEMORY_BLOCKS and self._pace.has_time_for_pass()
        return may_go_on and not self.plan.stopping.has_enough_peaks(self.so_far())

    def _wants_block(self) -> bool:
        benchmark, tally, rule = self.schedule.benchmark, self.schedule.tally, self.plan.stopping
        if tally.blocks < min(FEWEST_BLOCKS, benchmark.blocks):
            return True
        if benchmark.stops_early and tally.blocks in EARLY_STOPS:
            tally.case.conditions.stopped_early = True  # So that the rule sees wider intervals.
            if rule.may_stop_early(self.so_far()):
                return False
            tally.case.conditions.stopped_early = False
        if not self._pace.has_time_for_block():
            return False
        return tally.blocks < benchmark.blocks or not rule.has_enough_blocks(self.so_far())

    def _take(self, step: Step) -> None:
        if step.stage == Stage.REHEARSAL:
            self._rehearse()
        elif step.stage == Stage.TIMING:
            self._time(step.block)
        else:
            self._extra_pass(step.stage)

    def _rehearse(self) -> None:
        schedule = self.schedule
        for name in self.plan.unstartable.keys() - schedule.stopped.keys():
            schedule.stop(name, self.plan.unstartable[name])
        self._rehearsal.choose_devices()
        if self.plan.rehearses:
            self._is_worth_timing = self.observer.rehearse(self._rehearsal)
        self._rehearsed = schedule.active
        if earlier := self.observer.earlier_tally():
            schedule.tally, schedule.warmups = earlier, earlier.warmups
            schedule.resident &= earlier.case.conditions.resident
            if earlier.blocks >= schedule.benchmark.blocks:  # Extra blocks plan no rounds.
                self._pace.rounds = earlier.case.timing[-1].round + 1
        self._choose_holding()

    def _choose_holding(self) -> None:
        self.schedule.holds_trials = self._pace.times_batches = self._rehearsal.allows_holding()

    def _time(self, block: int) -> None:
        schedule, times = self.schedule, self.time_block()
        calls = {name: max([1, *schedule.tally.impressions[name].calls]) for name in times}
        cold = cold_trials(times, calls) if not block and schedule.warmups else {}
        if cold and self._rounds.repetitions < _MOST_REPETITIONS:
            self._rounds.repetitions += 1
            schedule.warmups += max(cold.values()) * self._rounds.repetitions
            raise RepeatError
        for name in cold:
            self.runs[name].still_warming = True
        conditions, schedule.tally.warmups = schedule.tally.case.conditions, schedule.warmups
        conditions.gpu_processes = max(conditions.gpu_processes, self.bench.gpu_processes)
        self._pace.end_block(schedule.tally.blocks)

    def _extra_pass(self, stage: Stage) -> None:
        with self.schedule.spending.on(f"the {stage.name.lower()} pass"):
            if stage == Stage.MEMORY:
                peaks_and_leaks.add_peaks(self.workers)
            elif stage == Stage.LEAK:
                peaks_and_leaks.add_levels(self.workers, self._pace)
            elif stage == Stage.PROFILE:
                profile.add_profiles(self.workers, self._pace)
            else:
                self._lines = profile.explain(self.workers, self._explaining)
        self.schedule.tally.passes_done.append(stage.name.lower())

    def _recover(self, error: Exception) -> None:
        schedule, workers = self.schedule, self.workers
        workers.end_all()
        if isinstance(error, RepeatError):
            return
        if isinstance(error, CrowdedError):  # Run one variant at a time, unless it never fits.
            workers.launchers.close(only_unforkable=True)
            if error.stop and workers.runs_out_of_memory_alone(error.variant):
                schedule.drop(error.variant, error.stop)
            else:
                schedule.resident = False
        else:
            schedule.benchmark, schedule.warmups = schedule.benchmark.run_once(), 0
        self.start_over()

    def _completed(self, name: str, run: Run) -> Run:
        """Fill in the fields of `run` that sum up all the variant's trials, and return it."""
        schedule, placement = self.schedule, self.bench.placement
        seen, rehearsed = schedule.tally.impressions[name], self._rehearsal.reports.get(name, [])
        untimed_calls = seen.untimed_calls
        if schedule.holds_trials and rehearsed[1:]:  # A held trial's first call also warms up.
            untimed_calls = [min(report.time * (not report.compiled) for report in rehearsed[1:])]
        # Only the very first call shows a cold disk cache. Skip it if it imported or compiled.
        very_first = [r.time for r in rehearsed[:1] if not r.compiled and not r.has_imported]
        run.calls = median_low(seen.calls or [0])
        # Even with no warm-up, the first of repeated calls is not timed.
        if firsts := seen.first_times or (very_first if run.calls else []):
            run.first_call = round(max([median(firsts), *very_first]), 9)
            run.quickest_first_call = round(min(firsts), 9)
        run.changed_input = any(report.is_quicker_once_changed for report in rehearsed)
        run.gc_off |= any(report.gc_off for report in rehearsed)
        run.untimed_call = round(median(untimed_calls or [0]), 9)
        run.background_work = mode(seen.background_work or [""])
        run.deferred_work = mode(seen.deferred_work or [""])
        if stop := schedule.stopped.get(name):
            run.status, run.reason = "skipped" if stop.skipped else "failed", stop.reason
            run.out_of_memory = stop.skipped and stop.out_of_memory
        if (device := placement.devices.get(name, placement.device)) != placement.device:
            run.device = device
        return run

    def _seconds_used(self) -> float:
        return self.schedule.tally.seconds + time.monotonic() - self._step_started
