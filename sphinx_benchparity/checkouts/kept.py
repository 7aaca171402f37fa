"""Manage the cache, outside the repository, that holds checkouts, builds and compiler caches."""

import errno
import itertools
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..engine.host.lock import try_to_take
from ..freshness.digests import of_data
from ..model.errors import UserError

MOST_BYTES = 5 * 2**30

_DONE = "is-complete"
_LEAST_FREE = 2**20  # Bytes. With fewer, a failure of git or of a build is put down to the disk.


def home() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("BENCHPARITY_CACHE") or Path(caches, "benchparity")).resolve()


@dataclass
class Claim:
    """A cache folder that one run has locked, to hold checkouts of the repository at `root`."""

    root: Path
    folder: Path
    used: set[Path] = field(default_factory=set)

    def entry(self, name: str) -> Path:
        """Create and return the folder `name` in the claimed folder, and mark it as just used."""
        with writing(folder := self.folder / name):
            folder.mkdir(parents=True, exist_ok=True)
            os.utime(folder)
        self.used.add(folder)
        return folder


@contextmanager
def claimed(root: Path) -> Iterator[Claim]:
    """Lock a cache folder for the repository at `root`, and yield a `Claim` to it.

    If another run has locked the first folder, the next free one is used. On exit, the oldest
    entries are deleted if the cache is too large.
    """
    first = home() / _name_for(root)
    folders = itertools.chain([first], (Path(f"{first}-{n}") for n in itertools.count(2)))
    with ExitStack() as held:
        try:
            claim = Claim(root, next(folder for folder in folders if _try_to_hold(folder, held)))
        except OSError as error:
            raise _cannot_keep(error.strerror) from None
        try:
            yield claim
        finally:
            held.close()
            _trim(claim.used)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure to write `folder` into a UserError. If the disk is full, delete `folder`."""
    try:
        yield
    except Exception as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        disk = shutil.disk_usage(home())
        if is_full or (disk.total and disk.free < _LEAST_FREE):
            delete(folder)
            raise _cannot_keep("its disk is full", "Free space there, or set") from None
        if isinstance(error, OSError):
            raise _cannot_keep(f"{error.filename}: {error.strerror}", "Mend that, or set") from None
        raise


def made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    """Return the cached folder, and fill it with `make` if it is missing or incomplete."""
    if not (done := folder / _DONE).exists():
        with writing(folder):
            delete(folder)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder


def prune(root: Path, only_count: bool = False) -> int:
    """Delete the repository's cached checkouts and builds, and return how many there were.

    Those that another run is using are skipped. With `only_count`, nothing is deleted.
    """
    count = 0
    for entry in _idle_entries(f"{_name_for(root)}*"):
        count += 1
        if not only_count:
            delete(entry)
    return count


def delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        unlock_folders(path)
        with suppress(OSError):  # Delete the mark first, in case we are interrupted.
            (path / _DONE).unlink()
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def unlock_folders(top: Path) -> None:
    """Make every folder under `top` readable and writable, as Go's builds leave some read-only."""
    with suppress(OSError):
        if (mode := top.stat().st_mode) & stat.S_IRWXU != stat.S_IRWXU:
            top.chmod(mode | stat.S_IRWXU)
        for inner in list(os.scandir(top)):
            if inner.is_dir(follow_symlinks=False):
                unlock_folders(Path(inner))


def _cannot_keep(cause: str | None, remedy: str = "Set") -> UserError:
    return UserError(
        f"cannot keep checkouts in {home()}: {cause}. {remedy} BENCHPARITY_CACHE to another folder."
    )


def _name_for(root: Path) -> str:
    return f"repository-{of_data(str(root))}"


def _try_to_hold(folder: Path, held: ExitStack) -> bool:
    return try_to_take(folder.with_suffix(".lock"), held)


def _idle_entries(folders: str) -> Iterator[Path]:
    """Yield the contents of each cache folder that matches the glob `folders` and is not in use.

    Each folder stays locked while its contents are yielded.
    """
    for folder in filter(Path.is_dir, sorted(home().glob(folders))):
        with suppress(OSError), ExitStack() as held:
            if _try_to_hold(folder, held):
                yield from sorted(folder.iterdir())


def _trim(just_used: Collection[Path]) -> None:
    """Delete the least recently used entries, of any repository, until the cache fits MOST_BYTES.

    Entries in `just_used`, and those that another run has locked, are kept.
    """
    entries = [
        (entry.stat().st_mtime, _size(entry, entry in just_used), entry)
        for entry in _idle_entries("repository-*")
    ]
    total = 0
    for _, size, entry in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES and entry not in just_used:
            with suppress(OSError), ExitStack() as held:
                if _try_to_hold(entry.parent, held):
                    delete(entry)


def _size(folder: Path, is_just_used: bool) -> int:
    """Return how many bytes `folder` holds.

    The number is saved in the folder, and counted again only if the folder has been used since.
    """
    noted, total = folder / "size", 0
    with suppress(OSError, ValueError):
        if noted.stat().st_mtime >= folder.stat().st_mtime and not is_just_used:
            return int(noted.read_text())
    for inside, _, names in os.walk(folder):
        with suppress(OSError):
            total += sum(Path(inside, name).lstat().st_size for name in names)
    with suppress(OSError):
        noted.unlink(missing_ok=True)  # It may be a link that a benchmark has left.
        noted.write_text(str(total))
    return total
