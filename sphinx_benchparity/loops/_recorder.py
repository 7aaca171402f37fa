"""Counts a module's steps and keeps its losses, in the same way under all three loops."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import wraps
from typing import Any

import torch

from ._logbook import Logbook
from ._modules import lightning_base

_MOST_VALUES = 100_000  # Compared per trial; a larger model is sampled at even steps.


class Recorder:
    def __init__(self, module: Any, logbook: Logbook, validates: bool) -> None:
        self.steps = 0
        self.validation_steps = 0
        self._module = module
        self._logbook = logbook
        self._losses: list[Any] = []
        self._manual_losses: list[Any] = []
        self._watch_training()
        self._watch_manual_backward()
        if validates:
            self._watch_validation()
        else:
            type(module).validation_step = lightning_base(type(module)).validation_step

    def outputs(self) -> dict[str, Any]:
        outputs = {}
        if losses := self._losses or self._manual_losses:
            outputs["loss"] = torch.cat([loss.flatten() for loss in losses]).cpu()
        weights = [weight.detach().flatten() for weight in self._module.parameters()]
        stride = 1 + sum(map(len, weights)) // _MOST_VALUES
        outputs["weights"] = torch.cat([weight[::stride].cpu() for weight in weights])
        if buffers := [buffer.detach().to_dense().flatten() for buffer in self._module.buffers()]:
            # Each has an equal share, so that a large mask does not crowd out running statistics.
            share = 1 + _MOST_VALUES // len(buffers)
            outputs["buffers"] = torch.cat([b[:: 1 + len(b) // share].cpu() for b in buffers])
        return outputs

    def _watch_manual_backward(self) -> None:
        """Wrap the module's `manual_backward` to keep each loss that it is given.

        Under manual optimisation, `training_step` often returns no loss.
        """
        backward = self._module.manual_backward

        def manual_backward(_: Any, loss: Any, *args: Any, **kwargs: Any) -> None:
            self._manual_losses.append(loss.detach())
            backward(loss, *args, **kwargs)

        type(self._module).manual_backward = manual_backward

    def _watch_training(self) -> None:
        step = self._module.training_step
        vars(self._module).pop("training_step", None)  # The constructor may have chosen one.
        with_index = takes_index(step)

        def training_step(_: Any, batch: Any, batch_idx: Any = ..., *args: Any, **keys: Any) -> Any:
            if self._logbook.phase != "steps":  # The module calls it itself, as in validation_step.
                index = () if batch_idx is ... else (batch_idx,)
                return step(batch, *index, *args, **keys)
            self._logbook.batch = batch
            output = step(batch, batch_idx) if with_index else step(batch)
            self.steps += 1
            if (loss := loss_of(output)) is not None:
                self._losses.append(loss.detach())
            return output

        type(self._module).training_step = training_step

    def _watch_validation(self) -> None:
        step = self._module.validation_step
        vars(self._module).pop("validation_step", None)

        @wraps(getattr(step, "__func__", step))  # Trainer reads the signature.
        def validation_step(_: Any, batch: Any, *indices: int) -> Any:
            self._logbook.batch = batch
            if self._logbook.phase == "validation":  # A sanity check is part of the start-up.
                self.validation_steps += 1
            return step(batch, *indices)

        type(self._module).validation_step = validation_step


def loss_of(output: Any) -> Any:
    if isinstance(output, torch.Tensor):
        return output
    return output.get("loss") if isinstance(output, Mapping) else None


def takes_index(step: Any) -> bool:
    try:
        inspect.signature(step).bind("batch", "index")
    except TypeError:
        return False
    return True
