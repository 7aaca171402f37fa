"""Gives each rank its share of the data, in the same way for all three training loops.

This is not left to Trainer, whose sampler would shuffle a loader that the user left in order.
"""

from __future__ import annotations

from typing import Any

from torch.utils import data

from ..worker.trial import RefusalError

_KEPT = (
    *("batch_size", "num_workers", "collate_fn", "pin_memory", "drop_last", "worker_init_fn"),
    *("multiprocessing_context", "generator", "prefetch_factor", "persistent_workers"),
)


def sharded(loader: Any, seed: int) -> Any:
    sampler: Any = getattr(loader, "sampler", None)
    if isinstance(sampler, data.DistributedSampler):
        return loader
    usual = type(sampler) in (data.RandomSampler, data.SequentialSampler)
    repeats = getattr(sampler, "replacement", False)
    if not usual or repeats or len(sampler) != len(loader.dataset) or loader.batch_size is None:
        raise RefusalError(
            "cannot share this loader among ranks. Return a DataLoader "
            "with a batch_size, and with no sampler or a DistributedSampler."
        )
    shuffle = isinstance(sampler, data.RandomSampler)
    share = data.DistributedSampler(loader.dataset, shuffle=shuffle, seed=seed)
    settings = {name: getattr(loader, name) for name in _KEPT}
    return data.DataLoader(loader.dataset, sampler=share, **settings)
