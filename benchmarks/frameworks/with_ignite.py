"""PyTorch-Ignite."""

from ignite.engine import Events, create_supervised_trainer
from torch import Tensor

from frameworks import copies_without_waiting, variant
from tasks import Task


@variant
def train(task: Task, device: str) -> list[Tensor]:
    engine = create_supervised_trainer(
        task.network.to(device),
        task.optimizer(),
        task.loss,
        device,
        non_blocking=copies_without_waiting(device),
        # By default it calls loss.item(), which on a GPU waits where the other loops do not.
        output_transform=lambda _inputs, _targets, _predictions, loss: loss.detach(),
    )
    losses = []
    engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: losses.append(engine.state.output))
    engine.run(task.loader(), max_epochs=1)
    return losses
