"""Run benchmarks on the engine, and find out which files and packages each case uses."""

import math
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from ..checkouts import contents, kept, overlays
from ..checkouts.building import BuildError
from ..checkouts.tree import Tree
from ..declaration.keys import Benchmark, CaseValues, Declaration, Suite, Variant
from ..declaration.page_code import BUILD_AGAIN, UnbuiltError
from ..engine.events import Listener, Spending
from ..engine.host.placement import Placement
from ..engine.passes.rehearsal import Rehearsal
from ..engine.plan import CaseSamples, Observer, Plan
from ..engine.processes.ranks import Launch, StoppedError
from ..engine.processes.supervisor import Console, Supervisor
from ..engine.running import Engine
from ..freshness.git import GitError
from ..freshness.packages import interpreter
from ..freshness.tracker import Tracker
from ..model.errors import UserError
from ..model.record import METHOD, Hardware, Inputs, Record, Stack, case_key
from ..worker.protocol import Imports, Loaded, WorkerJob
from .launching import launch_for, moved_into
from .reads import HiddenReads
from .sources import CheckoutSources, VariantSources

_SUITES_BLOCK = 0.06  # Seconds, for a benchmark with one variant. A suite may have thousands.


@dataclass
class Runner:
    """Runs benchmarks one after another.

    The benchmarks of one suite reuse the same processes, which live until `close` is called.
    """

    declaration: Declaration
    listener: Listener
    spending: Spending = field(default_factory=Spending)
    console: Console | None = None
    deadline: float = math.inf
    trees: Sequence[Tree] = ()  # If given, the checkout that each variant runs in and reads from.
    finds_hidden_reads: bool = True  # Those of commands, child processes and compiled code.
    supervisor: Supervisor | None = None  # If given, the caller starts and stops it.
    _engine: Engine | None = None
    _suite: Suite | None = None

    def run(
        self,
        benchmark: Benchmark,
        cases: Sequence[CaseValues],
        follow: Callable[[CaseValues], "Follower"],
        **options: Any,
    ) -> Generator[tuple[CaseSamples, Any], None, None]:
        """Measure the cases, and yield each case's samples with the `Follower` that observed it.

        `follow` makes a case's `Follower`. `options` are passed on to the engine's `Plan`.
        """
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
            self._held.close()

    def _begin(self, benchmark: Benchmark) -> Engine:
        if benchmark.unbuilt:
            raise UnbuiltError(f"{benchmark.name!r} was edited in its page. {BUILD_AGAIN}")
        if not self._engine or not benchmark.suite or benchmark.suite != self._suite:
            self.close()
            self.tracker = Tracker(self.declaration, benchmark)
            self.sources: dict[str, VariantSources] = {}
            self._without_tree: dict[str, StoppedError] = {}  # By variant, why it has no checkout.
            self._held = ExitStack()
            self._claim: kept.Claim | None = None  # Held for the checkouts of revisions.
            self._engine = Engine(
                self.listener, self.spending, self.console, self.deadline, self.supervisor
            )
            root, results = self.tracker.root, self.declaration.results
            self.reads = HiddenReads(root, results, self.trees, self._engine)
        self.benchmark = self.tracker.benchmark = benchmark
        self._suite = benchmark.suite
        for index, variant in enumerate(benchmark.variants):
            if variant.name not in self.sources:
                self.sources[variant.name] = self._sources_of(variant, index, self._engine)
        return self._engine

    def _sources_of(self, variant: Variant, index: int, engine: Engine) -> VariantSources:
        if self.trees:
            return CheckoutSources(self.tracker, variant, self.trees[index])
        if revision := variant.revision:
            try:
                tree = self._check_out(variant, engine.tell_once)
                return CheckoutSources(self.tracker, variant, tree)
            except UserError as error:
                stop = StoppedError(str(error))
            except GitError as error:
                reason = f"names the revision {revision!r}, which git cannot read: {error}"
                stop = StoppedError(reason)
            except BuildError as error:
                stop = StoppedError(f"cannot be built at {revision}, in {error.reason}", error.log)
            self._without_tree[variant.name] = stop
        return VariantSources(self.tracker, variant)

    def _check_out(self, variant: Variant, tell: Callable[[str], None]) -> Tree:
        """Check out the git revision that the variant names, and build it if it needs a build.

        If that revision lacks the benchmark's file, the file is copied from the working tree,
        unless it may be a renamed module.
        """
        folder = self.declaration.folder
        if not self._claim:
            self._claim = self._held.enter_context(kept.claimed(contents.root_of(folder)))
        root = self._claim.root
        commit = contents.commit_of(root, variant.revision)
        tree = Tree(self.declaration, self._claim, commit, f"revision-{variant.name}", tell)
        if tree.must_be_built:
            python = interpreter(variant, folder)
            tree.build(python, lambda: tell(f"Building {variant.revision}."), self.deadline)
        if (entry := overlays.entry_of(variant, folder, root)) and not tree.has(entry):
            current = contents.of_working_tree(root)
            options = overlays.overlays_to_try(entry, variant.is_test, tree, current)
            tree.overlay(max(options, key=len))
        return tree

    def _saw_edit(self) -> bool:
        """Return whether a file has changed since a worker used it.

        If so, also drop the digests taken so far, since the engine will import the code again.
        """
        if has_seen := self.tracker.has_seen_an_edit():
            self.tracker.start_over()
        return has_seen


class Follower(Observer):
    """Observes one case as it runs, and collects the files and packages that its variants use."""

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


def bare_record(measured: CaseSamples, host: Hardware) -> Record:
    """Return a record with the samples and the hardware, but no commit, files or packages."""
    return Record(
        key="",
        created=datetime.now(timezone.utc),
        commit=None,
        dirty=False,
        device=measured.placement.device,
        gpus_used=measured.gpus_used,
        hardware=host,
        baseline=measured.benchmark.baseline.name,
        params={},
        stacks={},
        metrics=dict(measured.metrics),
        inputs=Inputs(METHOD, {}, {}, {}),
        cases=[measured.case],
    )
