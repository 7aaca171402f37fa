"""Builds the user's module and data, and collects the outputs, for all three training loops."""

from __future__ import annotations

import gc
import inspect
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch

from ..worker.trial import RefusalError, Trial
from ._callbacks import take_callbacks
from ._determinism import choose_kernels
from ._logbook import Logbook
from ._modules import lightning_base, named_class, own_hook, own_subclass, packages_of
from ._recorder import Recorder
from ._settings import check_shared
from ._sharding import sharded


class Job:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        arguments = dict(trial.params)
        kind = named_class("module", arguments.pop("module", None))
        self.packages = packages_of(kind)
        self.epochs = arguments.pop("epochs", 1)
        self.trainer_arguments = arguments.pop("trainer", {})
        check_shared(self.epochs, self.trainer_arguments)
        self.validates = _take_validation(arguments, kind)
        self.distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self.device_type = trial.device.partition(":")[0]
        if self.distributed and self.device_type == "mps":
            trial.skip('Lightning has no DDP on mps. With ranks, set device = "cpu"')
        self.deterministic = choose_kernels(self.trainer_arguments, trial.device)
        if "precision" in self.trainer_arguments:
            # Some versions of Trainer turn this cache off, and it changes how gradients round.
            torch.set_autocast_cache_enabled(False)

        self.callbacks = take_callbacks(arguments, kind)
        if self.callbacks:
            trial.note(callbacks="not run")  # Replaced if a Trainer takes the callbacks.

        _seed(trial.seed)  # Importing the module, or making a callback, may have drawn numbers.
        self.datamodule = self._take_datamodule(arguments, kind)
        for swept in {"ranks", "threads"} - _parameters(kind):
            arguments.pop(swept, None)
        self.module = kind(**arguments)
        self.data = self.module if self.datamodule is None else self.datamodule
        self._check_methods()
        self.automatic: bool = self.module.automatic_optimization

        self.logbook = Logbook(self.distributed)
        own_subclass(self.module)
        if self.datamodule is not None:
            own_subclass(self.datamodule)
        self.recorder = Recorder(self.module, self.logbook, self.validates)
        self._wrap_loaders()

    @contextmanager
    def timed(self) -> Iterator[None]:
        if self.device_type == "cuda":
            _empty_gpu_cache()
        with tempfile.TemporaryDirectory() as self.folder, self.trial.timed():
            self.begin("startup")
            yield

    def begin(self, phase: str) -> None:
        self.logbook.phase = phase
        self.trial.phase(phase)

    def begin_validation(self) -> None:
        self._interrupted = self.logbook.phase
        self.begin("validation")

    def end_validation(self) -> None:
        self.begin(self._interrupted)

    def check_accelerator(self) -> None:
        """Skip the variant if the installed Lightning has no accelerator for the trial's device."""
        if self.device_type in ("cpu", "cuda", "mps"):
            return
        registry = import_module(f"{self.packages.trainer}.accelerators").AcceleratorRegistry
        if self.device_type not in registry:
            self.trial.skip(f"Lightning has no accelerator for {self.device_type}")

    def placement(self) -> dict[str, Any]:
        """Return the arguments that choose the devices and the strategy, for Trainer and Fabric."""
        environments = import_module(f"{self.packages.fabric}.plugins.environments")
        index = self.trial.device.partition(":")[2]
        return {
            "accelerator": self.device_type,
            "devices": [int(index)] if index and not self.distributed else self.trial.world_size,
            "strategy": "ddp" if self.distributed else "auto",
            "plugins": [environments.LightningEnvironment()],  # Ignore Slurm's variables.
        }

    def outputs(self, trainer: Any) -> dict[str, Any]:
        steps = self.recorder.steps
        if not steps:
            raise RefusalError("trained on no batch. Check train_dataloader.")
        stopped = trainer.should_stop or 0 <= trainer.max_steps <= trainer.global_step
        if not (stopped and steps < self.epochs * trainer.num_training_batches):
            self.trial.count(epoch=self.epochs)
        self.trial.count(step=steps, val_step=self.recorder.validation_steps)
        return self.recorder.outputs()

    def _take_datamodule(self, arguments: dict[str, Any], module: Any) -> Any:
        if "datamodule" not in arguments or "datamodule" in _parameters(module):
            return None
        kind = named_class("datamodule", arguments.pop("datamodule"))
        if packages_of(kind) != self.packages:
            raise RefusalError(
                f"has a module from {self.packages.trainer} and a datamodule from "
                f"{packages_of(kind).trainer}. Import both from one package."
            )
        data = arguments.pop("data", {})
        if not isinstance(data, dict):
            raise RefusalError("needs params.data to be a table, like { batch_size = 32 }.")
        return kind(**data)

    def _check_methods(self) -> None:
        needed = [(self.module, "training_step"), (self.module, "configure_optimizers")]
        needed.append((self.data, "train_dataloader"))
        validation = [(self.module, "validation_step"), (self.data, "val_dataloader")]
        for owner, name in needed + (validation if self.validates else []):
            if not own_hook(owner, name):
                no_data = owner is self.module and name.endswith("_dataloader")
                other_way = ", or params.datamodule to name its data" if no_data else ""
                raise RefusalError(f"needs {type(owner).__name__} to define {name}{other_way}.")
        if "dataloader_iter" in inspect.signature(self.module.training_step).parameters:
            raise RefusalError(
                "cannot use a training_step that takes dataloader_iter. Take a batch."
            )
        if not self.validates and all(own_hook(owner, name) for owner, name in validation):
            self.trial.note(validation="left out")

    def _wrap_loaders(self) -> None:
        training, validation = self.data.train_dataloader, self.data.val_dataloader

        def share(loader: Any) -> Any:
            return sharded(loader, self.trial.seed) if self.distributed else loader

        def val_dataloader(_: Any) -> Any:
            # Trainer calls this at another point if it makes a sanity check. So that the random
            # numbers of training do not depend on that, this call has a stream of its own.
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(self.trial.seed + 1)
                return share(validation())

        kind = type(self.data)
        kind.train_dataloader = lambda _: share(training())
        unused = lightning_base(kind).val_dataloader
        kind.val_dataloader = val_dataloader if self.validates else unused


def preload(params: dict[str, Any]) -> None:
    """Import the user's classes in the launcher, so that no worker has to import Lightning."""
    if "module" in params:
        kind = named_class("module", params["module"])
        if "datamodule" in params and "datamodule" not in _parameters(kind):
            named_class("datamodule", params["datamodule"])
    torch.use_deterministic_algorithms(False)  # Its first call imports the compiler.


def _empty_gpu_cache() -> None:
    """Free the GPU's cached memory, so that each trial allocates anew, as a training script does.

    Trainer empties the cache itself. Without this, the plain loop and the Fabric loop would reuse
    the previous trial's memory, and Trainer would not.
    """
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()


def _take_validation(arguments: dict[str, Any], module: Any) -> bool:
    if "validation" in _parameters(module):
        return arguments.get("validation") is True
    wanted = arguments.pop("validation", False)
    if not isinstance(wanted, bool):
        raise RefusalError(f"has validation = {wanted!r}. Give true or false.")
    return wanted


def _parameters(kind: Any) -> set[str]:
    return set(inspect.signature(kind).parameters)


def _seed(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    torch.manual_seed(seed)
