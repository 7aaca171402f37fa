"""Name files outside the project, so that a record can find them without an absolute path."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path


def name_for(file: Path, module: str, folder: Path, root: Path, path: Sequence[str]) -> str | None:
    """By the package that holds it or, beside the project, by its relative path."""
    top = module.partition(".")[0]
    for home in _homes(top, tuple(path)) if top else ():
        if file.resolve().is_relative_to(home):
            return f"{top}:{file.resolve().relative_to(home).as_posix()}"
    private = root.parent in Path("~").expanduser().parents  # The path would name users.
    if file.is_relative_to(root.parent) and not private:
        return Path(os.path.relpath(file, folder)).as_posix()
    return None


def places(name: str, folder: Path, paths: Iterable[tuple[str, ...]]) -> list[Path]:
    """Where the file may be now, on any of these import paths."""
    top, colon, rest = name.partition(":")
    if not colon or not top.isidentifier():
        return [folder / name]
    return [home / rest for path in paths for home in _homes(top, path)]


def _homes(top: str, path: tuple[str, ...]) -> list[Path]:
    """The package's folders, or the folder of a single module. No code of theirs runs."""
    spec = PathFinder.find_spec(top, list(path))
    with suppress(ImportError, ValueError):  # An editable install may have a finder of its own.
        spec = spec if spec and spec.origin else find_spec(top)
    if not spec:
        return []
    folders = spec.submodule_search_locations or [str(Path(spec.origin or "").parent)]
    return [Path(folder).resolve() for folder in folders]
