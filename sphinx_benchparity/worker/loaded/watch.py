"""Logs the files, folders and environment variables that a variant uses during a rehearsal.

Python's audit events report most of that. There are no events for queries like `exists()`, or for
reading environment variables, so a few functions are wrapped.

An audit hook can never be removed, and it slows `id()` and logging. So only the interpreter that
runs rehearsals has a hook, and nothing is timed there. `runner.reads` finds the files that are
opened without going through Python.
"""

from __future__ import annotations

import gc
import itertools
import os
import pathlib
import re
import stat
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from pathlib import Path
from types import FrameType
from typing import Any

from ..paths import NOT_USER_CODE, is_installed, is_project_file, is_standard, is_system
from .imports import ImportLog

_LISTS_FOR_ITS_CALLER = {"os", "glob", "pathlib", "shutil", "sphinx_benchparity"}
_LOOKS_FOR_MODULES = ("importlib", "_frozen_importlib", "pkgutil", "pkg_resources", "_pytest")
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.spawn", "os.posix_spawn"}
_STARTS_A_PROGRAM |= {"_winapi.CreateProcess"}
_TAKES_A_RESOURCE = {"socket.bind", "fcntl.flock", "fcntl.lockf", "msvcrt.locking", "os.fork"}
_LEAST_WRITTEN = 512  # Bytes. Fewer are more likely a print, or a driver that wakes its thread.
_DEPTH_OF_RESOLVING = 6  # The most frames between our check and `Path.resolve` or `realpath`.


class Watch:
    def __init__(self, log: ImportLog) -> None:
        self.is_on = True  # It is off while the worker talks to the runner.
        self.made: list[Path] = []  # The files and folders that the project's own code has made.
        self.started_a_program = self.paused_collector = False
        self._log = log
        self._resource_uses = 0  # How often the process wrote a file, or took a port or a lock.
        handlers: dict[str, Callable[..., None]] = {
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
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and self.is_on:
                with suppress(OSError, ValueError):  # The call itself reports a bad path.
                    handlers[event](*arguments)

        sys.addaudithook(hook)
        _watch_files(log)
        _watch_variables(log)

    def outside_use(self) -> Callable[[], bool]:
        """Return a function that says whether an outside resource has been used in the meantime.

        That means writing a file, keeping one open, taking a port or a lock, or starting a process.
        Other workers could need the same resource at the same time.
        """
        uses, written, files = self._resource_uses, self._bytes_written(), open_files()
        return lambda: (
            self._resource_uses > uses
            or self._bytes_written() - written > _LEAST_WRITTEN
            or bool(open_files() - files)
        )

    def note_libraries(self) -> None:
        """Log the shared libraries that this process has loaded, other than the system's.

        A library that is loaded through ctypes is not a module, so no import would reveal it.
        """
        with suppress(OSError):  # Only Linux lists them.
            maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
            for file in set(re.findall(r" r-xp [^/\n]* (/.*)", maps)):
                if not is_system(file):
                    self._log.note_opened(file, "mapped")

    def _bytes_written(self) -> int:
        """Return how many bytes this process has written, or 0 on systems other than Linux.

        Writes by compiled code count, and writes to our own `ImportLog` do not.
        """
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
        """Count the making of a file or folder, and add it to `made` if the project's code made it.

        Forked workers would share such a path, and new interpreters might not. A library's caches
        are left out of `made`, since new interpreters would share those too.
        """
        self._resource_uses += 1
        if "__pycache__" not in str(path) and _is_called_by_the_project():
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
        """Replace `gc.disable`: disable the collector, and record if the project's code did so.

        A library's calls are not recorded, since libraries disable the collector only briefly.
        """
        self.paused_collector |= is_project_file(sys._getframe(1).f_code.co_filename)
        self._disable_collector()


def open_files() -> set[str]:
    """Return the names of the sockets, pipes and user's files that this process has open.

    A fork would share their connection or file position with its parent, which is not safe. Files
    that are open for appending, like logs, are safe and left out.
    """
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
    """Return the source file of the code that is listing a folder.

    Return "" if that code only searches for modules, as importlib and pytest do.
    """
    for frame, _ in traceback.walk_stack(sys._getframe()):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _LISTS_FOR_ITS_CALLER:
            return "" if package.startswith(_LOOKS_FOR_MODULES) else frame.f_code.co_filename
    return ""


def _watch_files(log: ImportLog) -> None:
    """Wrap `os.stat` and the like, to log each path that the project queries, as by `exists()`.

    Libraries' queries are left out, since pytest alone queries every file near a test.
    """
    noted = set()

    def watching(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def ask(path: Any, *arguments: Any, **options: Any) -> Any:
            with suppress(TypeError, ValueError, OSError):  # A descriptor, or no path at all.
                file = os.path.abspath(os.fsdecode(path))  # noqa: PTH100 - resolve() would ask too
                is_new = file not in noted and not is_installed(file) and "__pycache__" not in file
                if is_new and not options.get("dir_fd") and _is_project_query():
                    noted.add(file)
                    log.note_opened(file, "asked")
            return function(path, *arguments, **options)

        for support in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            support.update([ask] if function in support else [])
        return ask

    for name in ("stat", "lstat", "access"):
        setattr(os, name, watching(getattr(os, name)))
    for name in ("exists", "isfile", "isdir") if sys.platform == "win32" else ():  # Written in C.
        setattr(os.path, name, watching(getattr(os.path, name)))
    if accessor := getattr(pathlib, "_normal_accessor", None):  # Before Python 3.11.
        accessor.stat = os.stat


def _is_project_query() -> bool:
    """Return whether the project is querying a path, and not merely making it absolute."""
    nearest = itertools.islice(traceback.walk_stack(sys._getframe()), _DEPTH_OF_RESOLVING)
    resolves = any(frame.f_code.co_name in ("resolve", "realpath") for frame, _ in nearest)
    return not resolves and _is_called_by_the_project()


def _watch_variables(log: ImportLog) -> None:
    """Patch `os.environ` to log each environment variable that the project reads by name.

    A variable that this process has set itself is not logged.
    """
    kind: Any = type(os.environ)
    get, put, iterate = kind.__getitem__, kind.__setitem__, kind.__iter__
    known: set[str] = set()  # The names that are noted already, or were set in this process.
    # The string objects that iteration gave out. Copying the environment reads every variable
    # through them, which does not count as reading one by its name.
    listed: dict[str, str] = {}

    def getting(variables: Any, name: Any) -> Any:
        if isinstance(name, str) and name not in known and listed.get(name) is not name:
            frame: Any = sys._getframe()
            while frame.f_back and _passes_on_a_name(frame):
                frame = frame.f_back
            if is_project_file(frame.f_code.co_filename):
                known.add(name)
                log.note_variable(name)
        return get(variables, name)

    def putting(variables: Any, name: Any, value: Any) -> None:
        put(variables, name, value)
        known.add(name)

    def listing(variables: Any) -> Iterator[Any]:
        for name in iterate(variables):
            listed[name] = name
            yield name

    kind.__getitem__, kind.__setitem__, kind.__iter__ = getting, putting, listing


def _passes_on_a_name(frame: FrameType) -> bool:
    """Return whether `frame` only reads a variable for its caller, as `os.getenv` does."""
    modules = "os", "collections.abc", __name__
    return frame.f_globals.get("__name__") in modules or frame.f_code.co_name == "expandvars"


def callers() -> Iterator[FrameType]:
    """Yield the call stack's frames, innermost first, except this package's and the stdlib's."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if not file.startswith(NOT_USER_CODE) and not is_standard(file):
            yield frame


def _is_called_by_the_project() -> bool:
    frame = next(callers(), None)
    return bool(frame and is_project_file(frame.f_code.co_filename))
