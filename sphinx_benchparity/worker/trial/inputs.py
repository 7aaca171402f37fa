"""Notices that a repeated call changes its input, and puts that input back as it was."""

from __future__ import annotations

import gc
import io
import operator
import pickle
import sys
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from ..loaded.imports import file_of
from ..paths import is_installed

_MOST_BYTES = 2**28  # The most that is copied, for all inputs together.
_MOST_PARTS, _DEEPEST = 32, 2  # Limits on looking into containers.
_MOST_WRAPPERS = 6  # Layers around an iterator. A tuple, as inside `map`, counts as one.


class Saved(NamedTuple):
    has_changed: Callable[[], bool]
    restore: Callable[[], object] | None  # None for an iterator, which cannot go back.


def save(function: Any, arguments: Iterable[Any]) -> list[Saved]:
    """Copy the containers, arrays and stream positions that a call of `function` could change.

    They are sought in `arguments`, and in what `function` refers to, like its globals. Each `Saved`
    can detect a change, and most can undo it.
    """
    saved, room = [], _MOST_BYTES
    # A mapping that is no argument may be a cache, which is filled once in a plain script too.
    others = _with_parts(within_reach(function), _DEEPEST)
    data = (item for item in others if not isinstance(item, (dict, set)) and _is_filled(item))
    for value in (*_with_parts([*arguments, *_bound(function)], _DEEPEST), *data):
        with suppress(Exception):  # An array may refuse to be copied, as a sparse tensor does.
            if (size := _size(value)) <= room and (copy := _saved(value)):
                saved.append(copy)
                room -= size
    return saved


def watch(argument: Any) -> Callable[[], bool]:
    """Return a function that says whether `argument` has changed in the meantime.

    Unlike `save`, this works for an object of any class, but cannot undo a change.
    """
    if isinstance(argument, Iterator):
        return lambda: True
    if before := digest_or_none(argument):
        return lambda: digest_or_none(argument) != before
    parts = save(None, [argument])  # It cannot be pickled, so watch the parts that we know.
    return lambda: any(part.has_changed() for part in parts)


def _bound(function: Any) -> list[Any]:
    if isinstance(function, partial):
        return [*function.args, *function.keywords.values(), *_bound(function.func)]
    return [getattr(function, "__self__", None)]


def within_reach(function: Any) -> list[Any]:
    """Return the defaults, captured values and globals that a project's function refers to."""
    function = function.func if isinstance(function, partial) else function
    function = getattr(function, "__func__", function)
    if not isinstance(function, FunctionType) or is_installed(function.__code__.co_filename):
        return []
    found = [
        *(function.__defaults__ or ()),
        *map(function.__globals__.get, function.__code__.co_names),
    ]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            found.append(cell.cell_contents)
    return found


def _with_parts(values: Iterable[Any], depth: int) -> Iterator[Any]:
    for value in values:
        yield value
        if depth and len(parts := _parts(value)) <= _MOST_PARTS:
            yield from _with_parts(list(parts), depth - 1)


def _parts(value: Any) -> Collection[Any]:
    if type(value) in (list, tuple, dict):
        return value.values() if type(value) is dict else value
    home = file_of(sys.modules.get(type(value).__module__))
    members = getattr(value, "__dict__", {}).values() if home and not is_installed(home) else ()
    if not members and _is_iterator(value) and not _is_stream(value):
        return list(filter(_is_stream, _sources(value)))
    return [part for part in members if not isinstance(part, (dict, set)) and _is_filled(part)]


def _is_filled(value: Any) -> bool:
    return not isinstance(value, (list, deque)) or bool(value)


def _size(value: Any) -> int:
    is_array = is_instance(value, "numpy", "ndarray") or is_instance(value, "torch", "Tensor")
    return int(value.nbytes) if is_array else sys.getsizeof(value)


def _saved(value: Any) -> Saved | None:
    if isinstance(value, (list, deque, bytearray, set, dict)):
        return _refilled(value)
    if is_instance(value, "numpy", "ndarray"):
        array = value.copy()
        return Saved(
            lambda: value.tobytes() != array.tobytes(), lambda: value.__setitem__(..., array)
        )
    if is_instance(value, "torch", "Tensor"):
        tensor = value.detach().to("cpu", copy=True)
        return Saved(lambda: not tensor.equal(value.cpu()), lambda: value.detach().copy_(tensor))
    if is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series"):
        table = value.copy()
        return Saved(lambda: not table.equals(value), lambda: value._update_inplace(table.copy()))
    if _is_stream(value):
        return _rewound(value) if value.readable() and value.seekable() else None
    return _watched(value) if _is_iterator(value) else None


def _rewound(stream: Any) -> Saved:
    position = stream.tell()

    def has_changed() -> bool:
        try:
            return bool(stream.tell() != position)
        except OSError:  # A text file cannot tell while a loop over its lines is unfinished.
            return True

    return Saved(has_changed, partial(stream.seek, position))


def _watched(iterator: Any) -> Saved:
    """Return a `Saved` whose `has_changed` says whether `iterator` has been used up.

    Calling `next` might block. So we call it only once a source of the iterator's items, like the
    list behind a `map`, has run out.
    """
    filled, end = list(filter(_has_items, _sources(iterator))), object()
    return Saved(lambda: not all(map(_has_items, filled)) and next(iterator, end) is end, None)


def _sources(value: Any, depth: int = _MOST_WRAPPERS) -> Iterator[Any]:
    """Yield the streams and iterators from which a wrapper like `map` or `csv.reader` draws."""
    if _is_stream(value) or (_is_iterator(value) and _has_items(value)):
        yield value
    elif depth and (_is_iterator(value) or type(value) in (tuple, dict)):
        for part in gc.get_referents(value)[:_MOST_PARTS]:
            yield from _sources(part, depth - 1)


def _has_items(iterator: Any) -> bool:
    """Return whether the iterator is known to have items left, without advancing it."""
    if type(iterator) is GeneratorType:
        return iterator.gi_frame is not None
    with suppress(Exception):  # Its length may be undefined.
        return operator.length_hint(iterator) > 0
    return False


def _is_iterator(value: Any) -> bool:
    return hasattr(type(value), "__next__")


def _is_stream(value: Any) -> bool:
    return issubclass(type(value), io.IOBase)


def _refilled(container: Any) -> Saved:
    is_dict = isinstance(container, dict)
    copy: Any = dict(container) if is_dict else list(container)
    fill = container.update if isinstance(container, (dict, set)) else container.extend

    def has_changed() -> bool:
        now, before = (container.values(), copy.values()) if is_dict else (container, copy)
        return len(container) != len(copy) or not all(map(operator.is_, now, before))

    def restore() -> None:
        container.clear()
        fill(copy)

    return Saved(has_changed, restore)


def is_instance(value: Any, module: str, name: str) -> bool:
    """Check a value's class without importing `module`, or making a lazy object load."""
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


class _Digester(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Replace a class, function or module by its id, since pickle may refuse it."""
        is_code = isinstance(value, (type, FunctionType, ModuleType))
        return (int, (id(value),)) if is_code and value is not int else NotImplemented


def digest_or_none(value: Any) -> bytes | None:
    """Return a CRC-32 checksum of the pickled value, or None if it cannot be pickled.

    This avoids hashlib, which loads 4 MiB of OpenSSL. If we loaded that, we could not count it in
    the footprint of a variant that needs it.
    """
    checksum = 0

    def add(data: bytes) -> None:
        nonlocal checksum
        checksum = zlib.crc32(data, checksum)

    with suppress(Exception):
        _Digester(SimpleNamespace(write=add), pickle.HIGHEST_PROTOCOL).dump(value)
        return checksum.to_bytes(4, "big")
    return None
