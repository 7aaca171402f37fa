"""Prepare outputs for comparing: condense their long parts, and make their paths relative."""

from typing import Any

import numpy as np

from ...worker.outputs.plain import Array

_LONG, _MOST_TENSORS = 100, 1000  # Items.
_INEXACT = {float, complex}
_SCALARS = {*_INEXACT, bool, int, str, bytes, type(None)}


def condensed(baseline: Any, variant: Any) -> tuple[Any, Any]:
    """Return both outputs in a form that is quicker to compare.

    A long list or dictionary that is equal in both outputs is replaced by the arrays from
    `_as_arrays`. These give the same result and the same errors, unless a key has its own
    tolerance.
    """
    if type(baseline) is not type(variant) or not isinstance(baseline, list | dict):
        return baseline, variant
    if len(baseline) >= _LONG:
        arrays = _as_arrays(baseline) if baseline == variant else []
        # 1 equals 1.0, but only a float has an absolute error.
        is_alike = arrays and arrays == _as_arrays(variant)
        return (arrays, arrays) if is_alike else (baseline, variant)
    baseline, variant = baseline.copy(), variant.copy()
    for place in _places(baseline) & _places(variant):
        baseline[place], variant[place] = condensed(baseline[place], variant[place])
    return baseline, variant


def _places(container: Any) -> set[Any]:
    return set(container if isinstance(container, dict) else range(len(container)))


def _as_arrays(container: Any) -> list[Array]:
    """Pack a container's scalars into arrays, which are quicker to compare.

    One array has the floats. Another has only zeros, and keeps the count of the remaining scalars.
    Return `[]` if the container holds anything but scalars, lists and dictionaries.
    """
    floats: list[Any] = []
    others, waiting = 0, [container]
    while waiting:
        items = waiting.pop()
        for item in items.values() if isinstance(items, dict) else items:
            if (kind := type(item)) in _INEXACT:
                floats.append(item)
            elif kind in _SCALARS:
                others += 1
            elif kind in (list, dict):
                waiting.append(item)
            else:
                return []
    arrays = (array for array in (np.array(floats), np.zeros(others, "i1")) if array.size)
    return [Array(array.dtype.str, array.shape, array.tobytes()) for array in arrays]


def without_root(output: Any, root: str) -> Any:
    """Return `output` with paths under `root` made relative, so that two checkouts can match."""
    if not root or not isinstance(output, str | list | dict):
        return output
    if isinstance(output, str):
        return output.replace(root, ".")
    if isinstance(output, list):
        return [without_root(item, root) for item in output]
    return {key.replace(root, "."): without_root(item, root) for key, item in output.items()}


def array_bytes(output: Any) -> int:
    """Return the bytes of the arrays in `output`. Only the start of a long container counts."""
    if isinstance(output, Array):
        return len(output.content)
    parts = list(output.values()) if isinstance(output, dict) else output
    return sum(map(array_bytes, parts[:_MOST_TENSORS])) if isinstance(parts, list) else 0
