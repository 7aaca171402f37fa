"""A plain loop."""

from torch import Tensor

from frameworks import variant
from tasks import Task


@variant
def train(task: Task, device: str) -> list[Tensor]:
    network, optimizer = task.network.to(device), task.optimizer()
    losses = []
    for inputs, targets in task.loader():
        loss = task.loss(network(inputs.to(device)), targets.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return losses
