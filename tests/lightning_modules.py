"""LightningModules for the tests of `loops`."""

SOURCE = """
import os, torch
from {package} import LightningModule
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

class Model(LightningModule):
    def __init__(self, kind="plain"):
        super().__init__()
        self.save_hyperparameters()
        self.automatic_optimization = kind != "manual"
        self.net = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 1))
        self.data = TensorDataset(torch.randn(32, 4), torch.randn(32, 1))

    def prepare_data(self):
        with open("prepared", "a") as file:
            file.write(os.environ.get("RANK", "0"))

    def training_step(self, batch, batch_idx):
        loss = torch.nn.functional.mse_loss(self.net(batch[0]), batch[1])
        self.log("loss", loss, prog_bar=True)
        if self.hparams.kind == "nosy":
            self.trainer.max_epochs
        return dict(loss=loss)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.1)
        if self.hparams.kind == "scheduled":
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1)]
        return optimizer

    def train_dataloader(self):
        generator = torch.Generator().manual_seed(1) if self.hparams.kind == "seeded" else None
        workers = 2 * (self.hparams.kind == "workers")
        return DataLoader(self.data, 8, shuffle=True, generator=generator, num_workers=workers)
"""


def declare_loops(project, keys="", package="pytorch_lightning"):
    project.write("benchmarks/model.py", SOURCE.format(package=package))
    keys += '\nblocks = 2\nrounds = 1\nthreads = 1\nparams = { module = "model:Model", epochs = 3 }'
    loops = ("pytorch", "lightning", "fabric")
    project.declare(keys, **{name: f"sphinx_benchparity.loops:{name}" for name in loops})
