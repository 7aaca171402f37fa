"""Collect the suites of both sides, and find the tests that a declaration leaves out."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from msgspec import structs

from ..declaration.keys import Benchmark, Declaration, Suite, Variant
from ..declaration.suites import with_benchmarks
from ..engine.events import Listener
from ..model.errors import UserError
from ..model.listing import CollectedBenchmark, Listing
from ..model.text import case_text
from ..project.collection import check
from ..results.query import Query
from ..runner.collecting import collect
from ..runner.following import Runner
from .jobs import CompareJob, CompareOptions, jobs_of
from .report import ReportEntry
from .sides import Sides
from .turns import Turns


def collect_suites(sides: Sides, names: Sequence[str], options: CompareOptions) -> None:
    """Give both sides' declarations the benchmarks of the suites that these names may match."""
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
    """Collect the suite in the working tree's copy, and give the declaration its benchmarks.

    A file that does not load there may need a build, or untracked files. A trial of it finds
    that out and supplies what it can, and the suite is then collected again.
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
    """Yield the undeclared benchmarks in the files from which the declaration names tests."""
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
