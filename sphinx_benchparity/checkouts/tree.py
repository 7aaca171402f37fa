"""A checkout: a copy of the project, at a commit or as it is now, in which variants run."""

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ..declaration.keys import Declaration
from ..freshness import digests, git
from ..freshness.checkout import relative_name
from ..freshness.originals import PACKAGE_HOMES
from ..worker.paths import is_about_the_project
from ..worker.signatures import Signature, signature
from . import building, contents, kept
from .contents import Files
from .copying import CheckoutLayout

Overlay = set[Path]  # The working tree's files that are put over those of a commit.

_SITE = Path(__file__).with_name("site")
_VERSION_FILES = ("_version.py", "version.py", "__version__.py")  # An install often writes one.
_METADATA_FILES = ("METADATA", "PKG-INFO", "RECORD", "SOURCES.txt", "direct_url.json")
_CACHES = (
    *("TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"),
    *("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"),
)


class Tree:
    """A checkout, which is a copy of the project at a commit or as it is now.

    Its methods take and return paths in the working tree, unless they say otherwise.
    """

    def __init__(
        self,
        declaration: Declaration,
        claim: kept.Claim,
        commit: str | None,
        name: str,
        tell: Callable[[str], None],
    ) -> None:
        """Copy the files of `commit`, or of the working tree if that is None, into the cache.

        The copy goes into the subfolder `name` of the cache folder that `claim` has locked.
        """
        root, place = claim.root, claim.entry(name)
        self.root, self.copy = root, place / root.name
        self.commit = commit or git.commit(root) or ""
        files = contents.of_commit(claim, commit) if commit else contents.of_working_tree(root)
        self.sources: Files = files
        self.built: Files | None = None
        self.overlaid: dict[Path, Signature] = {}  # Working-tree files put over the commit's.
        self.signatures: dict[Path, Signature] = {}  # Of shared files, when they were copied.
        self.linked: set[Path] = set()  # The user's own files, which could not be copied.
        self.shared = _shared(declaration, root) + list(self._version_files())
        self.project = building.project_in(self.sources, self.name_of(declaration.folder))
        self.other_homes: list[str] = []  # Package folders of the repository's other projects.
        self._declaration, self._place = declaration, place
        self._claim, self._tell = claim, tell
        self._write(self.copy)

    def name_of(self, path: Path) -> str:
        """Return the name of a path in the working tree, relative to the root."""
        return relative_name(path, self.root)

    def path_in_checkout(self, path: Path) -> Path:
        """Return the checkout's path for a working-tree path. Any other path is unchanged."""
        return self.copy / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def original(self, path: Path) -> Path | None:
        """Map a path in the checkout back to the working tree. Return None for any other path.

        A shared file that was copied from beside the project maps back to that place.
        """
        is_inside = path.is_relative_to(self._place)
        return self.root.parent / path.relative_to(self._place) if is_inside else None

    def has(self, path: Path) -> bool:
        return self.name_of(path) in self.sources

    def is_built(self, path: Path) -> bool:
        """Return whether this file comes from the checkout's build, and not from its sources."""
        is_installed = path.is_relative_to(self.root / building.INSTALLED)
        return not self.has(path) and (is_installed or self.name_of(path) in (self.built or {}))

    def is_metadata(self, path: Path) -> bool:
        """Return whether the build made this file just as metadata, like METADATA or a version."""
        if not self.is_built(path) or not (file := self.path_in_checkout(path)).is_file():
            return False
        is_version = path.name in _VERSION_FILES and b"def " not in file.read_bytes()
        return is_version or path.name in _METADATA_FILES

    def is_shared(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.shared)) and not self.has(path)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {
            name: str(path.readlink()) if path.is_symlink() else digests.of_text(path)
            for name, path in self.sources.items()
        }

    @property
    def can_be_built(self) -> bool:
        return self.built is None and bool(self._declaration.compare.build or self.project)

    @property
    def must_be_built(self) -> bool:
        is_compiled = self.project and building.compiles(self.sources, self.project)
        return self.can_be_built and bool(self._declaration.compare.build or is_compiled)

    def build(self, python: str, on_start: Callable[[], None], deadline: float = math.inf) -> None:
        """Build the project, or reuse a cached build. `on_start` is called only if a build runs."""

        def write_sources(copy: Path) -> None:
            on_start()
            self._write(copy)

        self.built = {}
        declaration, command = self._declaration, self._declaration.compare.build
        declared = (*declaration.benchmarks.values(), *declaration.suites.values())
        # One build serves all the benchmarks.
        timeout = max(benchmark.timeout for benchmark in declared if not benchmark.imported)
        recipe = building.Recipe(command, self.project or "", python, timeout, deadline)
        entry = self._claim.entry(f"build-{recipe.key(self._state)}")
        self.built = building.built(recipe, entry, self.sources, write_sources)
        self._write(self.copy)

    def share(self, paths: Iterable[Path]) -> None:
        self.shared += paths
        self._write(self.copy)

    def overlay(self, paths: Overlay) -> None:
        """Copy these working-tree files into the checkout, after undoing the previous call."""
        if not (names := set(map(self.name_of, self.overlaid.keys() | paths))):
            return
        self.overlaid = {path: signature(path) for path in paths}
        layout = self._layout({self.name_of(path): path for path in paths})
        with kept.writing(self._place):
            layout.replace(names, self.copy)
        self._note_linked(layout)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return `inherited` plus the variables that make Python import the project from here.

        The checkout also gets its own caches for compilers like Triton and Numba.
        """
        caches = self._claim.entry(f"caches-{digests.of_data([str(self.copy), self._state])}")
        paths = filter(None, [str(_SITE), inherited.get("PYTHONPATH")])
        programs = [str(self.copy / building.INSTALLED / "bin"), *os.get_exec_path(inherited)]
        return git.environment(inherited) | {
            **{name: str(caches / name.lower()) for name in _CACHES},
            "PYTHONPATH": os.pathsep.join(paths),
            "PATH": os.pathsep.join(programs),
            "BENCHPARITY_CHECKOUT": json.dumps([str(self.root), str(self.copy), self._homes()]),
        }

    def _homes(self) -> list[str]:
        """Return the checkout's folders to put on `sys.path`, so that its packages are found."""
        project = self.copy / (self.project or "")
        installed = self.copy / building.INSTALLED
        usual = [installed, project / "src", project, self.copy / "src", self.copy]
        usual += (self.copy / home for home in self.other_homes)
        if self.built:
            usual += (project / home for home in PACKAGE_HOMES)
        found = (home for home in usual if home.is_dir() and not (home / "__init__.py").exists())
        return list(dict.fromkeys(map(str, found)))

    @cached_property
    def _state(self) -> str:
        """Return a digest of all the files that a build may depend on."""
        results = self.name_of(self._declaration.results) + "/"

        def counts(name: str) -> bool:
            file = name.rpartition("/")[2]
            is_test = file.endswith(".py") and file.startswith(("test_", "conftest"))
            return not (is_test or is_about_the_project(name) or name.startswith(results))

        return digests.of_data(sorted(pair for pair in self.digests.items() if counts(pair[0])))

    def _version_files(self) -> Iterator[Path]:
        packages = (name for name in self.sources if name.endswith("/__init__.py"))
        paths = ((self.root / name).with_name(file) for name in packages for file in _VERSION_FILES)
        return (path for path in paths if path.is_file() and not self.has(path))

    def _layout(self, overlay: Files) -> CheckoutLayout:
        return CheckoutLayout(self.root, self.sources | (self.built or {}) | overlay, self.shared)

    def _write(self, copy: Path) -> None:
        layout = self._layout({})
        with kept.writing(copy.parent):
            layout.write(copy)
            if self.commit:
                contents.make_repository(copy, self.root, self.commit)
            (copy / self.name_of(self._declaration.folder)).mkdir(parents=True, exist_ok=True)
        self.overlaid, self.signatures = {}, layout.signatures
        self._note_linked(layout)

    def _note_linked(self, layout: CheckoutLayout) -> None:
        for name, reason in sorted(layout.linked.items()):
            if self.root / name not in self.linked:
                self.linked.add(self.root / name)
                self._tell(
                    f"{name} is linked and not copied, since {reason}. "
                    "A benchmark that writes to it changes your own."
                )


def _shared(declaration: Declaration, root: Path) -> list[Path]:
    """Return the paths that the key `compare.share` matches, to be copied into every checkout.

    A pattern is relative to the declaration's folder or, if it matches nothing there, to `root`.
    """
    found: list[Path] = []
    for pattern in declaration.compare.share:
        matches = (list(start.glob(pattern.rstrip("/"))) for start in (declaration.folder, root))
        found += (Path(os.path.normpath(match)) for match in next(filter(None, matches), []))
    nearby = (path for path in found if path.is_relative_to(root.parent))
    return [path for path in nearby if not root.is_relative_to(path)]
