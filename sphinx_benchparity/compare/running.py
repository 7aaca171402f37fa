"""Run a comparison of the working tree with another commit. No record is stored."""

import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ..checkouts import contents, kept
from ..checkouts.building import BuildError
from ..checkouts.untracked import state_of
from ..declaration.keys import Benchmark, Declaration, Suite, Variant
from ..declaration.suites import with_benchmarks
from ..engine.events import Listener
from ..engine.host.lock import machine_lock
from ..freshness.git import GitError
from ..model.errors import OutOfTimeError, UserError, unknown
from ..model.listing import CollectedBenchmark, Listing
from ..model.masking import masked
from ..model.metrics import BUILT_IN
from ..model.text import case_text, some
from ..project.collection import check
from ..results.query import Query
from ..runner.following import Runner
from ..runner.launching import collect
from .entries import Timed, entries_of, left_out
from .jobs import CompareJob, CompareOptions, jobs_of
from .report import CompareReport, ReportEntry, confidence_for
from .sides import Sides
from .turns import Turns


def compare_with(
    declaration: Declaration,
    revision: str,
    query: Query,
    options: CompareOptions,
    listener: Listener,
) -> CompareReport:
    try:
        root = contents.root_of(declaration.folder)
        try:
            base = contents.base_of(root, revision)
        except UserError as error:
            raise UserError(f"the command {error}") from None
        if all(benchmark.imported for benchmark in declaration.select(query.names)):
            raise UserError("these benchmarks are read from files, so there is nothing to run.")
        report = CompareReport(base.name, base.remark, [])
        deadline = time.monotonic() + options.time_limit
        with machine_lock(listener.note, deadline), kept.claimed(root) as claim:
            try:
                sides = Sides(declaration, claim, base, listener, deadline - time.monotonic())
                collect_suites(sides, query.names, options)
                query.check(sides.declaration.select(query.names))
                jobs = list(jobs_of(sides.declaration, query, base.name, options))
                return _compared(report, sides, jobs, query, listener)
            except BuildError as error:
                return replace(report, obstacle=error.reason, log=error.log)
            except OutOfTimeError:
                return replace(report, obstacle="--time-limit ended before a suite was collected")
    except OutOfTimeError:
        return replace(report, obstacle="another measurement held this machine until --time-limit")
    except GitError as error:
        raise UserError(f"git cannot check out {revision!r}: {error}") from None


def _compared(
    report: CompareReport, sides: Sides, jobs: list[CompareJob], query: Query, listener: Listener
) -> CompareReport:
    shared = [*sides.new.shared, *filter(Path.is_file, sides.old.linked | sides.new.linked)]
    before = state_of(shared)
    runner = Runner(sides.declaration, listener, trees=(sides.old, sides.new))
    turns = Turns(sides, jobs, runner)
    try:
        with closing(runner):
            turns.run()
        if query == Query():
            report = replace(report, tests_left_out=list(map(masked, tests_left_out(sides, jobs))))
    except OutOfTimeError:
        report = replace(report, is_out_of_time=True)
    except KeyboardInterrupt:
        report = replace(report, interrupted_with=128 + signal.SIGINT)
    except SystemExit as stop:  # The command turns SIGTERM into this.
        report = replace(report, interrupted_with=int(stop.code or 1))
    sides.old.overlay(set())
    written = {sides.new.name_of(path) for path, _ in before.items() ^ state_of(shared).items()}
    if edited := some(sorted(written)):
        why = f"the shared {edited} changed during the run, so one side may have seen the other's"
        return replace(report, obstacle=f"{why} work. Share only files that are not written")
    findings = list(turns.findings())
    timed = [found for found in findings if isinstance(found, Timed)]
    # A case that was not reached may have a metric that the others lack.
    if all(isinstance(found, Timed) or found.status != "not reached" for found in findings):
        _check_metrics(jobs[0].options, timed)
    confidence = confidence_for(sum(bool(row.comparison) for case in timed for row in case.rows))
    entries = [
        entry
        for found in findings
        for entry in (entries_of(found, confidence) if isinstance(found, Timed) else [found])
    ]
    return replace(
        report,
        entries=[*entries, *left_out(sides, jobs, query)],
        pins=[] if jobs[0].options.base_python else sides.differences.pins,
        tests=sorted(sides.changed_tests),
    )


def _check_metrics(options: CompareOptions, timed: list[Timed]) -> None:
    """Raise UserError if the options name a metric that no timed benchmark reports.

    Otherwise a misspelt metric would never be checked, and the comparison would always pass.
    """
    known = {row.metric.name for case in timed for row in case.rows}
    known |= {name for name, metric in BUILT_IN.items() if metric.on_gpu}  # A CPU has no such row.
    for name in (*options.metrics, *options.budgets) if timed else ():
        if name not in known:
            raise UserError(unknown("metric", name, known | set(timed[0].record.metrics)))


def collect_suites(sides: Sides, names: Sequence[str], options: CompareOptions) -> None:
    """List the benchmarks of each suite that `names` may match, in both checkouts.

    The benchmarks found in each checkout are added to that checkout's declaration in `sides`.
    """
    differences = sides.differences
    if options.names_suite:
        differences.old_declaration = None
    for name in sides.declaration.suites_for(names):
        declaration, model = sides.declaration, sides.declaration.suites[name]
        model = replace(model, device=options.device or model.device)
        python = model.baseline.python or options.python
        old, new = (_run_by(model, program) for program in (options.base_python or python, python))
        if sides.must_be_built:
            sides.build(replace(model, variants=(old.baseline, new.baseline)))
        check(_collect_working_tree(sides, new, options), model)
        empty = Declaration(sides.old.path_in_checkout(declaration.path), declaration.results, {})
        before = differences.old_declaration or empty
        before = structs.replace(before, suites={name: model} | before.suites)
        found = []
        with suppress(UserError):  # Then the other commit had no such suite.
            old = _run_by(replace(before.suites[name], device=model.device), old.baseline.python)
            listing = collect(old, declaration.folder, sides.old, sides.deadline)
            found = [collected for collected in listing.benchmarks if collected.name]
        differences.old_declaration = with_benchmarks(before, name, found)


def _collect_working_tree(sides: Sides, model: Benchmark, options: CompareOptions) -> Listing:
    """List a suite's benchmarks in the working tree's copy, and add them to `sides.declaration`.

    A file that fails to load there may need a build, or untracked libraries. Each such file is
    rehearsed like a benchmark, which finds out what is missing and supplies it if possible. If
    anything was supplied, the suite is listed again.
    """
    assert model.suite
    failure, supplied = None, sides.supplied
    try:
        listing = collect(model, sides.declaration.folder, sides.new, sides.deadline)
    except UserError as error:
        failure, listing = error, Listing([], [], {}, [CollectedBenchmark(model.suite.path)])
    sides.declaration = with_benchmarks(sides.declaration, model.name, listing.benchmarks)
    jobs = jobs_of(sides.declaration, Query(), sides.revision, options)
    in_suite = (job for job in jobs if job.declared.suite and job.declared.suite.name == model.name)
    broken = [job for job in in_suite if job.variant.collected.endswith("::")]
    with closing(Runner(sides.declaration, Listener(), trees=(sides.old, sides.new))) as runner:
        (turns := Turns(sides, broken, runner)).run()
    sides.old.overlay(set())
    if sides.supplied != supplied:
        return _collect_working_tree(sides, model, options)
    if not failure:
        return listing
    found = next(turns.findings())
    if isinstance(found, ReportEntry) and found.status == "not compared":
        raise UserError(f"the suite {model.name!r} cannot be collected: {found.row.reason}.")
    raise failure


def tests_left_out(sides: Sides, jobs: Sequence[CompareJob]) -> Iterator[str]:
    """Yield the name of each undeclared benchmark test that shares a file with a declared test."""
    folder, tree = sides.declaration.folder, sides.new
    declared = [
        (str(tree.path_in_checkout(path)), test, benchmark.params_for(variant, case))
        for benchmark in sides.declaration.benchmarks.values()
        for variant in benchmark.variants
        for file, _, test in [variant.test.partition("::")]
        if test
        for path in [(folder / file).resolve()]
        for case in benchmark.cases()
    ]
    if not (job := next((job for job in jobs if job.variant.test), None)):
        return
    variant = Variant("pytest", collected="::", python=job.pair.variants[1].python)
    model = replace(job.declared, variants=(variant,), suite=Suite("", "."), paired=(), ranks=None)
    files = sorted({file for file, _, _ in declared})
    with suppress(UserError):  # The variants' own rows tell why.
        listing = collect(model, folder, tree, sides.deadline, files=files, declared=declared)
        for found in listing.benchmarks:
            for case in found.cases:
                yield f"{found.file}::{found.name}" + (f" ({case_text(case)})" if case else "")


def _run_by(model: Benchmark, python: str) -> Benchmark:
    return replace(model, variants=(replace(model.baseline, python=python),))
