"""Implements a LightningModule's `self.log` without a Trainer.

It keeps and reduces the logged values, as by a mean over the epoch, but writes them nowhere.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ._settings import refusal

_REDUCTIONS = {"mean": "SUM", "sum": "SUM", "max": "MAX", "min": "MIN"}


class Logbook:
    def __init__(self, distributed: bool) -> None:
        self.phase = "startup"
        self.batch: Any = None
        self.values: dict[str, Any] = {}  # What Trainer calls `callback_metrics`.
        self._distributed = distributed
        self._training, self._validation = _Epoch(), _Epoch()

    def log(
        self,
        name: str,
        value: Any,
        prog_bar: bool = False,
        logger: bool | None = None,
        on_step: bool | None = None,
        on_epoch: bool | None = None,
        reduce_fx: Any = "mean",
        *,
        sync_dist: bool = False,
        batch_size: int | None = None,
        **_: Any,
    ) -> None:
        in_step = self.phase == "steps"
        on_step = in_step if on_step is None else on_step
        on_epoch = not in_step if on_epoch is None else on_epoch
        epoch, sync = self._epoch(), sync_dist and self._distributed
        if isinstance(value, torch.nn.Module):  # A metric of torchmetrics.
            epoch.metrics[name] = value
            if on_epoch:
                epoch.pending[name] = value
            value = value._forward_cache
        else:
            value = value.detach() if isinstance(value, torch.Tensor) else value
            if on_epoch:
                if name not in epoch.pending:
                    epoch.pending[name] = _Reduction(reduce_fx, sync)
                epoch.pending[name].add(value, batch_size or _size_of(self.batch))
            if on_step and sync:
                value = _Reduction(reduce_fx, sync).add(value, 1).compute()
        if on_step:
            self.values[name] = value
            if on_epoch:
                self.values[f"{name}_step"] = value

    def reduce(self) -> None:
        """Reduce the values that were logged during this training or validation epoch, by name."""
        pending = self._epoch().pending
        for name, reduction in pending.items():
            self.values[name] = reduction.compute()
            if f"{name}_step" in self.values:
                self.values[f"{name}_epoch"] = self.values[name]
        pending.clear()

    def end_epoch(self) -> None:
        self.reduce()
        metrics = self._epoch().metrics
        for metric in metrics.values():
            metric.reset()
        metrics.clear()

    def _epoch(self) -> _Epoch:
        return self._validation if self.phase == "validation" else self._training


class _Epoch:
    def __init__(self) -> None:
        self.pending: dict[str, Any] = {}
        self.metrics: dict[str, Any] = {}


class _Reduction:
    """Reduces logged values to their sum, maximum, minimum, or mean weighted by batch size."""

    def __init__(self, reduce_fx: Any, sync: bool) -> None:
        name = str(getattr(reduce_fx, "__name__", reduce_fx)).lower()
        self._kind = "mean" if name == "avg" else name
        if self._kind not in _REDUCTIONS:
            raise refusal(f"self.log with reduce_fx = {name}")
        self._sync = sync
        self._value: Any = None
        self._size = 0

    def add(self, value: Any, size: int) -> _Reduction:
        value = torch.as_tensor(value)
        value = value if value.dtype == torch.float64 else value.float()
        if self._kind == "mean":
            value, self._size = value * size, self._size + size
        if self._value is None:
            self._value = value
        elif self._kind in ("mean", "sum"):
            self._value = self._value + value
        else:
            self._value = getattr(torch, self._kind)(self._value, value)
        return self

    def compute(self) -> Any:
        value, size = self._value.squeeze(), self._size
        if self._sync:
            both = torch.stack([value, value.new_tensor(size)])
            both = both.cuda() if torch.distributed.get_backend() == "nccl" else both
            operation = getattr(torch.distributed.ReduceOp, _REDUCTIONS[self._kind])
            torch.distributed.all_reduce(both, operation)
            value, size = both
        return value / size if self._kind == "mean" else value


def _size_of(batch: Any) -> int:
    """Return the length of the first tensor in a batch, which is also Trainer's guess."""
    if isinstance(batch, torch.Tensor):
        return len(batch) if batch.ndim else 1
    if isinstance(batch, (list, tuple, Mapping)):
        items = batch.values() if isinstance(batch, Mapping) else batch
    else:
        items = getattr(batch, "__dict__", {}).values()
    holders = (item for item in items if isinstance(item, (torch.Tensor, list, tuple, Mapping)))
    return next((size for size in map(_size_of, holders) if size > 1), 1)
