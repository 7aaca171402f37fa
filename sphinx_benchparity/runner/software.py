"""The packages that one variant loaded, and their versions."""

import ast
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from ..freshness import packages
from ..freshness.packages import InstalledPackages, Package, normalized
from ..freshness.syntax import module_at
from ..model.record import FROM_SOURCE, Stack
from ..worker.paths import is_installed
from ..worker.protocol import Imports, Loaded

_DEVICE_LIBRARIES = {  # Each library, with the modules whose import shows that it is in use.
    "torch": {"torch", "lightning", "pytorch_lightning", "lightning_fabric"},
    "jax": {"jax", "flax"},
    "cupy": {"cupy", "cupyx"},
}


class Software:
    """Collects the modules that a variant imports, to list its packages' versions in a `Stack`."""

    def __init__(self, root: Path, known_path: list[str]) -> None:
        """Start with no modules. `known_path` is the `sys.path` before the variant's code runs."""
        self.own_files: set[Path] = set()  # The loaded files in the declaration's folder.
        self.other_copies: set[str] = set()
        self.known_path = known_path
        self._root = root
        self._project = packages.project_name(root)  # A later read would look like a variant's.
        self._packages: InstalledPackages | None = None
        self._installed: set[str] = set()  # This set and the next two hold top-level modules.
        self._uninstalled: set[str] = set()
        self._not_found: set[str] = set()
        self._versions: dict[str, str] = {}
        self._imports_in = cache(_imports_in)
        self._is_importable = cache(partial(packages.is_importable, path=known_path))

    def note(self, imports: Imports) -> None:
        if not self._packages:
            self._packages = InstalledPackages(imports.path, self._root, self._project)
        self._not_found.update(filter(str.isidentifier, imports.missing))
        self._versions |= imports.versions
        for module, file in imports.modules.items():
            if is_installed(file):
                self._installed.add(module.partition(".")[0])
            elif file and module.isidentifier():
                self._uninstalled.add(module)

    def providers(self, module: str) -> list[Package]:
        return self._packages.providing(module) if self._packages else []

    def is_from_checkout(self, module: str) -> bool:
        return any(package.from_checkout for package in self.providers(module))

    def device_libraries(self, entry: str) -> list[str]:
        """Return which of torch, jax and cupy the variant uses.

        Libraries that it has already imported come first. They are followed by libraries that only
        appear in an import statement of `entry`, the variant's file, or of its other own files.
        """
        found = (
            library
            for modules in (self._installed | self._uninstalled, self._named_imports(entry))
            for library, signs in _DEVICE_LIBRARIES.items()
            if signs & modules
        )
        return list(dict.fromkeys(found))

    def stack(self, loaded: Loaded | None, wanted: Sequence[str]) -> Stack:
        used = {top: self.providers(top) for top in self._installed}
        named = self._named_imports(loaded.file if loaded else "")
        direct = {package.name for top in named & used.keys() for package in used[top]}
        # An installed distribution's version says nothing of a copy that ran in its place.
        versions: dict[str, str] = {}
        for top in sorted(self._uninstalled):
            names = [package.name for package in self.providers(top)]
            names = names or ([normalized(top)] if top in self._versions else [])
            versions |= dict.fromkeys(names, self._versions.get(top, FROM_SOURCE))
            direct.update(names if top in named else ())
        installed = {}
        for name in wanted:  # Each may name a distribution or a module.
            if self._packages and (version := packages.version_of(name, self._packages.path)):
                installed[normalized(name)] = version
            else:
                used[name] = self.providers(name)
        installed |= {package.name: package.version for top in used for package in used[top]}
        behind = {top: used[top][0].name for top in sorted(used) if used[top]}
        absent = (name for name in sorted(self._not_found) if not self._is_importable(name))
        return Stack(
            loaded.python if loaded else "",
            {name: installed[name] for name in sorted(installed.keys() - versions.keys())},
            sorted(direct),
            modules={top: name for top, name in behind.items() if normalized(top) != name},
            versions=versions,
            not_found=" ".join(absent),
            other_copies=sorted(self.other_copies),
        )

    def _named_imports(self, entry: str) -> set[str]:
        files = self.own_files | ({Path(entry)} if entry else set())
        return {module.partition(".")[0] for file in files for module in self._imports_in(file)}


def _imports_in(path: Path) -> set[str]:
    found = set()
    for node in ast.walk(module_at(path)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found.add(node.module)
    return found
