"""Any of the tasks as a LightningModule, for `sphinx_benchparity.loops`."""

from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.utils.data import DataLoader

import tasks

VALIDATION_BATCHES = 40


class Supervised(LightningModule):
    def __init__(self, ranks: int = 1, logs: bool = False, **settings: Any) -> None:
        super().__init__()
        self.task = tasks.build(**settings)
        self.network = self.task.network
        self.ranks, self.logs = ranks, logs

    def training_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
        return self._loss("train_loss", batch)

    def validation_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
        return self._loss("val_loss", batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.task.optimizer()

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        return self.task.loader(self.ranks)

    def val_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        """Examples from the training set, since only the cost of validating is of interest."""
        examples, length = self.task.examples, VALIDATION_BATCHES * self.task.batch_size
        some = tasks.Examples(examples.inputs, examples.targets, length)
        return replace(self.task, examples=some).loader(self.ranks)

    def _loss(self, name: str, batch: list[Tensor]) -> Tensor:
        inputs, targets = batch
        loss = self.task.loss(self.network(inputs), targets)
        if self.logs:
            self.log(name, loss, prog_bar=True)
        return loss
