"""Observe one case of a comparison: decide whether to time it, and collect its results."""

from collections.abc import Callable
from dataclasses import dataclass

from ..checkouts.tree import Overlay
from ..declaration.keys import CaseValues
from ..engine.passes.rehearsal import Rehearsal
from ..engine.plan import CaseSamples, Tally
from ..runner.following import Follower, Runner, bare_record
from ..runner.privacy import mask_for
from ..runner.sources import CheckoutSources
from ..store.record_masking import mask_record
from .causes import Suspects
from .entries import Timed
from .jobs import CompareJob
from .probe import Probe, Untimed
from .report import is_over_budget
from .sides import Sides


@dataclass
class RemedyError(Exception):
    """Signals that a checkout cannot run a case yet, and that calling `remedy` may fix that."""

    remedy: Callable[[], object]


class CaseObserver(Follower):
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
        probe.children_share = max(shares, default=0)
        probe.saw_every_open = self.runner.reads.saw_every_open
        if remedy := probe.remedy(self._overlays):
            raise RemedyError(remedy)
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
