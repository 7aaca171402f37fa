"""Find the files that commands, child processes and compiled code read.

A worker reports only what its own Python opens. So the whole project is watched during a case's
first block. If anything else was opened, a traced worker runs that block's trials again, which
tells the variant's reads from those of an editor or a backup.
"""

import json
import os
import sys
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...freshness.tracker import Tracker
from ...model.files import shown
from ...model.text import some
from ...worker.loaded.imports import is_installed
from ...worker.protocol import Access
from ...worker.reports import TrialReport
from ..host.opens import OpenWatch, as_source, places_to_watch
from ..processes.ranks import StoppedError
from ..processes.sources import Sources, in_environment
from ..spending import TRACING
from .workers import Workers

_TRACER = Path(__file__).parents[1] / "processes" / "tracer.py"
_WHO = "commands, child processes or compiled code"


@dataclass
class HiddenReads:
    """For all the cases of one benchmark or suite."""

    _tracker: Tracker
    _sources: Mapping[str, Sources]
    _scratch: Path
    _results: Path
    _tell: Callable[[str], None]

    def __post_init__(self) -> None:
        self._traced: dict[Path, set[Access]] = defaultdict(set)
        self._in_every_case: set[Path] = set()  # No later case would show these again.
        self._traced_variants: set[str] = set()
        self._told: set[str] = set()
        self._watch: OpenWatch | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around a case, from before its first import."""
        watch = self._watch = OpenWatch(self._places)
        try:
            yield
        finally:
            watch.end()

    def follow(self, workers: Workers) -> None:
        """To be called after the first block, while no worker is alive."""
        if not self._watch:
            return
        opened, self._watch = self._watch.end(), None
        self._opened = set(filter(None, map(self._in_project, map(str, opened or ()))))
        self._note(self._in_every_case | self._opened)
        for name in workers.schedule.active:
            is_command = not workers.schedule.benchmark.variant(name).in_worker
            is_new_command = is_command and name not in self._traced_variants
            if opened is None or is_new_command or self._unexplained():
                try:
                    with workers.schedule.spending.on(TRACING):
                        self._trace(workers, name)
                except StoppedError as stop:
                    self._go_without_tracing(
                        f"{stop.detail.strip() or stop.reason}".split("\n")[-1]
                    )
                    return
        if changed := some(sorted(map(shown, self._tracker.changed_inputs))):
            self._tell_once(
                f"A variant changes {changed}, so no edit there can make the result stale. "
                "If that is an input, have the variant work on a copy."
            )
        unsaved = (
            path for path in self._unexplained() if not self._tracker.is_newer_than_case(path)
        )
        if files := sorted(shown(path) for path in unsaved if path.is_file()):
            self._tell_once(
                f"Some program opened {some(files)}, but no variant did when it ran again. If one "
                "reads that only now and then, list it in watch."
            )

    @cached_property
    def _places(self) -> list[Path] | None:
        is_of_use = sys.platform == "linux"
        return (
            places_to_watch(self._tracker.root, [self._scratch, self._results])
            if is_of_use
            else None
        )

    def _unexplained(self) -> set[Path]:
        return self._tracker.unknown_among(self._opened)

    def _trace(self, workers: Workers, name: str) -> None:
        """Up to the first timed trial, and further while anything is unexplained."""
        if not _can_trace():
            raise StoppedError("that needs Linux 5.5 or later, on x86-64 or ARM64")
        schedule, logs = workers.schedule, self._scratch / uuid.uuid4().hex
        logs.mkdir()
        self._traced_variants.add(name)
        with workers.alone(name, 0, (sys.executable, "-I", str(_TRACER), str(logs))) as processes:
            self._in_every_case |= self._read(logs)
            for request in schedule.processes[name].history:
                schedule.run(processes, replace(request, lead_in=()), TrialReport)
                self._read(logs)
                if request.kind == "timing" and not self._unexplained():
                    break
            processes.finish()

    def _read(self, logs: Path) -> set[Path]:
        found = set()
        for line in (line for log in logs.iterdir() for line in log.read_bytes().splitlines(True)):
            file, flags, by_python = json.loads(line) if line.endswith(b"\n") else ("", 0, False)
            if file and not flags & os.O_PATH and (path := self._in_project(file)):
                found.add(path)
                self._traced[path].add(access := _access(Path(file), flags, by_python))
                if access in ("listed", "searched") or not path.exists():
                    self._in_every_case.add(path)
        self._note(found)
        return found

    def _note(self, paths: set[Path]) -> None:
        for path in paths & self._traced.keys():
            for access in sorted(self._traced[path], reverse=True):  # "written" first.
                self._tracker.traced(path, access)

    def _go_without_tracing(self, why: str) -> None:
        """A result that goes stale for no reason is better than one that stays fresh."""
        files = {path for path in self._unexplained() if path.is_file()}
        for path in files:
            self._traced[path].add("updated")
        self._in_every_case |= files
        self._note(files)
        counted = f" Some program opened {some(sorted(map(shown, files)))}, so that counts."
        self._tell_once(
            f"Cannot follow what {_WHO} read: {why.removesuffix('.')}.{counted if files else ''} "
            "If they read other files of the project, list those in watch."
        )

    def _in_project(self, file: str) -> Path | None:
        path = Path(file)
        if is_installed(f"{file}{os.sep}") or path.name == "__pycache__":
            return None
        found = next(iter(self._sources.values())).in_project(str(as_source(path)))
        is_foreign = found and (
            found.is_relative_to(self._scratch) or in_environment(found, self._tracker.root)
        )
        return None if is_foreign else found

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._tell(f"  {message}")


def _can_trace() -> bool:
    if sys.platform != "linux":
        return False
    from ..processes import tracer

    return tracer.is_supported()


def _access(file: Path, flags: int, by_python: bool) -> Access:
    if file.parent.name == "__pycache__":
        return "loaded"
    if flags & os.O_DIRECTORY:
        return "searched" if by_python else "listed"
    if flags & (os.O_WRONLY | os.O_TRUNC):
        return "written"
    return "updated" if flags & os.O_RDWR else "read"
