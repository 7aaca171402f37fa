"""Find what differs between the two sides of a comparison. Paths are those of the working tree."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path

import msgspec

from ..checkouts.building import home_of
from ..checkouts.tree import Tree
from ..declaration import loading
from ..declaration.keys import Benchmark, CaseValues, Declaration
from ..freshness import digests
from ..freshness.checkout import Checkout, is_ignored
from ..freshness.listings import names_matching
from ..model.errors import UserError
from ..model.record import case_key
from ..worker.paths import is_about_the_project, is_compiled_source
from ..worker.signatures import signature
from .binaries import have_the_same_code

_LOCK_FILES = (
    *("*.lock", "pylock*.toml", "conda-lock.y*ml", "environment*.y*ml"),
    *("requirements*.txt", "constraints*.txt", "requirements/*.txt"),
)


class Differences:
    def __init__(self, declaration: Declaration, old: Tree, new: Tree) -> None:
        self._old, self._new = old, new
        self._checkout = Checkout(declaration)
        self._has_other_content = cache(_has_other_content)
        self.names = {name for name, _ in old.digests.items() ^ new.digests.items()}
        self.old_declaration: Declaration | None = None
        with suppress(UserError):  # That commit has none, or one that does not load.
            self.old_declaration = loading.load(old.path_in_checkout(declaration.path))

    @cached_property
    def pins(self) -> list[str]:
        """Return the files that pin dependencies, and that differ between the sides."""
        folders = {".", self._new.name_of(self._checkout.folder), self._new.project or "."}
        patterns = [f"{f}/{glob}".removeprefix("./") for f in folders for glob in _LOCK_FILES]
        settings = {f"{f}/pyproject.toml".removeprefix("./") for f in folders} & self.names
        sides = self._old, self._new
        return sorted(
            {name for name in self.names if any(fnmatchcase(name, glob) for glob in patterns)}
            - {
                name for name in self.names if name.endswith("Cargo.lock")
            }  # Each build obeys its own.
            | {name for name in settings if len({_dependencies(t.copy / name) for t in sides}) > 1}
        )

    @property
    def compiled_sources(self) -> list[str]:
        return sorted(filter(is_compiled_source, self.names))

    @property
    def homes(self) -> list[str]:
        """Return the folders of the changed packages. An installed copy would hide the change."""
        return sorted(set(filter(None, (home_of(self._new.sources, n) for n in self.names))))

    @cached_property
    def possible_inputs(self) -> list[str]:
        return sorted(name for name in self.names if not is_about_the_project(name))

    def loaded_elsewhere(self, code: set[Path], outside: Collection[Path]) -> str:
        """Describe a changed module that came from an installed copy or a clone, or return ""."""
        changed = (self._new.root / name for name in self.possible_inputs if name.endswith(".py"))
        for path in (path for path in changed if path not in code):
            name = self._new.name_of(path)
            versions = {self._old.digests.get(name), self._new.digests.get(name)}
            for file in (file for file in outside if file.name == path.name and file.is_file()):
                clone = Path(file.as_posix().removesuffix(name))
                is_copy = digests.of_text(file) in versions and b"def " in file.read_bytes()
                if is_copy or (clone != file and (clone / ".git").exists()):
                    return f"another copy of {name}"
        return ""

    def appears_or_goes_beside(self, used: set[Path]) -> bool:
        """Return whether a data file was added or deleted in the folder of a used file.

        Code may only ask whether such a file exists, which we do not see.
        """
        folders = {path.parent for path in used}
        added_or_deleted = (
            self._new.root / name
            for name in self.possible_inputs
            if (name in self._old.sources) != (name in self._new.sources)
        )
        return any(
            path.parent in folders and path.suffix not in (".py", ".md", ".rst")
            for path in added_or_deleted
        )

    def in_declaration(self, benchmark: Benchmark, case: CaseValues) -> bool:
        old = self.old_declaration and self.old_declaration.benchmarks.get(benchmark.name)
        if not old or digests.of_declaration(old) != digests.of_declaration(benchmark):
            return True
        return case_key(case) not in map(case_key, old.cases())

    def among(self, benchmark: Benchmark, code: set[Path], data: set[Path]) -> set[Path]:
        """Return the paths that differ, of those that a case loaded, read, listed or watches."""
        used = (p for p in code | data if not is_ignored(self._checkout.name_of(p), benchmark))
        found = {path for path in used if self._differs(path, path in code)}
        return found | {path for path in self._watched(benchmark) if self._differs(path, True)}

    def _watched(self, benchmark: Benchmark) -> Iterator[Path]:
        """Return the watched files of both sides, since a file may have been added or deleted."""
        declarations = filter(None, [self.old_declaration])
        checkouts = self._checkout, *map(Checkout, declarations)
        names = {name for checkout in checkouts for name in checkout.watched(benchmark)}
        return ((self._checkout.folder / name).resolve() for name in names)

    def _differs(self, path: Path, is_code: bool) -> bool:
        if self._old.is_metadata(path) and self._new.is_metadata(path):
            return False
        old, new = self._old.path_in_checkout(path), self._new.path_in_checkout(path)
        if old.is_dir() and new.is_dir():
            return names_matching(old / "*") != names_matching(new / "*")
        if not old.is_file() or not new.is_file():
            return old.exists() != new.exists()
        return self._has_other_content(old, new, is_code, (signature(old), signature(new)))


def _has_other_content(old: Path, new: Path, is_code: bool, _signatures: object) -> bool:
    if old.samefile(new) or digests.of_text(old) == digests.of_text(new):
        return False
    if is_code and old.suffix == ".py":
        return not digests.of_file(old).means_the_same(digests.of_file(new))
    return not have_the_same_code(old, new)


def _dependencies(path: Path) -> str:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        settings = msgspec.toml.decode(path.read_bytes())
        poetry = settings.get("tool", {}).get("poetry", {})
        listed = settings.get("project", {}).get("dependencies", poetry.get("dependencies", []))
        return re.sub(r"\s", "", str(listed if isinstance(listed, dict) else sorted(listed)))
    return "[]"
