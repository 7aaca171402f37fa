"""Share a comparison's time among its cases.

Every case gets its first blocks. Then those that are still open take turns, the likeliest
regression first, and each turn may double a case's blocks.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..declaration.keys import CaseValues
from ..engine.host.placement import UnavailableError
from ..engine.passes.pace import FEWEST_BLOCKS
from ..engine.samples import CaseSamples
from ..model.record import case_key
from ..model.text import counted
from ..results.rows import grouped
from ..runner.following import Runner
from .causes import Suspects
from .entries import Timed, untimed_entry
from .jobs import CompareJob
from .judging import CaseJudge, Judging, RemedyError
from .probe import Untimed
from .report import ReportEntry, confidence_for
from .sides import Sides

_LEAK_SECONDS = 0.01


class Turns:
    """Times the cases in turn, and keeps each result, so that a run can end at any time."""

    def __init__(self, sides: Sides, jobs: Sequence[CompareJob], runner: Runner) -> None:
        self._sides, self._jobs, self._runner = sides, jobs, runner
        self._found: dict[tuple[str, bytes], Timed | ReportEntry] = {}  # By job and case.
        self._rows = sum(len(job.cases) * len(job.budgets) for job in jobs)  # An upper bound.
        self._most_blocks = FEWEST_BLOCKS

    def run(self) -> None:
        """Measure until no case is open. Raise OutOfTimeError at the deadline."""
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
            for cases in grouped(paused, lambda timed: (timed.job.name, timed.overlay)).values():
                self._resume(cases)

    def findings(self) -> Iterator[Timed | ReportEntry]:
        for job in self._jobs:
            for case in job.cases:
                found = self._found.get((job.name, case_key(case)))
                yield found or untimed_entry(job, case, Untimed("not reached"))

    def _begin(self, job: CompareJob) -> None:
        """Give each case its first blocks. Where a side cannot run one, rearrange and retry."""
        if pinned := job.variant.revision:
            self._leave_out(job, Untimed("unchanged", f"it always runs the revision {pinned}"))
        judging = Judging(job, self._sides, confidence_for(self._rows))
        while waiting := self._waiting(job):
            try:
                self._time(judging, waiting, judging.files_to_overlay)
            except RemedyError as error:
                error.remedy()
            except UnavailableError as error:
                remedy = "To compare on the CPU, give --device cpu"
                self._leave_out(job, Untimed("skipped", f"{error}. {remedy}"))

    def _resume(self, cases: list[Timed]) -> None:
        job, overlay = cases[0].job, cases[0].overlay
        judging = Judging(job, self._sides, confidence_for(self._rows))
        judging.tallies = {case_key(timed.values): timed.paused for timed in cases}
        try:
            self._time(judging, [timed.values for timed in cases], overlay)
        except UnavailableError as error:  # The device was there for their first blocks.
            for timed in cases:
                self._note(job, timed.values, Untimed("skipped", str(error)))

    def _time(self, judging: Judging, cases: list[CaseValues], overlay: frozenset[Path]) -> None:
        job, sides, runner = judging.job, self._sides, self._runner
        sides.arrange(job.pair, overlay, runner.close)
        runner.deadline = sides.deadline
        for measured, judge in runner.run(
            replace(job.pair, name=job.name),
            cases,
            partial(CaseJudge, judging, runner),
            stopping=judging.stopping,
            most_blocks=self._most_blocks,
            leaves_out_waits=True,
            leak_seconds=_LEAK_SECONDS,
            screens_for_leaks=job.screens_for_leaks,
        ):
            sides.note_changed_tests()
            found = judge.untimed or self._timed(job, measured, judge, overlay)
            self._note(job, judge.values, found)

    def _timed(
        self, job: CompareJob, measured: CaseSamples, judge: CaseJudge, overlay: frozenset[Path]
    ) -> Timed:
        record = judge.record_of(measured)
        # Only a case's very first trials show a cache on disk being filled.
        if isinstance(earlier := self._found.get((job.name, case_key(judge.values))), Timed):
            doubt, suspects = earlier.doubt, earlier.suspects
            for name, run in record.cases[0].runs.items():
                run.first_call = max(run.first_call, earlier.record.cases[0].runs[name].first_call)
        else:
            doubt, suspects = judge.probe.doubt(), Suspects(judge.probe)
        paused = measured.paused if len(measured.active) == 2 else None
        return Timed(job, judge.values, record, measured.lines, doubt, suspects, overlay, paused)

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
