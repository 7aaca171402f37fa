"""What the three loops share: the user's module, its settings, and what it produced."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

import torch

from ..worker.trial import RefusalError, Trial
from ._modules import lightning_base, module_class, packages_of
from ._sharding import sharded

_MOST_WEIGHTS = 100_000  # Compared per trial; a larger model is sampled at even steps.
_SET_BY_US = {
    "max_epochs": "params.epochs",
    "accelerator": "device",
    **dict.fromkeys(["devices", "strategy", "num_nodes", "use_distributed_sampler"], "ranks"),
}


class Job:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        arguments = dict(trial.params)
        self.kind = module_class(arguments.pop("module", None))
        self.packages = packages_of(self.kind)
        self.epochs = arguments.pop("epochs", 1)
        self.trainer = arguments.pop("trainer", {})
        self._check_settings()
        self.deterministic = self.trainer.get("deterministic", "warn")
        self.distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self._losses: list[Any] = []
        self._choose_kernels()
        accepted = inspect.signature(self.kind).parameters
        for swept in {"ranks", "threads"} - set(accepted):
            arguments.pop(swept, None)
        torch.manual_seed(trial.seed)  # Importing the module may have drawn numbers.
        self.module = self.kind(**arguments)
        self.module.__class__ = _instrumented(self.kind)
        self.module._benchparity = _Recorder(self._losses, trial.seed, self.distributed)

    @property
    def steps(self) -> int:
        return len(self._losses)

    def placement(self) -> dict[str, Any]:
        """Arguments for Trainer and Fabric."""
        environments = import_module(f"{self.packages.fabric}.plugins.environments")
        return {
            "accelerator": self.trial.device.partition(":")[0],
            "devices": self.trial.world_size,
            "strategy": "ddp" if self.distributed else "auto",
            "plugins": [environments.LightningEnvironment()],  # Or Slurm's variables take over.
        }

    @staticmethod
    def loss_of(output: Any) -> Any:
        if output is None:
            raise RefusalError("a plain loop cannot skip a batch: training_step returned None.")
        return output["loss"] if isinstance(output, Mapping) else output

    def outputs(self, stopped_early: bool = False) -> dict[str, Any]:
        if not self._losses:
            raise RefusalError("trained on no batch. Check train_dataloader.")
        epochs = {} if stopped_early else {"epoch": self.epochs}
        self.trial.count(**epochs, step=self.steps)
        weights = [weight.detach().flatten() for weight in self.module.parameters()]
        stride = 1 + sum(map(len, weights)) // _MOST_WEIGHTS
        return {
            "loss": torch.stack(self._losses).cpu(),
            "weights": torch.cat([weight[::stride].cpu() for weight in weights]),
        }

    def _check_settings(self) -> None:
        if type(self.epochs) is not int or self.epochs < 1:
            raise RefusalError(f"has epochs = {self.epochs!r}. Give a whole number from 1 up.")
        if not isinstance(self.trainer, dict):
            raise RefusalError("needs params.trainer to be a table, like { barebones = true }.")
        if "plugins" in self.trainer:
            raise RefusalError(
                "sets the Trainer's plugins, which a plain loop cannot reproduce. "
                "Remove them, or write this variant as a function of your own."
            )
        if name := min(self.trainer.keys() & _SET_BY_US.keys(), default=None):
            raise RefusalError(
                f"sets the Trainer's {name}, which all variants share. Use {_SET_BY_US[name]}."
            )

    def _choose_kernels(self) -> None:
        """As Trainer does, for the loops that have none."""
        if self.deterministic:
            os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        warn_only = self.deterministic == "warn"
        torch.use_deterministic_algorithms(bool(self.deterministic), warn_only=warn_only)
        torch.backends.cudnn.benchmark = bool(self.trainer.get("benchmark"))


class _Recorder(NamedTuple):
    losses: list[Any]
    seed: int
    distributed: bool


def preload(params: dict[str, Any]) -> None:
    """Called in the launcher, so that no worker has to import Lightning."""
    if "module" in params:
        module_class(params["module"])
    torch.use_deterministic_algorithms(False)  # Its first call imports the compiler.


def _instrumented(kind: Any) -> Any:
    """A subclass that keeps each loss, trains only, and gives each rank its share of the data."""
    takes_index = len(inspect.signature(kind.training_step).parameters) > 2

    def training_step(self: Any, batch: Any, batch_idx: int) -> Any:
        output = kind.training_step(self, *((batch, batch_idx) if takes_index else (batch,)))
        if output is not None:
            self._benchparity.losses.append(Job.loss_of(output).detach())
        return output

    def train_dataloader(self: Any) -> Any:
        loader = kind.train_dataloader(self)
        return sharded(loader, self._benchparity.seed) if self._benchparity.distributed else loader

    base = lightning_base(kind)
    members = {
        "training_step": training_step,
        "train_dataloader": train_dataloader,
        "validation_step": base.validation_step,
        "val_dataloader": base.val_dataloader,
    }
    return type(kind.__name__, (kind,), members)
