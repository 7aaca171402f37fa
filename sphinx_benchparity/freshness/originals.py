"""The file in the checkout that an installed or generated module was copied from."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from ..worker.paths import is_environment
from . import digests
from .tokens import statements

_NOT_SOURCE = {"build", "dist", "node_modules", "__pycache__", "site-packages"}
_LEAST_SIMILARITY = 0.6


class Originals:
    def __init__(self, root: Path) -> None:
        self._root = root

    def of_installed(self, copy: Path, module: str) -> Path | None:
        """Return the source of an installed file, or None if the build generated the file."""
        parts = _tail(copy, module)
        found = [
            path for path in self._python_files[copy.name] if path.parts[-len(parts) :] == parts
        ]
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
            subfolders[:] = sorted(
                name
                for name in subfolders
                if (not is_environment(Path(folder)) or Path(folder) == self._root)
                and not name.startswith(".")
                and (name not in _NOT_SOURCE or "__init__.py" in names)
            )
            for name in names:
                if name.endswith(".py"):
                    by_name[name].append(Path(folder, name))
        return by_name


def is_renamed_copy(copy: Path, original: Path) -> bool:
    """Return whether two files' code is equal, apart from the names of their packages."""
    ends = zip(copy.parts[::-1], original.parts[::-1], strict=False)
    below = next(index for index, (one, other) in enumerate(ends) if one != other)
    common = len(Path(os.path.commonpath([copy, original])).parts)
    folders = (
        part
        for path in (copy, original)
        for part in path.parts[common : len(path.parts) - below + 1]
    )
    names = set(re.findall(r"[^\W_]+", " ".join(folders))) - {"py"}
    sides = _statements(copy), _statements(original)
    if len(sides[0]) != len(sides[1]):
        return False
    for pair in zip(*sides, strict=True):
        words = [re.findall(r"[^\W_]+|[^\w\s.]", text) for text in pair]
        unnamed = [[word for word in side if word not in names] for side in words]
        if pair[0] != pair[1] and (
            unnamed[0] != unnamed[1] or names.isdisjoint(words[0] + words[1])
        ):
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
