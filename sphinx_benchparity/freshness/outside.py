"""Name files outside the project, so that a record can find them without an absolute path."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from ..worker.signatures import signature
from .checkout import relative_name
from .digests import of_data

HIDDEN = "…"  # Starts the name of a file whose folders are given as digests.


def name_for(file: Path, module: str, folder: Path, root: Path, path: Sequence[str]) -> str | None:
    """Return the name that a record gives to the file of a module from outside the project.

    The name is like "package:sub/file.py" if the package is on the import path `path`. Otherwise it
    is a path relative to `folder` if the file lies beside the project, or else None.
    """
    top = module.partition(".")[0]
    for location in _locations(top, tuple(path)) if top else ():
        if file.resolve().is_relative_to(location):
            return f"{top}:{file.resolve().relative_to(location).as_posix()}"
    return _beside_project(file, folder, root)


def name_for_data(file: Path, folder: Path, root: Path) -> str:
    """Return the name that a record gives to a data file from outside the project.

    A file beside the project is named by its path from `folder`. For any other file, each folder's
    name is replaced by a digest, so that the record reveals no private path.
    """
    hidden = "/".join([HIDDEN, file.drive, *map(_digest, file.parent.parts[1:]), file.name])
    return _beside_project(file, folder, root) or hidden


def shown(name: str) -> str:
    return f"{HIDDEN}/{name.rpartition('/')[2]}" if name.startswith(HIDDEN) else name


def _beside_project(file: Path, folder: Path, root: Path) -> str | None:
    private = root.parent in Path("~").expanduser().parents  # The path would name users.
    return relative_name(file, folder) if file.is_relative_to(root.parent) and not private else None


def places(name: str, folder: Path, paths: Iterable[tuple[str, ...]]) -> list[Path]:
    """Return the paths at which the file that a record calls `name` may be now.

    `name` is from `name_for` or `name_for_data`. A module is sought on each import path in `paths`.
    """
    if name.startswith(f"{HIDDEN}/"):
        _, drive, *digests, file = name.split("/")
        folders = [Path(drive + os.sep)]
        for digest in digests:
            by_digest = (_entries(parent, signature(parent)) for parent in folders)
            folders = [found for entries in by_digest for found in entries.get(digest, ())]
        return [parent / file for parent in folders]
    top, colon, rest = name.partition(":")
    if not colon or not top.isidentifier():
        return [Path(os.path.normpath(folder / name))]
    return [location / rest for path in paths for location in _locations(top, path)]


@lru_cache(maxsize=64)
def _entries(folder: Path, _signature: object) -> dict[str, list[Path]]:
    found = defaultdict(list)
    with suppress(OSError):
        for entry in folder.iterdir():
            found[_digest(entry.name)].append(entry)
    return found


def _digest(name: str) -> str:
    return of_data(name)[:6]


def _locations(top: str, path: tuple[str, ...]) -> list[Path]:
    """Return a package's folders, or the folder of a single module, without importing it."""
    spec = PathFinder.find_spec(top, list(path))
    with suppress(ImportError, ValueError):  # An editable install may have a finder of its own.
        spec = spec if spec and spec.origin else find_spec(top)
    if not spec:
        return []
    folders = spec.submodule_search_locations or [str(Path(spec.origin or "").parent)]
    return [Path(folder).resolve() for folder in folders]
