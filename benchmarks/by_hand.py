"""A loop for one task and nothing else, which the ready plain loop is held to."""

import torch
from torch import Tensor

import tasks
from frameworks import copies_without_waiting, empty_gpu_cache  # It also asks for determinism.
from sphinx_benchparity import Trial


def train(trial: Trial) -> dict[str, Tensor]:
    task, device = tasks.build(**trial.params), trial.device
    non_blocking = copies_without_waiting(device)
    losses = []
    empty_gpu_cache(device)
    with trial.timed():
        network, optimizer = task.network.to(device), task.optimizer()
        for inputs, targets in task.loader():
            inputs = inputs.to(device, non_blocking=non_blocking)
            targets = targets.to(device, non_blocking=non_blocking)
            loss = task.loss(network(inputs), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    trial.note(validation="left out")  # As the ready loop notes it.
    trial.count(epoch=1, step=len(losses))
    return {
        "loss": torch.stack(losses),
        # The ready loops compare about 100,000 weights, which here is every other one.
        "weights": torch.cat([each.detach().flatten()[::2] for each in network.parameters()]),
        "buffers": torch.cat([each.flatten() for each in network.buffers()]),
    }
