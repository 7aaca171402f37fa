"""Draws batches in the order that Lightning's Trainer does, and moves them as it does."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import torch

from ._settings import refusal


class Batches:
    def __init__(self, loader: Any, limit: float, hook: str) -> None:
        if isinstance(loader, (Mapping, list, tuple)) or hasattr(loader, "flattened"):
            raise refusal(f"a {hook} that returns several loaders")
        self.loader = loader
        self.length: float = math.inf
        with suppress(TypeError, NotImplementedError):
            self.length = len(loader)
        if isinstance(limit, int):
            self.length = min(self.length, limit)
        elif self.length < math.inf:
            self.length = int(self.length * limit)
        elif limit != 1:
            raise refusal(f"a share of a {hook} that has no length")

    def open(self, epoch: int) -> Iterator[tuple[int, Any, bool]]:
        """Start an epoch, and return its batches, each as `(index, batch, is_last)`."""
        batch_sampler = getattr(self.loader, "batch_sampler", None)
        for owner in (self.loader, batch_sampler):
            if set_epoch := getattr(getattr(owner, "sampler", None), "set_epoch", None):
                set_epoch(epoch)
        batches = iter(self.loader)
        if self.length == math.inf:
            return _looking_ahead(chain(list(islice(batches, 1)), batches))
        # Trainer stops at the last batch. Asking for one more would draw a random number.
        last = int(self.length) - 1
        numbered = enumerate(islice(batches, last + 1))
        return ((index, batch, index == last) for index, batch in numbered)


def _looking_ahead(batches: Iterator[Any]) -> Iterator[tuple[int, Any, bool]]:
    ahead, index = list(islice(batches, 1)), 0
    while ahead:
        batch, ahead = ahead[0], list(islice(batches, 1))
        yield index, batch, not ahead
        index += 1


def mover(device: Any) -> Callable[[Any], Any]:
    """Return a function that moves a batch to `device`.

    As in Lightning, that function waits for the copy only if `device` is the CPU or Apple's mps.
    """
    non_blocking = device.type not in ("cpu", "mps")

    def move(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return item.to(device, non_blocking=non_blocking)
        if hasattr(item, "to"):
            moved = item.to(device)
            return item if moved is None else moved
        return _with_each(move, item)

    return move


def converter(dtype: Any) -> Callable[[Any], Any]:
    def convert(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return item.to(dtype) if item.is_floating_point() else item
        return _with_each(convert, item)

    return convert


def _with_each(change: Callable[[Any], Any], batch: Any) -> Any:
    if isinstance(batch, (list, tuple)):
        return getattr(batch, "_make", type(batch))([change(item) for item in batch])
    if isinstance(batch, Mapping):
        changed = copy.copy(batch) if isinstance(batch, MutableMapping) else {}
        changed.update({key: change(item) for key, item in batch.items()})
        return changed
    if dataclasses.is_dataclass(batch):
        record = copy.copy(batch)
        for field in dataclasses.fields(batch):
            object.__setattr__(record, field.name, change(getattr(batch, field.name)))
        return record
    return batch
