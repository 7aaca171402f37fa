"""What a variant used while it ran in a checkout, and any code that came from elsewhere."""

import os
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..checkouts.tree import Tree
from ..freshness.packages import normalized
from ..freshness.tracker import Tracker
from ..worker.paths import OUR_PACKAGE, in_environment, is_compiled, is_installed, is_library
from ..worker.protocol import Imports
from ..worker.signatures import Signature
from .software import Software
from .sources import VariantSources


class Side(VariantSources):
    """Follows the files that a variant uses in a checkout, by their paths in the working tree."""

    def __init__(
        self,
        tracker: Tracker,
        folder: Path,
        software: Software,
        tree: Tree,
        must_run_own_code: bool,
    ) -> None:
        super().__init__(tracker, folder, software)
        self.tree: Tree = tree
        self._must_run_own_code, self._has_run_own_code = must_run_own_code, False
        self._original = cache(lambda file: tree.original(Path(os.path.normpath(file))))
        self._outside = cache(self._path_outside)

    def _begin_case(self) -> None:
        super()._begin_case()
        self._side_modules: set[tuple[str, str]] = set()  # Noted modules, with their files.
        self.code: set[Path] = set()
        self.data: set[Path] = set()
        self.listed: set[Path] = set()
        self.not_found: set[Path] = set()
        self.modules: dict[Path, str] = {}
        self.loaded_outside: set[Path] = set()
        self.read_outside: set[Path] = set()
        self.written_outside: set[Path] = set()
        self.foreign_module = ""  # Names any project code that came from outside the checkout.

    def note(self, imports: Imports) -> str | None:
        modules = sorted(imports.modules.items() - self._side_modules)
        self._side_modules.update(modules)
        opened = {access: self._restamped(files) for access, files in imports.opened.items()}
        super().note(replace(imports, files=self._restamped(imports.files), opened=opened))
        self.code |= self._originals_of(imports.files)
        self._has_run_own_code |= bool(self.code - self.tree.overlaid.keys())
        self._note_opened(imports)
        for module, file in (pair for pair in modules if pair[1]):
            self.modules |= dict.fromkeys(self._originals_of([file]), module)
            self.loaded_outside.update(self._outside(file))
            top = module.partition(".")[0]
            self.foreign_module = self.foreign_module or self._installed_copy(top, file)
        for file in imports.files:
            self._note_code(Path(os.path.normpath(file)))
        reason = f"would not measure its revision: it loaded {self.foreign_module}"
        return reason if self.foreign_module else None

    def note_commands(self, command: list[str], prepare: list[str]) -> None:
        super().note_commands(command, prepare)
        if os.sep in command[0]:
            program = self.tree.path_in_checkout(self._folder) / command[0]
            self._note_program(Path(os.path.normpath(program)))

    def _note_program(self, path: Path) -> None:
        original = self.tree.original(path) or (path if self.tree.is_shared(path) else None)
        if is_compiled(path):
            self.code.update([original] if original else [])
            self._note_code(path)

    def note_opened_by_others(self, paths: set[Path]) -> None:
        """Note what child processes or compiled code have opened.

        Folders that hold code do not count as listed, since Python's importer lists those.
        """
        self.code |= {path for path in paths - self.data if path.suffix == ".py"}
        of_code = {self._folder, *(folder for path in self.code for folder in path.parents)}
        for path in paths - self.code - of_code - set(self._folder.parents):
            if not self.tree.path_in_checkout(path).is_dir():
                self.data.update([path] if self.tree.has(path) else [])
            elif not any(self.tree.path_in_checkout(path).glob("*.py")):
                self.listed.add(path)

    def packages_in_checkout(self) -> set[str]:
        """Return the packages that were loaded from the checkout, as a record names them."""
        modules = {module.partition(".")[0] for module in self.modules.values()}
        providers = (package for module in modules for package in self.software.providers(module))
        return {*map(normalized, modules), *(package.name for package in providers)}

    def missed_revision(self) -> str | None:
        reason = "would not measure its revision: it loaded no file of that revision"
        return reason if self._must_run_own_code and not self._has_run_own_code else None

    def _note_opened(self, imports: Imports) -> None:
        for access, files in imports.opened.items():
            paths = self._originals_of(files)
            outside = {Path(file) for file in files if not self._is_in_checkout(file)}
            if access == "asked":
                self.data |= {p for p in paths if not self.tree.path_in_checkout(p).is_dir()}
            elif access == "mapped":  # A library that ctypes or torch has loaded is no module.
                for library in filter(is_library, map(Path, files)):
                    self._note_program(library)
            elif access == "written":
                self.written_outside |= outside
            elif access == "listed":
                self.listed |= paths
            elif access != "searched":
                self.data |= paths
                self.read_outside |= outside
            self.not_found |= self._originals_of(file for file in files if not files[file])
        self.data -= self._originals_of(imports.opened.get("written", {}))
        for name, folders in imports.missing.items():
            if (stem := name.rpartition(".")[2]).isidentifier():
                for folder in self._originals_of(folders or imports.path):
                    self.not_found |= set(filter(is_library, folder.glob(f"{stem}.*")))
                    self.not_found |= {folder / f"{stem}.py", folder / stem / "__init__.py"}

    def _note_code(self, path: Path) -> None:
        root = self.tree.root
        is_in_working_tree = path.is_relative_to(root) and not self._is_in_checkout(str(path))
        if not is_in_working_tree or path.is_relative_to(OUR_PACKAGE) or self.tree.is_shared(path):
            return
        if not is_installed(str(path)) and not in_environment(path, root):
            name = self.tree.name_of(path)
            self.foreign_module = self.foreign_module or f"{name} from the working tree"

    def _installed_copy(self, top: str, file: str) -> str:
        """Describe `top` if it is an installed copy of the project's own code, or return "".

        Once the checkout is built, what its build lacks is a dependency like any other.
        """
        if top in self.software.other_copies:
            return f"the installed package {top}"
        may_be_built = self.tree.built is None and is_installed(file)
        is_ours = may_be_built and any(
            package.from_checkout for package in self.software.providers(top)
        )
        return f"the installed package {top}" if is_ours and self.tree.can_be_built else ""

    def _restamped(self, files: dict[str, Signature]) -> dict[str, Signature]:
        """Return `files`, where each one copied from the working tree has its original's stamp."""
        known = ChainMap(self.tree.overlaid, self.tree.signatures)
        return {f: known.get(self._original(f) or Path(), files[f]) for f in files}

    def _originals_of(self, files: Iterable[str]) -> set[Path]:
        return set(filter(None, map(self._original, files)))

    def _path_outside(self, file: str) -> list[Path]:
        is_ours = self._original(file) or Path(file).is_relative_to(OUR_PACKAGE)
        return [] if is_ours else [Path(file)]

    def _is_in_checkout(self, file: str) -> bool:
        return bool(self._original(file))

    def _find_in_project(self, file: str) -> Path | None:
        """Return the path that a record follows for `file`, or None.

        Of a checkout's files, that is only for those that were copied from the working tree.
        """
        if not (path := self.tree.original(Path(os.path.normpath(file)))):
            return super()._find_in_project(file)
        is_copied = path in self.tree.overlaid or self.tree.is_shared(path)
        return path if is_copied and path.is_relative_to(self._tracker.root) else None
