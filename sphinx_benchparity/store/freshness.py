"""Whether a record still describes the checkout. Needs neither git nor the user's code."""

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath

from ..model.declaration import Benchmark, Declaration
from ..model.errors import some
from ..model.record import EDITED, METHOD, Digest, Inputs, Record
from . import digests

_NEVER_WATCHED = {"__pycache__", ".git", ".DS_Store"}


class Checkout:
    """The project's files as they are now. It remembers what it read, so make one per look."""

    def __init__(self, declaration: Declaration) -> None:
        self._folder = declaration.folder
        self._results = declaration.results
        self._text = cache(digests.of_text)
        self._digest = cache(digests.of_file)

    def name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._folder)).as_posix()

    def watched(self, benchmark: Benchmark) -> dict[str, Path]:
        matches = (path for pattern in benchmark.watch for path in self.matching(pattern))
        return {self.name_of(path): path for path in sorted(matches)}

    def matching(self, pattern: str) -> Iterator[Path]:
        # Python before 3.13 rejects a ** that is not a whole part.
        parts = PurePosixPath(pattern).parts
        pattern = "/".join(part if part == "**" else part.replace("**", "*") for part in parts)
        for match in self._folder.glob(pattern):
            for path in match.rglob("*") if match.is_dir() else [match]:
                ours = Path(os.path.normpath(path)).is_relative_to(self._results)
                if path.is_file() and not ours and _NEVER_WATCHED.isdisjoint(path.parts):
                    yield path

    def changes(self, benchmark: Benchmark, record: Record) -> list[str]:
        """Why the record is stale; nothing if it is not."""
        inputs = record.inputs
        since = f" since {record.created:%Y-%m-%d}"
        changes = []
        if inputs.method != METHOD:
            changes.append(f"our method changed from version {inputs.method} to {METHOD}")
        declared = digests.of_declaration(benchmark)
        if keys := sorted({key for key, _ in declared.items() ^ inputs.declaration.items()}):
            changes.append(f"the declaration's {some(keys)} changed{since}")
        watched = self.watched(benchmark)
        files: dict[str, list[str]] = {}
        for name, digest in (_not_ignored(inputs.sources, benchmark) | inputs.watched).items():
            if change := self._change(name, digest):
                files.setdefault(change, []).append(name)
        if added := [name for name in watched if name not in inputs.watched]:
            files["appeared"] = added
        for change, names in files.items():
            changes.append(f"{some(names)} {change}{'' if change == _WHILE_MEASURED else since}")
        if is_too_old(record, benchmark):
            changes.append(f"the record of {record.created:%Y-%m-%d} is older than max_age")
        return changes

    def _change(self, name: str, digest: Digest) -> str | None:
        if digest.meaning == EDITED:
            return _WHILE_MEASURED
        path = Path(os.path.normpath(self._folder / name))
        try:
            if not path.is_file():
                return "disappeared"
            same = self._text(path) == digest.text or self._digest(path).meaning == digest.meaning
        except OSError:
            return "became unreadable"
        return None if same else "changed"


_WHILE_MEASURED = "changed while being measured"


def key_of(inputs: Inputs, benchmark: Benchmark) -> str:
    files = _not_ignored(inputs.sources, benchmark) | inputs.watched
    meanings = {name: digest.meaning for name, digest in files.items()}
    return digests.of_data([inputs.method, inputs.declaration, meanings], sort_keys=True)[:12]


def is_too_old(record: Record, benchmark: Benchmark) -> bool:
    age = (datetime.now(UTC) - record.created).total_seconds()
    return bool(benchmark.max_age and age > benchmark.max_age)


def is_ignored(name: str, benchmark: Benchmark) -> bool:
    for pattern in map(str, map(PurePosixPath, benchmark.ignore)):
        forms = (pattern, f"{pattern}/*", pattern.replace("**/", ""))
        if any(fnmatchcase(name, form) for form in forms):
            return True
    return False


def _not_ignored(sources: Mapping[str, Digest], benchmark: Benchmark) -> dict[str, Digest]:
    return {name: digest for name, digest in sources.items() if not is_ignored(name, benchmark)}
