"""Find an asv suite's benchmarks, one module at a time, so that a broken one stops no other."""

from __future__ import annotations

import inspect
import itertools
import pkgutil
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from asv_runner import discovery
from asv_runner.benchmarks import benchmark_types
from asv_runner.benchmarks._base import Benchmark

from ..stops import RefusalError
from ..trial.seeding import seed_generators
from . import values
from .finding import Key


class _WithoutPympler(Benchmark):  # type: ignore[misc]
    """A `mem_` benchmark that says that pympler is missing. asv_runner would drop it silently."""

    name_regex = re.compile("^(Mem[A-Z_].+)|(mem_.+)$")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.type = "memory"

    def run(self, *_: object) -> None:
        raise RefusalError("needs pympler, which is not installed. Run: pip install pympler")


def discover(root: Path, paths: Iterable[Path]) -> tuple[dict[Key, Any], dict[Path, BaseException]]:
    """Return the benchmarks that asv_runner finds, and the error of each file that did not load."""
    benchmarks = {}
    stops: dict[Path, BaseException] = {}
    benchmark_types.append(_WithoutPympler)
    discovery.update_sys_path(str(root))
    for file in (file for path in paths for file in _modules_in(path)):
        parts = file.relative_to(root.parent).with_suffix("").parts
        seed_generators(0, on_cpu=True)  # A module may draw its parameters at random.
        try:
            module = import_module(".".join(parts).removesuffix(".__init__"))
            benchmarks.update({(file, name): found for name, found in _benchmarks_in(module)})
        except (Exception, SystemExit) as error:
            stops[file] = error
    return benchmarks, stops


def cases(benchmark: Any) -> list[values.Case]:
    """Return an asv benchmark's cases, in asv's own order."""
    keys = [values.key_for(str(name)) for name in benchmark.param_names]
    columns = [values.names_of(list(choices)) for choices in benchmark._params]
    return values.distinct([dict(zip(keys, row)) for row in itertools.product(*columns)])


def _modules_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    yield from path.glob("__init__.py")
    for _, name, is_package in pkgutil.iter_modules([str(path)]):
        yield from _modules_in(path / name) if is_package else path.glob(f"{name}.py")


def _benchmarks_in(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name, member in list(vars(module).items()):
        found = {}
        if inspect.isclass(member) and not inspect.isabstract(member) and name[0] != "_":
            found = {
                f"{name}::{method}": discovery._get_benchmark(method, module, member, function)
                for method, function in inspect.getmembers(member)
                if inspect.isfunction(function) or inspect.ismethod(function)
            }
        elif inspect.isfunction(member) and name[0] != "_":
            found = {name: discovery._get_benchmark(name, module, None, member)}
        yield from (pair for pair in found.items() if pair[1] and all(pair[1]._params))
