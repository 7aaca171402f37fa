"""What one variant imported: project files for the tracker, and packages for the record."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..model.record import Stack, normalized
from ..worker.channel import Message
from ..worker.imports import is_installed
from .packages import Package, Packages
from .tracker import Tracker

_OUR_PACKAGE = Path(__file__).resolve().parents[1]
_TORCH_USERS = {"torch", "lightning", "pytorch_lightning", "lightning_fabric"}


class Sources:
    def __init__(self, tracker: Tracker, folder: Path) -> None:
        self._tracker = tracker
        self._folder = folder
        self._packages: Packages | None = None
        self._modules: set[str] = set()  # Top-level names.
        self._installed: set[str] = set()
        self._copies: set[str] = set()
        self._own_files: set[Path] = set()

    def note(self, news: Message) -> str | None:
        """Take in a worker's news. Returns a reason if it loaded code that must not count."""
        self._packages = self._packages or Packages.on(tuple(news["path"]), self._tracker.root)
        for file, stamp in news["files"].items():
            if path := self._in_project(file):
                self._tracker.loaded(path, stamp)
                if path.is_relative_to(self._folder):
                    self._own_files.add(path)
        problem = None
        for module, file in news["modules"].items():
            top = module.partition(".")[0]
            self._modules.add(top)
            if file and is_installed(file) and (providers := self._providers(top)):
                self._installed.add(top)
                local = any(package.from_checkout for package in providers)
                if local and file.endswith(".py") and file not in self._copies:
                    self._copies.add(file)
                    problem = self._tracker.installed(Path(file), module) or problem
        return problem

    def third_party(self, news: Message) -> list[str]:
        """The modules that a launcher may preload. The user's own may build state on import."""
        return [module for module, file in news["modules"].items() if is_installed(file)]

    def uses_torch(self, entry: str) -> bool:
        return not _TORCH_USERS.isdisjoint(self._modules | self._named_imports(entry))

    def stack(self, loaded: Message, wanted: tuple[str, ...] | None) -> Stack:
        used = {top: self._providers(top) for top in self._installed}
        packages = {package.name: package.version for each in used.values() for package in each}
        for name in wanted or ():
            if self._packages and (version := self._packages.version(name)):
                packages[normalized(name)] = version
        named = self._named_imports(loaded.get("file", ""))
        direct = {package.name for top in named & used.keys() for package in used[top]}
        return Stack(loaded.get("python", ""), dict(sorted(packages.items())), sorted(direct))

    def _providers(self, module: str) -> list[Package]:
        return self._packages.by_module.get(module, []) if self._packages else []

    def _in_project(self, file: str) -> Path | None:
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


def _imports_in(path: Path) -> Iterator[str]:
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
