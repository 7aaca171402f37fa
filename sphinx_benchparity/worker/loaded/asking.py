"""Notice which files and environment variables the project's own code asks about.

Python has no audit events for such queries, so the rehearsal's interpreter wraps a few functions.
"""

from __future__ import annotations

import itertools
import os
import pathlib
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from types import FrameType
from typing import Any

from ..paths import is_installed
from .callers import is_called_by_the_project, is_project_file
from .imports import ImportLog

_DEPTH_OF_RESOLVING = 6  # The most frames between our check and `Path.resolve` or `realpath`.


def watch_files(log: ImportLog) -> None:
    """Note each path that the project queries, as by `exists()` or `getsize()`.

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
    return not resolves and is_called_by_the_project()


def watch_variables(log: ImportLog) -> None:
    """Note each variable that the project reads by its name, unless this process has set it."""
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
    """Return whether the frame only looks up what its caller has named, as `getenv` does."""
    modules = "os", "collections.abc", __name__
    return frame.f_globals.get("__name__") in modules or frame.f_code.co_name == "expandvars"
