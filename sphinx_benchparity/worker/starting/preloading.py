"""Preload a warm-up's imports in the launcher, once for all the blocks of a case."""

from __future__ import annotations

import itertools
import os
import sys
from contextlib import suppress
from importlib import import_module

from ..loaded.imports import file_of, is_installed


class PreloadFinder:
    """Notes imports until the variant changes something that a library may read on import."""

    def __init__(self) -> None:
        self._inherited: object = _surroundings()
        self._names: list[str] = []

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if self._inherited and self._inherited == _surroundings():
            self._names.append(name)
        else:  # For good, since a later import may need an earlier one.
            self._inherited = None

    def preloadable(self) -> list[str]:
        """Those before the first of the project's own modules, which may set anything up."""
        files = {name: file for name in self._names if (file := file_of(sys.modules.get(name)))}
        return list(itertools.takewhile(lambda name: is_installed(files[name]), files))


def preload(modules: list[str]) -> None:
    for name in modules:
        with suppress(Exception, SystemExit):  # The worker will import it, as it did before.
            import_module(name)


def _surroundings() -> object:
    blocked = [name for name, module in list(sys.modules.items()) if module is None]
    return dict(os.environ), list(sys.path), blocked
