"""Match an installed or generated module with the file in the checkout that it is a copy of."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path

from ..worker.paths import is_environment
from . import digests
from .tokens import statements

_NOT_SOURCE = {"build", "dist", "node_modules", "__pycache__", "site-packages"}
_LEAST_SIMILARITY = 0.6
PACKAGE_HOMES = ("", "src", "python", "lib")  # The folders of a project that may hold packages.


class Originals:
    """Finds the originals of copied modules among the Python files under `root`."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def of_installed(self, copy: Path, module: str) -> Path | None:
        """Return the source of an installed file, or None if the build generated the file."""
        parts = _tail(copy, module)
        namesakes = self._python_files[copy.name]
        found = [path for path in namesakes if path.parts[-len(parts) :] == parts]
        if len(found) > 1 and len(parts) == 1:  # A bare file name proves little.
            meaning = digests.of_file(copy).meaning
            found = [path for path in found if digests.of_file(path).meaning == meaning] or found
        return min(found, key=lambda path: len(path.parts), default=None)

    def of_generated(
        self, modules: Mapping[Path, str], is_in_every_clone: Callable[[Path], bool]
    ) -> dict[Path, Path]:
        """Map the git-ignored files of one package to the tracked files that they were copied from.

        The package may have been renamed, so its original is the folder that matches the most
        files. At least one file there must have similar content, or the names may match by chance.
        """
        candidates: dict[Path, dict[Path, Path]] = defaultdict(dict)
        for copy, module in modules.items():
            below = _tail(copy, module)[1:] or (copy.name,)
            for path in self._python_files[copy.name]:
                if path.parts[-len(below) :] == below and is_in_every_clone(path):
                    candidates[path.parents[len(below) - 1]][copy] = path

        def evidence(pairs: dict[Path, Path]) -> tuple[int, int]:
            nonempty = (pair for pair in pairs.items() if pair[0].stat().st_size)
            return sum(_similarity(*pair) > _LEAST_SIMILARITY for pair in nonempty), len(pairs)

        best = max(candidates.values(), key=evidence, default={})
        return best if best and evidence(best)[0] and len(best) > len(modules) / 2 else {}

    @cached_property
    def _python_files(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for folder, subfolders, names in os.walk(self._root):
            if is_environment(Path(folder)) and Path(folder) != self._root:
                subfolders.clear()
            skipped = () if "__init__.py" in names else _NOT_SOURCE
            subfolders[:] = sorted(f for f in subfolders if f[0] != "." and f not in skipped)
            for name in names:
                if name.endswith(".py"):
                    by_name[name].append(Path(folder, name))
        return by_name


def is_renamed_copy(copy: Path, original: Path) -> bool:
    """Return whether two files' code is equal, apart from the names of their packages."""
    ends = zip(copy.parts[::-1], original.parts[::-1], strict=False)
    below = next(index for index, (one, other) in enumerate(ends) if one != other)
    common = len(Path(os.path.commonpath([copy, original])).parts)
    folders = (path.parts[common : len(path.parts) - below + 1] for path in (copy, original))
    names = set(re.findall(r"[^\W_]+", " ".join(chain(*folders)))) - {"py"}
    sides = _statements(copy), _statements(original)
    if len(sides[0]) != len(sides[1]):
        return False
    for pair in zip(*sides, strict=True):
        words = [re.findall(r"[^\W_]+|[^\w\s.]", text) for text in pair]
        unnamed = [[word for word in side if word not in names] for side in words]
        is_renamed = unnamed[0] == unnamed[1] and not names.isdisjoint(words[0] + words[1])
        if pair[0] != pair[1] and not is_renamed:
            return False
    return True


def _tail(file: Path, module: str) -> tuple[str, ...]:
    """Return the parts of a module's path, from its top-level package down."""
    return file.parts[-(module.count(".") + 1 + (file.name == "__init__.py")) :]


def _statements(path: Path) -> list[str]:
    source = path.read_text(encoding="utf-8", errors="replace")
    return [f"{depth} {' '.join(tokens)}" for depth, tokens in statements(source)]


def _similarity(first: Path, second: Path) -> float:
    words = [set(re.findall(rb"\w+", path.read_bytes())) for path in (first, second)]
    return len(words[0] & words[1]) / (len(words[0] | words[1]) or 1)


def has_own_copy(root: Path, module: str, loaded: Path) -> bool:
    """Return whether the project under `root` has its own copy of the module at `loaded`.

    The two must also define similar names, since many unrelated projects have a module with a
    common name, like `datasets`.
    """
    if module in sys.stdlib_module_names:
        return False
    file = Path(module, loaded.name) if loaded.name == "__init__.py" else Path(loaded.name)
    for candidate in (root / home / file for home in PACKAGE_HOMES):
        with suppress(OSError):
            ours, theirs = _names_in(candidate), _names_in(loaded)
            return len(ours & theirs) >= len(ours) / 2 if ours else not theirs
    return False


def _names_in(path: Path) -> set[str]:
    """Return the names that a module defines, and for a package also its submodules."""
    text = path.read_text(encoding="utf-8", errors="replace")
    names = set(re.findall(r"(?m)^(?:def |class |(?=\w+ *=))(\w+)", text))
    if path.name == "__init__.py":
        names |= {entry.stem for entry in path.parent.iterdir()}
    return {name for name in names if not name.startswith("__")}
