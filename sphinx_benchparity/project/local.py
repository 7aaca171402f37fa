"""Refresh benchmarks on this machine."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

from ..declaration.keys import Benchmark, CaseValues
from ..declaration.page_code import UnbuiltError
from ..engine.events import Listener
from ..engine.host import hardware
from ..engine.spending import Spending
from ..freshness import changes
from ..freshness.packages import normalized
from ..model.errors import OutOfTimeError, UserError
from ..model.files import shown
from ..model.record import Record, case_key
from ..results.dataset import Dataset
from ..results.query import Query
from ..results.result import Result, judged
from ..store import records
from ..worker.stops import WrongTestError
from . import Project
from .outcome import Outcome

if TYPE_CHECKING:
    from ..runner.measurement import Measurement

Build = Literal["auto", "refresh"] | None  # The mode of the Sphinx build that measures.


class ThisMachine:
    def __init__(self, project: Project, label: str | None = None) -> None:
        self._project = project
        self._hardware = hardware.hardware()
        self.label = hardware.label(label, self._hardware)

    def drifted(self, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
        """Yield a sentence for each fresh result that a refresh would still measure again."""
        for benchmark in (b for b in benchmarks if not b.imported and not b.uncollected):
            with suppress(UserError):  # An unreadable folder is reported by the status.
                result = self._project.result_on(benchmark, self.label)
                if result.state == "fresh" and (reason := self._drift(benchmark, result)):
                    subject = f"{benchmark.name!r} again on {self.label}"
                    yield f"A refresh would measure {subject}: {reason}."

    def refresh(
        self,
        query: Query,
        listener: Listener,
        *,
        force: bool = False,
        build: Build = None,
        deadline: float = math.inf,
    ) -> Generator[Outcome, None, None]:
        """Measure the cases that this machine lacks. An `auto` build needs only what it shows.

        The `deadline` is on the monotonic clock.
        """
        benchmarks = [b for b in self._project.declaration.select(query.names) if not b.uncollected]
        self._is_forced = force
        due = partial(self._due, query=query, force=force, build=build)
        planned = {
            b.name: count for b in benchmarks if not b.imported and (count := len(due(b)[0]))
        }
        listener.plan(planned)
        spending, has_failed = Spending(), False
        with ExitStack() as stack:
            measurement = cache(lambda: self._measurement(stack, listener, spending, deadline))
            for benchmark in benchmarks:
                outcome = Outcome(benchmark, "imported" if benchmark.imported else "fresh")
                if benchmark.name in planned:
                    outcome = Outcome(benchmark, "unfinished")
                    with suppress(OutOfTimeError):
                        outcome = self._measure_if_due(
                            measurement(), benchmark, due, listener, build
                        )
                has_failed |= outcome.kind in ("failed", "unfinished")
                yield outcome
        if (
            not has_failed
            and not any(b.suite for b in benchmarks)
            and (advice := spending.advice())
        ):
            listener.note(advice)

    def _measurement(
        self, stack: ExitStack, listener: Listener, spending: Spending, deadline: float
    ) -> "Measurement":
        from ..runner.following import Runner
        from ..runner.measurement import Measurement

        runner = Runner(self._project.declaration, listener, spending, deadline=deadline)
        return Measurement(stack.enter_context(closing(runner)), self._hardware)

    def _measure_if_due(
        self,
        measurement: "Measurement",
        benchmark: Benchmark,
        due: Callable[[Benchmark], tuple[list[CaseValues], str]],
        listener: Listener,
        build: Build,
    ) -> Outcome:
        from ..engine.host.lock import machine_lock

        with machine_lock(listener.note, measurement.runner.deadline):
            self._project.look_again()  # The lock's last holder may have measured this for us.
            cases, reason = due(benchmark)
            if not cases:
                return Outcome(benchmark, "fresh")
            total = len(benchmark.cases())
            share = f" ({len(cases)} of {total} cases)" if len(cases) < total else ""
            listener.note(f"Measuring {benchmark.name!r} on {self.label}{share}: {reason}")
            return self._measure(measurement, benchmark, cases, listener, build)

    def _due(
        self, benchmark: Benchmark, query: Query, force: bool, build: Build
    ) -> tuple[list[CaseValues], str]:
        """Return the cases to measure, and the reason."""
        on_show = self._project.result_on(benchmark, self.label)
        if build == "auto" and (on_show.state == "fresh" or not benchmark.publishes(self.label)):
            return [], ""
        cases = [
            case
            for case in query.cases_of(benchmark)
            if force or self._is_due(benchmark, on_show.part(case))
        ]
        drift = self._drift(benchmark, on_show)
        reason = f"last time, {on_show.reason}" if on_show.state == "failed" else on_show.reason
        reasons = "; ".join(filter(None, [reason, on_show.later_failure, drift]))
        return cases, reasons or ("forced" if force else "it was skipped last time")

    def _is_due(self, benchmark: Benchmark, part: Result) -> bool:
        if part.state != "fresh" or part.later_failure or not part.record:
            return True
        return _was_skipped(benchmark, part) or bool(self._changes(benchmark, part.record))

    def _drift(self, benchmark: Benchmark, result: Result) -> str:
        parts = (part for part in result.parts.values() if part.state == "fresh")
        sources = {part.path: part.record for part in parts if part.record}.values()
        return "; ".join(
            dict.fromkeys(why for record in sources for why in self._changes(benchmark, record))
        )

    def _changes(self, benchmark: Benchmark, record: Record) -> list[str]:
        return changes.on_machine(benchmark, record, self._hardware, self._project.checkout)

    def _measure(
        self,
        measurement: "Measurement",
        benchmark: Benchmark,
        cases: list[CaseValues],
        listener: Listener,
        build: Build,
    ) -> Outcome:
        from ..engine.host.placement import LostGpuError, UnavailableError
        from ..runner.measurement import Earlier, OldBuildError

        project, label = self._project, self.label
        folder, before = project.declaration.results, project.result_on(benchmark, label)
        records.check_writable(folder / benchmark.name / label)
        records.check_label(folder, benchmark.name, label)
        for pattern in benchmark.watch:
            if not any(project.checkout.matching(pattern)):
                listener.note(f"{benchmark.name!r} watches {pattern!r}, which matches no file.")
        needed = self._packages_used(benchmark) if build == "auto" else frozenset()
        stored = list(records.readable(records.newest_first(folder, benchmark.name, label), []))
        had_gpu = any(record.device != "cpu" for _, record in stored)
        newest = {case_key(case.values): r.created for _, r in stored[::-1] for case in r.cases}
        inputs = stored[0][1].inputs if stored else None
        earlier = Earlier(
            needed, had_gpu, lambda v: newest.get(case_key(v)), inputs, self._is_forced
        )
        measuring = measurement.records(benchmark, cases, earlier)
        measured = []
        try:
            with closing(measuring):
                for record in measuring:
                    measured.append(record)
                    # Under sphinx-autobuild, each new file would start the next build.
                    old = before.part(record.cases[0].values)
                    may_repeat = (build and old.state == "failed") or _was_skipped(benchmark, old)
                    if not (may_repeat and _is_as_before(record, old)):
                        path = records.write_or_rescue(folder, benchmark.name, label, record)
                        if not benchmark.suite:
                            listener.note(f"Wrote {shown(path)}")
        except UnavailableError as error:
            return Outcome(
                benchmark, "unavailable", None, str(error), not benchmark.publishes(label)
            )
        except (LostGpuError, OldBuildError, UnbuiltError, WrongTestError) as error:
            reason = str(error)
            if isinstance(error, LostGpuError):
                reason = (
                    f"its records under the label {label!r} are from a GPU, and it finds none now. "
                    "Run 'benchparity doctor' to see why. To measure on the CPU, give another "
                    "label with --machine."
                )
            if build:  # A build warns of what the listener hears, and ignores this outcome.
                listener.failure(f"{benchmark.name!r} was not measured: {reason}", "")
            return Outcome(benchmark, "failed", reason=reason)
        except OutOfTimeError:
            if len(measured) < len(cases):
                raise
        finally:
            project.look_again()
        return self._outcome(benchmark, measured)

    def _outcome(self, benchmark: Benchmark, measured: list[Record]) -> Outcome:
        on_show, checkout = self._project.result_on(benchmark, self.label), self._project.checkout
        cases = [record.cases[0] for record in measured]
        checks = changes.in_checkout, changes.in_local_inputs
        stale = (why for r in measured for check in checks for why in check(benchmark, r, checkout))
        data = Dataset(benchmark.baseline.name, cases, measured[-1])
        new = judged(self.label, data, list(dict.fromkeys(stale)))
        if new.state == "fresh":
            return Outcome(benchmark, "measured", on_show)
        sentences = [f"{new.reason.removesuffix('.')}."]
        if new.outdated:
            sentences.append("If the benchmark itself writes that file, list it in ignore.")
        if on_show.later_failure:
            sentences.append("An older result is still shown, in doubt.")
        return Outcome(benchmark, "failed", reason=" ".join(sentences))

    def _packages_used(self, benchmark: Benchmark) -> frozenset[str]:
        """Return the packages that the benchmark's records have used.

        A docs host that lacks one cannot measure, which is not a failure of the benchmark's code.
        """
        known = [
            result.record for result in self._project.status(benchmark).results if result.record
        ]
        stacks = [stack for record in known for stack in record.stacks.values()]
        return frozenset(
            name for stack in stacks for name in (*stack.packages, *map(normalized, stack.modules))
        )


def _was_skipped(benchmark: Benchmark, part: Result) -> bool:
    """Return whether all variants of a suite's case were skipped.

    Such a case is tried again, since the cause may be one that no record follows, like an
    environment variable.
    """
    runs = [run for _, _, run in part.data.runs()] if benchmark.suite and part.data else []
    return {run.status for run in runs} == {"skipped"}


def _is_as_before(record: Record, old: Result) -> bool:
    (case,) = record.cases
    if not old.data or not old.record or old.record.key != record.key:
        return False
    statuses = [[run.status for run in c.runs.values()] for c in (case, old.data.cases[0])]
    return statuses[0] == statuses[1]
