"""The part of Trainer's work that a plain loop does too. The rest is refused by name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import torch

from ..worker.trial import RefusalError
from ._job import Job
from ._modules import lightning_base

# Hooks that step into the middle of a batch, or rebuild the model.
_INTRUSIVE_HOOKS = re.compile(
    r"on_(before|after)_\w+|on_train_batch_\w+|optimizer_(step|zero_grad)|backward"
    r"|lr_scheduler_step|transfer_batch_to_device|configure_(?!optimizers)\w+"
)
_HARMLESS_ARGUMENTS = re.compile(
    r"barebones|logger|enable_\w+|log_every_n_steps|profiler|default_root_dir"
    r"|deterministic|benchmark|inference_mode|\w*_val_(steps|batches)"
)
# What a bare module says, and what one under Fabric does.
_NO_TRAINER = re.compile(r"not attached to a `Trainer`|tried to access `self\.trainer")
_WITHOUT_A_TRAINER = {
    "log": lambda *_, **__: None,
    "log_dict": lambda *_, **__: None,
    "current_epoch": 0,
    "global_step": 0,
}


class Loop:
    def __init__(self, job: Job) -> None:
        _check_reproducible(job)
        self._job = job
        self._schedulers: dict[str, list[Any]] = {"epoch": [], "step": []}
        for name, stand_in in _WITHOUT_A_TRAINER.items():
            setattr(type(job.module), name, stand_in)  # The job's own subclass, not the user's.

    def __enter__(self) -> None:
        if self._job.trial.rank == 0:  # As Trainer does, so that downloads do not race.
            self._job.module.prepare_data()
        if self._job.distributed:
            torch.distributed.barrier()
        self._job.module.setup("fit")

    def __exit__(self, _kind: object, error: object, _traceback: object) -> None:
        if isinstance(error, (RuntimeError, AttributeError)) and _NO_TRAINER.search(str(error)):
            raise _refusal("a module that uses self.trainer")
        if not error:
            self._job.module.teardown("fit")

    def configure_optimizer(self) -> Any:
        optimizers, schedulers = _unpacked(self._job.module.configure_optimizers())
        if len(optimizers) != 1:
            raise _refusal(f"configure_optimizers with {len(optimizers)} optimizers")
        if isinstance(optimizers[0], torch.optim.LBFGS):
            raise _refusal("LBFGS, which calls the training step itself")
        for given in schedulers:
            config = given if isinstance(given, Mapping) else {"scheduler": given}
            if isinstance(config["scheduler"], torch.optim.lr_scheduler.ReduceLROnPlateau):
                raise _refusal("ReduceLROnPlateau, which follows a logged metric")
            if config.get("frequency", 1) != 1:
                raise _refusal("a scheduler's frequency")
            self._schedulers[config.get("interval", "epoch")].append(config["scheduler"])
        return optimizers[0]

    def batches(self, loader: Any) -> Iterator[tuple[int, Any]]:
        """Every batch of every epoch, with schedulers and hooks run between them."""
        if isinstance(loader, (Mapping, list, tuple)):
            raise _refusal("a train_dataloader that returns several loaders")
        module, length, steps = self._job.module, None, 0
        with suppress(TypeError):
            length = len(loader)
        module.on_fit_start()
        module.on_train_start()
        for epoch in range(self._job.epochs):
            module.current_epoch = epoch
            if set_epoch := getattr(getattr(loader, "sampler", None), "set_epoch", None):
                set_epoch(epoch)
            module.on_train_epoch_start()
            # Lightning stops at the last batch. Asking for one more would draw a random number.
            for indexed in enumerate(islice(loader, length)):
                yield indexed
                steps += 1
                vars(module)["global_step"] = steps  # A module's own __setattr__ is slow.
                for scheduler in self._schedulers["step"]:
                    scheduler.step()
            for scheduler in self._schedulers["epoch"]:
                scheduler.step()
            module.on_train_epoch_end()
        module.on_train_end()
        module.on_fit_end()


class TrainingStep(torch.nn.Module):  # type: ignore[misc]
    """DistributedDataParallel sees only what goes through `forward`."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, batch: Any, index: int) -> Any:
        return self.module.training_step(batch, index)


def to_device(batch: Any, device: str) -> Any:
    if hasattr(batch, "to"):
        # Like Lightning, so that neither side waits for a copy that the other does not.
        eager = {"non_blocking": True} if torch.is_tensor(batch) and "cuda" in device else {}
        return batch.to(device, **eager)
    if isinstance(batch, Mapping):
        return {key: to_device(item, device) for key, item in batch.items()}
    if isinstance(batch, (list, tuple)):
        items = [to_device(item, device) for item in batch]
        return getattr(batch, "_make", type(batch))(items)
    return batch


def _check_reproducible(job: Job) -> None:
    if not job.module.automatic_optimization:
        raise _refusal("manual optimisation (automatic_optimization = False)")
    base = lightning_base(job.kind)
    for name in filter(_INTRUSIVE_HOOKS.fullmatch, dir(base)):
        if getattr(job.kind, name) is not getattr(base, name):
            raise _refusal(f"the hook {name}")
    for name in job.trainer:
        if not _HARMLESS_ARGUMENTS.fullmatch(name):
            raise _refusal(f"the Trainer argument {name}")


def _unpacked(configured: Any) -> tuple[list[Any], list[Any]]:
    """The optimizers and the schedulers, from any form that Lightning accepts."""
    items = list(configured) if isinstance(configured, (list, tuple)) else [configured]
    if len(items) == 2 and isinstance(items[0], (list, tuple)):
        return list(items[0]), list(items[1]) if isinstance(items[1], list) else [items[1]]
    tables = [item if isinstance(item, Mapping) else {"optimizer": item} for item in items if item]
    schedulers = [table["lr_scheduler"] for table in tables if "lr_scheduler" in table]
    return [table["optimizer"] for table in tables], schedulers


def _refusal(what: str) -> RefusalError:
    return RefusalError(
        f"is refused: a plain loop cannot reproduce {what}. "
        "Remove it, or write this variant as a function of your own."
    )
