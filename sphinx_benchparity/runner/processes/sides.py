"""One side of `compare`: the files it used, and any code that the other commit cannot supply."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from ...freshness.tracker import Tracker
from ...worker.loaded.imports import is_installed
from ...worker.protocol import Imports
from .revisions import VERSION_FILES, Export
from .software import Software
from .sources import Sources, in_environment

_COMPILED = {".so", ".pyd", ".dll", ".dylib"}


class Side(Sources):
    """Paths are those of the working tree, on either side."""

    def __init__(
        self, tracker: Tracker, folder: Path, export: Export, software: Software, is_old: bool
    ) -> None:
        super().__init__(tracker, folder, export if is_old else None, software)
        self.code: set[Path] = set()
        self.data: set[Path] = set()
        self.refusal = ""  # What it loaded that the other commit cannot supply.
        self.lacks_a_file = False  # Whether it loaded one that was added since the other commit.
        self._commit = export
        self._submodules = export.submodules

    def begin_case(self) -> None:
        self.code, self.data, self.refusal = set(), set(), ""
        self.lacks_a_file = False
        super().begin_case()

    def note(self, imports: Imports) -> str | None:
        modules = imports.modules.items() - self._modules.items()
        problem = super().note(imports)
        self.code |= self._in_tree(imports.files) | set(filter(None, self._originals.values()))
        self.data |= self._in_tree(
            imports.opened.get("read", {}) | imports.opened.get("updated", {})
        )
        self.data -= self._in_tree(imports.opened.get("written", {}))
        for module, file in sorted(modules):
            self.refusal = self.refusal or (file and self._unsupplied(module, file))
        for folder, has_moved in self._submodules.items():
            inside = {path for path in self.code | self.data if path.is_relative_to(folder)}
            self.code, self.data = self.code - inside, self.data - inside
            if inside and has_moved:
                self.refusal = self.refusal or f"the changed submodule {self._name(folder)}"
        if problem and self.export:
            self.refusal = self.refusal or self.borrowed
        return problem

    def missed_revision(self) -> None:
        """A benchmark that uses nothing of the other commit is new, which is no failure."""

    def note_libraries(self, pids: Iterable[int]) -> None:
        """A library that ctypes or torch has loaded is no module."""
        for pid in pids:
            with suppress(psutil.Error, AttributeError):  # macOS does not list them.
                for path in self._in_tree(each.path for each in psutil.Process(pid).memory_maps()):
                    if self._is_built(path):
                        self.refusal = self.refusal or f"the compiled library {self._name(path)}"

    def _may_borrow(self, path: Path, export: Export) -> bool:
        """Under a declaration at the root, a new file may as well be part of the library."""
        if any(path.is_relative_to(folder) for folder in self._submodules):
            return True
        is_beside = self._folder != export.root or path.parent == export.root
        allowed = export.may_borrow(path, self._folder if is_beside else export.copy)
        self.lacks_a_file |= (
            not allowed and path not in export.files and self._tracker.is_governed(path)
        )
        return allowed

    def _unsupplied(self, module: str, file: str) -> str:
        top = module.partition(".")[0]
        if top in self.software.other_copies:
            return f"the installed package {top}"
        if is_installed(file):
            is_ours = any(package.from_checkout for package in self.software.providers(top))
            is_compiled = Path(file).suffix in _COMPILED
            return f"the compiled module {module}" if is_ours and is_compiled else ""
        for path in self._in_tree([file]):
            if self._is_built(path):
                return f"the compiled module {module}"
            is_known = path in self._commit.files or path.name in VERSION_FILES
            if not is_known and not self._tracker.is_governed(path):
                return f"the generated module {module}"
        return ""

    def _is_built(self, path: Path) -> bool:
        is_compiled = not _COMPILED.isdisjoint(path.suffixes)
        is_ours = not is_installed(str(path)) and not in_environment(path, self._commit.root)
        return is_compiled and is_ours and path not in self._commit.files

    def _in_tree(self, files: Iterable[str]) -> set[Path]:
        root, copy = self._commit.root, self._commit.copy
        paths = (Path(os.path.normpath(file)) for file in files)
        own = (root / p.relative_to(copy) if p.is_relative_to(copy) else p for p in paths)
        return {path for path in own if path.is_relative_to(root)}

    def _name(self, path: Path) -> str:
        return path.relative_to(self._commit.root).as_posix()
