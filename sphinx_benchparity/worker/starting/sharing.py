"""What an import has made outside its own memory, through which forks would share state."""

from __future__ import annotations

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

from ..loaded.callers import callers, is_the_projects
from ..loaded.imports import is_installed

_SYSTEM = ("/proc/", "/sys/", "/usr/")
# As multiprocessing's Value and Array make. A lock holds no state between trials.
_SHARED_MEMORY = rb" rw-s .* (?!/dev/shm/sem\.)/\S+ \(deleted\)$"


class Shared:
    """Made just before the import."""

    def __init__(self) -> None:
        self._open_before = _open_files()
        self._made: list[Path] = []

    def note_made(self, path: str) -> None:
        """A library's own caches are left out, since new interpreters would share those too."""
        files = (frame.f_code.co_filename for frame in callers()[:1])
        if "__pycache__" not in path and any(map(is_the_projects, files)):
            self._made.append(Path(path).absolute())

    def obstacle(self) -> str:
        if left_open := sorted(_open_files() - self._open_before):
            kind, colon, _ = left_open[0].partition(":[")
            return f"its import left {f'a {kind}' if colon else Path(kind).name} open"
        if made := [path for path in self._made if path.exists()]:
            return f"its import made {made[0].name}, which workers must not share"
        if re.search(_SHARED_MEMORY, Path("/proc/self/maps").read_bytes(), re.MULTILINE):
            return "its import made shared memory"
        return ""


def _open_files() -> set[str]:
    """Those that forks could not use independently, since they would share a position or a peer."""
    found = set()
    for link in Path("/proc/self/fd").glob("*") if sys.platform == "linux" else ():
        with suppress(OSError):
            import fcntl

            mode, name = os.fstat(int(link.name)).st_mode, str(link.readlink())
            is_log = fcntl.fcntl(int(link.name), fcntl.F_GETFL) & os.O_APPEND
            is_own = stat.S_ISREG(mode) and not is_installed(name) and not name.startswith(_SYSTEM)
            if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode) or (is_own and not is_log):
                found.add(name)
    return found
