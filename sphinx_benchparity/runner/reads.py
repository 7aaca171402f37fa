"""Find the files that commands, child processes and compiled code read.

A worker can report only the files that its own Python code opens. So during a rehearsal we have the
kernel report every file that is opened in the project. If no worker accounts for one of those
files, the rehearsal runs again with its system calls traced. The trace shows whether a variant
opened the file, or another program like an editor did. A checkout needs no trace, since only
variants open its files.
"""

import ctypes
import os
import struct
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..checkouts.tree import Tree
from ..engine.passes.rehearsal import Rehearsal, SystemCall
from ..engine.processes.ranks import StoppedError
from ..engine.running import Engine
from ..freshness.tracker import Tracker
from ..model.files import shown
from ..model.text import some
from ..worker.paths import ENVIRONMENT_MARKS, is_installed
from ..worker.protocol import Access
from .sources import CheckoutSources, VariantSources

_OPENED, _OVERFLOWED = 0x20, 0x4000  # Events of inotify.
_EVENT = struct.Struct("iI4xI")  # The watch, the kind of event, and the length of the name.
_MOST_FOLDERS, _MOST_ENTRIES = 4000, 200_000
_NOT_THE_PROJECTS = {".git", ".hg", "__pycache__"}


class HiddenReads:
    """Finds the files that a case reads through commands, child processes or compiled code.

    One instance serves all the cases of a benchmark or a suite, one case at a time.
    """

    def __init__(self, root: Path, results: Path, trees: Sequence[Tree], engine: Engine) -> None:
        """Prepare to watch the checkouts in `trees` or, if there are none, the project."""
        self._root, self._results, self._trees = root, results, trees
        self._scratch, self._tell_once = engine.scratch, engine.tell_once
        self._traced: dict[Path, set[Access]] = defaultdict(set)
        self._in_every_case: set[Path] = set()  # Inputs that later cases would not open again.
        self._opened: set[Path] = set()
        self._traced_variants: set[str] = set()
        self._watches: list[_OpenWatch] = []
        self.saw_every_open = True  # Whether the last case's watches were complete.

    def begin_case(self) -> None:
        """Start watching for opened files. Call this before the case imports anything."""
        self._watches = list(map(_OpenWatch, self._places))

    def close(self) -> list[set[Path] | None]:
        """Stop watching, and return the paths opened in each checkout, or else in the project.

        An item is None if its watch may have missed some paths.
        """
        watches, self._watches = self._watches, []
        return [watch.end() for watch in watches]

    def follow(
        self, rehearsal: Rehearsal, tracker: Tracker, sources: Mapping[str, VariantSources]
    ) -> None:
        """Stop watching, and add the files opened during the rehearsal to the case's inputs.

        Files in checkouts are reported to each variant's `sources`. Files in the working tree are
        reported to `tracker`, after a trace if one is needed to learn who opened them.
        """
        opened, self._tracker, self._sources = self.close(), tracker, sources
        self.saw_every_open = None not in opened
        for tree, paths in zip(self._trees, opened, strict=False):
            originals = (tree.original(_as_source(path)) for path in paths or ())
            self._in_every_case.update(filter(None, originals))
        for side in sources.values() if self._trees else ():
            assert isinstance(side, CheckoutSources)
            side.note_opened_by_others(self._in_every_case)
        if opened and not self._trees:
            self._explain(rehearsal, opened[0])

    def _explain(self, rehearsal: Rehearsal, opened: set[Path] | None) -> None:
        tracker, schedule = self._tracker, rehearsal.schedule
        # A kept worker may have cached what earlier cases read.
        earlier = self._opened if rehearsal.had_kept_workers else set()
        self._opened = earlier | set(filter(None, map(self._as_input, map(str, opened or ()))))
        self._note(self._in_every_case | self._opened)
        for name in schedule.active:
            is_new_command = name not in {*schedule.in_workers, *self._traced_variants}
            if opened is None or is_new_command or self._unexplained():
                self._traced_variants.add(name)
                try:
                    on_import, in_all = rehearsal.trace(name)
                except StoppedError as stop:
                    self._go_without_tracing((stop.detail.strip() or stop.reason).split("\n")[-1])
                    return
                self._in_every_case |= self._note_calls(on_import)
                self._note_calls(in_all)
        if changed := some(sorted(map(shown, tracker.changed_inputs))):
            self._tell_once(
                f"A variant changes {changed}, so no edit there can make the result stale. "
                "If that is an input, have the variant work on a copy."
            )
        unsaved = (path for path in self._unexplained() if not tracker.is_newer_than_case(path))
        if schedule.active and (files := sorted(shown(p) for p in unsaved if p.is_file())):
            self._tell_once(
                f"Some program opened {some(files)}, but no variant did when it ran again. If one "
                "reads that only now and then, list it in watch."
            )

    @cached_property
    def _places(self) -> list[list[Path] | None]:
        if self._trees:
            return [_places_to_watch(tree.copy, ()) for tree in self._trees]
        skipped = self._scratch, self._results
        return [_places_to_watch(self._root, skipped) if sys.platform == "linux" else None]

    def _unexplained(self) -> set[Path]:
        return self._tracker.unknown_among(self._opened)

    def _note_calls(self, calls: Iterable[SystemCall]) -> set[Path]:
        found = set()
        for call in calls:
            if path := self._as_input(call.file):
                found.add(path)
                self._traced[path].add(access := _access(call))
                if access in ("listed", "searched") or not path.exists():
                    self._in_every_case.add(path)
        self._note(found)
        return found

    def _note(self, paths: set[Path]) -> None:
        for path in paths & self._traced.keys():
            for access in sorted(self._traced[path], reverse=True):  # "written" first.
                self._tracker.traced(path, access)

    def _go_without_tracing(self, why: str) -> None:
        """Count as an input every opened file that no worker reported, and tell the user so.

        This is the fallback when a trace fails, for the reason `why`. A result that goes stale for
        no reason is better than one that wrongly stays fresh.
        """
        files = {path for path in self._unexplained() if path.is_file()}
        for path in files:
            self._traced[path].add("updated")
        self._in_every_case |= files
        self._note(files)
        counted = f" Some program opened {some(sorted(map(shown, files)))}, so that counts."
        self._tell_once(
            "Cannot follow what commands, child processes or compiled code read: "
            f"{why.removesuffix('.')}.{counted if files else ''} "
            "If they read other files of the project, list those in watch."
        )

    def _as_input(self, file: str) -> Path | None:
        path = Path(file)
        if is_installed(f"{file}{os.sep}") or path.name == "__pycache__":
            return None
        found = next(iter(self._sources.values())).as_input(str(_as_source(path)))
        return None if found and found.is_relative_to(self._scratch) else found


def _access(call: SystemCall) -> Access:
    if Path(call.file).parent.name == "__pycache__":
        return "loaded"
    if call.flags & os.O_DIRECTORY:
        return "searched" if call.by_python else "listed"
    if call.flags & (os.O_WRONLY | os.O_TRUNC):
        return "written"
    return "updated" if call.flags & os.O_RDWR else "read"


def _places_to_watch(root: Path, skipped: Collection[Path]) -> list[Path] | None:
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


def _as_source(path: Path) -> Path:
    """Return the source file of a path in `__pycache__`, and any other path as it is."""
    if path.parent.name == "__pycache__":
        return path.parent.with_name(f"{path.name.partition('.')[0]}.py")
    return path


class _OpenWatch:
    """Collects the paths that any process opens in the given folders, using Linux's inotify.

    Watching slows each open slightly, and does not show which process opened a file.
    """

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
