"""Time the cases of a comparison, and share its time limit among them.

Every case first gets a few blocks. The cases that need more blocks then take turns, starting with
the likeliest regression. Each turn may double a case's number of blocks.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..analysis.verdicts import is_settled
from ..checkouts.tree import Overlay
from ..declaration.keys import CaseValues
from ..engine.host.placement import UnavailableError
from ..engine.passes.schedule import FEWEST_BLOCKS
from ..engine.plan import CaseSamples, Stopping
from ..model.record import case_key
from ..model.text import counted
from ..results.rows import grouped
from ..runner.following import Runner, bare_record
from .entries import Timed, untimed_entry
from .jobs import CompareJob
from .observer import CaseObserver, RemedyError
from .probe import Untimed
from .report import ReportEntry, confidence_for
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
            except RemedyError as error:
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

        def observer_for(case: CaseValues) -> CaseObserver:
            found = self._found.get((job.name, case_key(case)))
            earlier = found if isinstance(found, Timed) else None
            return CaseObserver(runner, case, job, sides, overlays, earlier)

        sides.arrange(job.pair, overlays[0], runner.close)
        runner.deadline = sides.deadline
        for measured, observer in runner.run(
            replace(job.pair, name=job.name),
            cases,
            observer_for,
            stopping=_UntilSettled(job=job, confidence=confidence_for(self._rows)),
            most_blocks=self._most_blocks,
            leaves_out_waits=True,
            leak_seconds=_LEAK_SECONDS,
            screens_for_leaks=job.screens_for_leaks,
        ):
            sides.note_changed_tests()
            self._note(job, observer.values, observer.untimed or observer.timed(measured))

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
