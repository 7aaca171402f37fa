"""What the files that a case used say of its result: reasons for doubt, and edited functions."""

import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from ...checkouts.edits import edit_between
from ...model.masking import masked
from ...model.text import some
from ...worker.paths import is_compiled
from .obstacles import Probe

_FOLDER_OF_TESTS = re.compile(r"tests?|bench\w*|perf\w*")


class Evidence(NamedTuple):
    doubt: str
    changed_files: list[str]
    changed_functions: set[str]  # As a profile names them. Empty if other files may be the cause.
    removed_functions: set[str]
    copies: list[Path]  # Of the two sides.

    def name_of(self, file: str) -> str:
        """Return a file's path within its side's copy, or else just its name."""
        for copy in self.copies:
            if Path(file).is_relative_to(copy):
                return Path(file).relative_to(copy).as_posix()
        return Path(file).name


def evidence_of(probe: Probe) -> Evidence:
    sides, changed = probe.sides, probe.changed
    old, new = sides.old, sides.new
    built = {
        path
        for path in changed
        if not old.has(path) and not new.has(path) and is_compiled(new.twin(path))
    }
    files = {new.name_of(path) for path in changed - built}
    if built:
        files |= set(sides.differences.compiled_sources or sides.differences.possible_inputs)
    functions, removed = set(), set()
    for path in changed if all(name.endswith(".py") for name in files) else ():
        module = probe.new_run.modules.get(path) or probe.old_run.modules.get(path) or path.stem
        if path.suffix == ".py":
            edit = edit_between(old.twin(path), new.twin(path))
            functions |= {_as_profiled(module, name) for name in edit.changed}
            removed |= {_as_profiled(module, name) for name in edit.removed}
    doubt = _changed_benchmark(probe) or _common_cache(probe)
    return Evidence(doubt, sorted(files), functions, removed, [old.copy, new.copy])


def _as_profiled(module: str, name: str) -> str:
    return f"{module}:{name if sys.version_info >= (3, 11) else name.rpartition('.')[2]}"


def _changed_benchmark(probe: Probe) -> str:
    """Say if the benchmark itself changed, since a smaller input could hide slower code.

    A function's file that changed alone is the code under test.
    """
    entry, changed, is_test = probe.entry, probe.changed, probe.job.variant.is_test
    own = changed & {entry}
    if is_test and entry and _FOLDER_OF_TESTS.fullmatch(entry.parent.name):
        own |= {path for path in changed if path.is_relative_to(entry.parent)}
    is_own_test = is_test and entry in changed
    if not own or not (changed - own or is_own_test):
        return ""
    return f"the benchmark itself changed, in {some(sorted(map(probe.sides.new.name_of, own)))}"


def _common_cache(probe: Probe) -> str:
    """A file outside the checkouts, through which one side may get the other's work."""
    old, new = probe.old_run, probe.new_run
    names = {old.tree.root.name, *(module.partition(".")[0] for module in new.modules.values())}
    caches = Path.home() / ".cache", Path(tempfile.gettempdir())

    def is_the_projects_cache(path: Path) -> bool:
        inside = (path.relative_to(each).parts[0] for each in caches if path.is_relative_to(each))
        return any(names.intersection(re.split(r"[.-]", part)[:2]) for part in inside)

    found = (old.read_outside & new.written_outside) | (new.read_outside & old.written_outside)
    found |= set(filter(is_the_projects_cache, old.read_outside & new.read_outside))
    files = sorted(masked(str(path)) for path in found if path.is_file())
    return f"both sides use {some(files)}, which one of them may have written" if files else ""
