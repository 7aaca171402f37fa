"""Runs a LightningModule's validation in the loops that have no Trainer."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from ._job import Job
from ._modules import own_hook
from ._recorder import takes_index
from ._stand_in import StandIn


class Validation:
    def __init__(
        self, job: Job, trainer: StandIn, engine: Any, transfers: list[Callable[[Any], Any]]
    ) -> None:
        self._job, self._trainer, self._transfers = job, trainer, transfers
        self._step = engine.through_model(job.module.validation_step)
        self._takes_index = takes_index(job.module.validation_step)
        self._batches = trainer.validation_batches

    def is_due(self, index: int) -> bool:
        """Return whether to validate after the training batch with this index."""
        trainer, interval = self._trainer, self._trainer.val_check_interval
        if (trainer.current_epoch + 1) % trainer.check_val_every_n_epoch:
            return False
        if trainer.should_stop:
            return True
        if isinstance(interval, float):
            if trainer.num_training_batches == math.inf:
                return trainer.is_last_batch
            interval = int(trainer.num_training_batches * interval)
        return bool((index + 1) % max(interval, 1) == 0)

    def run(self, keep_gradients: bool) -> None:
        job, module = self._job, self._job.module
        if not self._batches.length:
            return
        job.begin_validation()
        if not keep_gradients:
            module.on_validation_model_zero_grad()
        modes = [(part, part.training) for part in module.modules()]
        with torch.no_grad():
            self._epoch()
        job.end_validation()
        if own_hook(module, "on_validation_model_train"):
            module.on_validation_model_train()
        else:
            for part, training in modes:
                part.training = training

    def _epoch(self) -> None:
        module, logbook = self._job.module, self._job.logbook
        batches = self._batches.open(self._trainer.current_epoch)
        module.on_validation_model_eval()
        module.on_validation_start()
        module.on_validation_epoch_start()
        for index, batch, _ in batches:
            for transfer in self._transfers:
                batch = transfer(batch)
            module.on_validation_batch_start(batch, index)
            output = self._step(batch, index) if self._takes_index else self._step(batch)
            module.on_validation_batch_end(output, batch, index)
        logbook.reduce()
        module.on_validation_epoch_end()
        logbook.end_epoch()
        module.on_validation_end()
