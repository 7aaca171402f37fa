"""Work that is not done when the clock stops, and would make a variant look fast."""

from __future__ import annotations

import inspect
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TypeVar

from .imports import is_installed
from .meters import children
from .trial import RefusalError

T = TypeVar("T")

_LEAST_HIDDEN_SHARE, _LEAST_HIDDEN_TIME = 0.1, 0.001  # Of the timed region; and in seconds.
_PAUSE = 0.002
_WAITING = tuple(f"{os.sep}{name}.py" for name in ("threading", "queue", "selectors", "socket"))
_POOL = os.path.join("concurrent", "futures", "thread.py")  # noqa: PTH118

# By the package and the name of a class or of one of its bases.
_HOW_TO_FORCE = {
    "concurrent.Future": "its result()",
    "torch.Future": "its wait()",
    "distributed.Future": "its result()",
    "multiprocessing.ApplyResult": "its get()",
    "polars.LazyFrame": "its collect()",
    "duckdb.DuckDBPyRelation": "its fetchall()",
    "_duckdb.DuckDBPyRelation": "its fetchall()",
}


def refuse_if_lazy(value: Any) -> None:
    for base in type(value).__mro__:
        if how := _HOW_TO_FORCE.get(f"{str(base.__module__).partition('.')[0]}.{base.__name__}"):
            raise _refusal(value, how)
    if hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None:
        raise _refusal(value, "its compute()")
    if isinstance(value, Iterator):
        raise _refusal(value, "list() of it, which consumes it,")
    if inspect.isawaitable(value) or hasattr(type(value), "__anext__"):
        raise _refusal(value, "what it gives under asyncio.run()")
    if hasattr(type(value), "block_until_ready") and not value.is_ready():
        raise _refusal(value, "its block_until_ready()")


def read(value: Any, convert: Callable[[Any], T], how: str, timed: float) -> T:
    """Take the contents out of an object whose class we do not know, which may compute them now."""
    started = time.monotonic()
    contents = convert(value)
    seconds = time.monotonic() - started
    if seconds > max(_LEAST_HIDDEN_SHARE * timed, _LEAST_HIDDEN_TIME):
        raise _refusal(value, how, f"which has {seconds * 1000:.0f} ms of work left")
    return contents


def background_work() -> str:
    """What is still at work after a trial, if anything."""
    if threading.active_count() == 1 and not children.exist():
        return ""
    used = sum(children.living_cpu_times())
    time.sleep(_PAUSE)  # Lets a thread take up what it was just given, or go back to waiting.
    if sum(children.living_cpu_times()) - used > _PAUSE / 2:
        return "a child process"
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return "a thread" if any(map(_is_at_work, frames.values())) else ""


def _is_at_work(innermost: FrameType) -> bool:
    """For the project or for a pool. A library's own threads mostly watch and log."""
    codes = [frame.f_code for frame, _ in traceback.walk_stack(innermost)]
    if codes[0].co_filename.endswith(_WAITING):
        return False
    return any(
        (code.co_filename.endswith(_POOL) and code.co_name == "run")
        or not (is_installed(code.co_filename) or code.co_filename.startswith("<"))
        for code in codes
    )


def _refusal(value: Any, how: str, why: str = "whose work is not done") -> RefusalError:
    return RefusalError(
        f"returned {with_article(type(value).__name__)}, {why} when the clock stops. "
        f"Take {how} inside the timed region, and return that."
    )


def with_article(name: str) -> str:
    return f"{'an' if name[:1].lower() in 'aeiou' else 'a'} {name}"
