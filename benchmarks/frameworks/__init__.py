"""One training loop per framework, each in a module of its own so that it imports no other."""

import gc
import os
from collections.abc import Callable
from contextlib import chdir
from functools import wraps
from itertools import count
from tempfile import TemporaryDirectory

import torch
import torch.utils.deterministic
from torch import Tensor

import tasks
from sphinx_benchparity import Trial

Train = Callable[..., list[Tensor]]  # It takes a task, a device and any of these options.
OPTIONS = ("epochs", "logs", "trainer")
WARM_UP_STEPS = 10
MOST_WEIGHTS = 10_000  # That are compared, of each tensor.

# So that every loop can reach the same losses on a GPU too.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
torch.utils.deterministic.fill_uninitialized_memory = False  # It would add a launch per tensor.


def _empty_gpu_cache(device: str) -> None:
    """Lightning's Trainer does this itself, so without it only Trainer would allocate anew."""
    if device.startswith("cuda"):
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()


def copies_without_waiting(device: str) -> bool:
    """Lightning's rule for moving a batch, which the other loops follow too."""
    return device not in ("cpu", "mps")


def variant(train: Train) -> Callable[[Trial], dict[str, Tensor]]:
    """Time one fit, and return each step's loss and the trained weights."""

    @wraps(train)
    def run(trial: Trial) -> dict[str, Tensor]:
        options = {key: trial.params.pop(key) for key in OPTIONS if key in trial.params}
        task, epochs = _task(trial), options.get("epochs", 1)
        steps = epochs * len(task.loader()) - 1
        _mark_steps(task, trial, steps)
        _empty_gpu_cache(trial.device)
        with TemporaryDirectory() as for_logs, chdir(for_logs), trial.timed():
            trial.phase("setup")
            losses = train(task, trial.device, **options)
        trial.count(step=steps, epoch=epochs)
        tensors = (each.flatten() for each in task.network.state_dict().values())
        weights = [each[:: 1 + len(each) // MOST_WEIGHTS].float().cpu() for each in tensors]
        return {"loss": torch.stack(losses), "weights": torch.cat(weights)}

    return run


def _task(trial: Trial) -> tasks.Task:
    in_bf16 = trial.params.pop("bf16", False)
    if in_bf16 and not trial.device.startswith("cuda") and not trial.params.get("tiny"):
        trial.skip("ResNet-50 and the GPT are sized for a GPU")
    task = tasks.build(**trial.params)
    if trial.warmup:
        task.examples.length = min(len(task.examples), WARM_UP_STEPS * task.batch_size)
    if in_bf16:  # Inside the model, so that every framework casts alike.
        autocast = torch.autocast(trial.device, torch.bfloat16)
        task.network.forward, task.loss = autocast(task.network.forward), autocast(task.loss)
    return task


def _mark_steps(task: tasks.Task, trial: Trial, steps: int) -> None:
    """From the first loss to the last, every framework does whole steps and no set-up."""
    loss, calls = task.loss, count()
    phases = {0: "steps", steps: "setup"}

    def marking(predictions: Tensor, targets: Tensor) -> Tensor:
        if phase := phases.get(next(calls)):
            trial.phase(phase)
        return loss(predictions, targets)

    task.loss = marking
