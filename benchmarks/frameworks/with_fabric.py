"""Lightning Fabric."""

from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment
from torch import Tensor

from frameworks import variant
from tasks import Task


@variant
def train(task: Task, device: str) -> list[Tensor]:
    fabric = Fabric(accelerator=device, devices=1, plugins=[LightningEnvironment()])
    network, optimizer = fabric.setup(task.network, task.optimizer())
    losses = []
    for inputs, targets in fabric.setup_dataloaders(task.loader()):
        loss = task.loss(network(inputs), targets)
        optimizer.zero_grad()
        fabric.backward(loss)
        optimizer.step()
        losses.append(loss.detach())
    return losses
