"""Calls a short function many times, whether or not its calls are awaited.

The loops are coroutines, so that the same code serves plain and async functions. For a plain
function they never pause.
"""

from __future__ import annotations

import inspect
import itertools
import keyword
import sys
import types
from collections.abc import Callable, Coroutine, Generator
from functools import cache, partial
from typing import Any


class Batch:
    """A function and its arguments. `await batch(n)` makes n calls, and gives the last result."""

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not callable(function):
            raise TypeError(
                f"trial.repeat got a {type(function).__name__}. Give it the function and its "
                "arguments separately, like trial.repeat(softmax, x)"
            )
        self.function, self.arguments = function, (*args, *kwargs.values())
        self._shape = len(args), tuple(kwargs)
        self._plain = partial(_loop(*self._shape, awaits=False), function, *self.arguments)
        self._awaited: Any = None
        self._is_first = True

    async def __call__(self, calls: int) -> Any:
        if self._awaited:
            return await self._awaited(calls)
        result = self._plain(calls)
        if self._is_first and needs_awaiting(result):  # The first batch is always one call.
            loop = _loop(*self._shape, awaits=True)
            self._awaited = partial(loop, self.function, *self.arguments)
            await hand_over()
            result = await result
        self._is_first = False
        return result


def needs_awaiting(result: object) -> bool:
    """Return whether a repeated call's result must be awaited for its work to be done.

    An asyncio future is not awaited, since making the future may be the very job to time. The
    exception is a future from `asyncio.gather`.
    """
    asyncio, trio = sys.modules.get("asyncio"), sys.modules.get("trio.lowlevel")
    if inspect.iscoroutine(result) and getattr(trio, "in_trio_task", bool)():
        return True
    if not asyncio or not asyncio._get_running_loop() or not inspect.isawaitable(result):
        return False
    return not asyncio.isfuture(result) or isinstance(result, asyncio.tasks._GatheringFuture)


@types.coroutine
def hand_over() -> Generator[None, None, None]:
    """Pause the coroutine that `result_of` is running, because it is about to await real work.

    `result_of` then returns a coroutine for the rest, which the variant awaits in its event loop.
    """
    yield


def result_of(work: Coroutine[Any, Any, Any]) -> Any:
    """Run `work` and return its result or, if it pauses, a coroutine that finishes it."""
    try:
        work.send(None)
    except StopIteration as finished:
        return finished.value
    except RuntimeError as error:  # A coroutine hides the function's own StopIteration in one.
        raise error.__cause__ if isinstance(error.__cause__, StopIteration) else error  # noqa: B904

    @types.coroutine
    def resumed() -> Any:  # `await` refuses a coroutine that has begun.
        return (yield from work)

    async def rest() -> Any:
        return await resumed()

    return rest()


@cache
def _loop(positional: int, keywords: tuple[str, ...], awaits: bool) -> Callable[..., Any]:
    """Compile and return a loop that calls a function with each argument written out.

    Passing them as `*args` would add 20% to a call that takes 200 ns.
    """
    names = [f"a{index}" for index in range(positional + len(keywords))]
    passed = names[:positional] + [
        f"{key}={name}"
        if key.isidentifier() and not keyword.iskeyword(key)
        else f"**{{{key!r}: {name}}}"
        for key, name in zip(keywords, names[positional:])
    ]
    call = f"{'await ' * awaits}function({', '.join(passed)})"
    source = (
        f"{'async ' * awaits}def loop({', '.join(['function', *names, 'calls'])}):\n"
        f"    for _ in repeat(None, calls - 1): {call}\n"
        f"    return {call}"
    )
    scope: dict[str, Any] = {"repeat": itertools.repeat}
    exec(compile(source, __file__, "exec"), scope)  # Tracebacks hide frames with our file name.
    loop: Callable[..., Any] = scope["loop"]
    return loop
