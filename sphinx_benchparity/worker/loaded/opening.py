"""Which files the user's code opens. We watch imports and warm-ups, never timed trials.

An audit hook would see more, but it can never be removed again, and it slows `id()` and logging.
"""

from __future__ import annotations

import builtins
import io
import os
import pathlib
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from ..spying import Spy

_OPEN, _OS_OPEN = Spy(open, builtins), Spy(os.open, os)
if sys.version_info < (3, 11):  # Its pathlib keeps a reference of its own, in a class.
    for _spy in (_OPEN, _OS_OPEN):
        _spy.places.append((vars(pathlib)["_NormalAccessor"], "open"))
_MKDIR = Spy(os.mkdir, os)
_FileIO = io.FileIO
_modules_searched = 0


@contextmanager
def watching(
    note: Callable[[str, bool], None], note_made: Callable[[str], None] | None = None
) -> Iterator[None]:
    """`note` gets each path, and whether it is opened for writing.

    `note_made` gets each file or folder that is made anew.
    """
    global _modules_searched

    def on_open(file: object = None, mode: object = "r", *_: object, **__: object) -> None:
        if isinstance(file, (str, bytes, os.PathLike)) and "__pycache__" not in os.fsdecode(file):
            note(os.fsdecode(file), not set(str(mode)).isdisjoint("wax+"))
            if not set(str(mode)).isdisjoint("wx"):
                on_making(file)

    def on_making(path: Any = None, *_: object, **__: object) -> None:
        if note_made and isinstance(path, (str, bytes, os.PathLike)):
            note_made(os.fsdecode(path))

    def on_os_open(path: object = None, flags: Any = 0, *_: object, **options: object) -> None:
        if options.get("dir_fd") is None and isinstance(flags, int):
            mode = "a" if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else "r"
            on_open(path, "w" if flags & (os.O_TRUNC | os.O_EXCL) else mode)

    if len(sys.modules) > _modules_searched:
        _find_other_names(list(sys.modules.values())[_modules_searched:])
    try:
        folders = _MKDIR.watching(on_making) if note_made else nullcontext()
        with (
            _OPEN.watching(on_open),
            _OS_OPEN.watching(on_os_open),
            _watching_file_io(on_open),
            folders,
        ):
            yield
    finally:
        _modules_searched = len(sys.modules)  # Those imported meanwhile have kept the spies.


def _find_other_names(modules: list[Any]) -> None:
    """A module that was imported while nobody watched may have kept the real ones, as bz2 does."""
    for module in modules:
        with suppress(AttributeError):  # Not getattr, which would wake a lazy module.
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                for spy in (_OPEN, _OS_OPEN):
                    if value is spy.__wrapped__:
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
