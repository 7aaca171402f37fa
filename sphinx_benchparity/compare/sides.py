"""Make and prepare the two checkouts of a comparison."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ..checkouts import kept, overlays
from ..checkouts.building import BuildError
from ..checkouts.contents import Base
from ..checkouts.tree import Tree
from ..checkouts.untracked import Untracked
from ..declaration.keys import Benchmark, Declaration, Variant
from ..engine.events import Listener
from ..freshness.packages import interpreter
from .differences import Differences

# Each block of a suite leaves a pytest session open on both sides, and these end one by one.
_SHARE_FOR_ENDING, _MOST_FOR_ENDING = 0.15, 10  # Of the time limit, and in seconds.


class Sides:
    """Holds both checkouts. The working tree is copied too, so no earlier run's files remain."""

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
        self.changed_tests: set[str] = set()  # Those that replaced the other commit's versions.
        self._listener = listener
        self._overlays: dict[object, list[set[Path]]] = {}  # By suite, as it was collected.
        self._built_for: list[str] = []  # Each side's interpreter.
        for_ending = min(_SHARE_FOR_ENDING * time_limit, _MOST_FOR_ENDING)
        self.deadline = time.monotonic() + time_limit - for_ending  # Each build extends it.

    @property
    def must_be_built(self) -> bool:
        return bool(self._built_for) or self.old.must_be_built or self.new.must_be_built

    @property
    def supplied(self) -> tuple[bool, int]:
        """Return a value that changes when the checkouts get a first build, or more files."""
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

    def arrange(
        self, pair: Benchmark, overlay: frozenset[Path], end_processes: Callable[[], None]
    ) -> None:
        """Build what must be built, and overlay these working-tree files on the other commit.

        A suite's processes live on, unless their checkouts change.
        """
        if overlay != self.old.overlaid.keys():
            end_processes()
        if self.must_be_built:
            self.build(pair)
        if overlay != self.old.overlaid.keys():
            self.old.overlay(set(overlay))

    def overlays_to_try(
        self, benchmark: Benchmark, variant: Variant, entry: Path | None
    ) -> list[set[Path]]:
        if not (suite := benchmark.suite):
            return overlays.overlays_to_try(entry, variant.is_test, self.old, self.new.sources)
        if (key := (suite.name, suite.files)) not in self._overlays:
            folder, current = self.declaration.folder, self.new.sources
            self._overlays[key] = overlays.overlays_for_suite(suite, folder, self.old, current)
        return self._overlays[key]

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
