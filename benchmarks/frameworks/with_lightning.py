"""Lightning's Trainer, without the logging and checkpoints that the others lack."""

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.optim import Optimizer

from frameworks import variant
from tasks import Task


class Module(LightningModule):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.network = task, task.network
        self.losses: list[Tensor] = []

    def training_step(self, batch: list[Tensor]) -> Tensor:
        inputs, targets = batch
        loss = self.task.loss(self.network(inputs), targets)
        self.losses.append(loss.detach())
        return loss

    def configure_optimizers(self) -> Optimizer:
        return self.task.optimizer()


@variant
def train(task: Task, device: str) -> list[Tensor]:
    module = Module(task)
    trainer = Trainer(
        accelerator=device,
        devices=1,
        max_epochs=1,
        barebones=True,
        plugins=[LightningEnvironment()],  # Or Slurm's variables take over.
    )
    trainer.fit(module, task.loader())
    return module.losses
