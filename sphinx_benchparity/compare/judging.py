"""Decide for one job whether to time each case, for how long, and what to explain afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..analysis.verdicts import is_settled
from ..checkouts import overlays
from ..declaration.keys import CaseValues
from ..engine.passes.peaks_and_leaks import NOTABLE_SHARE
from ..engine.passes.rehearsal import Rehearsal
from ..engine.samples import CaseSamples, Tally
from ..engine.stopping import Stopping
from ..model.record import Record, case_key
from ..runner.following import Follower, Runner, bare_record
from ..runner.privacy import mask_for
from ..runner.sources import CheckoutSources
from ..store.record_masking import mask_record
from ..worker.paths import is_library
from .jobs import CompareJob
from .probe import Probe, Untimed
from .report import is_over_budget
from .sides import Sides


@dataclass
class RemedyError(Exception):
    """Signals that a side cannot run a case, and carries a step that rearranges the checkouts."""

    remedy: Callable[[], object]


class Judging:
    """Holds what a job's cases share while they are timed: the overlay, and earlier blocks."""

    def __init__(self, job: CompareJob, sides: Sides, confidence: float) -> None:
        self.job, self.sides = job, sides
        self.stopping = UntilSettled(job=job, confidence=confidence)
        folder, root = sides.declaration.folder, sides.old.root
        self.entry = overlays.entry_of(job.pair.variants[1], folder, root)
        self._overlays = list(sides.overlays_to_try(job.declared, job.variant, self.entry))
        self.tallies: dict[bytes, Tally | None] = {}  # By case, the blocks of its earlier turns.

    @property
    def files_to_overlay(self) -> frozenset[Path]:
        """Return the working tree's files that the other commit is to run with."""
        return frozenset(self._overlays[0])

    def remedy_for(self, probe: Probe) -> Callable[[], object] | None:
        """Return a step that rearranges the checkouts so that the case may run, if one is left."""
        sides = self.sides
        if (probe.lacked_code or probe.foreign_module) and sides.new.can_be_built:
            return partial(sides.build, self.job.pair)
        libraries = set(filter(is_library, probe.lacked_code)) - set(sides.new.shared)
        if libraries and not sides.differences.compiled_sources:  # Then one build serves both.
            return partial(sides.share, libraries)
        has_other_overlay = self._overlays[1:] and (self._overlays[1] or probe.has_old_entry)
        only_old_stopped = probe.old_stop and not probe.new_stop
        return partial(self._overlays.pop, 0) if only_old_stopped and has_other_overlay else None


@dataclass(frozen=True, kw_only=True)
class UntilSettled(Stopping):
    """Stops once each row is precise enough for its budget, unless a precision is declared."""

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


class CaseJudge(Follower):
    """Probes one case before it is timed, and asks for the passes that explain a regression."""

    def __init__(self, judging: Judging, runner: Runner, values: CaseValues) -> None:
        super().__init__(runner, values)
        self.untimed: Untimed | None = None
        self._judging, self._job, self._sides = judging, judging.job, judging.sides
        self._runs = {n: run for n, run in self.sources.items() if isinstance(run, CheckoutSources)}

    def rehearse(self, rehearsal: Rehearsal, trials: Callable[[], int] = lambda: 1) -> bool:
        if self.earlier_tally():  # The case's first turn has shown that it is worth timing.
            return super().rehearse(rehearsal)
        super().rehearse(rehearsal, self._trials_to_rehearse)
        shares = (r.children_share for reports in rehearsal.reports.values() for r in reports)
        is_followed = self._job.variant.in_worker and max(shares, default=0) < NOTABLE_SHARE
        old_stop, new_stop = map(rehearsal.schedule.stopped.get, self.sources)
        self.probe = replace(
            self._probe_so_far(), old_stop=old_stop, new_stop=new_stop, is_followed=is_followed
        )
        if remedy := self._judging.remedy_for(self.probe):
            raise RemedyError(remedy)
        self.untimed = self.probe.untimed()
        return not self.untimed

    def earlier_tally(self) -> Tally | None:
        return self._judging.tallies.get(case_key(self.values))

    def passes_to_explain(self, so_far: CaseSamples) -> set[str]:
        rows = self._job.rows(bare_record(so_far, self._job.host))
        over = [row.metric for row in rows if is_over_budget(row)]
        passes = {"profile" for metric in over if metric.meter == "time"}
        return passes | {"lines" for metric in over if metric.is_host_memory}

    def record_of(self, measured: CaseSamples) -> Record:
        record = bare_record(measured, self._job.host)
        for name, side in self._runs.items():
            stack = record.stacks[name] = self.stack(name, measured.loaded[name])
            for package in side.packages_in_checkout():  # Their versions differ with the commit.
                stack.versions.pop(package, None)
        mask_record(record, mask_for(self._sides.declaration.folder))
        return record

    def _trials_to_rehearse(self) -> int:
        """Return how many trials to rehearse. The first may not load the changed code."""
        if not self._sides.differences.possible_inputs or self._job.options.everything:
            return 1
        return 1 if self._probe_so_far().changed else self._job.declared.rounds

    def _probe_so_far(self) -> Probe:
        old, new = self._runs.values()
        return Probe(self._job, self._sides, self.values, self._judging.entry, old, new)
