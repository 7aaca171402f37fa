"""Collect the files that one variant loaded, read or looked for.

They are passed to a `Tracker`, which lists a record's inputs. The variant may run in the working
tree or in a checkout.
"""

import copy
import itertools
import os
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..checkouts.tree import Tree
from ..declaration.keys import Variant
from ..freshness.originals import has_own_copy
from ..freshness.packages import describe_interpreter, normalized
from ..freshness.tracker import Tracker
from ..worker.paths import (
    OUR_PACKAGE,
    in_environment,
    is_compiled,
    is_installed,
    is_library,
    is_outside_data,
)
from ..worker.protocol import Access, Imports
from ..worker.signatures import Signature, signature
from .software import Software


class VariantSources:
    """Collects the files that a variant uses when it runs in the working tree."""

    def __init__(self, tracker: Tracker, variant: Variant) -> None:
        self.tree: Tree | None = None  # The variant's checkout, unless it uses the working tree.
        _, import_path = describe_interpreter(variant, tracker.folder) or ("", [])
        self.software = Software(tracker.root, import_path)
        self._tracker, self._folder = tracker, tracker.folder
        self._plain_modules: set[str] = set()  # Submodules of libraries, noted once for all cases.
        self.in_project = cache(self._find_in_project)

    def for_case(self, tracker: Tracker) -> "VariantSources":
        """Return a copy of this object for one case, which adds the case's files to `tracker`."""
        sources = copy.copy(self)
        sources._tracker = tracker
        sources._begin_case()
        return sources

    def _begin_case(self) -> None:
        self._originals: dict[str, Path | None] = {}  # The source of each installed project file.
        self._generated: dict[str, dict[Path, str]] = defaultdict(dict)  # By top-level module.
        self._modules: dict[str, str] = {}  # The modules noted in this case, with their files.

    def note(self, imports: Imports) -> str | None:
        """Add the modules and files that a worker has reported to the case's inputs.

        Return a reason to stop the variant if it loaded an outdated copy of the project's code,
        like an old install. Otherwise return None.
        """
        # Each block's interpreter reports the same thousands of modules.
        names = imports.modules.keys() - self._plain_modules - self._modules.keys()
        new = {name: imports.modules[name] for name in sorted(names)}
        self._modules |= new
        imports = replace(imports, modules=new)
        self.software.note(imports)
        for file, stamp in imports.files.items():
            self._note_file(file, stamp)
        problems = [self._note_module(module, file) for module, file in new.items() if file]
        problems += self._note_generated(imports)
        for access, files in imports.opened.items():
            for file, stamp in files.items():
                if path := self.in_project(file) if access == "loaded" else self.as_input(file):
                    self._tracker.opened(path, stamp, "read" if access == "mapped" else access)
        self._note_searches(imports)
        return next(filter(None, problems), None)

    def as_input(self, file: str) -> Path | None:
        """Return the path under which `file` counts as an input, or None if it does not count.

        The project's files count, and so do data files outside the project.
        """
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
        local = installed and self.software.is_from_checkout(top)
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
        """Check that newly loaded modules which git ignores still match their originals.

        Such a module may be a generated copy of a tracked file. For each package with such modules,
        yield a reason to stop the variant if a copy is outdated, or else None.
        """
        grown = set()
        for module, file in imports.modules.items():
            path = self._originals.get(file)  # A generated package may be installed in turn.
            if file.endswith(".py") and file in imports.files:
                path = self.in_project(file)
            if path and not self._tracker.is_in_every_clone(path):
                top = module.partition(".")[0]
                if path not in self._generated[top]:
                    grown.add(top)
                self._generated[top][path] = module
        return (self._tracker.generated(self._generated[top]) for top in grown)

    def _note_searches(self, imports: Imports) -> None:
        tops = {module for module in imports.modules if "." not in module and module.isidentifier()}
        missing = {name for name in imports.missing if name.isidentifier()}
        for entry in imports.path if tops or missing else ():
            folder = self.in_project(os.path.abspath(entry)) if entry else None  # noqa: PTH100
            if folder and not is_installed(f"{folder}{os.sep}"):
                # A new module in this folder would hide one found later, or supply a missing one.
                earlier = imports.path[: imports.path.index(entry)]
                later = (top for top in tops if _is_found_later(imports.modules[top], top, earlier))
                self._tracker.looked_for(folder, missing | set(later))
        for name, folders in imports.missing.items():
            for folder in filter(None, map(self.in_project, folders)):
                if not is_installed(f"{folder}{os.sep}"):
                    self._tracker.looked_for(folder, [name.rpartition(".")[2]])

    def missed_revision(self) -> str | None:
        """Return an error if the variant names a git revision, but has loaded none of its files.

        Otherwise return None. Call this after a trial, since the variant may not import that
        revision's code any earlier.
        """
        return None

    def note_commands(self, command: list[str], prepare: list[str]) -> None:
        """Add to the case's inputs each file that is named in the arguments of these commands.

        These files then count even on a machine where we cannot trace what a command reads.
        """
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
            return not self.software.is_from_checkout(module)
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
    return bool(file) and not any(file.startswith(f"{entry}{os.sep}{module}") for entry in earlier)


class CheckoutSources(VariantSources):
    """Collects the files that a variant uses when it runs in a checkout.

    Each of the checkout's files is listed under the path that it has in the working tree.
    """

    def __init__(self, tracker: Tracker, variant: Variant, tree: Tree) -> None:
        super().__init__(tracker, variant)
        self.tree: Tree = tree
        self._awaits_own_code = bool(variant.revision)  # Until it loads a file of its revision.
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
        self._awaits_own_code &= self.code <= self.tree.overlaid.keys()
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
        """Add the paths that child processes or compiled code opened to `code`, `data` or `listed`.

        Folders that hold Python code are left out, since Python lists those merely to import.
        """
        self.code |= {path for path in paths - self.data if path.suffix == ".py"}
        of_code = {self._folder, *(folder for path in self.code for folder in path.parents)}
        for path in paths - self.code - of_code - set(self._folder.parents):
            if not self.tree.path_in_checkout(path).is_dir():
                self.data.update([path] if self.tree.has(path) else [])
            elif not any(self.tree.path_in_checkout(path).glob("*.py")):
                self.listed.add(path)

    def packages_in_checkout(self) -> set[str]:
        """Return the normalized names of the packages that were imported from the checkout."""
        modules = {module.partition(".")[0] for module in self.modules.values()}
        providers = (package for module in modules for package in self.software.providers(module))
        return {*map(normalized, modules), *(package.name for package in providers)}

    def missed_revision(self) -> str | None:
        reason = "would not measure its revision: it loaded no file of that revision"
        return reason if self._awaits_own_code else None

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
        """Return "the installed package <top>" if that is a copy of the project's code, or else "".

        A package that was installed from the project's folder counts only until the checkout is
        built. If it is still imported after that, the build does not provide it, so it is an
        ordinary dependency.
        """
        may_be_built = self.tree.can_be_built and is_installed(file)
        is_ours = may_be_built and self.software.is_from_checkout(top)
        is_copy = is_ours or top in self.software.other_copies
        return f"the installed package {top}" if is_copy else ""

    def _restamped(self, files: dict[str, Signature]) -> dict[str, Signature]:
        """Return `files`, with the original's size and times for each copy of a working-tree file.

        Edits are detected by checking the original later, and the copy's times would not match it.
        """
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
        """Return the working-tree path that a record depends on if `file` is used, or None.

        A file in the checkout has such a path only if it was copied from the working tree. The
        commit fixes the content of the checkout's other files.
        """
        if not (path := self._original(file)):
            return super()._find_in_project(file)
        is_copied = path in self.tree.overlaid or self.tree.is_shared(path)
        return path if is_copied and path.is_relative_to(self._tracker.root) else None
