"""Which files a worker's own Python opens or lists, in imports and warm-ups, never timed trials.

An audit hook can never be removed again, and it slows `id()` and logging. The kernel's file events
leave out an open that fails, and do not say who made it. `runner.passes.reads` finds the rest.
"""

from __future__ import annotations

import builtins
import io
import os
import sys
import traceback
from abc import ABCMeta
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any

from ..protocol import Access
from ..spying import Spy
from .callers import is_the_projects

_OPEN, _OS_OPEN = Spy(open, builtins), Spy(os.open, os)
_LISTDIR, _SCANDIR = Spy(os.listdir, os), Spy(os.scandir, os)
_SPIES = _OPEN, _OS_OPEN, _LISTDIR, _SCANDIR
# In some versions, pathlib keeps references of its own, in these classes.
for _module, _class in (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber")):
    for _spy in _SPIES:
        _spy.places.append((getattr(import_module(_module), _class, None), _spy.__name__))
_LISTS_FOR_ITS_CALLER = {"os", "glob", "pathlib", "shutil", "sphinx_benchparity"}
_LOOKS_FOR_MODULES = ("importlib", "_frozen_importlib", "pkgutil", "pkg_resources", "_pytest")
_MKDIR = Spy(os.mkdir, os)
_FileIO = io.FileIO
_modules_searched = 0


@contextmanager
def watching(
    note: Callable[[str, Access], None], note_made: Callable[[str], None] | None = None
) -> Iterator[None]:
    """`note` gets each path, and how it is opened.

    `note_made` gets each file or folder that is made anew.
    """
    global _modules_searched

    def on_open(file: object = None, mode: object = "r", *_: object, **__: object) -> None:
        if isinstance(file, (str, bytes, os.PathLike)) and "__pycache__" not in os.fsdecode(file):
            is_written = not set(str(mode)).isdisjoint("wax")
            note(
                os.fsdecode(file),
                "written" if is_written else "updated" if "+" in str(mode) else "read",
            )
            if not set(str(mode)).isdisjoint("wx"):
                on_making(file)

    def on_making(path: Any = None, *_: object, **__: object) -> None:
        if note_made and isinstance(path, (str, bytes, os.PathLike)):
            note_made(os.fsdecode(path))

    def on_os_open(path: object = None, flags: Any = 0, *_: object, **options: object) -> None:
        if options.get("dir_fd") is None and isinstance(flags, int):
            mode = "a" if flags & (os.O_WRONLY | os.O_CREAT) else "r+" if flags & os.O_RDWR else "r"
            on_open(path, "w" if flags & (os.O_TRUNC | os.O_EXCL) else mode)

    def on_listing(path: object = None) -> None:
        caller = _who_lists()
        if isinstance(folder := path or ".", (str, bytes, os.PathLike)) and caller:
            note(os.fsdecode(folder), "listed" if is_the_projects(caller) else "searched")

    if len(sys.modules) > _modules_searched:
        _find_other_names(list(sys.modules.values())[_modules_searched:])
    try:
        folders = _MKDIR.watching(on_making) if note_made else nullcontext()
        with (
            _OPEN.watching(on_open),
            _OS_OPEN.watching(on_os_open),
            _LISTDIR.watching(on_listing),
            _SCANDIR.watching(on_listing),
            _watching_file_io(on_open),
            folders,
        ):
            yield
    finally:
        _modules_searched = len(sys.modules)  # Those imported meanwhile have kept the spies.


def _who_lists() -> str:
    """The caller's file. Empty for those that list a folder only to find modules or packages."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _LISTS_FOR_ITS_CALLER:
            return "" if package.startswith(_LOOKS_FOR_MODULES) else frame.f_code.co_filename
    return ""


def _find_other_names(modules: list[Any]) -> None:
    """A module that was imported while nobody watched may have kept the real ones, as bz2 does."""
    by_id = {id(spy.__wrapped__): spy for spy in _SPIES}
    for module in modules:
        with suppress(AttributeError):  # Not getattr, which would wake a lazy module.
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                if spy := by_id.get(id(value)):
                    spy.places.append((module, name))


class _LikeFileIO(ABCMeta):
    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(_FileIO if cls is _WatchedFileIO else cls, instance)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return type.__subclasscheck__(_FileIO if cls is _WatchedFileIO else cls, subclass)


class _WatchedFileIO(_FileIO, metaclass=_LikeFileIO):
    """A class, since users test for it and derive from it. It makes ordinary FileIO objects."""

    listener: Callable[..., None] | None = None

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        if _WatchedFileIO.listener:
            _WatchedFileIO.listener(*arguments, **options)
        return _FileIO(*arguments, **options) if cls is _WatchedFileIO else _FileIO.__new__(cls)


@contextmanager
def _watching_file_io(listener: Callable[..., None]) -> Iterator[None]:
    _WatchedFileIO.listener = listener
    vars(io)["FileIO"] = _WatchedFileIO
    try:
        yield
    finally:
        _WatchedFileIO.listener = None
        vars(io)["FileIO"] = _FileIO
