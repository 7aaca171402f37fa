"""Choose which of the working tree's benchmark files to copy into another commit's checkout.

A set of such files is an overlay. It lets today's benchmark run on that commit's code.
"""

import os
from pathlib import Path

from ..declaration.keys import Suite, Variant
from ..freshness.packages import describe_interpreter
from ..worker.paths import is_installed
from .contents import Files
from .tree import Overlay, Tree

_SCRIPTS = (".py", ".sh")


def entry_of(variant: Variant, folder: Path, root: Path) -> Path | None:
    """Return the project's file that holds a variant's function, test or script, or None."""
    code, starts = variant.code, [folder]
    names = code.files if code else [word for word in variant.command if word.endswith(_SCRIPTS)]
    if code and code.on_import_path:
        inherited = (os.environ | variant.env).get("PYTHONPATH", "").split(os.pathsep)
        _, path = describe_interpreter(variant, folder) or ("", [])
        starts += (Path(entry).resolve() for entry in (*inherited, *path) if entry)
        starts += [root / "src", root]
    found = (Path(os.path.normpath(start / file)) for start in starts for file in names)
    ours = (p for p in found if p.is_relative_to(root) and not is_installed(str(p)))
    return next(filter(Path.is_file, ours), None)


def overlays_to_try(entry: Path | None, is_test: bool, old: Tree, current: Files) -> list[Overlay]:
    """Return the sets of working-tree files to copy into the checkout `old`, in the order to try.

    `entry` is the file that holds the benchmark. A test's file is copied, so that both commits run
    the same test. A function's file or a script may itself hold the code under test, so it is
    copied only if `old` lacks it. The last set is empty, which leaves `old` to run its own version
    of the benchmark.
    """
    if not entry or (not is_test and (old.has(entry) or _may_be_renamed(entry, old, current))):
        return [set()]
    above = [parent for parent in entry.parents if parent.is_relative_to(old.root)]
    new = {old.root / name for name in current.keys() - old.sources.keys()}
    least = {entry} | new & {folder / "__init__.py" for folder in above}
    if is_test:
        least.update(filter(Path.is_file, (folder / "conftest.py" for folder in above)))
    # A new file in another folder that had code before belongs to the change, not the benchmark.
    code = {old.root / name for name in old.sources if name.endswith(".py")}
    inner = {folder for path in code for folder in path.parents} - set(entry.parents)
    beside = {p for p in new if p.is_relative_to(entry.parent) and inner.isdisjoint(p.parents)}
    return [least, *([least | beside] if beside - least else []), set()]


def overlays_for_suite(suite: Suite, folder: Path, old: Tree, current: Files) -> list[Overlay]:
    """Return the sets of working-tree files to copy into the checkout `old` for a suite.

    They are in the order to try. Each set covers the whole suite, since its benchmarks run in the
    same interpreters.
    """
    files = (Path(os.path.normpath(folder / name)) for name in suite.files)
    by_file = [overlays_to_try(file, True, old, current) for file in files if file.is_file()]
    least, most = (set().union(*(options[index] for options in by_file)) for index in (0, -2))
    if suite.asv:  # Its whole folder is benchmark code.
        start = f"{old.name_of(folder / suite.path)}/"
        least = most = {old.root / name for name in current if name.startswith(start)}
    return [least, *([most] if most != least else []), set()]


def _may_be_renamed(entry: Path, old: Tree, current: Files) -> bool:
    """Return whether `entry` may be a module of the checkout `old` under a new name.

    Copying such a file into `old` would time the new code against itself.
    """
    gone = (old.root / name for name in old.sources.keys() - current.keys())
    return any(path.suffix == ".py" and path.parent == entry.parent for path in gone)
