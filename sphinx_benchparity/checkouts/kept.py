"""The folder outside the repository in which checkouts, builds and their caches are kept."""

import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..freshness.digests import of_data
from ..model.errors import UserError

MOST_BYTES = 5 * 2**30

_DONE = "is-complete"
_in_use: set[Path] = set()


def home() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("BENCHPARITY_CACHE") or Path(caches, "benchparity")).resolve()


def entry(root: Path, name: str) -> Path:
    """A folder for the repository at `root`, which now counts as the last one used."""
    folder = _folder_of(root) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
    except OSError as error:
        raise UserError(
            f"{home()}: cannot keep checkouts there: {error.strerror}. "
            "Set BENCHPARITY_CACHE to another folder."
        ) from None
    _in_use.add(folder)
    return folder


def made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    """What an interrupted `make` has left is thrown away."""
    if not (done := folder / _DONE).exists():
        delete(folder)
        folder.mkdir()
        make(folder)
        done.touch()
    return folder


def entries_of(root: Path) -> list[Path]:
    return sorted(_folder_of(root).glob("*"))


def trim() -> None:
    """Delete the entries that were used longest ago, of any repository, until the rest fit."""
    entries = sorted(home().glob("repository-*/*"), key=lambda each: -each.stat().st_mtime)
    total = 0
    for each in entries:
        total += _size(each)
        if total > MOST_BYTES and each not in _in_use:
            delete(each)
    _in_use.clear()


def delete(path: Path) -> None:
    def unlock(function: Callable[[str], object], name: str, _: Any) -> None:
        with suppress(OSError):  # git and Go write files that cannot be deleted as they are.
            Path(name).parent.chmod(stat.S_IRWXU)
            function(name)

    if path.is_dir() and not path.is_symlink():
        with suppress(OSError):  # First, in case we are interrupted.
            (path / _DONE).unlink()
        shutil.rmtree(path, onerror=unlock)
    else:
        path.unlink(missing_ok=True)


def _folder_of(root: Path) -> Path:
    return home() / f"repository-{of_data(str(root))}"


def _size(folder: Path) -> int:
    """Counted again only if it has been used since."""
    noted, total = folder / "size", 0
    with suppress(OSError, ValueError):
        if noted.stat().st_mtime >= folder.stat().st_mtime and folder not in _in_use:
            return int(noted.read_text())
    for inside, _, names in os.walk(folder):
        with suppress(OSError):
            total += sum(Path(inside, name).lstat().st_size for name in names)
    with suppress(OSError):
        noted.write_text(str(total))
    return total
