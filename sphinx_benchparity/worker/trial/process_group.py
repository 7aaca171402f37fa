"""Joins the torch.distributed group of a variant that runs in several processes."""

from __future__ import annotations

import os
from importlib import import_module


class Group:
    """The torch.distributed process group of a variant's ranks, which the constructor joins.

    With a `size` of None, the variant runs in one process and needs no torch.
    """

    def __init__(self, rank: int, size: int | None, store: str, device: str) -> None:
        self.rank, self.size = rank, size or 1
        self._distributed = import_module("torch.distributed") if size else None
        if not self._distributed:
            return
        # Windows has no NCCL.
        self._uses_nccl = device == "cuda" and self._distributed.is_nccl_available()
        self.announce()
        if self._distributed.is_initialized():  # This worker's previous case has joined the group.
            return
        # Meeting through a file opens no port to the network.
        self._distributed.init_process_group(
            "nccl" if self._uses_nccl else "xccl" if device == "xpu" else "gloo",
            store=self._distributed.FileStore(store, size),
            rank=rank,
            world_size=size,
        )

    def announce(self) -> None:
        """Set the variables through which frameworks learn of the group.

        Call this before every trial, since Lightning's Trainer deletes WORLD_SIZE when it is done.
        """
        if self._distributed:
            os.environ.update(variables(self.rank, self.size))

    def barrier(self) -> None:
        if self._distributed:
            self._distributed.barrier(device_ids=[self.rank] if self._uses_nccl else None)

    def largest(self, value: float) -> float:
        """Return the largest `value` across all ranks. Every rank must make this call."""
        if not self._distributed:
            return value
        values = [value] * self.size
        self._distributed.all_gather_object(values, value)
        return max(values)


def variables(rank: int, size: int) -> dict[str, str]:
    return {
        **dict.fromkeys(["RANK", "LOCAL_RANK"], str(rank)),
        **dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(size)),
        "MASTER_ADDR": "127.0.0.1",
    }
