"""Stands in for the `benchmark` fixture, and times a test's call with `trial.repeat`."""

from __future__ import annotations

import gc
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import pytest

from ..stops import RefusalError
from ..trial import Trial
from ..trial.repeating import CallsWithSetup

Function = Callable[..., Any]

_MANY_CALLS = 50  # A function that may be called this often is better timed in batches.


class Fixture:
    enabled = True
    disabled = has_error = skipped = False

    def __init__(self, trial: Trial, item: pytest.Item) -> None:
        call, mark = getattr(item, "callspec", None), item.get_closest_marker("benchmark")
        options, given = mark.kwargs if mark else {}, item.config.option
        self.name, self.fullname = item.name, item.nodeid
        self.param: str | None = call.id if call else None
        self.params: dict[str, Any] | None = call.params if call else None
        self.group = options.get("group")
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self.result: Any = None
        # Whether the test asks for a number of calls, and whether that number is one.
        self.is_limited = self.is_single = False
        self._trial = trial
        self._without_gc = options.get("disable_gc", given.benchmark_disable_gc)
        self._timer = options.get("timer") or _timer_named(given.benchmark_timer)
        self._was_called = False
        self._woven: list[Any] = []

    def __call__(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return self._measure(lambda: self._trial.repeat(function, *args, **kwargs))

    def pedantic(
        self,
        target: Function,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Function | None = None,
        teardown: Function | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Time `target` as pytest-benchmark's `pedantic` does.

        With a set-up, a teardown or few calls, make no more calls than the test asks for.
        """
        self.is_limited, self.is_single = True, rounds * iterations == 1 and not warmup_rounds
        if not setup and not teardown and rounds * iterations >= _MANY_CALLS:
            return self(target, *args, **(kwargs or {}))
        given = args, kwargs or {}

        def iterate(*args: Any, **kwargs: Any) -> Any:
            for _ in range(iterations - 1):
                target(*args, **kwargs)
            return target(*args, **kwargs)

        # The first call after the test's own code finds the CPU's caches cold.
        has_warm_up = bool(warmup_rounds or rounds > 1)
        calls = CallsWithSetup(
            iterate if iterations > 1 else target,
            lambda: (_call_setup(setup, *given) if setup else None) or (tuple(args), given[1]),
            teardown,
            untimed=has_warm_up,
            most=rounds - (has_warm_up and not warmup_rounds),
            iterations=iterations,
        )
        return self._measure(lambda: self._trial._region.repeat_calls(calls))

    def weave(self, target: Any, **options: Any) -> None:
        """Patch `target` with aspectlib, so that the test's own call of `target` is timed."""

        def aspect(function: Function) -> Function:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self._woven.append(import_module("aspectlib").weave(target, aspect, **options))

    patch = weave

    def undo_weaving(self) -> None:
        while self._woven:
            self._woven.pop().rollback()

    def _measure(self, repeat: Callable[[], Any]) -> Any:
        """Call `repeat`, which times the test's function, and store its result and the `stats`.

        Return that result or, if the test's function is async, a coroutine that gives it.
        """
        if self._was_called:
            raise RefusalError("uses the benchmark fixture twice. Give each use its own test.")
        self._was_called, region = True, self._trial._region
        if self._timer:
            self._trial._use_timer(self._timer)
        pauses_gc = self._without_gc and gc.isenabled()
        if pauses_gc:
            gc.disable()

        def finished(result: Any) -> Any:
            if pauses_gc:
                gc.enable()
            self.result, self.stats = result, Stats(region.seconds, self)
            return result

        async def awaited(rest: Any) -> Any:
            return finished(await rest)

        returned = repeat()
        return awaited(returned) if region.is_open else finished(returned)


class Stats(dict[str, Any]):
    """Stands in for `benchmark.stats`, by key or by attribute, with this one trial's figures."""

    def __init__(self, seconds: float, fixture: Fixture) -> None:
        figures = "min max mean median q1 q3 ld15iqr hd15iqr total"
        super().__init__(dict.fromkeys(figures.split(), seconds))
        self.update(dict.fromkeys(("stddev", "iqr", "iqr_outliers", "stddev_outliers"), 0))
        self.update(data=[seconds], sorted_data=[seconds], rounds=1, iterations=1, outliers="0;0")
        self.update(ops=1 / seconds if seconds else 0.0, options={})
        shared = "name fullname group param params extra_info has_error"
        self.update({name: getattr(fixture, name) for name in shared.split()})

    def as_dict(self, *_: object, **__: object) -> dict[str, Any]:
        return {**self, "stats": dict(self)}

    @property
    def stats(self) -> Stats:
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"benchmark.stats has no {name!r} under benchparity")
        return self[name]


def _call_setup(setup: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call `setup` with no arguments, or with `args` and `kwargs` if it requires some.

    pytest-benchmark never passes them to `setup`, but pytest-codspeed does.
    """
    try:
        inspect.signature(setup).bind()
    except TypeError:
        return setup(*args, **kwargs)
    except ValueError:  # A built-in function, which has no signature.
        pass
    return setup()


def _timer_named(name: str | None) -> Any:
    return pkgutil.resolve_name(name) if name and name != "time.perf_counter" else None
