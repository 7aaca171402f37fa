"""A plain loop."""

from torch import Tensor

from frameworks import copies_without_waiting, variant
from tasks import Task


@variant
def train(task: Task, device: str) -> list[Tensor]:
    network, optimizer = task.network.to(device), task.optimizer()
    losses = []
    non_blocking = copies_without_waiting(device)
    for batch in task.loader():
        inputs, targets = (each.to(device, non_blocking=non_blocking) for each in batch)
        loss = task.loss(network(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return losses
