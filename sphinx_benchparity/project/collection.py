"""Find out which benchmarks a pytest or asv suite contains, before any of them is measured."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from ..declaration import loading
from ..declaration.keys import Benchmark, Declaration
from ..declaration.suites import mistaken_key, suite_from
from ..declaration.tables import Place, Table
from ..model.errors import OutOfTimeError, UserError, unknown
from ..model.listing import Listing
from ..runner import launching
from ..runner.privacy import mask_for
from ..store import lists
from ..worker.suites.values import key_for
from . import Project

NAME = "speed"  # The name of a suite that is given on the command line.


def collect(
    project: Project, names: Sequence[str], store: bool = True, deadline: float = math.inf
) -> list[str]:
    """Find the benchmarks of each suite that `names` may refer to, and add them to the project.

    With `store`, also save each suite's list of benchmarks beside the records. Return an error
    message for each suite that could not be collected.
    """
    declaration, errors = project.declaration, []
    for name in declaration.suites_for(names):
        try:
            listing = launching.collect(
                declaration.suites[name], declaration.folder, None, deadline
            )
            check(listing, declaration.suites[name])
        except UserError as error:
            errors.append(str(error))
            continue
        except OutOfTimeError:
            errors.append(f"the time limit ended before the suite {name!r} was collected.")
            continue
        project.set_suite(name, listing.benchmarks)
        if store:
            lists.write(declaration.results, name, listing, mask_for(declaration.folder))
    return errors


def check(listing: Listing, model: Benchmark) -> None:
    """Raise if the suite is empty, or if its declaration does not fit what was collected."""
    suite = model.suite
    assert suite
    if not listing.benchmarks:
        kind = "test that has the fixture or the mark 'benchmark'" if suite.pytest else "benchmark"
        raise UserError(f"{suite.tool} finds no {kind} in {suite.path}. Correct the path.")
    known = {key: None for entry in listing.benchmarks for case in entry.cases for key in case}
    if suite.variants and known and key_for(suite.variants) not in known:
        problem = unknown("parameter", suite.variants, known)
        raise UserError(f"in the variants of the suite {suite.name!r}, {problem}")
    if mistake := mistaken_key(suite, listing.benchmarks):
        raise UserError(mistake)
    for key in known.keys() & model.sweep.keys():
        raise UserError(f"the suite {suite.name!r} has the parameter {key!r}, so do not sweep it.")


def declaration_with(tool: str, path: Path, option: str, **keys: str) -> Declaration:
    """Return a declaration of just the pytest or asv suite at `path`, named on the command line.

    If the working directory has a declaration, its other settings, like [compare], are kept.
    `option` is the command-line option to mention in errors.
    """
    if not path.exists():
        raise UserError(f"{option}: {path} does not exist. Name the folder of the benchmarks.")
    here = Path.cwd().resolve()
    declaration = Declaration(here / "benchparity.toml", here / "benchmarks" / "results", {})
    if existing := loading.declared_in(here):
        declaration = loading.load(existing, may_be_empty=True)
    start = here if tool == "asv" and path == Path() else declaration.folder
    table: Table = {tool: os.path.relpath(path.resolve(), start), **keys}
    model = suite_from(NAME, {}, table, Place(option, ""), start)
    if start != declaration.folder and model.suite:
        return declaration_with(tool, Path(model.suite.path), option, **keys)
    return structs.replace(declaration, benchmarks={NAME: model}, suites={NAME: model})
