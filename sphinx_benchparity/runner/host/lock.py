"""One measurement at a time on a machine, across projects and users."""

import errno
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from ...model.errors import UserError


def lock_path() -> Path:
    # Not TMPDIR, which differs between users and between CI jobs.
    shared = Path(tempfile.gettempdir() if sys.platform == "win32" else "/tmp")
    return Path(os.environ.get("BENCHPARITY_LOCK") or shared / "benchparity.lock")


@contextmanager
def machine_lock(tell: Callable[[str], None]) -> Iterator[None]:
    """The system releases it when its holder dies, however that happens."""
    on_wait = cache(lambda: tell("Waiting for another measurement to end."))
    with ExitStack() as held:
        try:
            _acquire(lock_path(), held, on_wait)
        except OSError as error:
            raise UserError(
                f"{lock_path()}: cannot take the lock: {error.strerror}. "
                "Set BENCHPARITY_LOCK to a path that everyone who measures here can write."
            ) from None
        yield


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    def _acquire(path: Path, held: ExitStack, on_wait: Callable[[], None]) -> None:
        lock = FileLock(path)
        try:
            held.enter_context(lock.acquire(timeout=0))
        except Timeout:
            on_wait()
            held.enter_context(lock.acquire(poll_interval=0.5))

else:  # filelock refuses a file in /tmp that another user owns, which would lock them out.
    import fcntl

    def _acquire(path: Path, held: ExitStack, on_wait: Callable[[], None]) -> None:
        """Whoever cannot even read another user's file locks its folder, which the rest share."""
        path.parent.mkdir(parents=True, exist_ok=True)
        file, folder = _open(path), _open(path.parent)
        if file is None and (folder is None or not path.exists()):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        wanted = [(file, fcntl.LOCK_EX), (folder, fcntl.LOCK_EX if file is None else fcntl.LOCK_SH)]
        for descriptor, kind in wanted:
            if descriptor is not None:
                held.callback(os.close, descriptor)
                try:
                    fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
                except BlockingIOError:
                    on_wait()
                    fcntl.flock(descriptor, kind)

    def _open(path: Path) -> int | None:
        with suppress(FileExistsError, PermissionError):
            path.touch(exist_ok=False)
            path.chmod(0o666)
        for flags in (os.O_RDWR, os.O_RDONLY):  # Reading is enough for a lock, except on NFS.
            with suppress(PermissionError, IsADirectoryError, FileNotFoundError):
                return os.open(path, flags)
        return None
