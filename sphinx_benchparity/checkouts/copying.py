"""Fill a checkout with copies, so that a benchmark which writes there changes no original."""

import ctypes
import filecmp
import os
import shutil
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path, PurePosixPath

from ..freshness import git
from ..freshness.checkout import relative_name
from ..worker.signatures import Signature, signature
from . import kept
from .contents import NOT_CONTENT, Files, under

LARGE = 2**30  # Bytes. An untracked file over this may be linked.

_LEAST_FILE = 4096  # Bytes that any file takes on a disk.
_FICLONE = 0x40049409
_PROGRAMS = b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"  # The last two on macOS.


class CheckoutLayout:
    """Lists the files, folders and symlinks that a checkout should hold, and writes them.

    A symlink whose target is also in the checkout points at the checkout's copy. Any other symlink
    is replaced by a copy of its target, unless the target is a program or too large to copy.
    """

    def __init__(self, root: Path, sources: Files, shared: Collection[Path]) -> None:
        """Plan a checkout of the project's files, `sources`, and the untracked paths `shared`.

        If both have a file of the same name, the file from `sources` is used.
        """
        self.linked: dict[str, str] = {}  # For each link to a user's file, why it is no copy.
        self.signatures: dict[Path, Signature] = {}  # Of the shared files, by working-tree path.
        self._root, self._sources, self._cache = root, sources, kept.home()
        self._files: Files = {}
        self._links: dict[str, str] = {}
        self._folders = _folders_of(sources)
        self._may_link: set[str] = set()
        self._copied = {root: "."}  # The names of the folders and files that links may lead into.
        self._copied |= {p: relative_name(p, root) for p in shared if not p.is_relative_to(root)}
        for name, source in sources.items():
            if source.is_symlink():
                self._add_link(name, source, root / name)
            else:
                self._files[name] = source
        for path in shared:
            self._share(path)

    def write(self, copy: Path) -> None:
        """Write the planned files into `copy`, and delete all other files there except bytecode.

        The parent folder is cleaned too, since it holds copies of shared files from beside the
        project.
        """
        kept.unlock_folders(copy.parent)
        wanted = {_place(copy, name) for name in (*self._files, *self._links)}
        folders = {_place(copy, name) for name in self._folders}
        for path in set(under(copy.parent).values()) - wanted:
            _delete(path)
        for inside, _, _ in os.walk(copy.parent, topdown=False):
            is_ours = ".git" not in Path(inside).relative_to(copy.parent).parts
            is_needless = is_ours and Path(inside) not in (copy.parent, copy)
            if is_needless and {entry.name for entry in Path(inside).iterdir()} <= {"__pycache__"}:
                kept.delete(Path(inside))
        for folder in sorted(folders | {copy}):
            folder.mkdir(parents=True, exist_ok=True)
        for name in (*self._files, *self._links):
            self._put(name, _place(copy, name))

    def replace(self, names: Collection[str], copy: Path) -> None:
        """Rewrite only the files `names` in `copy`, and delete those that this layout lacks.

        A benchmark may have left a symlink that leads out of `copy`. Such a link is removed first,
        so that nothing is written through it.
        """
        for name in names:
            for part in reversed(PurePosixPath(name).parents):
                if not (copy / part).resolve().is_relative_to(copy):
                    (copy / part).unlink()
            _delete(copy / name)
        for name in (*self._files, *self._links):
            if name in names or (name not in self._sources and _is_below(name, names)):
                self._put(name, copy / name)

    def _share(self, path: Path) -> None:
        name = relative_name(path, self._root)
        if not _is_below(name, self._files) and not _is_below(name, self._links):
            self._folders |= _folders_of([name])
            self._add_shared(name, path)

    def _add_shared(self, name: str, path: Path) -> None:
        """Plan to copy the file or folder `path` to `name`, without replacing any planned file.

        `path` is a shared path, or the target of a symlink.
        """
        place = _place(self._root, name)
        if place in self.signatures or path.name in NOT_CONTENT or path == self._cache:
            return
        if self._files.get(name, path) == path:
            self._may_link.add(name)
        if name in self._files or name in self._links:
            return
        if name in self._folders and not path.is_dir():
            return
        if path.is_symlink() and name not in self._folders:
            target = self._add_link(name, path, path)
            self.signatures[place] = signature(path)
            if target and target != self._root and target.is_relative_to(self._root):
                self._share(target)
        elif os.access(path, os.R_OK):
            self.signatures[place] = signature(path)
            if path.is_dir():
                self._folders.add(name)
                for child in path.iterdir():
                    self._add_shared(f"{name}/{child.name}", child)
            elif path.is_file():
                self._files[name] = path
            else:  # A device, a pipe or a socket.
                self._links[name] = str(path)

    def _add_link(self, name: str, link: Path, original: Path) -> Path | None:
        """Plan what the checkout gets at `name` in place of the symlink `link`.

        `original` is the link's path in the working tree. If the link's target lies in something
        that is already being copied, the checkout gets a link too, and the target is returned.
        Otherwise the result is None, and the target is copied if possible.
        """
        text, folder = link.readlink(), Path(name).parent
        real = Path(os.path.realpath(original.parent / text))
        for target in (_place(original.parent, text), real):
            if top := next(filter(self._copied.__contains__, (target, *target.parents)), None):
                inner = _place(Path(self._copied[top]), target.relative_to(top))
                way = os.path.relpath(self._root / inner, self._root / folder)
                self._links[name] = str(text) if _place(folder, text) == inner else way
                return target
        if reason := self._why_not_copied(real):
            self._links[name], self.linked[name] = str(real), reason
        elif os.path.exists(real):  # noqa: PTH110 - Path.exists raises where access is denied
            self._copied[real] = name
            self._add_shared(name, real)
        return None

    def _why_not_copied(self, outside: Path) -> str:
        if not os.path.isdir(outside):  # noqa: PTH112
            reason = "it leads to a program, which may need the files beside it"
            return reason if _is_program(outside) else ""
        holds_ours = self._root.is_relative_to(outside) or self._cache.is_relative_to(outside)
        if holds_ours or os.path.ismount(outside):
            return f"it leads to all of {outside}"
        is_large = any(total > LARGE for total in accumulate(_sizes_to_copy(outside)))
        return "it leads to a folder of over 1 GiB outside the project" if is_large else ""

    def _put(self, name: str, target: Path) -> None:
        source = self._files.get(name)
        may_link = source and name in self._may_link and _is_large_and_untracked(source)
        if source and not may_link and _is_intact_copy(target, source):
            return
        _delete(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not source:
            target.symlink_to(self._links[name])
        elif reflink(source, target):
            shutil.copystat(source, target)
        elif may_link:
            target.symlink_to(source)
            self.linked[name] = "it is over 1 GiB, and cannot be reflinked into the cache"
        else:
            shutil.copy2(source, target)


def reflink(source: Path, target: Path) -> bool:
    """Try to make a copy-on-write copy, which takes no disk space. Return whether that worked."""
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).clonefile(bytes(source), bytes(target), 0)
    if sys.platform == "linux":
        import fcntl

        with source.open("rb") as old, target.open("xb") as new, suppress(OSError):
            fcntl.ioctl(new, _FICLONE, old.fileno())
            return True
        target.unlink()
    return False


def _is_program(path: Path) -> bool:
    """Return whether `path` is an executable file that starts like a script or a binary program.

    The first bytes are checked because on some file systems every file is executable.
    """
    with suppress(OSError):
        if path.is_file() and os.access(path, os.X_OK):
            with path.open("rb") as file:
                return file.read(4).startswith(_PROGRAMS)
    return False


def _is_intact_copy(target: Path, source: Path) -> bool:
    if not os.path.lexists(target):
        return False
    status = target.lstat()
    is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
    filecmp.clear_cache()  # The cache goes by size and time, which a benchmark can restore.
    is_alike = is_plain and status.st_mode == source.stat().st_mode
    return is_alike and filecmp.cmp(source, target, shallow=False)


def _is_large_and_untracked(path: Path) -> bool:
    is_large = path.stat().st_size > LARGE
    return is_large and not git.run(path.parent, "ls-files", f":(literal){path.name}")


def _sizes_to_copy(folder: Path) -> Iterator[int]:
    for inside, _, names in os.walk(folder):
        for name in names:
            size, *_ = signature(Path(inside, name)) or [0]
            yield size if _LEAST_FILE < size <= LARGE else _LEAST_FILE


def _delete(path: Path) -> None:
    kept.delete(path)
    if path.suffix == ".py":
        for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*"):
            bytecode.unlink()  # Python would trust it if the size and the second are the same.


def _place(top: Path, name: str | Path) -> Path:
    return Path(os.path.normpath(top / name))


def _folders_of(names: Collection[str]) -> set[str]:
    nearest = {PurePosixPath(name).parent for name in names}
    return {str(folder) for parent in nearest for folder in (parent, *parent.parents)}


def _is_below(name: str, folders: Collection[str]) -> bool:
    return any(str(parent) in folders for parent in PurePosixPath(name).parents)
