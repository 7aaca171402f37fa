"""Notice which of a project's files and folders are opened, by any program on this machine."""

import ctypes
import os
import struct
import sys
import threading
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ..worker.paths import ENVIRONMENT_MARKS

_OPENED, _OVERFLOWED = 0x20, 0x4000  # Events of inotify.
_EVENT = struct.Struct("iI4xI")  # The watch, the kind of event, and the length of the name.
_MOST_FOLDERS, _MOST_ENTRIES = 4000, 200_000
_NOT_THE_PROJECTS = {".git", ".hg", "__pycache__"}


def places_to_watch(root: Path, skipped: Collection[Path]) -> list[Path] | None:
    """Return the folders and the symlinks under `root`, or None if there are too many."""
    places, waiting, entries = [], deque([root]), 0
    while waiting:
        folder, inside, is_environment = waiting.popleft(), [], False
        with suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                if (entries := entries + 1) > _MOST_ENTRIES:
                    return None
                is_environment |= entry.name in ENVIRONMENT_MARKS and folder != root
                if entry.name not in _NOT_THE_PROJECTS and (entry.is_symlink() or entry.is_dir()):
                    inside.append(Path(entry.path))
        if not is_environment:
            places.append(folder)
            waiting += (path for path in inside if path not in skipped)
        if len(places) > _MOST_FOLDERS:
            return None
    return places


def as_source(path: Path) -> Path:
    """Return the source file of a path in `__pycache__`, and any other path as it is."""
    if path.parent.name == "__pycache__":
        return path.parent.with_name(f"{path.name.partition('.')[0]}.py")
    return path


class OpenWatch:
    """Watches for opens through inotify, which slows them slightly and cannot say who opened."""

    def __init__(self, places: list[Path] | None) -> None:
        self._places: dict[int, Path] = {}
        self._descriptor, self._is_whole = -1, False
        if places is not None and sys.platform == "linux":
            libc = ctypes.CDLL(None, use_errno=True)
            self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            self._is_whole = self._descriptor >= 0
            for place in (*places, *(folder / "__pycache__" for folder in places)):
                watch = libc.inotify_add_watch(self._descriptor, os.fsencode(place), _OPENED)
                self._places.setdefault(watch, place)
                self._is_whole &= watch >= 0 or not os.access(place, os.R_OK)

    def end(self) -> set[Path] | None:
        """Stop watching. Return the paths that were opened, or None if some may be missing."""
        if self._descriptor < 0:
            return None
        events, opened, start = b"", set(), 0
        with suppress(BlockingIOError):
            while True:
                events += os.read(self._descriptor, 2**20)
        threading.Thread(target=os.close, args=[self._descriptor]).start()  # Closing is slow.
        self._descriptor = -1
        while start < len(events):
            watch, kind, length = _EVENT.unpack_from(events, start)
            start += _EVENT.size + length
            self._is_whole &= not kind & _OVERFLOWED
            if kind & _OPENED:
                opened.add((watch, events[start - length : start].rstrip(b"\0")))
        paths = {self._places[watch] / os.fsdecode(name) for watch, name in opened}
        return paths if self._is_whole else None
