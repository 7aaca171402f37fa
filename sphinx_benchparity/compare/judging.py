"""Decide for one job whether to time each case, for how long, and what to explain afterwards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from ..analysis.verdicts import is_probably_over, is_settled
from ..checkouts import overlays
from ..declaration.keys import CaseValues
from ..engine.passes.peaks_and_leaks import NOTABLE_SHARE
from ..engine.passes.rehearsal import Rehearsal
from ..engine.samples import CaseSamples, Tally
from ..engine.stopping import Stopping
from ..model.record import METHOD, Hardware, Inputs, Record, case_key
from ..results.rows import Row
from ..runner.checkout_sources import Side
from ..runner.following import Follower, Runner
from ..runner.privacy import mask_for
from ..store.record_masking import mask_record
from ..worker.paths import is_library
from .jobs import CompareJob
from .probe import Probe, Untimed
from .sides import Sides


@dataclass
class RemedyError(Exception):
    """Signals that a side cannot run a case, and carries a step that rearranges the checkouts."""

    remedy: Callable[[], object]


class Judging:
    def __init__(self, job: CompareJob, sides: Sides, confidence: float, host: Hardware) -> None:
        self.job, self.sides, self._confidence, self._host = job, sides, confidence, host
        self.entry = overlays.entry_of(
            job.pair.variants[1], sides.declaration.folder, sides.old.root
        )
        self._overlays = list(sides.overlays_to_try(job.declared, job.variant, self.entry))
        self.tallies: dict[bytes, Tally | None] = {}  # By case, the blocks of its earlier turns.

    @property
    def files_to_overlay(self) -> frozenset[Path]:
        """Return the working tree's files that the other commit is to run with."""
        return frozenset(self._overlays[0])

    def record_of(self, measured: CaseSamples) -> Record:
        """Return just enough of a record to judge and show a case."""
        return Record(
            key="",
            created=datetime.now(timezone.utc),
            commit=None,
            dirty=False,
            device=measured.placement.device,
            gpus_used=measured.gpus_used,
            hardware=self._host,
            baseline=measured.benchmark.baseline.name,
            params={},
            stacks={},
            metrics=dict(measured.metrics),
            inputs=Inputs(METHOD, {}, {}, {}),
            cases=[measured.case],
        )

    def is_settled(self, so_far: CaseSamples) -> bool:
        extra_blocks = so_far.case.conditions.seconds[self.job.declared.blocks :]
        if len(so_far.active) < 2 or sum(extra_blocks) >= self.job.options.max_time:
            return True
        return all(holds for _, holds in self.asked(is_settled, so_far, self._confidence))

    def asked(
        self, test: Callable[..., bool], so_far: CaseSamples, *confidence: float
    ) -> Iterator[tuple[Row, bool]]:
        for row in self.job.rows(self.record_of(so_far), *confidence):
            if row.comparison and row.budget:
                yield row, test(row.comparison, row.metric, row.budget)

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

    is_settled: Callable[[CaseSamples], bool]

    def may_stop_early(self, so_far: CaseSamples) -> bool:
        return self.is_settled(so_far)

    def has_enough_blocks(self, so_far: CaseSamples) -> bool:
        declared = so_far.benchmark.precision
        return super().has_enough_blocks(so_far) if declared else self.is_settled(so_far)

    def has_enough_peaks(self, so_far: CaseSamples) -> bool:
        return self.is_settled(so_far)


class CaseJudge(Follower):
    def __init__(self, judging: Judging, runner: Runner, values: CaseValues) -> None:
        super().__init__(runner, values)
        self.untimed: Untimed | None = None
        self._judging, self._job, self._sides = judging, judging.job, judging.sides
        self._runs = {name: side for name, side in self.sources.items() if isinstance(side, Side)}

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
        rows = self._judging.asked(is_probably_over, so_far)
        over = [row.metric for row, is_over in rows if is_over]
        passes = {"profile" for metric in over if metric.meter == "time"}
        return passes | {"lines" for metric in over if metric.is_host_memory}

    def record_of(self, measured: CaseSamples) -> Record:
        record = self._judging.record_of(measured)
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
