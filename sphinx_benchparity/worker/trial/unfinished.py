"""Finds the work that a trial leaves unfinished, in threads, children, tasks and coroutines."""

from __future__ import annotations

import os
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from types import FrameType
from typing import Any

from ..meters import Meter, children

_PAUSE, _COARSE_PAUSE = 0.002, 0.025  # Seconds. The longer spans two ticks of a coarse CPU clock.
_QUIET_SPELL, _LONGEST_SETTLING = 0.25, 30  # Seconds.
_WAITING = tuple(f"{os.sep}{name}.py" for name in ("threading", "queue", "selectors", "socket"))
_POOL = os.path.join("concurrent", "futures", "thread.py")  # noqa: PTH118


def background_work(earlier: Collection[threading.Thread]) -> str:
    """Return "a thread" or "a child process" if one is still working after a trial, or else "".

    `earlier` lists the threads that existed before the trial.
    """
    threads = [t for t in threading.enumerate() if t is not threading.current_thread()]
    if not threads and not children.exist():
        return ""

    def cpu_times() -> tuple[float, float]:
        return sum(children.living_cpu_times()), sum(map(_cpu_time, threads))

    time.sleep(_PAUSE)  # Lets a thread take up what it was just given, or go back to waiting.
    pause = _COARSE_PAUSE if sys.platform == "linux" and children.has_coarse_clock() else _PAUSE
    before = cpu_times()
    time.sleep(pause)
    for what, old, new in zip(("a child process", "a thread"), before, cpu_times()):
        if new - old > pause / 2:
            return what
    frames = sys._current_frames()
    for thread in (t for t in threads if t.ident in frames):
        if _has_a_task(thread, frames[thread.ident or 0], is_new=thread not in earlier):
            return "a thread"
    return ""


def let_compiler_settle() -> None:
    """Wait until torch.compile's helper processes, which start by importing torch, are idle."""
    if "torch._inductor.async_compile" not in sys.modules or not children.exist():
        return
    for _ in range(round(_LONGEST_SETTLING / _QUIET_SPELL)):
        before = sum(children.living_cpu_times())
        time.sleep(_QUIET_SPELL)
        if sum(children.living_cpu_times()) - before < _QUIET_SPELL / 20:
            return


def _cpu_time(thread: threading.Thread) -> float:
    with suppress(OSError):  # It has ended.
        if sys.platform == "linux" and thread.native_id:
            return time.clock_gettime(~thread.native_id << 3 | 6)  # As pthread_getcpuclockid gives.
    return 0


def _has_a_task(thread: threading.Thread, innermost: FrameType, is_new: bool) -> bool:
    """Return whether a thread that uses no CPU still has unfinished work, judging by its stack.

    Most idle threads have none, since they only wait for requests or monitor something.
    """
    codes = [frame.f_code for frame, _ in traceback.walk_stack(innermost)]
    # With `run` innermost, the thread is in a target that is written in C.
    waits = codes[0].co_filename.endswith(_WAITING) and codes[0].co_name != "run"
    if in_pool := [code.co_name for code in codes if code.co_filename.endswith(_POOL)]:
        return not waits and "run" in in_pool
    return is_new and not thread.daemon and (not waits or isinstance(thread, threading.Timer))


class TaskWatch(Meter):
    """Wraps a meter, to look for asyncio tasks that began while it ran and have not ended."""

    def __init__(self, meter: Meter, tasks: Callable[[], set[Any]]) -> None:
        self.left_a_task = False
        self._meter, self._tasks = meter, tasks

    def start(self) -> None:
        self._earlier = self._tasks()
        self._meter.start()

    def stop(self) -> None:
        self._meter.stop()
        self.left_a_task |= bool(self._tasks() - self._earlier)

    def reset(self) -> None:
        self._meter.reset()
        self.left_a_task = False

    def begin_phase(self, name: str) -> None:
        self._meter.begin_phase(name)

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        self._meter.divide(calls, batch_seconds)


class Unawaited:
    """Counts the coroutines that were made and never awaited, whose work is never done."""

    def __init__(self) -> None:
        self.count = 0
        # Python calls this as it frees such a coroutine, whatever the filters for warnings say.
        self._warn = vars(warnings)["_warn_unawaited_coroutine"]
        vars(warnings)["_warn_unawaited_coroutine"] = self._note

    def _note(self, coroutine: Any) -> None:
        self.count += 1
        self._warn(coroutine)
