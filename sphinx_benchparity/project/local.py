"""Refreshing on this machine."""

from collections.abc import Generator, Iterator, Sequence

from ..declaration.keys import Benchmark
from ..freshness import changes
from ..freshness.packages import normalized
from ..model.errors import UserError
from ..results.status import judged
from ..runner.events import Listener
from ..runner.host import hardware
from ..store import records
from . import Project
from .outcome import Outcome


class ThisMachine:
    def __init__(self, project: Project, label: str | None = None) -> None:
        self._project = project
        self._hardware = hardware.hardware()
        self.label = hardware.label(label, self._hardware)

    def drifted(self, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
        """Fresh records that a refresh would still measure again."""
        for benchmark in benchmarks:
            try:
                fresh = self._project.result_on(benchmark, self.label).state == "fresh"
            except UserError:  # Its folder cannot be read, which its status tells.
                continue
            if fresh and (reason := self._why_measure(benchmark)):
                subject = f"{benchmark.name!r} again on {self.label}"
                yield f"A refresh would measure {subject}: {reason}."

    def refresh(
        self,
        benchmarks: Sequence[Benchmark],
        listener: Listener,
        *,
        force: bool = False,
        for_page: bool = False,
    ) -> Generator[Outcome, None, None]:
        """Measure what this machine lacks; or, `for_page`, only what the page lacks."""
        from ..runner.host.lock import machine_lock

        def reason(benchmark: Benchmark) -> str:
            if for_page:
                return self._why_page_needs(benchmark)
            return self._why_measure(benchmark) or ("forced" if force else "")

        due = [each.name for each in benchmarks if not each.imported and reason(each)]
        listener.plan(len(due))
        for benchmark in benchmarks:
            outcome = Outcome(benchmark, "imported" if benchmark.imported else "fresh")
            if benchmark.name in due:
                with machine_lock(lambda: listener.note("Waiting for another measurement to end.")):
                    self._project.look_again()  # Whoever held the lock may have done it for us.
                    if why := reason(benchmark):
                        listener.note(f"Measuring {benchmark.name!r} on {self.label}: {why}")
                        outcome = self._measure(benchmark, listener, for_page)
            yield outcome

    def _measure(self, benchmark: Benchmark, listener: Listener, for_page: bool) -> Outcome:
        from ..runner.host.placement import UnavailableError
        from ..runner.measurement import measure

        project, label = self._project, self.label
        folder = project.declaration.results
        records.check_writable(folder / benchmark.name / label)
        records.check_label(folder, benchmark.name, label)
        for pattern in benchmark.watch:
            if not any(project.checkout.matching(pattern)):
                listener.note(f"{benchmark.name!r} watches {pattern!r}, which matches no file.")
        needed = self._packages_used(benchmark) if for_page else frozenset()
        try:
            record = measure(project.declaration, benchmark, self._hardware, listener, needed)
        except UnavailableError as error:
            for_others = not benchmark.publishes(label)
            return Outcome(benchmark, "unavailable", None, str(error), for_others)
        path = records.write_or_rescue(folder, benchmark.name, label, record)
        project.look_again()
        result = judged(benchmark, label, path, record, project.checkout)
        if result.state == "fresh":
            return Outcome(benchmark, "measured", result)
        writes = result.outdated and any(variant.command for variant in benchmark.variants)
        remedy = ". If a command writes that file, list it in ignore." if writes else ""
        if (older := project.result_on(benchmark, label)).later_failure and older.record:
            remedy += (
                f". The result of {older.record.created:%Y-%m-%d} stays on show, with a caveat."
            )
        return Outcome(
            benchmark, "failed", result, result.reason.removesuffix(".") + (remedy or ".")
        )

    def _why_measure(self, benchmark: Benchmark) -> str:
        result = self._project.result_on(benchmark, self.label)
        if result.state != "fresh" or not result.record:
            return result.reason
        folder = self._project.declaration.folder
        return "; ".join(changes.on_machine(benchmark, result.record, self._hardware, folder))

    def _why_page_needs(self, benchmark: Benchmark) -> str:
        result = self._project.result_on(benchmark, self.label)
        return result.reason if benchmark.publishes(self.label) else ""

    def _packages_used(self, benchmark: Benchmark) -> frozenset[str]:
        """A docs host that lacks one of these cannot measure, which is not the code's failure."""
        known = [each.record for each in self._project.status(benchmark).results if each.record]
        stacks = [stack for record in known for stack in record.stacks.values()]
        return frozenset(
            name for stack in stacks for name in (*stack.packages, *map(normalized, stack.modules))
        )
