"""One small fit, in a plain loop and under Lightning's Trainer."""

import pytorch_lightning as lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

BATCHES = DataLoader(TensorDataset(torch.ones(3200, 64), torch.ones(3200, 1)), batch_size=32)


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(64, 1)

    def training_step(self, batch):
        return torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def in_a_loop(trial):
    module = Regression()
    optimizer = module.configure_optimizers()
    for batch in BATCHES:
        optimizer.zero_grad()
        module.training_step(batch).backward()
        optimizer.step()


def under_a_trainer(trial):
    lightning.Trainer(barebones=True, max_epochs=1, accelerator="cpu").fit(Regression(), BATCHES)
