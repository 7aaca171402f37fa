"""Provides the object that a LightningModule finds at `self.trainer` when there is no Trainer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from ._batches import Batches
from ._job import Job
from ._settings import Settings, refusal

# A module's own properties of these names read them from its Trainer.
_PROPERTIES = ("current_epoch", "global_step", "global_rank", "local_rank", "logger", "loggers")


class StandIn:
    """Stands in for a Trainer, with its settings and progress. Any other attribute is refused."""

    def __init__(self, job: Job, settings: Settings) -> None:
        self._job, self._settings = job, settings
        vars(self).update(vars(settings))
        self.model = self.lightning_module = job.module
        self.datamodule = job.datamodule
        self.max_epochs = job.epochs
        self.global_rank = self.local_rank = job.trial.rank
        self.world_size = self.num_devices = job.trial.world_size
        self.num_nodes = 1
        self.is_global_zero = job.trial.rank == 0
        self.current_epoch = self.global_step = 0
        self.is_last_batch = self.should_stop = self.sanity_checking = self.testing = False
        self.progress_bar_callback = None
        self.optimizers: list[Any] = []
        self.lr_scheduler_configs: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise refusal(f"a module that uses self.trainer.{name}")

    def attach(self) -> None:
        kind = type(self._job.module)  # The job's own subclass, not the user's.
        kind.trainer = self
        kind.log = staticmethod(self._job.logbook.log)
        kind.optimizers = staticmethod(self._module_optimizers)
        for name in _PROPERTIES:
            setattr(kind, name, property(lambda _, name=name: getattr(self, name)))  # type: ignore[misc]
        if self.datamodule is not None:
            self.datamodule.trainer = self

    @cached_property
    def training_batches(self) -> Batches:
        loader = self._job.data.train_dataloader()
        batches = Batches(loader, self._settings.limit_train_batches, "train_dataloader")
        self.first_epoch: Iterator[Any] = batches.open(0)  # As early as Trainer opens it.
        return batches

    @cached_property
    def validation_batches(self) -> Batches:
        loader = self._job.data.val_dataloader()
        return Batches(loader, self._settings.limit_val_batches, "val_dataloader")

    @property
    def train_dataloader(self) -> Any:
        return self.training_batches.loader

    @property
    def num_training_batches(self) -> float:
        return self.training_batches.length

    @property
    def estimated_stepping_batches(self) -> int:
        batches, limit = self.num_training_batches, self._settings.max_steps
        if batches == math.inf:
            return limit
        steps: int = math.ceil(batches / self._settings.accumulate_grad_batches) * self.max_epochs
        return steps if limit == -1 else min(steps, limit)

    @property
    def validating(self) -> bool:
        return self._job.logbook.phase == "validation"

    @property
    def training(self) -> bool:
        return not self.validating

    @property
    def callback_metrics(self) -> dict[str, Any]:
        values = self._job.logbook.values.items()
        return {name: torch.as_tensor(value) for name, value in values if value is not None}

    @property
    def default_root_dir(self) -> str:
        return str(self._job.trainer_arguments.get("default_root_dir", self._job.folder))

    @property
    def log_dir(self) -> str:
        return str(self.logger.log_dir) if self.logger else self.default_root_dir

    @cached_property
    def logger(self) -> Any:
        """Return the logger that Trainer would make. It is made only if the module asks for it."""
        arguments = self._job.trainer_arguments
        if arguments.get("barebones") or arguments.get("logger") is False:
            return None
        has_tensorboard = find_spec("tensorboard") or find_spec("tensorboardX")
        name = "TensorBoardLogger" if has_tensorboard else "CSVLogger"
        self._job.trial.note(logger=f"{name}, for the module's own calls")
        loggers = import_module(f"{self._job.packages.trainer}.loggers")
        return getattr(loggers, name)(self.default_root_dir)

    @property
    def loggers(self) -> list[Any]:
        return [self.logger] if self.logger else []

    def close_logger(self) -> None:
        if logger := vars(self).get("logger"):
            logger.finalize("success")

    def _module_optimizers(self, use_pl_optimizer: bool = True) -> Any:
        return self.optimizers[0] if len(self.optimizers) == 1 else self.optimizers
