"""Runs async variants on an event loop, and notices the tasks that they leave unfinished."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ..meters.meter import Meter
from .region import Region


class EventLoop:
    """The loop for all of a worker's trials, so that connections and servers can outlive one."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self.left_a_task = False  # Whether the last timed region left a task unfinished.

    def watching(self, meter: Meter) -> Meter:
        self.left_a_task = False
        return _TaskWatch(meter, self)

    def run(self, region: Region, call: Callable[[], Awaitable[Any]]) -> Any:
        async def whole_call() -> Any:  # So that starting the loop is not timed.
            region.begin_call()
            output = await call()
            region.end_call()
            return output

        return self._loop.run_until_complete(whole_call())

    def close(self) -> None:
        self._loop.close()

    def tasks(self) -> set[asyncio.Task[Any]]:
        return asyncio.all_tasks(self._loop)


class _TaskWatch:
    """A meter that also looks for tasks that began while it ran, and have not ended."""

    def __init__(self, meter: Meter, loop: EventLoop) -> None:
        self._meter, self._loop = meter, loop

    def start(self) -> None:
        self._earlier = self._loop.tasks()
        self._meter.start()

    def stop(self) -> None:
        self._meter.stop()
        self._loop.left_a_task |= bool(self._loop.tasks() - self._earlier)

    def reset(self) -> None:
        self._meter.reset()
        self._loop.left_a_task = False

    def begin_phase(self, name: str) -> None:
        self._meter.begin_phase(name)

    def divide(self, calls: int, batch_seconds: float | None = None) -> None:
        self._meter.divide(calls, batch_seconds)
