"""Defines an engine class for the plain PyTorch loop and another for the Fabric loop.

An engine holds all that differs between the two loops, like how the module reaches its device.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from ._batches import mover
from ._job import Job
from ._settings import Settings


class TorchEngine:
    def __init__(self, job: Job, settings: Settings) -> None:
        self._job, self._settings = job, settings
        self.device = torch.device(job.trial.device)
        self.to_device = mover(self.device)
        scales = settings.precision == "16-mixed"
        self.scaler = torch.amp.GradScaler(job.device_type) if scales else None

    def place_module(self) -> None:
        module = self._job.module.to(self.device)
        if self._settings.converts:
            module.to(self._settings.dtype)
        self._model = DistributedDataParallel(_Steps(module)) if self._job.distributed else None

    def through_model(self, step: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a method like `training_step` to run in the chosen precision.

        In distributed training, the wrapper also calls it through DistributedDataParallel.
        """
        model, settings = self._model, self._settings
        call = step if model is None else lambda *arguments: model(step, *arguments)
        if settings.is_mixed:
            return torch.autocast(self.device.type, settings.dtype)(call)  # type: ignore[no-any-return]
        return _with_default_dtype(settings.dtype, call) if settings.converts else call

    def no_sync(self) -> Any:
        assert self._model is not None
        return self._model.no_sync()

    def adopt(self, optimizer: Any) -> Any:
        return optimizer

    def backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        (self.scaler.scale(loss) if self.scaler else loss).backward(*args, **kwargs)

    def step(self, optimizer: Any) -> None:
        if self.scaler:
            self.scaler.step(optimizer)
            self.scaler.update()
        else:
            optimizer.step()


class FabricEngine:
    def __init__(self, job: Job, settings: Settings) -> None:
        job.check_accelerator()
        self._job = job
        package = import_module(job.packages.fabric)
        self._fabric = package.Fabric(**job.placement(), precision=settings.precision)
        self._fabric.launch()
        # Unlike Trainer, Fabric would round the batch and the loss, and so train on other numbers.
        precision = self._fabric.strategy.precision
        precision.convert_input = precision.convert_output = lambda data: data
        self.scaler = getattr(precision, "scaler", None)
        self.device = self._fabric.device
        self.to_device = self._fabric.to_device
        self.backward = self._fabric.backward
        self._settings = settings

    def place_module(self) -> None:
        if self._settings.converts:
            self._job.module.to(self._settings.dtype)  # Fabric would leave its `dtype` as it was.
        self._model = self._fabric.setup_module(_Steps(self._job.module))

    def through_model(self, step: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: self._model(step, *arguments)

    def no_sync(self) -> Any:
        return self._fabric.no_backward_sync(self._model)

    def adopt(self, optimizer: Any) -> Any:
        return self._fabric.setup_optimizers(optimizer)

    def step(self, optimizer: Any) -> None:
        optimizer.step()


class _Steps(torch.nn.Module):  # type: ignore[misc]
    """Wraps the user's module, so that methods like `training_step` are called through `forward`.

    DistributedDataParallel and Fabric intercept only calls of `forward`.
    """

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def forward(self, step: Callable[..., Any], *arguments: Any) -> Any:
        return step(*arguments)


def _with_default_dtype(dtype: Any, step: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        before = torch.get_default_dtype()
        torch.set_default_dtype(dtype)
        try:
            return step(*arguments)
        finally:
            torch.set_default_dtype(before)

    return call
