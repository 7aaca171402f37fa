"""What the rest of the program needs to know about each kind of variant.

A new kind needs a class here, its key in `keys.py`, and a module in `worker/kinds`.
`worker.protocol` is slow to import, so it is imported only when something is measured.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..worker.suites.values import place_of
from . import commands

if TYPE_CHECKING:
    from ..worker.protocol import Load, WorkerJob
    from .keys import Benchmark, CaseValues, Variant

_OUR_KEYS = {"threads", "tolerance"}  # A case may set these even if its test has no such parameter.


class VariantCode(NamedTuple):
    """Where a variant's Python code is."""

    files: tuple[str, ...]  # Relative paths. The code is in the first one that exists.
    name: str  # The function or class in that file.
    on_import_path: bool  # If false, the paths are relative to the declaration's folder.


class Location(NamedTuple):
    """Which copy of the project a variant runs in."""

    folder: Path  # The declaration's folder.
    in_revision: Callable[[Path], Path] | None  # Maps a path to the one in a revision's checkout.

    def of(self, name: str) -> str:
        """Return this copy's path for `name`, which is relative to the declaration's folder."""
        path = Path(os.path.normpath(self.folder / name))
        return str(self.in_revision(path) if self.in_revision else path)

    @property
    def path(self) -> list[str]:
        """Return the folders to put on the import path."""
        return [self.of(".")]

    def path_for(self, *targets: str) -> list[str]:
        """Return `path` plus the folders of targets like "results/in-page/module:name"."""
        folders = (target.rpartition("/")[0] for target in targets if "/" in target)
        return [*self.path, *map(self.of, dict.fromkeys(folders))]


class VariantKind:
    in_worker = False  # Whether we can see its outputs, memory and calls.
    has_ranks = False
    is_test = False  # Whether its file is no part of the code under test.

    def code(self, variant: "Variant") -> VariantCode | None:
        return None

    def plan(
        self, benchmark: "Benchmark", variant: "Variant", case: "CaseValues", location: Location
    ) -> tuple["Load", "WorkerJob"]:
        """Return what the launcher loads and the worker runs. Equal loads share a launcher."""
        raise NotImplementedError("A file is read, and never run.")


class Call(VariantKind):
    in_worker = has_ranks = True

    def code(self, variant: "Variant") -> VariantCode:
        folder, slash, target = variant.target.rpartition("/")
        module, _, name = target.partition(":")
        stem = folder + slash + module.replace(".", "/")
        return VariantCode((f"{stem}/__init__.py", f"{stem}.py"), name.partition(".")[0], True)

    def plan(
        self, benchmark: "Benchmark", variant: "Variant", case: "CaseValues", location: Location
    ) -> tuple["Load", "WorkerJob"]:
        from ..worker.protocol import Load, WorkerJob

        module, _, name = variant.call.rpartition("/")[2].partition(":")
        return Load("call", module, location.path_for(variant.call)), WorkerJob(name)


class Function(Call):
    def plan(
        self, benchmark: "Benchmark", variant: "Variant", case: "CaseValues", location: Location
    ) -> tuple["Load", "WorkerJob"]:
        from ..worker.protocol import Load, WorkerJob

        targets = benchmark.setup, variant.function
        setup, function = (target.rpartition("/")[2] for target in targets)
        job = WorkerJob(function, setup=setup, keywords=tuple(variant.params))
        if benchmark.pickled:
            return Load("function", benchmark.pickled, list(map(os.path.abspath, sys.path))), job
        modules = dict.fromkeys(target.partition(":")[0] for target in (setup, function) if target)
        return Load("function", "", location.path_for(*targets), {"modules": list(modules)}), job


class Test(VariantKind):
    in_worker = is_test = True

    def code(self, variant: "Variant") -> VariantCode:
        file, name, *_ = variant.test.split("::")
        return VariantCode((file,), name.partition("[")[0], False)

    def plan(
        self, benchmark: "Benchmark", variant: "Variant", case: "CaseValues", location: Location
    ) -> tuple["Load", "WorkerJob"]:
        from ..worker.protocol import Load, WorkerJob

        name, _, test = variant.test.partition("::")
        # Another commit may lack some cases, and the others can still be compared.
        cases = [] if location.in_revision else benchmark.cases()
        options = {
            "parameters": sorted({*variant.params, *case} - _OUR_KEYS),  # The test must have these.
            "every_case": [benchmark.params_for(variant, values) for values in cases],
        }
        return Load("test", f"{location.of(name)}::{test}", location.path, options), WorkerJob()


class SuiteMember(VariantKind):
    """A benchmark that was found in a suite. One launcher loads them all."""

    in_worker = is_test = True

    def code(self, variant: "Variant") -> VariantCode:
        file, name, *_ = variant.collected.split("::")
        return VariantCode((file,), name, False)

    def plan(
        self, benchmark: "Benchmark", variant: "Variant", case: "CaseValues", location: Location
    ) -> tuple["Load", "WorkerJob"]:
        from ..worker.protocol import Load, WorkerJob

        suite, (file, _, name) = benchmark.suite, variant.collected.partition("::")
        assert suite
        files = suite.files if name else [file] if file else []
        options = {"files": list(map(location.of, files)), "args": list(suite.args)}
        paired_values = {key: case[key] for key in benchmark.paired[0]} if benchmark.paired else {}
        job = WorkerJob(
            name, file=location.of(file), owner=variant.name, rival="".join(variant.params)
        )
        job.place = place_of(paired_values, benchmark.paired)
        return Load(f"{suite.tool}_suite", location.of(suite.path), location.path, options), job


class Command(VariantKind):
    def plan(
        self, benchmark: "Benchmark", variant: "Variant", case: "CaseValues", location: Location
    ) -> tuple["Load", "WorkerJob"]:
        from ..worker.protocol import Load, WorkerJob

        values = {"python": variant.python or sys.executable, **benchmark.params_for(variant, case)}
        command, prepare = (commands.filled(c, values) for c in (variant.command, variant.prepare))
        return Load("command"), WorkerJob(command=command, prepare=prepare)


# The kinds that a declaration can name, by their TOML keys.
KINDS = {
    "call": Call(),
    "function": Function(),
    "test": Test(),
    "command": Command(),
    "file": VariantKind(),
}
ALL_KINDS = KINDS | {"collected": SuiteMember()}
