"""Replace this with your own LightningModule. Its train_dataloader supplies the data."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

try:
    from lightning import LightningModule
except ImportError:
    from pytorch_lightning import LightningModule


class Classifier(LightningModule):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))
        self.examples = TensorDataset(torch.randn(1024, 64), torch.randint(10, (1024,)))

    def training_step(self, batch, batch_idx):
        inputs, labels = batch
        return nn.functional.cross_entropy(self.layers(inputs), labels)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())

    def train_dataloader(self):
        return DataLoader(self.examples, batch_size=64, shuffle=True)
