"""Run benchmarks on the engine, and follow the files and packages that each case uses."""

import math
import os
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..checkouts.tree import Tree
from ..declaration.keys import Benchmark, CaseValues, Declaration, Suite, Variant
from ..declaration.page_code import BUILD_AGAIN, UnbuiltError
from ..engine.events import Listener
from ..engine.host.placement import Placement
from ..engine.passes.rehearsal import Rehearsal
from ..engine.plan import Observer, Plan
from ..engine.processes.launch import Launch
from ..engine.processes.ranks import StoppedError
from ..engine.processes.supervisor import Console, Supervisor
from ..engine.running import Engine
from ..engine.samples import CaseSamples
from ..engine.spending import Spending
from ..freshness.packages import describe_interpreter
from ..freshness.tracker import Tracker
from ..model.record import Stack, case_key
from ..worker.protocol import Imports, Loaded, WorkerJob
from .checkout_sources import Side
from .launching import launch_for, moved_into
from .reads import HiddenReads
from .revision_tree import RevisionTrees
from .software import Software
from .sources import VariantSources

_SUITES_BLOCK = 0.06  # Seconds, for a benchmark with one variant. A suite may have thousands.


@dataclass
class Runner:
    """Runs one benchmark after another. Those of a suite share its processes, until `close`."""

    declaration: Declaration
    listener: Listener
    spending: Spending = field(default_factory=Spending)
    console: Console | None = None
    deadline: float = math.inf
    trees: Sequence[Tree] = ()  # If given, the checkout that each variant runs in and reads from.
    finds_hidden_reads: bool = True  # By commands, child processes and compiled code.
    supervisor: Supervisor | None = None  # One that the caller has entered, and will leave.
    _engine: Engine | None = None
    _suite: Suite | None = None

    def run(
        self,
        benchmark: Benchmark,
        cases: Sequence[CaseValues],
        follow: Callable[[CaseValues], "Follower"],
        **options: Any,
    ) -> Generator[tuple[CaseSamples, Any], None, None]:
        """Yield each case's samples, with its follower. `options` are fields of the plan."""
        followers: dict[bytes, Follower] = {}

        def observer_for(values: CaseValues) -> Follower:
            followers[case_key(values)] = follow(values)
            return followers[case_key(values)]

        if benchmark.suite and benchmark.has_one_variant:
            options = {"block_seconds": _SUITES_BLOCK} | options
        try:
            with self.spending.measuring():
                engine = self._begin(benchmark)
                options |= {"unstartable": self._without_tree, "needs_new_imports": self._saw_edit}
                plan = Plan(benchmark, cases, self.launch, observer_for, **options)
                for measured in engine.run(plan):
                    yield measured, followers.pop(case_key(measured.case.values))
        except BaseException:
            self.close()
            raise
        if not benchmark.suite:
            self.close()

    def launch(self, variant: Variant, values: CaseValues) -> tuple[Launch, WorkerJob]:
        tree = self.sources[variant.name].tree
        launch, job = launch_for(self.benchmark, variant, values, self.declaration.folder, tree)
        return moved_into(tree, launch, job) if tree and self.trees else (launch, job)

    def close(self) -> None:
        if engine := self._engine:
            self._engine = None
            self.reads.close()
            engine.close()
            self._revisions.close()

    def _begin(self, benchmark: Benchmark) -> Engine:
        if benchmark.unbuilt:
            raise UnbuiltError(f"{benchmark.name!r} was edited in its page. {BUILD_AGAIN}")
        if not self._engine or not benchmark.suite or benchmark.suite != self._suite:
            self.close()
            self.tracker = Tracker(self.declaration, benchmark)
            self.sources: dict[str, VariantSources] = {}
            self._without_tree: dict[str, StoppedError] = {}  # By variant, why it has no checkout.
            self._revisions = RevisionTrees(self.declaration, self.listener.note, self.deadline)
            engine = Engine(
                self.listener, self.spending, self.console, self.deadline, self.supervisor
            )
            skipped = [engine.scratch, self.declaration.results]
            self.reads = HiddenReads(self.tracker.root, self.trees, skipped, engine.tell_once)
            self._engine = engine
        self.benchmark = self.tracker.benchmark = benchmark
        self._suite = benchmark.suite
        for index, variant in enumerate(benchmark.variants):
            if variant.name not in self.sources:
                self.sources[variant.name] = self._sources_of(variant, index)
        return self._engine

    def _sources_of(self, variant: Variant, index: int) -> VariantSources:
        folder, tree = self.declaration.folder, self.trees[index] if self.trees else None
        software = Software(
            self.tracker.root, (describe_interpreter(variant, folder) or ("", []))[1]
        )
        try:
            if variant.revision and not tree:
                tree = self._revisions.tree_for(variant)
        except StoppedError as stop:
            self._without_tree[variant.name] = stop
        if tree:
            return Side(self.tracker, folder, software, tree, bool(variant.revision))
        return VariantSources(self.tracker, folder, software)

    def _saw_edit(self) -> bool:
        """Return whether a file has changed since it was imported, and if so forget all files."""
        if has_seen := self.tracker.has_seen_an_edit():
            self.tracker.start_over()
        return has_seen


class Follower(Observer):
    """Follows what the variants of one case load and read."""

    def __init__(self, runner: Runner, values: CaseValues) -> None:
        self.runner, self.benchmark, self.values = runner, runner.benchmark, values
        self.tracker = runner.tracker.for_case()
        self.sources = {
            variant.name: runner.sources[variant.name].for_case(self.tracker)
            for variant in self.benchmark.variants
        }
        for variant in (variant for variant in self.benchmark.variants if variant.command):
            _, job = runner.launch(variant, values)
            self.sources[variant.name].note_commands(job.command, job.prepare)
        if runner.finds_hidden_reads:
            runner.reads.begin_case()

    def note_imports(self, variant: str, imports: Imports) -> str | None:
        if imports.variables:
            declared = self.benchmark.variant(variant)
            given = self.runner.launch(declared, self.values)[0].environment
            for name in imports.variables:  # The variables that we have set are not inputs.
                if name not in declared.env and given.get(name) == os.environ.get(name):
                    self.tracker.read_variable(name)
        return self.sources[variant].note(imports)

    def check_trial(self, variant: str) -> str | None:
        return self.sources[variant].missed_revision()

    def device_libraries(self, variant: str, entry: str) -> list[str]:
        return self.sources[variant].software.device_libraries(entry)

    def rehearse(self, rehearsal: Rehearsal, trials: Callable[[], int] = lambda: 1) -> bool:
        rehearsal.run(trials)
        self.runner.reads.follow(rehearsal, self.tracker, self.sources)
        return True

    def note_placement(self, placement: Placement) -> None:
        self._placement = placement

    def stack(self, name: str, loaded: Loaded | None) -> Stack:
        variant, sources = self.benchmark.variant(name), self.sources[name]
        if not variant.in_worker and "{python}" not in variant.target:
            return Stack(env=variant.env)  # The command does not run on the launcher's Python.
        stack = sources.software.stack(loaded, self.benchmark.packages or ())
        stack.revision = sources.tree.commit if sources.tree else ""
        stack.env, stack.libraries = variant.env, self._placement.libraries.get(name, {})
        return stack
