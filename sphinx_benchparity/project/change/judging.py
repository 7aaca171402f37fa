"""Answer the runner's questions about one job: whether to time a case, and for how long."""

from collections.abc import Callable, Iterator
from functools import partial

from ...analysis.verdicts import is_probably_over, is_settled
from ...checkouts import lending
from ...freshness.compiled import is_library
from ...model.record import Record
from ...results.rows import Row
from ...runner.commits import Probe
from .jobs import Job
from .obstacles import Probed, Untimed
from .sides import Sides


class Judging:
    def __init__(self, job: Job, sides: Sides, confidence: float) -> None:
        self.untimed: Untimed | None = None  # Of the last case.
        self.remedy: Callable[[], object] | None = None  # If that case deserves another attempt.
        self._job, self._sides, self._confidence = job, sides, confidence
        self._entry = lending.entry_of(
            job.pair.variants[1], sides.declaration.folder, sides.old.root
        )
        self._loans = list(sides.loans_to_try(job.declared, job.variant, self._entry))

    def arrange(self, end_processes: Callable[[], None]) -> None:
        """Before each attempt. A suite's processes live on, unless their checkouts change."""
        sides = self._sides
        if self.remedy or self._loans[0] != sides.old.lent.keys():
            end_processes()
        if self.remedy:
            self.remedy()
        self.remedy = None
        if sides.must_be_built:
            sides.build(self._job.pair)
        if self._loans[0] != sides.old.lent.keys():
            sides.old.lend(self._loans[0])

    def trials_to_probe(self, so_far: Probe) -> int:
        """A change that the first trial does not touch may be loaded by a later one."""
        if not self._sides.differences.possible_inputs or self._job.options.everything:
            return 1
        has_changed = Probed(self._job, self._sides, so_far, self._entry).changed
        return 1 if has_changed else self._job.declared.rounds

    def is_worth_timing(self, probe: Probe) -> bool:
        self.probed = Probed(self._job, self._sides, probe, self._entry)
        self.remedy = self._remedy_for(self.probed)
        self.untimed = None if self.remedy else self.probed.untimed()
        return not self.remedy and not self.untimed

    def is_settled(self, so_far: Record) -> bool:
        extra_blocks = so_far.cases[0].conditions.seconds[self._job.declared.blocks :]
        if sum(extra_blocks) >= self._job.options.max_time:
            return True
        return all(holds for _, holds in self._asked(is_settled, so_far, self._confidence))

    def passes_to_explain(self, so_far: Record) -> set[str]:
        over = [row.metric for row, is_over in self._asked(is_probably_over, so_far) if is_over]
        passes = {"profile" for metric in over if metric.meter == "time"}
        return passes | {"lines" for metric in over if metric.is_host_memory}

    def _asked(
        self, test: Callable[..., bool], record: Record, *confidence: float
    ) -> Iterator[tuple[Row, bool]]:
        for row in self._job.rows(record, *confidence):
            if row.comparison and row.budget:
                yield row, test(row.comparison, row.metric, row.budget)

    def _remedy_for(self, probed: Probed) -> Callable[[], object] | None:
        sides, (old_stop, new_stop) = self._sides, probed.probe.stops
        if (probed.lacked_code or probed.stray) and sides.new.can_be_built:
            return partial(sides.build, self._job.pair)
        libraries = set(filter(is_library, probed.lacked_code)) - set(sides.new.shared)
        if libraries and not sides.differences.compiled_sources:  # Then one build serves both.
            return partial(sides.share, libraries)
        has_other_loan = self._loans[1:] and (self._loans[1] or probed.has_old_entry)
        return partial(self._loans.pop, 0) if old_stop and not new_stop and has_other_loan else None
