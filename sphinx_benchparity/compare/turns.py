"""Time the cases of a comparison, and share its time limit among them.

Every case first gets a few blocks. The cases that need more blocks then take turns, starting with
the likeliest regression. Each turn may double a case's number of blocks.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..analysis.verdicts import is_settled
from ..checkouts.tree import Overlay
from ..declaration.keys import CaseValues
from ..engine.host.placement import UnavailableError
from ..engine.passes.peaks_and_leaks import NOTABLE_SHARE
from ..engine.passes.rehearsal import Rehearsal
from ..engine.passes.schedule import FEWEST_BLOCKS
from ..engine.plan import CaseSamples, Stopping, Tally
from ..model.record import case_key
from ..model.text import counted
from ..results.rows import grouped
from ..runner.following import Follower, Runner, bare_record
from ..runner.privacy import mask_for
from ..runner.sources import CheckoutSources
from ..store.record_masking import mask_record
from .causes import Suspects
from .entries import Timed, untimed_entry
from .jobs import CompareJob
from .probe import Probe, Untimed
from .report import ReportEntry, confidence_for, is_over_budget
from .sides import Sides

_LEAK_SECONDS = 0.01


class Turns:
    """Times the cases in turn. It keeps each case's latest result, so that a run can stop early."""

    def __init__(self, sides: Sides, jobs: Sequence[CompareJob], runner: Runner) -> None:
        self._sides, self._jobs, self._runner = sides, jobs, runner
        self._found: dict[tuple[str, bytes], Timed | ReportEntry] = {}  # By job and case.
        self._rows = sum(len(job.cases) * len(job.budgets) for job in jobs)  # An upper bound.
        self._most_blocks = FEWEST_BLOCKS

    def run(self) -> None:
        """Measure until no case needs more blocks. Raise OutOfTimeError at the deadline."""
        listener = self._runner.listener
        listener.plan({job.name: len(job.cases) for job in self._jobs})
        for job in self._jobs:
            self._begin(job)
        while paused := [t for t in self._found.values() if isinstance(t, Timed) and t.paused]:
            self._most_blocks *= 2
            paused.sort(key=lambda timed: timed.speedup)
            by_job = grouped(paused, lambda timed: timed.job.name)
            listener.plan({name: len(cases) for name, cases in by_job.items()})
            listener.note(f"Timing {counted(len(paused), 'case')} further.")
            # A job's cases go together, since they share their interpreters.
            for cases in grouped(paused, lambda t: (t.job.name, frozenset(t.overlay))).values():
                self._resume(cases[0].job, [timed.values for timed in cases], cases[0].overlay)

    def findings(self) -> Iterator[Timed | ReportEntry]:
        for job in self._jobs:
            for case in job.cases:
                found = self._found.get((job.name, case_key(case)))
                yield found or untimed_entry(job, case, Untimed("not reached"))

    def _begin(self, job: CompareJob) -> None:
        """Measure the first blocks of each of the job's cases.

        If a checkout cannot run a case, apply the fix that `Probe` suggests, like a build, and
        retry.
        """
        if pinned := job.variant.revision:
            self._leave_out(job, Untimed("unchanged", f"it always runs the revision {pinned}"))
        overlays = self._sides.overlays_to_try(job)
        while waiting := self._waiting(job):
            try:
                self._time(job, waiting, overlays)
            except _RemedyError as error:
                error.remedy()
            except UnavailableError as error:
                remedy = "To compare on the CPU, give --device cpu"
                self._leave_out(job, Untimed("skipped", f"{error}. {remedy}"))

    def _resume(self, job: CompareJob, cases: list[CaseValues], overlay: Overlay) -> None:
        try:
            self._time(job, cases, [overlay])
        except UnavailableError as error:  # The device was there for their first blocks.
            for case in cases:
                self._note(job, case, Untimed("skipped", str(error)))

    def _time(self, job: CompareJob, cases: list[CaseValues], overlays: list[Overlay]) -> None:
        """Measure more blocks of these cases, up to the current limit, and keep the results.

        The first of `overlays` lists the working-tree files to copy into the other commit's
        checkout.
        """
        sides, runner = self._sides, self._runner

        def judge_for(case: CaseValues) -> _Judge:
            found = self._found.get((job.name, case_key(case)))
            earlier = found if isinstance(found, Timed) else None
            return _Judge(runner, case, job, sides, overlays, earlier)

        sides.arrange(job.pair, overlays[0], runner.close)
        runner.deadline = sides.deadline
        for measured, judge in runner.run(
            replace(job.pair, name=job.name),
            cases,
            judge_for,
            stopping=_UntilSettled(job=job, confidence=confidence_for(self._rows)),
            most_blocks=self._most_blocks,
            leaves_out_waits=True,
            leak_seconds=_LEAK_SECONDS,
            screens_for_leaks=job.screens_for_leaks,
        ):
            sides.note_changed_tests()
            self._note(job, judge.values, judge.untimed or judge.timed(measured))

    def _note(self, job: CompareJob, case: CaseValues, found: Timed | Untimed) -> None:
        key = job.name, case_key(case)
        if key not in self._found:
            self._rows -= len(job.budgets) - (len(found.rows) if isinstance(found, Timed) else 0)
        if isinstance(found, Untimed) and found.traceback:
            detail = found.traceback.replace(f"{self._sides.new.copy}{os.sep}", "")
            self._runner.listener.failure(f"{job.name!r}: {found.reason}", detail)
        self._found[key] = found if isinstance(found, Timed) else untimed_entry(job, case, found)

    def _leave_out(self, job: CompareJob, untimed: Untimed) -> None:
        for case in self._waiting(job):
            self._note(job, case, untimed)

    def _waiting(self, job: CompareJob) -> list[CaseValues]:
        return [case for case in job.cases if (job.name, case_key(case)) not in self._found]


@dataclass
class _RemedyError(Exception):
    """Signals that a checkout cannot run a case yet, and that calling `remedy` may fix that."""

    remedy: Callable[[], object]


@dataclass(frozen=True, kw_only=True)
class _UntilSettled(Stopping):
    """Stops measuring once every metric's interval is narrow enough to judge against its budget.

    If the benchmark declares a `precision`, that decides how many blocks are enough instead.
    """

    job: CompareJob
    confidence: float

    def may_stop_early(self, so_far: CaseSamples) -> bool:
        job, extra_blocks = self.job, so_far.case.conditions.seconds[self.job.declared.blocks :]
        if len(so_far.active) < 2 or sum(extra_blocks) >= job.options.max_time:
            return True
        rows = job.rows(bare_record(so_far, job.host), self.confidence)
        return all(
            is_settled(row.comparison, row.metric, row.budget)
            for row in rows
            if row.comparison and row.budget
        )

    def has_enough_blocks(self, so_far: CaseSamples) -> bool:
        declared = so_far.benchmark.precision
        return super().has_enough_blocks(so_far) if declared else self.may_stop_early(so_far)

    def has_enough_peaks(self, so_far: CaseSamples) -> bool:
        return self.may_stop_early(so_far)


class _Judge(Follower):
    """Observes a case while it gets one more batch of blocks.

    Before the first batch, it decides with a `Probe` whether the case should be timed at all. For a
    later batch, it hands the engine the earlier blocks to resume from.
    """

    def __init__(
        self,
        runner: Runner,
        values: CaseValues,
        job: CompareJob,
        sides: Sides,
        overlays: list[Overlay],
        earlier: Timed | None,
    ) -> None:
        super().__init__(runner, values)
        self.untimed: Untimed | None = None
        self._job, self._sides, self._overlays, self._earlier = job, sides, overlays, earlier
        self._runs = {n: run for n, run in self.sources.items() if isinstance(run, CheckoutSources)}

    def rehearse(self, rehearsal: Rehearsal, trials: Callable[[], int] = lambda: 1) -> bool:
        if self._earlier:  # The case's first turn has shown that it is worth timing.
            return super().rehearse(rehearsal)
        super().rehearse(rehearsal, self._trials_to_rehearse)
        self._probe = probe = self._probe_so_far()
        probe.old_stop, probe.new_stop = map(rehearsal.schedule.stopped.get, self.sources)
        shares = (r.children_share for reports in rehearsal.reports.values() for r in reports)
        probe.is_followed = self._job.variant.in_worker and max(shares, default=0) < NOTABLE_SHARE
        if not self.runner.reads.saw_every_open and self._sides.differences.data_files:
            probe.is_followed = False  # Compiled code may have read one of those files unseen.
        if remedy := probe.remedy(self._overlays):
            raise _RemedyError(remedy)
        self.untimed = probe.untimed()
        return not self.untimed

    def earlier_tally(self) -> Tally | None:
        return self._earlier.paused if self._earlier else None

    def passes_to_explain(self, so_far: CaseSamples) -> set[str]:
        rows = self._job.rows(bare_record(so_far, self._job.host))
        over = [row.metric for row in rows if is_over_budget(row)]
        passes = {"profile" for metric in over if metric.meter == "time"}
        return passes | {"lines" for metric in over if metric.is_host_memory}

    def timed(self, measured: CaseSamples) -> Timed:
        """Return the case's results so far, including the blocks that were just measured."""
        job, overlay, record = self._job, self._overlays[0], bare_record(measured, self._job.host)
        for name, side in self._runs.items():
            stack = record.stacks[name] = self.stack(name, measured.loaded[name])
            for package in side.packages_in_checkout():  # Their versions differ with the commit.
                stack.versions.pop(package, None)
        mask_record(record, mask_for(self._sides.declaration.folder))
        if earlier := self._earlier:  # Only the very first trials show a disk cache being filled.
            doubt, suspects = earlier.doubt, earlier.suspects
            for name, run in record.cases[0].runs.items():
                run.first_call = max(run.first_call, earlier.record.cases[0].runs[name].first_call)
        else:
            doubt, suspects = self._probe.doubt(), Suspects(self._probe)
        paused = measured.paused if len(measured.active) == 2 else None
        return Timed(job, self.values, record, measured.lines, doubt, suspects, overlay, paused)

    def _trials_to_rehearse(self) -> int:
        """Return how many untimed trials to run, to learn whether the case uses a changed file.

        If the first trial used none, more are run, since a later trial may still load one.
        """
        if not self._sides.differences.possible_inputs or self._job.options.everything:
            return 1
        return 1 if self._probe_so_far().changed else self._job.declared.rounds

    def _probe_so_far(self) -> Probe:
        old, new = self._runs.values()
        return Probe(self._job, self._sides, self.values, old, new)
