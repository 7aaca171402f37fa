"""One training loop per framework, each in a module of its own so that it imports no other."""

import gc
import os
from collections.abc import Callable
from functools import wraps
from itertools import count

import torch
import torch.utils.deterministic
from torch import Tensor

import tasks
from sphinx_benchparity import Trial

Train = Callable[[tasks.Task, str], list[Tensor]]

# So that every loop can reach the same losses on a GPU too.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
torch.utils.deterministic.fill_uninitialized_memory = False  # It would add a launch per tensor.


def empty_gpu_cache(device: str) -> None:
    """Lightning's Trainer does this itself, so without it only Trainer would allocate anew."""
    if device.startswith("cuda"):
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()


def copies_without_waiting(device: str) -> bool:
    """Lightning's rule for moving a batch, which the other loops follow too."""
    return device not in ("cpu", "mps")


def variant(train: Train) -> Callable[[Trial], dict[str, Tensor]]:
    """Time one epoch, and return each step's loss."""

    @wraps(train)
    def run(trial: Trial) -> dict[str, Tensor]:
        task = tasks.build(**trial.params)
        steps = len(task.loader()) - 1
        _mark_steps(task, trial, steps)
        empty_gpu_cache(trial.device)
        with trial.timed():
            trial.phase("setup")
            losses = train(task, trial.device)
        trial.count(step=steps)
        return {"loss": torch.stack(losses)}

    return run


def _mark_steps(task: tasks.Task, trial: Trial, steps: int) -> None:
    """From the first loss to the last, every framework does whole steps and no set-up."""
    loss, calls = task.loss, count()
    phases = {0: "steps", steps: "setup"}

    def marking(predictions: Tensor, targets: Tensor) -> Tensor:
        if phase := phases.get(next(calls)):
            trial.phase(phase)
        return loss(predictions, targets)

    task.loss = marking
