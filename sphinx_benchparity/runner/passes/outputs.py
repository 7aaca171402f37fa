"""Compare two outputs, in the form that `worker.outputs` gives them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...declaration.keys import Tolerance
from ...worker.outputs import ARRAY, OPAQUE

_NUMBERS = (bool, int, float, complex)
_MISSING: Any = type("Missing", (), {"__repr__": lambda _: "missing"})()


@dataclass(frozen=True)
class Difference:
    keys: tuple[str, ...]  # The mapping keys that lead to it, without list positions.
    text: str
    comparable: bool = True


def differences(
    baseline: Any, variant: Any, tolerances: Mapping[str, Tolerance], nan_equal: bool = False
) -> list[Difference]:
    """The first difference under each key."""
    first: dict[tuple[tuple[str, ...], bool], Difference] = {}
    for difference in _Walk(tolerances, nan_equal).compare(baseline, variant, (), ""):
        first.setdefault((difference.keys, difference.comparable), difference)
    return list(first.values())


@dataclass(frozen=True)
class _Walk:
    tolerances: Mapping[str, Tolerance]
    nan_equal: bool

    def compare(self, a: Any, b: Any, keys: tuple[str, ...], path: str) -> Iterator[Difference]:
        name = path or "the output"
        opaque = [side[1] for side in (a, b) if isinstance(side, tuple) and side[0] == OPAQUE]
        if opaque and a is not _MISSING and b is not _MISSING:
            yield Difference(keys, f"{name} {opaque[0]}", comparable=False)
        elif isinstance(a, dict) and isinstance(b, dict):
            for key in a | b:
                sides = a.get(key, _MISSING), b.get(key, _MISSING)
                yield from self.compare(*sides, (*keys, key), f"{path}.{key}" if path else key)
        elif type(a) is int and type(b) is int and max(abs(a), abs(b)) > 2**53:
            if a != b:
                yield Difference(keys, _versus(name, _shown(a), _shown(b)))
        elif (x := _numbers(a)) is not None and (y := _numbers(b)) is not None:
            yield from self._compare_numbers(x, y, keys, name)
        elif (xs := _items(a)) is not None and (ys := _items(b)) is not None:
            if len(xs) != len(ys):
                yield Difference(keys, _versus(f"the length of {name}", len(xs), len(ys)))
            for index, sides in enumerate(zip(xs, ys, strict=False)):
                yield from self.compare(*sides, keys, f"{path or 'output'}[{index}]")
        elif a != b:
            yield Difference(keys, _versus(name, _shown(a), _shown(b)))

    def _compare_numbers(
        self, x: Any, y: Any, keys: tuple[str, ...], name: str
    ) -> Iterator[Difference]:
        if x.shape != y.shape:
            yield Difference(keys, _versus(f"the shape of {name}", x.shape, y.shape))
            return
        own = next((key for key in reversed(keys) if key in self.tolerances), "")
        if not own and x.dtype.kind in "biu" and y.dtype.kind in "biu":
            close = np.asarray(x == y)  # Counts and checksums have no rounding to forgive.
        else:
            tolerance = self.tolerances.get(own, Tolerance())
            with np.errstate(all="ignore"):
                close = np.isclose(y, x, tolerance.rtol, tolerance.atol, equal_nan=self.nan_equal)
        if not close.all():
            index = np.unravel_index(np.argmin(close), close.shape)
            if index:
                name = name.removeprefix("the ") + f"[{', '.join(map(str, index))}]"
            yield Difference(keys, _versus(name, x[index], y[index]))


def _numbers(value: Any) -> Any:
    """As an array, if it is one, or a number, or a flat list of numbers."""
    if isinstance(value, tuple) and value[0] == ARRAY:
        return np.frombuffer(value[3], value[1]).reshape(value[2])
    items = value if isinstance(value, list) else [value]
    mixed = len({isinstance(item, int) for item in items}) > 1  # Integers must stay exact.
    if not mixed and all(isinstance(item, _NUMBERS) for item in items):
        array = np.asarray(value)
        return None if array.dtype == object else array
    return None


def _items(value: Any) -> list[Any] | None:
    if isinstance(value, tuple) and value[0] == ARRAY:
        return list(_numbers(value).tolist())
    return value if isinstance(value, list) else None


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"an array of shape {value[2]}" if value[0] == ARRAY else "an object"
    if isinstance(value, dict | list):
        return f"a {'mapping' if isinstance(value, dict) else 'sequence'} of {len(value)}"
    if isinstance(value, int) and value.bit_length() > 256:
        return f"a number of {value.bit_length()} bits that ends in {value % 10**12}"
    text = repr(value[:200] if isinstance(value, str | bytes) else value)
    return text if len(text) <= 80 else text[:77] + "..."


def _versus(name: str, baseline: object, variant: object) -> str:
    return f"{name} is {variant!s}, and the baseline's is {baseline!s}"
