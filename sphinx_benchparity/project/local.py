"""Refresh benchmarks on this machine.

The runner is imported only once a case needs measuring. This keeps a status quick, and also a
refresh that has nothing to do.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from ..declaration.keys import Benchmark, CaseValues
from ..declaration.page_code import UnbuiltError
from ..engine.events import Listener, Spending
from ..engine.host import hardware
from ..engine.host.lock import machine_lock
from ..freshness import changes
from ..freshness.packages import normalized
from ..model.errors import OutOfTimeError, UserError
from ..model.files import shown
from ..model.record import Record, case_key
from ..results.query import Query
from ..results.result import Dataset, Result, judged
from ..store import records
from ..worker.stops import WrongTestError
from . import Project

if TYPE_CHECKING:
    from ..runner.measurement import Earlier, Measurement


class Outcome(NamedTuple):
    """What a refresh did about one benchmark."""

    benchmark: Benchmark
    kind: Literal["fresh", "imported", "measured", "failed", "unavailable", "unfinished"]
    reason: str = ""
    result: Result | None = None
    for_others: bool = False  # Whether `machines` leaves this machine out.


@dataclass
class ThisMachine:
    """Measures the cases that have no fresh record for this machine, and stores their records."""

    project: Project
    given_label: str | None = None
    listener: Listener = field(default_factory=Listener)
    force: bool = False
    build: Literal["auto", "refresh"] | None = None  # The mode of the Sphinx build that measures.
    deadline: float = math.inf  # On the monotonic clock.

    def __post_init__(self) -> None:
        self._hardware, self._results = hardware.hardware(), self.project.declaration.results
        self.label = hardware.label(self.given_label, self._hardware)

    def drifted(self, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
        """Yield a message for each benchmark that is fresh, but that a refresh would measure again.

        This happens when something on this machine has changed, like a package's version.
        """
        for benchmark in (b for b in benchmarks if not b.imported and not b.uncollected):
            with suppress(UserError):  # An unreadable folder is reported by the status.
                result = self.project.result_on(benchmark, self.label)
                if result.state == "fresh" and (reason := self._drift(benchmark, result)):
                    subject = f"{benchmark.name!r} again on {self.label}"
                    yield f"A refresh would measure {subject}: {reason}."

    def refresh(self, query: Query) -> Generator[Outcome, None, None]:
        benchmarks = [b for b in self.project.declaration.select(query.names) if not b.uncollected]
        due = {b.name: self._due(b, query) for b in benchmarks if not b.imported}
        planned = {name: len(cases) for name, cases in due.items() if cases}
        self.listener.plan(planned)
        spending, has_failed = Spending(), False
        with ExitStack() as stack:
            if planned:
                from ..runner.following import Runner
                from ..runner.measurement import Measurement

                declaration = self.project.declaration
                runner = Runner(declaration, self.listener, spending, deadline=self.deadline)
                measurement = Measurement(stack.enter_context(closing(runner)), self._hardware)
            for benchmark in benchmarks:
                outcome = Outcome(benchmark, "imported" if benchmark.imported else "fresh")
                if benchmark.name in planned:
                    try:
                        with machine_lock(self.listener.note, self.deadline):
                            outcome = self._measure_if_due(measurement, benchmark, query)
                    except OutOfTimeError:
                        outcome = Outcome(benchmark, "unfinished")
                has_failed |= outcome.kind in ("failed", "unfinished")
                yield outcome
        has_suite = any(b.suite for b in benchmarks)
        if not has_failed and not has_suite and (advice := spending.advice()):
            self.listener.note(advice)

    def _due(self, benchmark: Benchmark, query: Query) -> list[CaseValues]:
        """Return the cases of the benchmark that need measuring on this machine.

        A Sphinx build in the mode "auto" measures none if the result is fresh, or if the
        benchmark's `machines` omits this machine.
        """
        result = self.project.result_on(benchmark, self.label)
        is_needless = result.state == "fresh" or not benchmark.publishes(self.label)
        cases = [] if self.build == "auto" and is_needless else query.cases_of(benchmark)
        return [case for case in cases if self.force or self._is_due(benchmark, result.part(case))]

    def _is_due(self, benchmark: Benchmark, part: Result) -> bool:
        if part.state != "fresh" or part.later_failure or not part.record:
            return True
        return _was_skipped(benchmark, part) or bool(self._changes(benchmark, part.record))

    def _drift(self, benchmark: Benchmark, result: Result) -> str:
        """Describe what has changed on this machine since the result's fresh cases were measured.

        Return "" if nothing has changed.
        """
        parts = (part for part in result.parts.values() if part.state == "fresh")
        sources = {part.path: part.record for part in parts if part.record}.values()
        reasons = (why for record in sources for why in self._changes(benchmark, record))
        return "; ".join(dict.fromkeys(reasons))

    def _changes(self, benchmark: Benchmark, record: Record) -> list[str]:
        return changes.on_machine(benchmark, record, self._hardware, self.project.checkout)

    def _measure_if_due(
        self, measurement: "Measurement", benchmark: Benchmark, query: Query
    ) -> Outcome:
        from ..engine.host.placement import LostGpuError, UnavailableError
        from ..runner.measurement import OldBuildError

        self.project.look_again()  # Another process may have measured this while we waited.
        if not (cases := self._due(benchmark, query)):
            return Outcome(benchmark, "fresh")
        before = self.project.result_on(benchmark, self.label)
        self._prepare(benchmark, len(cases), before)
        measured = []
        try:
            with closing(measurement.records(benchmark, cases, self._earlier(benchmark))) as made:
                for record in made:
                    measured.append(record)
                    self._store(benchmark, record, before.part(record.cases[0].values))
        except UnavailableError as error:
            for_others = not benchmark.publishes(self.label)
            return Outcome(benchmark, "unavailable", str(error), for_others=for_others)
        except (LostGpuError, OldBuildError, UnbuiltError, WrongTestError) as error:
            reason = str(error)
            if isinstance(error, LostGpuError):
                reason = (
                    f"its records under the label {self.label!r} are from a GPU, and it finds none "
                    "now. Run 'benchparity doctor' to see why. To measure on the CPU, give another "
                    "label with --machine."
                )
            if self.build:  # A build warns of what the listener hears, and ignores this outcome.
                self.listener.failure(f"{benchmark.name!r} was not measured: {reason}", "")
            return Outcome(benchmark, "failed", reason)
        except OutOfTimeError:
            if len(measured) < len(cases):
                raise
        finally:
            self.project.look_again()
        return self._outcome(benchmark, measured)

    def _prepare(self, benchmark: Benchmark, cases: int, before: Result) -> None:
        """Say what is about to be measured and why, and check that its records can be stored."""
        name, total, folder = benchmark.name, len(benchmark.cases()), self._results
        share = f" ({cases} of {total} cases)" if cases < total else ""
        state = f"last time, {before.reason}" if before.state == "failed" else before.reason
        why = "; ".join(filter(None, [state, before.later_failure, self._drift(benchmark, before)]))
        why = why or ("forced" if self.force else "it was skipped last time")
        self.listener.note(f"Measuring {name!r} on {self.label}{share}: {why}")
        records.check_writable(folder / name / self.label)
        records.check_label(folder, name, self.label)
        for pattern in benchmark.watch:
            if not any(self.project.checkout.matching(pattern)):
                self.listener.note(f"{name!r} watches {pattern!r}, which matches no file.")

    def _earlier(self, benchmark: Benchmark) -> "Earlier":
        from ..runner.measurement import Earlier

        # A docs host that lacks a package cannot measure, which is no failure of the benchmark.
        results = self.project.status(benchmark).results if self.build == "auto" else []
        stacks = [stack for r in results if r.record for stack in r.record.stacks.values()]
        needed = {name for s in stacks for name in (*s.packages, *map(normalized, s.modules))}
        paths = records.newest_first(self._results, benchmark.name, self.label)
        stored = [record for _, record in records.readable(paths, [])]
        newest = {case_key(case.values): r.created for r in stored[::-1] for case in r.cases}
        return Earlier(
            packages=frozenset(needed),
            had_gpu=any(record.device != "cpu" for record in stored),
            newest=lambda values: newest.get(case_key(values)),
            inputs=stored[0].inputs if stored else None,
            is_forced=self.force,
        )

    def _store(self, benchmark: Benchmark, record: Record, old: Result) -> None:
        # Under sphinx-autobuild, each new file would start the next build.
        may_repeat = (self.build and old.state == "failed") or _was_skipped(benchmark, old)
        if not (may_repeat and _is_as_before(record, old)):
            path = records.write_or_rescue(self._results, benchmark.name, self.label, record)
            if not benchmark.suite:
                self.listener.note(f"Wrote {shown(path)}")

    def _outcome(self, benchmark: Benchmark, measured: list[Record]) -> Outcome:
        """Return whether measuring succeeded, as an `Outcome` of the kind "measured" or "failed".

        It also counts as failed if the new records are already stale, because a file changed during
        the run.
        """
        on_show, checkout = self.project.result_on(benchmark, self.label), self.project.checkout
        cases = [record.cases[0] for record in measured]
        checks = changes.in_checkout, changes.in_local_inputs
        stale = (why for r in measured for check in checks for why in check(benchmark, r, checkout))
        data = Dataset(benchmark.baseline.name, cases, measured[-1])
        new = judged(self.label, data, list(dict.fromkeys(stale)))
        if new.state == "fresh":
            return Outcome(benchmark, "measured", result=on_show)
        sentences = [f"{new.reason.removesuffix('.')}."]
        if new.outdated:
            sentences.append("If the benchmark itself writes that file, list it in ignore.")
        if on_show.later_failure:
            sentences.append("An older result is still shown, in doubt.")
        return Outcome(benchmark, "failed", " ".join(sentences))


def _was_skipped(benchmark: Benchmark, part: Result) -> bool:
    """Return whether the benchmark is from a suite, and all its variants skipped the case `part`.

    A refresh tries such a case again. The skip may have a cause, like an environment variable, that
    can change without making the record stale.
    """
    runs = [run for _, _, run in part.data.runs()] if benchmark.suite and part.data else []
    return {run.status for run in runs} == {"skipped"}


def _is_as_before(record: Record, old: Result) -> bool:
    (case,) = record.cases
    if not old.data or not old.record or old.record.key != record.key:
        return False
    statuses = [[run.status for run in c.runs.values()] for c in (case, old.data.cases[0])]
    return statuses[0] == statuses[1]
