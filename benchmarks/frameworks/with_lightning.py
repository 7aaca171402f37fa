"""Lightning's Trainer."""

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.optim import Optimizer

from frameworks import variant
from tasks import Task


class Module(LightningModule):
    def __init__(self, task: Task, logs: bool) -> None:
        super().__init__()
        self.task, self.network, self.logs = task, task.network, logs
        self.losses: list[Tensor] = []

    def training_step(self, batch: list[Tensor]) -> Tensor:
        inputs, targets = batch
        loss = self.task.loss(self.network(inputs), targets)
        self.losses.append(loss.detach())
        if self.logs:
            self.log("train_loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> Optimizer:
        return self.task.optimizer()


@variant
def train(
    task: Task, device: str, epochs: int = 1, logs: bool = False, trainer: dict | None = None
) -> list[Tensor]:
    module = Module(task, logs)
    Trainer(
        accelerator=device,
        devices=1,
        max_epochs=epochs,
        plugins=[LightningEnvironment()],  # Ignore Slurm's variables.
        **trainer or {},
    ).fit(module, task.loader())
    return module.losses
