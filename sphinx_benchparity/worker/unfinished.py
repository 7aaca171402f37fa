"""Work that is not done when the clock stops, and would make a variant look fast."""

from __future__ import annotations

import inspect
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, TypeVar

from .meters import children
from .trial import RefusalError

T = TypeVar("T")

_LEAST_HIDDEN_SHARE, _LEAST_HIDDEN_TIME = 0.1, 0.001  # Of the timed region; and in seconds.
_TIME_PER_ITEM = 5e-6  # Ample for a wrapper that only hands out what it holds.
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


def read(value: Any, convert: Callable[[Any], T], how: str, timed: float) -> T:
    """Take the contents out of an object whose class we do not know, which may compute them now."""
    started = time.monotonic()
    contents = convert(value)
    seconds = time.monotonic() - started
    looping = _TIME_PER_ITEM * len(contents) if isinstance(contents, list) else 0
    if seconds - looping > max(_LEAST_HIDDEN_SHARE * timed, _LEAST_HIDDEN_TIME):
        raise _refusal(value, how, f"which has {seconds * 1000:.0f} ms of work left")
    return contents


def background_work(earlier: Collection[threading.Thread]) -> str:
    """What is still at work after a trial, if anything. `earlier` are the threads before it."""
    threads = [each for each in threading.enumerate() if each is not threading.current_thread()]
    if not threads and not children.exist():
        return ""

    def cpu_times() -> tuple[float, float]:
        return sum(children.living_cpu_times()), sum(map(_cpu_time, threads))

    time.sleep(_PAUSE)  # Lets a thread take up what it was just given, or go back to waiting.
    before = cpu_times()
    time.sleep(_PAUSE)
    for what, old, new in zip(("a child process", "a thread"), before, cpu_times()):
        if new - old > _PAUSE / 2:
            return what
    frames = sys._current_frames()
    for thread in (each for each in threads if each.ident in frames):
        if _has_a_task(thread, frames[thread.ident or 0], is_new=thread not in earlier):
            return "a thread"
    return ""


def _cpu_time(thread: threading.Thread) -> float:
    with suppress(OSError):  # It has ended.
        if sys.platform == "linux" and thread.native_id:
            return time.clock_gettime(~thread.native_id << 3 | 6)  # As pthread_getcpuclockid gives.
    return 0


def _has_a_task(thread: threading.Thread, innermost: FrameType, is_new: bool) -> bool:
    """For a thread that sleeps, or waits for input or output. Most of those only watch or serve."""
    codes = [frame.f_code for frame, _ in traceback.walk_stack(innermost)]
    # With `run` innermost, the thread is in a target that is written in C.
    waits = codes[0].co_filename.endswith(_WAITING) and codes[0].co_name != "run"
    if any(code.co_filename.endswith(_POOL) for code in codes):
        return not waits and any(
            c.co_filename.endswith(_POOL) and c.co_name == "run" for c in codes
        )
    return is_new and not thread.daemon and (not waits or isinstance(thread, threading.Timer))


def _refusal(value: Any, how: str, why: str = "whose work is not done") -> RefusalError:
    return RefusalError(
        f"returned {with_article(type(value).__name__)}, {why} when the clock stops. "
        f"Take {how} inside the timed region, and return that."
    )


def with_article(name: str) -> str:
    return f"{'an' if name[:1].lower() in 'aeiou' else 'a'} {name}"
