"""Which of the working tree's benchmark files the other commit runs."""

import os
from pathlib import Path

from ..declaration.keys import Suite, Variant
from ..freshness.packages import describe_interpreter
from ..worker.paths import is_installed
from .contents import Files
from .tree import Tree

_SCRIPTS = (".py", ".sh")


def entry_of(variant: Variant, folder: Path, root: Path) -> Path | None:
    """The project's file that holds a variant's function, test or script."""
    code, starts = variant.code, [folder]
    names = code.files if code else [each for each in variant.command if each.endswith(_SCRIPTS)]
    if code and code.on_import_path:
        inherited = (os.environ | variant.env).get("PYTHONPATH", "").split(os.pathsep)
        _, path = describe_interpreter(variant, folder) or ("", [])
        starts += (Path(each).resolve() for each in (*inherited, *path) if each)
        starts += [root / "src", root]
    found = (Path(os.path.normpath(start / file)) for start in starts for file in names)
    ours = (each for each in found if each.is_relative_to(root) and not is_installed(str(each)))
    return next(filter(Path.is_file, ours), None)


def loans_to_try(entry: Path | None, is_test: bool, old: Tree, current: Files) -> list[set[Path]]:
    """In order. The last is empty, so that the other commit then runs its own benchmark.

    A test is the same on both sides. A function's file or a script may hold the code under test,
    so it is lent only if it is new.
    """
    if not entry or (not is_test and (old.has(entry) or _may_be_renamed(entry, old, current))):
        return [set()]
    above = [each for each in entry.parents if each.is_relative_to(old.root)]
    new = {old.root / name for name in current.keys() - old.sources.keys()}
    least = {entry} | new & {each / "__init__.py" for each in above}
    least |= {
        each / "conftest.py" for each in above if is_test and (each / "conftest.py").is_file()
    }
    # A new file in another folder of the old code is that code's, and part of the change.
    code = {old.root / name for name in old.sources if name.endswith(".py")}
    inner = {each for path in code for each in path.parents} - set(entry.parents)
    beside = {p for p in new if p.is_relative_to(entry.parent) and inner.isdisjoint(p.parents)}
    return [least, *([least | beside] if beside - least else []), set()]


def loans_for_suite(suite: Suite, folder: Path, old: Tree, current: Files) -> list[set[Path]]:
    """All its benchmarks get the same, since they share their interpreters."""
    files = (Path(os.path.normpath(folder / name)) for name in suite.files)
    own = [loans_to_try(file, True, old, current) for file in files if file.is_file()]
    least, most = (set().union(*(each[index] for each in own)) for index in (0, -2))
    if suite.asv:  # Its whole folder is benchmark code.
        start = f"{old.name_of(folder / suite.path)}/"
        least = most = {old.root / name for name in current if name.startswith(start)}
    return [least, *([most] if most != least else []), set()]


def _may_be_renamed(entry: Path, old: Tree, current: Files) -> bool:
    """Return whether `entry` may be a renamed module, which lending would time against itself."""
    gone = (old.root / name for name in old.sources.keys() - current.keys())
    return any(path.suffix == ".py" and path.parent == entry.parent for path in gone)
