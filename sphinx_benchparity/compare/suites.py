"""What each side of a comparison has in its suites, and the tests that a declaration leaves out."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from ..declaration.keys import Benchmark, Declaration, Suite, Variant
from ..declaration.suites import with_benchmarks
from ..model.errors import UserError
from ..model.listing import Listing
from ..model.text import case_text
from ..project.collection import check
from ..runner.collecting import collect
from .jobs import CompareJob, CompareOptions
from .sides import Sides


def collect_suites(sides: Sides, names: Sequence[str], options: CompareOptions) -> None:
    """Gives both sides' declarations the benchmarks of the suites that these names may match."""
    differences = sides.differences
    if options.names_suite:
        differences.old_declaration = None
    for name in sides.declaration.suites_for(names):
        declaration, model = sides.declaration, sides.declaration.suites[name]
        model = replace(model, device=options.device or model.device)
        python = model.baseline.python or options.python
        old, new = (_run_by(model, each) for each in (options.base_python or python, python))
        if sides.must_be_built:
            sides.build(replace(model, variants=(old.baseline, new.baseline)))
        listing = _in_working_tree(sides, new)
        check(listing, model)
        sides.declaration = with_benchmarks(declaration, name, listing.benchmarks)
        empty = Declaration(sides.old.twin(declaration.path), declaration.results, {})
        before = differences.old_declaration or empty
        before = structs.replace(before, suites={name: model} | before.suites)
        found = []
        with suppress(UserError):  # Then the other commit had no such suite.
            old = _run_by(replace(before.suites[name], device=model.device), old.baseline.python)
            listing = collect(old, declaration.folder, sides.old, sides.deadline)
            found = [collected for collected in listing.benchmarks if collected.name]
        differences.old_declaration = with_benchmarks(before, name, found)


def tests_left_out(sides: Sides, jobs: Sequence[CompareJob]) -> Iterator[str]:
    """The other benchmarks in the files from which the declaration names tests."""
    folder, tree = sides.declaration.folder, sides.new
    declared = [
        (str(tree.twin((folder / file).resolve())), test, benchmark.params_for(variant, case))
        for benchmark in sides.declaration.benchmarks.values()
        for variant in benchmark.variants
        for file, _, test in [variant.test.partition("::")]
        for case in benchmark.cases()
        if test
    ]
    if not (job := next((each for each in jobs if each.variant.test), None)):
        return
    variant = Variant("pytest", collected="::", python=job.pair.variants[1].python)
    model = replace(job.declared, variants=(variant,), suite=Suite("", "."), paired=(), ranks=None)
    files = sorted({file for file, _, _ in declared})
    with suppress(UserError):  # The variants' own rows tell why.
        listing = collect(model, folder, tree, sides.deadline, files=files, declared=declared)
        for each in listing.benchmarks:
            for case in each.cases:
                yield f"{each.file}::{each.name}" + (f" ({case_text(case)})" if case else "")


def _in_working_tree(sides: Sides, model: Benchmark) -> Listing:
    """Its snapshot may lack untracked files so far. A benchmark's first trial will ask for them."""
    folder = sides.declaration.folder
    listing = None
    with suppress(UserError):
        listing = collect(model, folder, sides.new, sides.deadline)
    if not listing:
        return collect(model, folder, None, sides.deadline)
    with suppress(UserError):
        if _broken_files(listing):
            return min(listing, collect(model, folder, None, sides.deadline), key=_broken_files)
    return listing


def _broken_files(listing: Listing) -> int:
    return sum(not each.name for each in listing.benchmarks)


def _run_by(model: Benchmark, python: str) -> Benchmark:
    return replace(model, variants=(replace(model.baseline, python=python),))
