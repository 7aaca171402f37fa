"""One training loop per framework, each in a module of its own so that it imports no other."""

import os
from collections.abc import Callable
from functools import wraps

import torch
from torch import Tensor

import tasks
from sphinx_benchparity import Trial

Train = Callable[[tasks.Task, str], list[Tensor]]

# So that every loop can reach the same losses on a GPU too.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True, warn_only=True)


def variant(train: Train) -> Callable[[Trial], dict[str, Tensor]]:
    """Time one epoch, with the framework's own set-up, and return each step's loss."""

    @wraps(train)
    def run(trial: Trial) -> dict[str, Tensor]:
        task = tasks.build(**trial.params)
        with trial.timed():
            losses = train(task, trial.device)
        trial.count(step=len(losses))
        return {"loss": torch.stack(losses)}

    return run
