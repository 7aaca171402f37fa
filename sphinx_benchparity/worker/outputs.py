"""Turn what a variant returns into built-in types, for the runner to compare.

Tuples never stand for the user's own, which become lists. They are tagged:
(ARRAY, dtype, shape, bytes) or (OPAQUE, why it cannot be compared).
"""

from __future__ import annotations

import dataclasses
import numbers
import sys
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

ARRAY, OPAQUE = "array", "opaque"
MOST_ARRAY_BYTES = 256 * 2**20
MOST_ITEMS = 5_000_000
MOST_NESTING = 50

_TOO_LARGE = (OPAQUE, "is too large to compare")


def plain(output: Any) -> Any:
    try:
        return _Converter().convert(output, 0)
    except _OverLimitError as error:
        return (OPAQUE, str(error))


class _OverLimitError(Exception):
    pass


class _Converter:
    def __init__(self) -> None:
        self._bytes_left = MOST_ARRAY_BYTES
        self._items_left = MOST_ITEMS

    def convert(self, value: Any, depth: int) -> Any:
        self._items_left -= 1
        if self._items_left < 0:
            raise _OverLimitError("has too many items to compare")
        if depth > MOST_NESTING:
            raise _OverLimitError("is nested too deeply to compare")
        if value is None or type(value) in (bool, int, float, complex):
            return value
        if isinstance(value, str):
            return str.__str__(value) if self._fits(len(value)) else _TOO_LARGE
        if isinstance(value, (bytes, bytearray)):
            return bytes(value) if self._fits(len(value)) else _TOO_LARGE
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real):
            return float(value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            converted = {str(key): self.convert(item, depth + 1) for key, item in value.items()}
            return (
                converted if len(converted) == len(value) else (OPAQUE, "has keys that read alike")
            )
        if isinstance(value, Set):
            return sorted((self.convert(item, depth + 1) for item in value), key=repr)
        if isinstance(value, Sequence):
            return [self.convert(item, depth + 1) for item in value]
        if hasattr(value, "__array__"):
            with suppress(TypeError, ValueError, RuntimeError):  # CuPy, for one, refuses.
                return self._array(value, depth)
        return (OPAQUE, f"is a {type(value).__name__}, which cannot be compared")

    def _array(self, value: Any, depth: int) -> Any:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if torch and isinstance(value, torch.Tensor):
            if value.numel() * value.element_size() > self._bytes_left:
                return _TOO_LARGE
            value = value.detach().to_dense().cpu().resolve_conj()
            if value.is_floating_point() and value.element_size() < 4:
                value = value.float()  # NumPy knows no bfloat16.
        if numpy is None:
            return self.convert(value.tolist(), depth + 1)
        array = numpy.asarray(value.numpy() if torch and torch.is_tensor(value) else value)
        if array.ndim == 0 or array.dtype.kind not in "biufc":
            return self.convert(array.tolist(), depth + 1)
        if not self._fits(array.nbytes):
            return _TOO_LARGE
        return (ARRAY, array.dtype.str, tuple(array.shape), array.tobytes())

    def _fits(self, size: int) -> bool:
        if size > self._bytes_left:
            return False
        self._bytes_left -= size
        return True
