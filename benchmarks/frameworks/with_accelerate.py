"""Hugging Face Accelerate."""

from accelerate import Accelerator, DataLoaderConfiguration
from torch import Tensor

from frameworks import copies_without_waiting, variant
from tasks import Task


@variant
def train(task: Task, device: str) -> list[Tensor]:
    loading = DataLoaderConfiguration(non_blocking=copies_without_waiting(device))
    accelerator = Accelerator(cpu=device == "cpu", dataloader_config=loading)
    network, optimizer, loader = accelerator.prepare(task.network, task.optimizer(), task.loader())
    losses = []
    for inputs, targets in loader:
        loss = task.loss(network(inputs), targets)
        optimizer.zero_grad()
        accelerator.backward(loss)
        optimizer.step()
        losses.append(loss.detach())
    return losses
