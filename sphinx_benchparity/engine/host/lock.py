"""The lock that allows one measurement at a time on a machine, across projects and users."""

import errno
import getpass
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...model.errors import OutOfTimeError, UserError

_BETWEEN_TRIES = 0.2  # Seconds.
_LONGEST_HOLDER = 300  # Bytes of the holder's description.


def lock_path() -> Path:
    # Not TMPDIR, which differs between users and between CI jobs.
    shared = Path(tempfile.gettempdir() if sys.platform == "win32" else "/tmp")
    return Path(os.environ.get("BENCHPARITY_LOCK") or shared / "benchparity.lock")


@contextmanager
def machine_lock(tell: Callable[[str], None], deadline: float = math.inf) -> Iterator[None]:
    """Wait for the machine's lock, and hold it. The system releases it if its holder dies."""
    has_notified = False
    while time.monotonic() < deadline:
        with ExitStack() as held:
            try:
                is_ours = try_to_take(lock_path(), held)
            except OSError as error:
                raise UserError(
                    f"{lock_path()}: cannot take the lock: {error.strerror}. "
                    "Set BENCHPARITY_LOCK to a path that everyone who measures here can write."
                ) from None
            if is_ours:
                yield
                return
        if not has_notified:
            tell(f"Waiting for another measurement to end{_holder()}.")
        has_notified = True
        time.sleep(_BETWEEN_TRIES)
    raise OutOfTimeError


def _holder() -> str:
    """Return ": " and the description that the lock's holder wrote, or "" if there is none."""
    with suppress(OSError), lock_path().open("rb") as file:
        if description := file.readline(_LONGEST_HOLDER).decode(errors="replace").strip():
            return f": {description}"
    return ""


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    def try_to_take(path: Path, held: ExitStack) -> bool:
        with suppress(Timeout):
            return bool(held.enter_context(FileLock(path).acquire(timeout=0)))
        return False

else:  # filelock refuses a file in /tmp that another user owns, which would lock them out.
    import fcntl

    def try_to_take(path: Path, held: ExitStack) -> bool:
        """Try to lock `path` until `held` closes, and return whether that worked.

        A user who cannot even read the file locks its folder instead. Everyone else takes a shared
        lock on the folder, and so waits for that user.
        """
        path.parent.mkdir(parents=True, exist_ok=True)
        file, folder = _open(path, held), _open(path.parent, held)
        if file is None and (folder is None or not path.exists()):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        wanted = [(file, fcntl.LOCK_EX), (folder, fcntl.LOCK_EX if file is None else fcntl.LOCK_SH)]
        try:
            for descriptor, kind in wanted:
                if descriptor is not None:
                    fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        with suppress(OSError, KeyError):  # Describe ourselves, but overwrite no unrelated file.
            if file is None or path.is_symlink() or os.pread(file, 8, 0) not in (b"", b"process "):
                return True
            who, since = f"process {os.getpid()} of {getpass.getuser()}", time.strftime("%H:%M")
            os.pwrite(file, os.fsencode(f"{who}, in {Path.cwd()}, since {since}\n"), 0)
            held.callback(os.ftruncate, file, 0)
        return True

    def _open(path: Path, held: ExitStack) -> int | None:
        with suppress(FileExistsError, PermissionError):
            path.touch(exist_ok=False)
            path.chmod(0o666)
        for flags in (os.O_RDWR, os.O_RDONLY):  # Reading is enough for a lock, except on NFS.
            with suppress(PermissionError, IsADirectoryError, FileNotFoundError):
                held.callback(os.close, descriptor := os.open(path, flags))
                return descriptor
        return None
