"""A plain loop."""

from torch import Tensor

from frameworks import variant
from tasks import Task


@variant
def train(task: Task, device: str, epochs: int = 1) -> list[Tensor]:
    model = task.network.to(device)
    optimizer, loader, losses = task.optimizer(), task.loader(), []
    non_blocking = device not in ("cpu", "mps")  # As Lightning moves a batch.
    for _ in range(epochs):
        for inputs, targets in loader:
            inputs = inputs.to(device, non_blocking=non_blocking)
            targets = targets.to(device, non_blocking=non_blocking)
            loss = task.loss(model(inputs), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    return losses
