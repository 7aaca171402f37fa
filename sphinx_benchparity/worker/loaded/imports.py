"""Logs the files that the user's code loads, reads or looks for, since results depend on them."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType
from typing import Any, get_args

from ..paths import is_installed
from ..protocol import Access, Imports
from ..signatures import signature


class ImportLog:
    def __init__(self) -> None:
        self.bytes_spooled = 0
        self._reported = set(sys.modules)
        self._missing: set[str] = set()
        self._extent: object = None  # The length and newest entry of sys.modules at the last look.
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it stays open
        get_code = SourceFileLoader.get_code

        # The loader also sees modules that are loaded by path and never enter sys.modules.
        def noting_get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            self._note(str(loader.path))
            return get_code(loader, fullname)

        sys.meta_path.append(self)
        SourceFileLoader.get_code = noting_get_code  # type: ignore[method-assign, assignment]

    def separate_from_parent(self) -> None:
        """Start a new log file in a worker or launcher that has just been forked.

        A fork that the user's code makes, as a DataLoader does, keeps writing to its parent's log.
        """
        self._spool.close()
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def find_spec(self, name: str, path: Sequence[str] | None = None, *_: object) -> None:
        """Log that the module `name` was not found.

        This object is last in `sys.meta_path`, so Python asks it only after all other finders fail.
        """
        if name not in self._missing:  # A trial may look for it in every call.
            self._missing.add(name)
            self._spool_entry("missing", name, [str(folder) for folder in path or ()])

    def note_opened(self, path: str, access: Access) -> None:
        path = os.path.abspath(path)  # noqa: PTH100 - resolve() would follow links
        if not is_installed(path) and not path.startswith(("/proc/", "/sys/", "/dev/")):
            self._spool_entry(access, path, signature(path))

    def note_variable(self, name: str) -> None:
        self._spool_entry("variable", name, None)

    def notes(self) -> bytes:
        """Return the raw log entries since the last `take`.

        Another process can add them to its own log with `note_again`.
        """
        self._spool.seek(0)
        return self._spool.read()

    def note_again(self, notes: bytes) -> None:
        self._spool.write(notes)

    def take(self) -> Imports:
        """Return the modules, files and variables logged since the last call, and clear them."""
        modules = {name: file_of(sys.modules.get(name)) for name in self._new_names()}
        spooled = self._spooled()
        self._missing.clear()
        opened = {
            access: {path: stamp and tuple(stamp) for path, stamp in spooled[access].items()}
            for access in get_args(Access)
            if access in spooled
        }
        files = opened.pop("loaded", {})
        for path in modules.values():  # Import hooks bypass the loader.
            if path and not is_installed(path) and path not in files:
                files[path] = signature(path)
        versions = {
            name: version
            for name, file in modules.items()
            if "." not in name and file in files
            if isinstance(version := vars(sys.modules[name]).get("__version__"), str)
        }
        path_now = [str(entry) for entry in sys.path]
        missing, variables = spooled["missing"], list(spooled["variable"])
        return Imports(modules, files, path_now, opened, missing, versions, variables)

    def _new_names(self) -> list[str]:
        # Merely reading thousands of names makes a fork copy the pages that they lie on.
        with suppress(RuntimeError):  # A thread of the user's is importing just now.
            if self._extent == (len(sys.modules), next(reversed(sys.modules.items()))):
                return []
        loaded = list(sys.modules.items())
        self._extent = len(loaded), loaded[-1]
        names = [name for name, _ in loaded if name not in self._reported]
        self._reported.update(names)
        return names

    def _spool_entry(self, kind: str, name: str, detail: object) -> None:
        line = json.dumps([kind, name, detail]) + "\n"
        with suppress(OSError, ValueError):
            self.bytes_spooled += self._spool.write(line.encode())

    def _spooled(self) -> dict[str, dict[str, Any]]:
        entries: dict[str, dict[str, Any]] = defaultdict(dict)
        with suppress(OSError, ValueError):  # User code may have closed every file.
            lines = self.notes().splitlines()
            self._spool.seek(0)
            self._spool.truncate()
            for kind, name, detail in map(json.loads, lines):
                entries[kind][name] = detail
        return entries

    def _note(self, path: str) -> None:
        if is_installed(path):
            return
        path = os.path.abspath(path)  # noqa: PTH100 - resolve() would follow links
        stamp = signature(path)
        self._spool_entry("loaded", path, stamp)
        # Python checks bytecode only against the source's size and its time in whole seconds, so
        # after a quick edit it would run the old code.
        with suppress(OSError):
            bytecode = Path(cache_from_source(path))
            if stamp and bytecode.stat().st_mtime_ns <= max(stamp[1:]):
                bytecode.unlink()


def namespace_of(module: object) -> dict[str, Any]:
    """Return a module's namespace. Unlike `vars`, this does not make a lazy module load."""
    try:
        return object.__getattribute__(module, "__dict__")  # type: ignore[no-any-return]
    except AttributeError:
        return {}


def file_of(module: object) -> str:
    """Return the absolute path of a module's file, or "" if it has none."""
    path = namespace_of(module).get("__file__")
    # torch.ops and its like claim a relative file that does not exist.
    return path if isinstance(path, str) and os.path.isabs(path) else ""  # noqa: PTH117
