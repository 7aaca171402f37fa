"""Decide what a launcher loads, and what a worker runs, for each kind of variant.

To add a kind, add a branch to `load_and_job`, an entry to `KINDS`, a key to `keys.py`, and a module
to `worker/kinds`. Only the runner imports this module, since it needs `worker.protocol`, which is
slow to import.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..worker.protocol import Load, WorkerJob
from ..worker.suites.values import place_of
from .cases import filled
from .keys import Benchmark, CaseValues, Variant

_OUR_KEYS = {"threads", "tolerance"}  # A case may set these even if its test has no such parameter.


class Location(NamedTuple):
    """Where a variant runs: in the working tree, or in a checkout of another git revision."""

    folder: Path  # The declaration's folder.
    in_revision: Callable[[Path], Path] | None  # Maps a path to the one in a revision's checkout.

    def of(self, name: str) -> str:
        """Return the path of `name` in the working tree or checkout where the variant runs.

        `name` is relative to the declaration's folder.
        """
        path = Path(os.path.normpath(self.folder / name))
        return str(self.in_revision(path) if self.in_revision else path)

    def import_path(self, *targets: str) -> list[str]:
        """Return the folders from which a variant's modules are imported.

        The declaration's folder comes first. A target that begins with a folder, like
        "results/in-page/module:f", adds that folder.
        """
        folders = (target.rpartition("/")[0] for target in targets if "/" in target)
        return [self.of("."), *map(self.of, dict.fromkeys(folders))]


def load_and_job(
    benchmark: Benchmark, variant: Variant, case: CaseValues, location: Location
) -> tuple[Load, WorkerJob]:
    """Return what a variant's launcher must import, and what its worker must run in this case.

    Variants whose `Load` values are equal share one launcher.
    """
    if variant.call:
        module, _, name = variant.call.rpartition("/")[2].partition(":")
        return Load("call", module, location.import_path(variant.call)), WorkerJob(name)
    if variant.function:
        return _function(benchmark, variant, location)
    if variant.test:
        return _test(benchmark, variant, case, location), WorkerJob()
    if variant.command:
        values = {"python": variant.python or sys.executable, **benchmark.params_for(variant, case)}
        command, prepare = filled(variant.command, values), filled(variant.prepare, values)
        return Load("command"), WorkerJob(command=command, prepare=prepare)
    return _suite_member(benchmark, variant, case, location)


def _function(benchmark: Benchmark, variant: Variant, location: Location) -> tuple[Load, WorkerJob]:
    targets = benchmark.setup, variant.function
    setup, function = (target.rpartition("/")[2] for target in targets)
    job = WorkerJob(function, setup=setup, keywords=tuple(variant.params))
    if benchmark.pickled:
        return Load("function", benchmark.pickled, list(map(os.path.abspath, sys.path))), job
    modules = dict.fromkeys(target.partition(":")[0] for target in (setup, function) if target)
    return Load("function", "", location.import_path(*targets), {"modules": list(modules)}), job


def _test(benchmark: Benchmark, variant: Variant, case: CaseValues, location: Location) -> Load:
    name, _, test = variant.test.partition("::")
    # Another commit may lack some cases, and the others can still be compared.
    cases = [] if location.in_revision else benchmark.cases()
    options = {
        "parameters": sorted({*variant.params, *case} - _OUR_KEYS),  # The test must have these.
        "every_case": [benchmark.params_for(variant, values) for values in cases],
    }
    return Load("test", f"{location.of(name)}::{test}", location.import_path(), options)


def _suite_member(
    benchmark: Benchmark, variant: Variant, case: CaseValues, location: Location
) -> tuple[Load, WorkerJob]:
    """Return what to import and what to run for a benchmark of a pytest or asv suite.

    The `Load` lists all of the suite's files, so that its benchmarks can share one launcher.
    """
    suite, (file, _, name) = benchmark.suite, variant.collected.partition("::")
    assert suite, "A file variant is read, and never run."
    files = suite.files if name else [file] if file else []
    options = {"files": list(map(location.of, files)), "args": list(suite.args)}
    paired_values = {key: case[key] for key in benchmark.paired[0]} if benchmark.paired else {}
    job = WorkerJob(name, file=location.of(file), owner=variant.name, rival="".join(variant.params))
    job.place = place_of(paired_values, benchmark.paired)
    load = Load(f"{suite.tool}_suite", location.of(suite.path), location.import_path(), options)
    return load, job
