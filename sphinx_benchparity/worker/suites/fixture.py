"""The `benchmark` fixture that a test gets from us."""

from __future__ import annotations

import gc
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pytest

from ..errors import RefusalError
from ..trial import Trial
from ..trial.repeating import CallsWithSetup

Function = Callable[..., Any]


class Fixture:
    enabled, disabled = True, False

    def __init__(self, trial: Trial, item: pytest.Item) -> None:
        call, mark = getattr(item, "callspec", None), item.get_closest_marker("benchmark")
        options = mark.kwargs if mark else {}
        self.name, self.fullname = item.name, item.nodeid
        self.param: str | None = call.id if call else None
        self.params: dict[str, Any] | None = call.params if call else None
        self.group = options.get("group")
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self.result: Any = None
        self._trial = trial
        self._without_gc = options.get("disable_gc", item.config.option.benchmark_disable_gc)
        self._was_called = False

    def __call__(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        with self._once():
            self.result = self._trial.repeat(function, *args, **kwargs)
        return self.result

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
        """With a set-up, a teardown or one call in all, it makes no more calls than it is told."""
        if not setup and not teardown and rounds * iterations > 1:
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
        with self._once():
            self.result = self._trial._region.repeat_calls(calls)
        return self.result

    @contextmanager
    def _once(self) -> Iterator[None]:
        if self._was_called:
            raise RefusalError("uses the benchmark fixture twice. Give each use its own test.")
        self._was_called = True
        pauses_gc = self._without_gc and gc.isenabled()
        if pauses_gc:
            gc.disable()
        try:
            yield
        finally:
            if pauses_gc:
                gc.enable()
        self.stats = Stats(self._trial._region.seconds)


class Stats(dict[str, Any]):
    """For a test that reads `benchmark.stats`, by key or by attribute. It has this one trial."""

    def __init__(self, seconds: float) -> None:
        super().__init__(dict.fromkeys(("min", "max", "mean", "median", "q1", "q3"), seconds))
        self.update(total=seconds, data=[seconds], stddev=0.0, iqr=0.0, rounds=1, iterations=1)
        self.update(ops=1 / seconds if seconds else 0.0)

    @property
    def stats(self) -> Stats:
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"benchmark.stats has no {name!r} under benchparity")
        return self[name]


def _call_setup(setup: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """pytest-codspeed gives it the arguments, and pytest-benchmark does not."""
    try:
        inspect.signature(setup).bind()
    except TypeError:
        return setup(*args, **kwargs)
    except ValueError:  # A built-in function, which has no signature.
        pass
    return setup()
