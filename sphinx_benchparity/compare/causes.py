"""Find the edit that explains a regression. Where the evidence is weak, none is named."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..freshness.syntax import as_plain_data, module_at
from ..model.masking import masked
from ..model.record import Profile, module_of
from ..results.rows import Row
from ..worker.paths import is_compiled
from ..worker.reports import Line, LinesReport
from .probe import Probe
from .report import Cause

_WORTH_A_LOOK, _CLEAR = 0.3, 0.5  # Shares of the measured difference.
Function = ast.FunctionDef | ast.AsyncFunctionDef


class Suspects:
    """Finds a regression's cause among the changed files and functions that one case uses."""

    def __init__(self, probe: Probe) -> None:
        old, new, differences = probe.sides.old, probe.sides.new, probe.sides.differences
        built = {path for path in probe.changed if old.is_built(path) or new.is_built(path)}
        files = {new.name_of(path) for path in probe.changed - built}
        if built:  # Name the contributor's files that they may be built from.
            has_library = any(is_compiled(new.path_in_checkout(path)) for path in built)
            sources = differences.compiled_sources if has_library else []
            files |= set(sources or differences.possible_inputs)
        self.files = sorted(files)
        self._copies = old.copy, new.copy
        # These two name functions as a profile does. They stay empty if a non-Python file changed.
        self._edited: dict[str, str] = {}  # Each function's file and line.
        self._removed: set[str] = set()
        modules = probe.old_run.modules | probe.new_run.modules
        for path in probe.changed if all(name.endswith(".py") for name in files) else ():
            if path.suffix == ".py":
                module = modules.get(path, path.stem)
                edit = edit_between(old.path_in_checkout(path), new.path_in_checkout(path))
                for name, line in edit.changed.items():
                    self._edited[_as_profiled(module, name)] = f"{new.name_of(path)}:{line}"
                self._removed |= {_as_profiled(module, name) for name in edit.removed}

    def cause_of(self, row: Row | None, lines: Sequence[LinesReport]) -> Cause | None:
        """Return the function that got slower or the line that holds more memory, or else None.

        `row` must be for a plain metric like `time`, and not for one like `time/step`. `lines` has
        the memory held by each line of code, first at the other commit and then in the working
        tree.
        """
        if not row or not row.difference or (extra := row.difference.value) <= 0:
            return None
        if row.metric.is_host_memory and lines[1:]:
            is_leak = row.metric.measured_in == "leak"
            old, new = (side.left if is_leak else side.at_peak for side in lines)
            return self._allocating_line(old, new, extra)
        before, after = (run and run.profile for run in (row.baseline_run, row.run))
        if row.metric.meter != "time" or not before or not after:
            return None
        return self._slower_function(before, after, extra)

    def _slower_function(self, old: Profile, new: Profile, extra: float) -> Cause | None:
        """Return the innermost edited function that accounts for most of the `extra` time, or None.

        A function's time includes the functions that it calls.
        """
        # The profiler slows each Python call. If the old code makes more calls, the profiles differ
        # by less than `extra`, and a function's share is taken of that smaller difference.
        profiled = sum(new.packages.values()) - sum(old.packages.values())
        extra = profiled if _WORTH_A_LOOK * extra < profiled < extra else extra

        def earlier(name: str) -> float:
            """Return a function's time at the other commit.

            A new function may be a renamed one, so it gets the longest time of any function that
            was removed from its module.
            """
            beside = (gone for gone in self._removed if module_of(gone) == module_of(name))
            return old.totals.get(name) or max((old.totals.get(n, 0) for n in beside), default=0)

        shares = {n: (new.totals[n] - earlier(n)) / extra for n in self._edited if n in new.totals}
        large = (name for name, share in shares.items() if share > _WORTH_A_LOOK)
        name = min(large, key=new.totals.__getitem__, default="")
        if not name or shares[name] <= _CLEAR:
            return None
        return Cause(self._edited[name], min(shares[name], 1), function=name)

    def _allocating_line(
        self, old: dict[Line, int], new: dict[Line, int], extra: float
    ) -> Cause | None:
        """Return the line of code that holds most of the `extra` bytes, or None if no line does.

        Old and new lines are matched by their text, since an edit changes line numbers.
        """
        growth: Counter[tuple[str, str]] = Counter()
        for sign, sizes in ((-1, old), (1, new)):
            for (file, _, code), size in sizes.items():
                growth[self._name_of(file), code] += sign * size
        if not new or growth.total() <= _CLEAR * extra:
            return None
        file, number, code = max(new, key=lambda line: growth[self._name_of(line[0]), line[2]])
        share = growth[self._name_of(file), code] / extra
        place = f"{self._name_of(file)}:{number}"
        return Cause(place, min(share, 1), masked(code)) if share > _CLEAR else None

    def _name_of(self, file: str) -> str:
        """Return a file's path within its checkout, or its bare name if it is in neither."""
        for copy in self._copies:
            if Path(file).is_relative_to(copy):
                return Path(file).relative_to(copy).as_posix()
        return Path(file).name


def _as_profiled(module: str, name: str) -> str:
    return f"{module}:{name if sys.version_info >= (3, 11) else name.rpartition('.')[2]}"


class Edit(NamedTuple):
    """Lists a module's changed and removed functions by qualified name, like "Trainer.fit"."""

    # Each function's line. New functions count, and so do those that use a changed constant.
    changed: dict[str, int]
    removed: set[str]


def edit_between(old: Path, new: Path) -> Edit:
    before, after = (list(_statements(module_at(path))) for path in (old, new))
    known = [(name, as_plain_data(node)) for name, node in before]
    edited = [(name, node) for name, node in after if (name, as_plain_data(node)) not in known]
    constants = {
        target.id
        for _, node in edited
        if not isinstance(node, Function)
        for target in ast.walk(node)
        if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store)
    }
    functions = [(name, node) for name, node in after if isinstance(node, Function)]
    changed = {name for name, node in edited if isinstance(node, Function)}
    changed |= {name for name, node in functions if constants & _names_in(node)}
    had = {name for name, node in before if isinstance(node, Function)}
    lines = {name: node.lineno for name, node in functions}
    return Edit({name: lines[name] for name in changed}, had - lines.keys())


def benchmarks_in(path: Path) -> set[str]:
    """Return the pytest names of the file's tests that take a fixture like `benchmark`."""
    return {
        name.replace(".", "::")
        for name, node in _statements(module_at(path))
        if isinstance(node, Function) and node.name.startswith("test")
        if {argument.arg for argument in node.args.args} & {"benchmark", "codspeed_benchmark"}
    }


def _statements(parent: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    """Yield each function with its qualified name, and each assignment outside a function."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Function):
            yield prefix + node.name, node
            yield from _statements(node, f"{prefix}{node.name}.<locals>.")
        elif isinstance(node, ast.ClassDef):
            yield from _statements(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            yield from [(prefix, node)] if "<locals>" not in prefix else []
        elif not isinstance(node, ast.expr):
            yield from _statements(node, prefix)


def _names_in(function: ast.AST) -> set[str]:
    nodes = list(ast.walk(function))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return names | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
