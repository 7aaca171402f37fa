"""The project's files as they are now. Reading them needs neither git nor the user's code."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ..declaration.keys import Benchmark, Declaration
from ..declaration.page_code import path_of
from ..model.record import Digest, Inputs
from . import digests, listings, parts

_RECORD = re.compile(r"\.?\d{8}T.*\.(json|partial)")
_NEVER_WATCHED = {"__pycache__", ".git", ".DS_Store"}


class Checkout:
    """A cached view of the project's files as they are now."""

    def __init__(self, declaration: Declaration) -> None:
        self.folder = declaration.folder
        self.results = declaration.results
        unbuilt = (name for name, benchmark in declaration.benchmarks.items() if benchmark.unbuilt)
        self._unbuilt = {self.name_of(path_of(self.results, name)) for name in unbuilt}
        self._text = cache(digests.of_text)
        self._digest = cache(digests.of_file)
        self._modules = cache(modules_in)
        self.of_machine_file = cache(digests.of_machine_file)

    def name_of(self, path: Path) -> str:
        """Return a file's name in a record, which is its path from the declaration's folder."""
        return relative_name(path, self.folder)

    def watched(self, benchmark: Benchmark) -> dict[str, Path]:
        matches = (path for pattern in benchmark.watch for path in self.matching(pattern))
        return {self.name_of(path): path for path in sorted(matches)}

    def matching(self, pattern: str) -> Iterator[Path]:
        # Python before 3.13 rejects a ** that is not a whole part.
        parts = PurePosixPath(pattern).parts
        pattern = "/".join(part if part == "**" else part.replace("**", "*") for part in parts)
        for match in self.folder.glob(pattern):
            for path in match.rglob("*") if match.is_dir() else [match]:
                is_record = self.is_record(Path(os.path.normpath(path)))
                if path.is_file() and not is_record and _NEVER_WATCHED.isdisjoint(path.parts):
                    yield path

    def is_record(self, path: Path) -> bool:
        """Return whether `path` is a record or a suite's stored list of benchmarks.

        Being in the results folder is not enough, since users may keep their own files there.
        """
        if path.parent == self.results:
            return path.name.endswith(".suite.json")
        return path.parent.parent.parent == self.results and bool(_RECORD.fullmatch(path.name))

    def came_or_went(self, inputs: Inputs) -> Iterator[tuple[Path, str]]:
        """Yield (path, "appeared") or (path, "disappeared") for each change since `inputs`.

        This checks the files that a worker looked for in vain, and the folders that it listed.
        """
        for folder, names in inputs.absent.items():
            found = self._modules(self.folder / folder)
            for name in sorted(found.keys() & names.split()):
                yield found[name], "appeared"
            for name in re.findall(r"\./\S+", names):
                if os.path.exists(file := self.folder / folder / unquote(name)):  # noqa: PTH110 - never raises
                    yield file, "appeared"
        for name, recorded in inputs.listed.items():
            pattern = Path(os.path.normpath(self.folder / name))
            new, gone = listings.differences(pattern, recorded)
            for change, entries in (("appeared", new), ("disappeared", gone)):
                paths = map(pattern.with_name, sorted(entries))
                yield from ((p, change) for p in paths if not self.results.is_relative_to(p))

    def change_of(self, name: str, digest: Digest, needed: str) -> str | None:
        """Return how a file has changed since it had `digest`, like "disappeared", or else None.

        For a suite's file, `needed` may hold digests of the parts that one benchmark uses, from
        `parts.needed`. Then only a change to those parts counts.
        """
        if name in self._unbuilt:
            return "no longer matches the code in its page"
        path = Path(os.path.normpath(self.folder / name))
        try:
            if not path.is_file():
                return "disappeared"
            same = self._text(path) == digest.text or self._digest(path).means_the_same(digest)
        except OSError:
            return "became unreadable"
        return None if same or (needed and parts.are_in(path, needed)) else "changed"


def relative_name(path: Path | str, folder: Path) -> str:
    """Return `path` relative to `folder`, with forward slashes on every system."""
    return Path(os.path.relpath(path, folder)).as_posix()


def counted_files(inputs: Inputs, benchmark: Benchmark) -> dict[str, Digest]:
    """Return the digests of the files whose change makes a record stale, by file name.

    These are the used files that `ignore` does not match, and all the files that `watch` matches.
    """
    names = (name for name in inputs.sources if not is_ignored(name, benchmark))
    return {name: inputs.sources[name] for name in names} | inputs.watched


def is_ignored(name: str, benchmark: Benchmark) -> bool:
    return any(_matcher(str(PurePosixPath(pattern)))(name) for pattern in benchmark.ignore)


@cache
def _matcher(pattern: str) -> Callable[[str], bool]:
    """Return a test of whether a path from the declaration's folder matches `pattern`.

    It follows gitignore's rules, except that a * also reaches into folders.
    """
    from pathspec import GitIgnoreSpec  # Slow to import, and few benchmarks ignore anything.

    spec = GitIgnoreSpec.from_lines([f"/{pattern}"])
    return lambda name: spec.match_file(name) or fnmatchcase(name, pattern)


def project_root(folder: Path) -> Path:
    """Return the project's root. Modules under it count as the project's source."""
    above = (folder, *folder.parents)
    for markers in ([".git", ".hg"], ["pyproject.toml", "setup.py"]):
        for candidate in above:
            if any((candidate / marker).exists() for marker in markers):
                return candidate
    return folder.parent


def modules_in(folder: Path) -> dict[str, Path]:
    """Return a folder's modules and packages by name. A package is also listed as "name/"."""
    files = [*folder.glob("*.py"), *folder.glob("*/__init__.py")]
    found = {file.stem if file.parent == folder else file.parent.name: file for file in files}
    return found | {f"{name}/": file for name, file in found.items() if file.parent != folder}
