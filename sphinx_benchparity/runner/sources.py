"""Tells the tracker which files one variant loaded, read or looked for."""

import copy
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..checkouts.tree import Tree
from ..freshness.copies import has_own_copy
from ..freshness.tracker import Tracker
from ..worker.paths import OUR_PACKAGE, in_environment, is_installed, is_outside_data
from ..worker.protocol import Access, Imports
from ..worker.signatures import Signature, signature
from .software import Software


class VariantSources:
    def __init__(self, tracker: Tracker, folder: Path, software: Software) -> None:
        self.tree: Tree | None = None  # The variant's checkout, unless it uses the working tree.
        self.software = software
        self._tracker = tracker
        self._folder = folder
        self._plain_modules: set[str] = set()  # Submodules of libraries, noted once for all cases.
        self.in_project = cache(self._find_in_project)

    def for_case(self, tracker: Tracker) -> "VariantSources":
        """Return a copy for one case, which reports to that case's tracker."""
        sources = copy.copy(self)
        sources._tracker = tracker
        sources._begin_case()
        return sources

    def _begin_case(self) -> None:
        self._originals: dict[str, Path | None] = {}  # The source of each installed project file.
        self._generated: dict[str, dict[Path, str]] = defaultdict(dict)  # By top-level module.
        self._modules: dict[str, str] = {}  # The modules noted in this case, with their files.

    def note(self, imports: Imports) -> str | None:
        """Note what a worker loaded. Return a reason to stop if that is the wrong code."""
        # Each block's interpreter reports the same thousands of modules.
        names = imports.modules.keys() - self._plain_modules - self._modules.keys()
        new = {name: imports.modules[name] for name in sorted(names)}
        self._modules |= new
        imports = replace(imports, modules=new)
        self.software.note(imports)
        for file, stamp in imports.files.items():
            self._note_file(file, stamp)
        problems = [
            self._note_module(module, file) for module, file in imports.modules.items() if file
        ]
        problems += self._note_generated(imports)
        for access, files in imports.opened.items():
            for file, stamp in files.items():
                if path := self.in_project(file) if access == "loaded" else self.as_input(file):
                    self._tracker.opened(path, stamp, "read" if access == "mapped" else access)
        self._note_searches(imports)
        return next(filter(None, problems), None)

    def as_input(self, file: str) -> Path | None:
        """Return the path to follow for a file of the project, or for data outside it."""
        path, root = Path(os.path.normpath(file)), self._tracker.root
        is_outside = not path.is_relative_to(root) and not self._is_in_checkout(file)
        is_data = is_outside and path.suffix != ".py" and not self.in_project(file)
        return path if is_data and is_outside_data(path, root) else self.in_project(file)

    def _note_file(self, file: str, stamp: Signature) -> None:
        if path := self.in_project(file):
            self._tracker.loaded(path, stamp)
            if path.is_relative_to(self._folder):
                self.software.own_files.add(path)

    def _note_module(self, module: str, file: str) -> str | None:
        top, installed = module.partition(".")[0], is_installed(file)
        if module == top and self._is_other_copy(top, file):
            self.software.other_copies.add(top)
        local = installed and any(package.from_checkout for package in self.software.providers(top))
        if local and file.endswith(".py"):
            return None if file in self._originals else self._note_installed(module, file)
        # Of this package, only the loops are measured code. multiprocessing gives our start-up
        # script the name __mp_main__.
        if top in (OUR_PACKAGE.name, "__mp_main__"):
            counts = ".loops" in module and (installed or not self.in_project(file))
        else:  # Code counts if no package's version number covers it.
            counts = local or not (installed or self.in_project(file) or self._is_in_checkout(file))
        if installed and not local and not counts and module != top:
            self._plain_modules.add(module)
        if local:  # A compiled module, whose sources are in the checkout.
            self._tracker.ran_compiled_code()
        if counts:
            self._tracker.loaded_outside(Path(file), module, self.software.known_path)
        return None

    def _note_installed(self, module: str, file: str) -> str | None:
        original = self._originals[file] = self._tracker.originals.of_installed(Path(file), module)
        return self._tracker.installed(Path(file), original) if original else None

    def _note_generated(self, imports: Imports) -> Iterator[str | None]:
        """Have the tracker check each generated package that has loaded new modules.

        Yield its reason to stop the variant, or None, for each package.
        """
        grown = set()
        for module, file in imports.modules.items():
            path = self._originals.get(file)  # A generated package may be installed in turn.
            if file.endswith(".py") and file in imports.files:
                path = self.in_project(file)
            if path and not self._tracker.is_in_every_clone(path):
                package = self._generated[module.partition(".")[0]]
                grown |= {module.partition(".")[0]} if path not in package else set()
                package[path] = module
        return (self._tracker.generated(self._generated[top]) for top in grown)

    def _note_searches(self, imports: Imports) -> None:
        tops = {module for module in imports.modules if "." not in module and module.isidentifier()}
        missing = {name for name in imports.missing if name.isidentifier()}
        for entry in imports.path if tops or missing else ():
            folder = self.in_project(os.path.abspath(entry)) if entry else None  # noqa: PTH100
            if folder and not is_installed(f"{folder}{os.sep}"):
                # A new module in this folder would hide one found later, or supply a missing one.
                earlier = [
                    f"{other}{os.sep}" for other in imports.path[: imports.path.index(entry)]
                ]
                later = (top for top in tops if _is_found_later(imports.modules[top], top, earlier))
                self._tracker.looked_for(folder, missing | set(later))
        for name, folders in imports.missing.items():
            for folder in filter(None, map(self.in_project, folders)):
                if not is_installed(f"{folder}{os.sep}"):
                    self._tracker.looked_for(folder, [name.rpartition(".")[2]])

    def missed_revision(self) -> str | None:
        """Return why the variant is not measuring its revision, or None.

        This is asked after a trial, since only the trial may import that revision's code.
        """
        return None

    def note_commands(self, command: list[str], prepare: list[str]) -> None:
        """Count the files that the commands name as inputs, even where tracing is impossible."""
        command = [*command, *prepare]
        names = [part for argument in command for part in {argument, argument.partition("=")[2]}]
        for option, module in itertools.pairwise(command):
            if option == "-m":
                names += [module.replace(".", "/") + end for end in (".py", "/__main__.py")]
        for name in names:
            with suppress(OSError, ValueError):  # Not every argument can be a path.
                file = os.path.normpath(self._folder / name)
                if (path := self.as_input(file)) and path.is_file():
                    access: Access = "loaded" if path.suffix == ".py" else "read"
                    self._tracker.opened(path, signature(path), access)

    def _is_in_checkout(self, file: str) -> bool:
        return False

    def _is_other_copy(self, module: str, file: str) -> bool:
        if not has_own_copy(self._tracker.root, module, Path(file)) or self._is_in_checkout(file):
            return False
        if is_installed(file):  # A copy installed from the project is checked against its source.
            return not any(package.from_checkout for package in self.software.providers(module))
        return not self.in_project(file)

    def _find_in_project(self, file: str) -> Path | None:
        # A link inside the project keeps its own name; a link to the project is followed.
        for path in (Path(os.path.normpath(file)), Path(file).resolve()):
            if path.is_relative_to(OUR_PACKAGE) and path.parent.name != "loops":
                return None
            if path.is_relative_to(root := self._tracker.root):
                return None if in_environment(path, root) else path
        return None


def _is_found_later(file: str, module: str, earlier: list[str]) -> bool:
    return bool(file) and not any(file.startswith(folder + module) for folder in earlier)
