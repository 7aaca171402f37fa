"""Watch what an interpreter opens, lists and writes, through Python's audit events.

An audit hook can never be removed, and it slows `id()` and logging. So only the interpreter that
rehearses has one, and nothing is timed there. `runner.reads` finds what Python does not open.
"""

from __future__ import annotations

import gc
import os
import re
import stat
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..paths import is_installed, is_system
from . import asking
from .callers import is_called_by_the_project, is_project_file
from .imports import ImportLog

_LISTS_FOR_ITS_CALLER = {"os", "glob", "pathlib", "shutil", "sphinx_benchparity"}
_LOOKS_FOR_MODULES = ("importlib", "_frozen_importlib", "pkgutil", "pkg_resources", "_pytest")
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.spawn", "os.posix_spawn"}
_STARTS_A_PROGRAM |= {"_winapi.CreateProcess"}
_TAKES_A_RESOURCE = {"socket.bind", "fcntl.flock", "fcntl.lockf", "msvcrt.locking", "os.fork"}
_LEAST_WRITTEN = 512  # Bytes. Fewer are more likely a print, or a driver that wakes its thread.


class Watch:
    def __init__(self, log: ImportLog) -> None:
        self.is_on = True  # It is off while the worker talks to the runner.
        self.made: list[Path] = []  # The files and folders that the project's own code has made.
        self.started_a_program = self.paused_collector = False
        self._log = log
        self._resource_uses = 0  # How often the process wrote a file, or took a port or a lock.
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "exec": self._on_exec,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": self._on_making,
            "os.rename": lambda _, target, *__: self._on_open(target, "w", os.O_WRONLY),
            "sqlite3.connect": self._on_database,
            **dict.fromkeys(_STARTS_A_PROGRAM, self._on_program),
            **dict.fromkeys(_TAKES_A_RESOURCE, self._on_resource_use),
        }
        self._disable_collector, gc.disable = gc.disable, self._on_collector_pause
        # A plain function, since Python looks up an attribute of each hook for every event.
        handlers = self._handlers

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and self.is_on:
                with suppress(OSError, ValueError):  # The call itself reports a bad path.
                    handlers[event](*arguments)

        sys.addaudithook(hook)
        asking.watch_files(log)
        asking.watch_variables(log)

    def outside_use(self) -> Callable[[], bool]:
        """Return a test of whether, from now on, the process uses a file, port or lock.

        Other processes could need the same one.
        """
        uses, written, files = self._resource_uses, self._bytes_written(), open_files()
        return lambda: (
            self._resource_uses > uses
            or self._bytes_written() - written > _LEAST_WRITTEN
            or bool(open_files() - files)
        )

    def note_libraries(self) -> None:
        """Note the compiled libraries that are loaded, since those of ctypes are no modules."""
        with suppress(OSError):  # Only Linux lists them.
            maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
            for file in set(re.findall(r" r-xp [^/\n]* (/.*)", maps)):
                if not is_system(file):
                    self._log.note_opened(file, "mapped")

    def _bytes_written(self) -> int:
        """Return the bytes written so far, by compiled code too. Only Linux tells that."""
        with suppress(OSError, IndexError):
            return int(Path("/proc/self/io").read_bytes().split()[3]) - self._log.bytes_spooled
        return 0

    def _on_open(self, file: Any, mode: str | None, flags: int) -> None:
        if isinstance(file, int) or "__pycache__" in (path := os.fsdecode(file)):
            return
        caller = sys._getframe(2).f_code
        is_module = caller.co_filename.startswith("<frozen importlib") and path.endswith(".py")
        # The event does not tell when a path is relative to another folder than the working one.
        is_elsewhere = (
            not mode and not Path(path).is_absolute() and "dir_fd" in str(caller.co_consts)
        )
        if is_module or is_elsewhere or path == os.devnull:
            return
        if flags & (os.O_WRONLY | os.O_CREAT):
            self._log.note_opened(path, "written")
            (self._on_making if flags & (os.O_TRUNC | os.O_EXCL) else self._on_resource_use)(path)
        else:
            self._log.note_opened(path, "updated" if flags & os.O_RDWR else "read")

    def _on_exec(self, code: Any) -> None:
        """Note a file that is run without being imported, as by `runpy`."""
        if sys._getframe(2).f_globals.get("__name__") == "runpy":
            self._log.note_opened(code.co_filename, "loaded")

    def _on_listing(self, folder: Any) -> None:
        if not isinstance(folder, int) and (caller := _listing_caller()):
            path = os.fsdecode(folder or ".")
            self._log.note_opened(path, "listed" if is_project_file(caller) else "searched")

    def _on_making(self, path: Any, *_: object) -> None:
        """Note a file or folder that the project makes.

        A library's own caches are left out, since new interpreters would share those too.
        """
        self._resource_uses += 1
        if "__pycache__" not in str(path) and is_called_by_the_project():
            self.made.append(Path(os.fsdecode(path)).absolute())

    def _on_database(self, name: Any) -> None:
        if (path := os.fsdecode(name)) and not path.startswith((":memory:", "file:")):
            self._log.note_opened(path, "updated")

    def _on_program(self, *_: object) -> None:
        self.started_a_program = True
        self._resource_uses += 1

    def _on_resource_use(self, *_: object) -> None:
        self._resource_uses += 1

    def _on_collector_pause(self) -> None:
        """Stand in for `gc.disable`. Only the project's calls count, since libraries' are brief."""
        self.paused_collector |= is_project_file(sys._getframe(1).f_code.co_filename)
        self._disable_collector()


def open_files() -> set[str]:
    """List the open files that have a position or a peer, which two processes cannot share."""
    found = set()
    for link in Path("/proc/self/fd").glob("*") if sys.platform == "linux" else ():
        with suppress(OSError):
            import fcntl

            mode, name = os.fstat(int(link.name)).st_mode, str(link.readlink())
            is_log = fcntl.fcntl(int(link.name), fcntl.F_GETFL) & os.O_APPEND
            is_user_file = stat.S_ISREG(mode) and not is_installed(name) and not is_system(name)
            if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode) or (is_user_file and not is_log):
                found.add(name)
    return found


def _listing_caller() -> str:
    """Return the file of the code that lists a folder, or "" if it only looks for modules."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _LISTS_FOR_ITS_CALLER:
            return "" if package.startswith(_LOOKS_FOR_MODULES) else frame.f_code.co_filename
    return ""
