"""Check whether a suite's files have changed since its list of benchmarks was stored."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from ..declaration.keys import Suite
from ..declaration.suites import mistaken_key
from ..model.listing import Listing
from ..model.secrets import without_secrets
from ..model.text import some
from ..worker.paths import is_environment
from . import digests
from .checkout import relative_name

_NOT_SEARCHED = (".*", "__pycache__", "_build", "build", "dist", "node_modules", "*.egg")


def source_of(suite: Suite) -> list[str]:
    return [suite.tool, suite.path, *map(without_secrets, suite.args)]


def files_of(suite: Suite, folder: Path, patterns: Sequence[str]) -> dict[str, str]:
    """Return digests of the suite's files that may hold benchmarks, leaving out other tests."""
    return {
        relative_name(path, folder): digests.of_file(path).meaning
        for path in _python_files(folder / suite.path)
        if any(fnmatch(path.name, glob) for glob in (*patterns, "conftest.py", "bench*"))
        or path == folder / suite.path
        if suite.asv or b"benchmark" in path.read_bytes()
    }


def why_outdated(listing: Listing, suite: Suite, folder: Path) -> str:
    """Say why the stored list is out of date, or return "" if it is current."""
    if listing.source != source_of(suite):
        return "its path or its args changed since it was collected"
    now = files_of(suite, folder, listing.patterns)
    changed = sorted({name for name, _ in now.items() ^ listing.files.items()})
    how = "changed" if any(name in listing.files for name in changed) else "appeared"
    if changed:
        return f"{some(changed)} {how} since it was collected"
    return mistaken_key(suite, listing.benchmarks)


def _python_files(path: Path) -> Iterator[Path]:
    yield from [path] if path.is_file() else []
    for parent, folders, names in os.walk(path):
        searched = (f for f in folders if not any(fnmatch(f, glob) for glob in _NOT_SEARCHED))
        folders[:] = sorted(f for f in searched if not is_environment(Path(parent, f)))
        files = (Path(parent, name) for name in sorted(names) if name.endswith(".py"))
        yield from filter(Path.is_file, files)
