"""Make the two checkouts of a comparison, prepare them, and find what differs between them."""

import re
import struct
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path

import msgspec

from ..checkouts import kept, overlays
from ..checkouts.building import BuildError, home_of
from ..checkouts.contents import Base
from ..checkouts.tree import Overlay, Tree
from ..checkouts.untracked import Untracked
from ..declaration import loading
from ..declaration.keys import Benchmark, CaseValues, Declaration
from ..engine.events import Listener
from ..freshness import digests
from ..freshness.checkout import Checkout, is_ignored
from ..freshness.listings import names_matching
from ..freshness.packages import interpreter
from ..model.errors import UserError
from ..model.record import case_key
from ..worker.paths import is_about_the_project, is_compiled_source
from ..worker.signatures import signature
from .jobs import CompareJob

# Each block of a suite leaves a pytest session open on both sides, and these end one by one.
_SHARE_FOR_ENDING, _MOST_FOR_ENDING = 0.15, 10  # Of the time limit, and in seconds.
_LOCK_FILES = (
    *("*.lock", "pylock*.toml", "conda-lock.y*ml", "environment*.y*ml"),
    *("requirements*.txt", "constraints*.txt", "requirements/*.txt"),
)
_ELF_64 = b"\x7fELF\x02\x01"  # Little-endian.
_TABLE = struct.Struct("<40xQ12xHH")  # The section table's offset, length and names' index.
_SECTION = struct.Struct("<II16xQQ24x")  # A section's name, type, offset and size.
_NO_CONTENT = 8  # The type of a section of zeros, which the file does not hold.
_FOR_DEBUGGERS = (b".debug", b".zdebug", b".gnu_debuglink", b".note.gnu.build-id")


class Sides:
    """Holds the two checkouts to compare: `old` for the other commit, `new` for the working tree.

    The working tree is copied too, so that files which earlier runs left in it have no effect.
    """

    def __init__(
        self,
        declaration: Declaration,
        claim: kept.Claim,
        base: Base,
        listener: Listener,
        time_limit: float,
    ) -> None:
        self.declaration, self.revision = declaration, base.name
        tell_once = cache(listener.note)
        self.old = Tree(declaration, claim, base.commit, "old", tell_once)
        self.new = Tree(declaration, claim, None, "new", tell_once)
        self.differences = Differences(declaration, self.old, self.new)
        self.old.other_homes = self.new.other_homes = self.differences.homes
        self.untracked = Untracked(claim.root)
        self.changed_tests: set[str] = set()  # Edited files that were copied into `old`.
        self._listener = listener
        self._overlays: dict[object, list[Overlay]] = {}  # By suite, as it was collected.
        self._built_for: list[str] = []  # Each side's interpreter.
        for_ending = min(_SHARE_FOR_ENDING * time_limit, _MOST_FOR_ENDING)
        self.deadline = time.monotonic() + time_limit - for_ending  # Each build extends it.

    @property
    def must_be_built(self) -> bool:
        return bool(self._built_for) or self.old.must_be_built or self.new.must_be_built

    @property
    def supplied(self) -> tuple[bool, int]:
        """Return whether the checkouts were built, and how many untracked paths they were given.

        A caller compares two such values to learn whether a first build or a new path came in
        between.
        """
        return bool(self._built_for), len(self.new.shared)

    def build(self, pair: Benchmark) -> None:
        """Build each checkout for its variant's interpreter, unless that is done already."""
        pythons = [interpreter(variant, self.declaration.folder) for variant in pair.variants]
        if pythons != self._built_for:
            started = time.monotonic()
            self._build(self.old, self.revision, pythons[0])
            self._build(self.new, "the working tree", pythons[1])
            self._built_for = pythons
            self.deadline += time.monotonic() - started

    def arrange(self, pair: Benchmark, overlay: Overlay, end_processes: Callable[[], None]) -> None:
        """Build the checkouts if needed, and copy the files in `overlay` into the old checkout.

        If that changes which files are copied, `end_processes` is called first. Otherwise a suite's
        processes keep running.
        """
        if overlay != self.old.overlaid.keys():
            end_processes()
        if self.must_be_built:
            self.build(pair)
        if overlay != self.old.overlaid.keys():
            self.old.overlay(overlay)

    def entry_of(self, job: CompareJob) -> Path | None:
        """Return the working tree's file that holds the job's function, test or script."""
        return overlays.entry_of(job.pair.variants[1], self.declaration.folder, self.old.root)

    def overlays_to_try(self, job: CompareJob) -> list[Overlay]:
        old, current = self.old, self.new.sources
        if not (suite := job.declared.suite):
            return overlays.overlays_to_try(self.entry_of(job), job.variant.is_test, old, current)
        if (key := (suite.name, suite.files)) not in self._overlays:
            folder = self.declaration.folder
            self._overlays[key] = overlays.overlays_for_suite(suite, folder, old, current)
        return self._overlays[key].copy()

    def note_changed_tests(self) -> None:
        replaced = (name for name in self.differences.names if name in self.old.sources)
        self.changed_tests |= {n for n in replaced if self.old.root / n in self.old.overlaid}

    def share(self, paths: set[Path]) -> None:
        self.old.share(paths)
        self.new.share(paths)

    def _build(self, tree: Tree, name: str, python: str) -> None:
        try:
            if tree.project or self.declaration.compare.build:
                tree.build(python, lambda: self._listener.note(f"Building {name}."))
        except BuildError as error:
            raise BuildError(f"the build of {name} failed, in {error.reason}", error.log) from None


class Differences:
    """Compares the files and declarations of two checkouts. Paths are those of the working tree."""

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
        """Return the files that pin dependencies, like lock files, and differ between checkouts."""
        folders = {".", self._new.name_of(self._checkout.folder), self._new.project or "."}
        patterns = [f"{f}/{glob}".removeprefix("./") for f in folders for glob in _LOCK_FILES]
        settings = {f"{f}/pyproject.toml".removeprefix("./") for f in folders} & self.names
        locks = {name for name in self.names if any(fnmatchcase(name, glob) for glob in patterns)}
        pins = {name for name in locks if not name.endswith("Cargo.lock")}  # A build obeys its own.
        old, new = self._old.copy, self._new.copy
        pins |= {n for n in settings if _dependencies(old / n) != _dependencies(new / n)}
        return sorted(pins)

    @property
    def compiled_sources(self) -> list[str]:
        return sorted(filter(is_compiled_source, self.names))

    @property
    def homes(self) -> list[str]:
        """Return the folders to put on `sys.path`, so that changed packages load from a checkout.

        Otherwise both checkouts might import one installed copy, and the change would not be timed.
        """
        return sorted(set(filter(None, (home_of(self._new.sources, n) for n in self.names))))

    @cached_property
    def possible_inputs(self) -> list[str]:
        return sorted(name for name in self.names if not is_about_the_project(name))

    def loaded_elsewhere(self, code: set[Path], outside: Collection[Path]) -> str:
        """Return "another copy of <file>" if a changed module was not loaded from the checkouts.

        The copy may be installed, or be in another clone. `code` and `outside` are the files that
        were loaded from inside and from outside the checkouts. Return "" if there is no such copy.
        """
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

    @property
    def data_files(self) -> list[str]:
        """Return the names of the differing files that are neither Python code nor prose."""
        return [name for name in self.possible_inputs if not name.endswith((".py", ".md", ".rst"))]

    def appears_or_goes_beside(self, used: set[Path]) -> bool:
        """Return whether a data file was added or deleted in the same folder as a file in `used`.

        The code may depend on such a file by merely checking that it exists, which we may not see.
        """
        folders = {path.parent for path in used}
        old, new = self._old.sources, self._new.sources
        paths = (self._new.root / n for n in self.data_files if (n in old) != (n in new))
        return any(path.parent in folders for path in paths)

    def in_declaration(self, benchmark: Benchmark, case: CaseValues) -> bool:
        """Return whether the other commit declares this case differently, or not at all."""
        old = self.old_declaration and self.old_declaration.benchmarks.get(benchmark.name)
        if not old or digests.of_declaration(old) != digests.of_declaration(benchmark):
            return True
        return case_key(case) not in map(case_key, old.cases())

    def among(self, benchmark: Benchmark, code: set[Path], data: set[Path]) -> set[Path]:
        """Return the paths that differ between the checkouts, of those that a case uses.

        A case uses the files in `code` and `data`, and those that the benchmark's `watch` matches.
        """
        used = (p for p in code | data if not is_ignored(self._checkout.name_of(p), benchmark))
        found = {path for path in used if self._differs(path, path in code)}
        return found | {path for path in self._watched(benchmark) if self._differs(path, True)}

    def _watched(self, benchmark: Benchmark) -> Iterator[Path]:
        """Return the files that the benchmark's `watch` matches in either commit.

        Both are searched, since a file may have been added or deleted.
        """
        checkouts = self._checkout, *map(Checkout, filter(None, [self.old_declaration]))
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
    with suppress(ValueError, IndexError, struct.error):  # One of them is no ELF file.
        return _running_parts(old) != _running_parts(new)
    return True


def _dependencies(path: Path) -> str:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        settings = msgspec.toml.decode(path.read_bytes())
        poetry = settings.get("tool", {}).get("poetry", {})
        listed = settings.get("project", {}).get("dependencies", poetry.get("dependencies", []))
        return re.sub(r"\s", "", str(listed if isinstance(listed, dict) else sorted(listed)))
    return "[]"


def _running_parts(path: Path) -> list[object]:
    """Return the sections of an ELF file, without those that are only for debuggers.

    Debug sections name the folder of the build, so they differ even when the code is the same.
    """
    with path.open("rb") as file:
        if file.read(len(_ELF_64)) != _ELF_64:
            raise ValueError(path)
    content = path.read_bytes()
    start, count, index_of_names = _TABLE.unpack_from(content)
    end = start + count * _SECTION.size
    sections = list(_SECTION.iter_unpack(content[start:end]))
    _, _, names, _ = sections[index_of_names]
    running = [
        (kind, size, kind == _NO_CONTENT or content[offset : offset + size])
        for name, kind, offset, size in sections
        if not content.startswith(_FOR_DEBUGGERS, names + name)
    ]
    return [*running, content[end:]]
