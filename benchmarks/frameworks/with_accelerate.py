"""Hugging Face Accelerate."""

from accelerate import Accelerator
from torch import Tensor

from frameworks import variant
from tasks import Task


@variant
def train(task: Task, device: str) -> list[Tensor]:
    accelerator = Accelerator(cpu=device == "cpu")
    network, optimizer, loader = accelerator.prepare(task.network, task.optimizer(), task.loader())
    losses = []
    for inputs, targets in loader:
        loss = task.loss(network(inputs), targets)
        optimizer.zero_grad()
        accelerator.backward(loss)
        optimizer.step()
        losses.append(loss.detach())
    return losses
