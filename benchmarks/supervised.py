"""Any of the tasks as a LightningModule, for `sphinx_benchparity.loops`."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.utils.data import DataLoader

import tasks


class Supervised(LightningModule):
    def __init__(self, ranks: int = 1, **settings: Any) -> None:
        super().__init__()
        self.task = tasks.build(**settings)
        self.network = self.task.network
        self.ranks = ranks

    def training_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
        inputs, targets = batch
        return self.task.loss(self.network(inputs), targets)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.task.optimizer()

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        return self.task.loader(self.ranks)
