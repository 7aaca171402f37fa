"""What one variant imported: project files for the tracker, and packages for the record."""

import ast
import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...freshness.copies import has_own_copy
from ...freshness.packages import Package, Packages, normalized, version_of
from ...freshness.tracker import Tracker
from ...model.record import Stack
from ...worker.imports import is_installed, signature
from ...worker.protocol import Imports, Loaded
from .revisions import Export

_OUR_PACKAGE = Path(__file__).resolve().parents[2]
_TORCH_USERS = {"torch", "lightning", "pytorch_lightning", "lightning_fabric"}


class Sources:
    def __init__(self, tracker: Tracker, folder: Path, export: Export | None) -> None:
        self.export = export
        self._tracker = tracker
        self._folder = folder
        self._packages: Packages | None = None
        self._modules: set[str] = set()  # Top-level names.
        self._installed: set[str] = set()
        self._copies: set[str] = set()
        self._other_copies: set[str] = set()
        self._own_files: set[Path] = set()
        self._ran_export = False

    def note(self, imports: Imports) -> str | None:
        """Take in what a worker loaded. Returns a reason if it loaded code that must not count."""
        self._packages = self._packages or Packages(imports.path, self._tracker.root)
        problem = None
        for file, stamp in imports.files.items():
            self._ran_export |= self._is_exported(file)
            if path := self._in_project(file):
                self._tracker.loaded(path, stamp)
                if path.is_relative_to(self._folder):
                    self._own_files.add(path)
                if self.export and not self.export.may_borrow(path, self._folder):
                    problem = _not_from_revision(f"{path.name} from the working tree")
        for module, file in imports.modules.items():
            top = module.partition(".")[0]
            self._modules.add(top)
            if module == top and file and self._is_other_copy(top, file):
                self._other_copies.add(top)
            if file and is_installed(file) and (providers := self._providers(top)):
                self._installed.add(top)
                local = any(package.from_checkout for package in providers)
                if local and self.export:
                    problem = _not_from_revision(f"the installed copy of {top}")
                elif local and file.endswith(".py") and file not in self._copies:
                    self._copies.add(file)
                    problem = self._tracker.installed(Path(file), module) or problem
        return problem

    def begin_case(self, kept: Imports | None) -> str | None:
        """`kept` is what a launcher that carries over has loaded, which this case uses too."""
        self._copies.clear()
        return self.note(kept) if kept else None

    def missed_revision(self) -> str | None:
        """To be asked after a trial, since a function may import what it measures."""
        missed = self.export and not self._ran_export
        return _not_from_revision("no file of that revision") if missed else None

    def note_command(self, command: list[str]) -> None:
        """What a program loads is hidden from us, so go by the files that it is given."""
        names = [part for argument in command for part in {argument, argument.partition("=")[2]}]
        for option, module in itertools.pairwise(command):
            if option == "-m":
                names += [module.replace(".", "/") + end for end in (".py", "/__main__.py")]
        for name in names:
            with suppress(OSError, ValueError):  # Not every argument can be a path.
                file = os.path.normpath(self._folder / name)
                path = self._in_project(file)
                if path and path.is_file() and not _in_environment(path, self._tracker.root):
                    self._tracker.loaded(path, signature(path))

    def uses_torch(self, entry: str) -> bool:
        return not _TORCH_USERS.isdisjoint(self._modules | self._named_imports(entry))

    def stack(self, loaded: Loaded | None, wanted: tuple[str, ...] | None) -> Stack:
        used = {top: self._providers(top) for top in self._installed}
        named = self._named_imports(loaded.file if loaded else "")
        direct = {package.name for top in named & used.keys() for package in used[top]}
        packages = {}
        for name in wanted or ():  # Each may name a distribution or a module.
            if self._packages and (version := version_of(name, self._packages.path)):
                packages[normalized(name)] = version
            else:
                used[name] = self._providers(name)
        packages |= {package.name: package.version for each in used.values() for package in each}
        behind = {top: used[top][0].name for top in sorted(used) if used[top]}
        return Stack(
            loaded.python if loaded else "",
            dict(sorted(packages.items())),
            sorted(direct),
            revision=self.export.commit if self.export else "",
            modules={top: name for top, name in behind.items() if normalized(top) != name},
            other_copies=sorted(self._other_copies),
        )

    def _is_exported(self, file: str) -> bool:
        """Links in the export lead back to the working tree."""
        return bool(self.export and Path(file).resolve().is_relative_to(self.export.copy))

    def _is_other_copy(self, module: str, file: str) -> bool:
        if not has_own_copy(self._tracker.root, module, Path(file)) or self._is_exported(file):
            return False
        if is_installed(file):  # One that was installed from the checkout is compared with it.
            return not any(package.from_checkout for package in self._providers(module))
        return not self._in_project(file)

    def _providers(self, module: str) -> list[Package]:
        return self._packages.providing(module) if self._packages else []

    def _in_project(self, file: str) -> Path | None:
        if self._is_exported(file):
            return None
        # A link inside the project keeps its own name; a link to the project is followed.
        for path in (Path(os.path.normpath(file)), Path(file).resolve()):
            if path.is_relative_to(_OUR_PACKAGE) and path.parent.name != "loops":
                return None
            if path.is_relative_to(self._tracker.root):
                return path
        return None

    def _named_imports(self, entry: str) -> set[str]:
        files = self._own_files | ({Path(entry)} if entry else set())
        return {module.partition(".")[0] for file in files for module in _imports_in(file)}


def _not_from_revision(what: str) -> str:
    return (
        f"would not measure its revision: it loaded {what}. Put the code under test in the same "
        "module in both, and its folder on PYTHONPATH or installed with 'pip install -e'."
    )


def _in_environment(path: Path, root: Path) -> bool:
    below_root = set(path.parents) - {root, *root.parents}
    markers = ("pyvenv.cfg", "conda-meta")
    return any((folder / marker).exists() for folder in below_root for marker in markers)


def _imports_in(path: Path) -> Iterator[str]:
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
