"""Run each trial at other offsets in the stacks and the heap.

Where a hot loop's data happens to lie can change its speed by a tenth and more, and a process
would keep that luck for all its trials. Drawn anew for each round, an unlucky offset costs one
trial, which the block's median passes over.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import TypeVar

T = TypeVar("T")

_PAGE = 4096  # Caches and their predictors go by the offset within one.
_C_FRAME, _SLOT = 100, 8  # Bytes; the first is approximate.
_SMALL_SIZES = range(48, 513, 16)  # The classes of Python's allocator, above that of integers.
_BYTES_HEADER = 33

# For warm-ups, so that no timed trial is the first to touch the pages that it is moved to.
LARGEST = (_PAGE, _PAGE, _PAGE)


def draw(seed: int) -> tuple[int, int, int]:
    generator = random.Random(seed)
    return generator.randrange(_PAGE), generator.randrange(_PAGE), generator.randrange(_PAGE)


def call_at(offsets: tuple[int, int, int], action: Callable[[], T]) -> T:
    heap, python_stack, c_stack = offsets
    _integers = list(range(1000, 1000 + heap // 32))
    _others = [bytes(size - _BYTES_HEADER) for size in _SMALL_SIZES for _ in range(heap // size)]
    slots = _call.__code__.co_stacksize + python_stack // _SLOT
    call: Callable[..., T] = FunctionType(_call.__code__.replace(co_stacksize=slots), globals())
    for _ in range(c_stack // _C_FRAME):
        call = partial(call.__call__)  # type: ignore[operator]  # Bare partials would merge.
    return call(action)


def _call(action: Callable[[], T]) -> T:
    return action()
