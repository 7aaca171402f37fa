"""One measurement at a time on a machine, across projects and users."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...model.errors import UserError


def lock_path() -> Path:
    # Not TMPDIR, which differs between users and between CI jobs.
    shared = Path(tempfile.gettempdir() if sys.platform == "win32" else "/tmp")
    return Path(os.environ.get("BENCHPARITY_LOCK") or shared / "benchparity.lock")


@contextmanager
def machine_lock(tell: Callable[[str], None]) -> Iterator[None]:
    """The system releases it when its holder dies, however that happens."""
    lock = FileLock(lock_path(), mode=0o666)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            tell("Waiting for another measurement to end.")
            lock.acquire(poll_interval=0.5)
    except OSError as error:
        raise UserError(
            f"{lock_path()}: cannot take the lock: {error.strerror}. "
            "Set BENCHPARITY_LOCK to a path that everyone who measures here can write."
        ) from None
    try:
        yield
    finally:
        lock.release()
