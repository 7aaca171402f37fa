"""Per-task metrics of a ranking model, with and without a check of their size at every step."""

import torch
from torch import Tensor

from sphinx_benchparity import Trial

LIMIT = 2**30


class WindowedLogLoss:
    """The mean log loss over the latest batches."""

    def __init__(self, window: int, device: str) -> None:
        self.sums = [torch.zeros((), device=device) for _ in range(window)]
        self.steps = 0

    def update(self, predictions: Tensor, labels: Tensor) -> None:
        loss = torch.nn.functional.binary_cross_entropy(predictions, labels)
        self.sums[self.steps % len(self.sums)] = loss
        self.steps += 1

    def compute(self) -> Tensor:
        return torch.stack(self.sums).sum() / min(self.steps, len(self.sums))


def check_size(metrics: list[WindowedLogLoss]) -> None:
    """Each call on a tensor costs little, and there is one for every tensor at every step."""
    size = 0
    for metric in metrics:
        for tensor in metric.sums:
            size += tensor.numel() * tensor.element_size()
    if size > LIMIT:
        raise MemoryError(f"the metrics hold {size} bytes")


def evaluate(trial: Trial) -> dict[str, Tensor]:
    steps, count = trial.params["steps"], trial.params["metrics"]
    predictions = torch.rand(count, trial.params["batch_size"], device=trial.device)
    labels = torch.bernoulli(predictions)
    metrics = [WindowedLogLoss(trial.params["window"], trial.device) for _ in range(count)]
    with trial.timed():
        for _ in range(steps):
            for index, metric in enumerate(metrics):
                metric.update(predictions[index], labels[index])
            if trial.params["check"]:
                check_size(metrics)
        losses = torch.stack([metric.compute() for metric in metrics])
    trial.count(step=steps)
    return {"losses": losses}
