"""Detects lazy objects, like a generator, whose work is not done when the clock stops.

Returning one would make a variant look fast.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .. import linux
from ..clock import clocks
from ..stops import RefusalError

T = TypeVar("T")

_LEAST_HIDDEN_SHARE, _LEAST_HIDDEN_TIME = 0.1, 0.001  # A share of the timed region, and seconds.
_TIME_PER_ITEM = 5e-6  # Ample for a wrapper that only hands out what it holds.
_FEWEST_MAPPED_BYTES = 4096  # Looking at each of many tiny arrays would take long.

# How to make each kind of object do its work, by the package and name of its class or of a base.
_FUTURES = {
    "concurrent.Future": "its result()",
    "torch.Future": "its wait()",
    "distributed.Future": "its result()",
    "multiprocessing.ApplyResult": "its get()",
}
_QUERIES = {
    "polars.LazyFrame": "its collect()",
    "duckdb.DuckDBPyRelation": "its fetchall()",
    "_duckdb.DuckDBPyRelation": "its fetchall()",
}
_GENERATORS = {f"builtins.{name}" for name in ("generator", "async_generator", "map", "filter")}


def refuse_if_lazy(value: Any) -> None:
    for name in _class_names(value):
        if how := _FUTURES.get(name) or _QUERIES.get(name):
            raise _refusal(value, how)
    if _is_dask_graph(value):
        raise _refusal(value, "its compute()")
    if isinstance(value, Iterator):
        raise _refusal(value, "list() of it, which consumes it,")
    if inspect.isawaitable(value) or hasattr(type(value), "__anext__"):
        raise _refusal(value, "what it gives under asyncio.run()")


def unstarted(value: Any) -> str:
    """Describe `value` if it is a generator, coroutine or query whose work has yet to run.

    Otherwise return "". That includes iterators like a file or a database cursor, which may have
    done their work already.
    """
    parts = value if type(value) is tuple else [value]
    return next(filter(None, map(_unstarted, parts)), "")


def _unstarted(value: Any) -> str:
    is_lazy = not {*_QUERIES, *_GENERATORS, "builtins.coroutine"}.isdisjoint(_class_names(value))
    if is_lazy or _is_dask_graph(value):
        return f"{with_article(type(value).__name__)} that had not run"
    return ""


def _class_names(value: Any) -> list[str]:
    bases = type(value).__mro__
    return [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in bases]


def _is_dask_graph(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None


def is_unread_file(address: int, size: int) -> bool:
    """Return whether the bytes at `address` are a memory-mapped file that is mostly not read yet.

    If so, the timed region has left the work of reading the file for later.
    """
    if size < _FEWEST_MAPPED_BYTES:
        return False
    try:
        present = linux.present(address, address + size)
        return present.count(1) < len(present) / 2 and any(
            start <= address < end for start, end in linux.file_mappings()
        )
    except OSError:  # Only Linux tells.
        return False


def read(value: Any, convert: Callable[[Any], T], how: str, timed: float) -> T:
    """Return `convert(value)`, or raise if that is so slow that `value` must have been lazy.

    This is for an object whose class we do not know. `timed` is the seconds of the timed region.
    """
    started = clocks.monotonic()
    contents = convert(value)
    seconds = clocks.monotonic() - started
    looping = _TIME_PER_ITEM * len(contents) if isinstance(contents, list) else 0
    if seconds - looping > max(_LEAST_HIDDEN_SHARE * timed, _LEAST_HIDDEN_TIME):
        raise _refusal(value, how, f"which has {seconds * 1000:.0f} ms of work left")
    return contents


def _refusal(value: Any, how: str, why: str = "whose work is not done") -> RefusalError:
    return RefusalError(
        f"returned {with_article(type(value).__name__)}, {why} when the clock stops. "
        f"Take {how} inside the timed region, and return that."
    )


def with_article(name: str) -> str:
    return f"{'an' if name[:1].lower() in 'aeiou' else 'a'} {name}"
