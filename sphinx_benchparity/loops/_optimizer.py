"""Steps the optimizer in the loops without a Trainer. An unused hook or setting costs one `if`."""

from __future__ import annotations

from typing import Any

import torch

from ._job import Job
from ._modules import own_hook
from ._schedulers import unpacked
from ._settings import Settings, refusal
from ._stand_in import StandIn


class Optimizer:
    """Wraps the module's optimizer, adding gradient accumulation, clipping and their hooks."""

    def __init__(self, job: Job, settings: Settings, trainer: StandIn, engine: Any) -> None:
        self._module = module = job.module
        self._settings, self._trainer, self._engine = settings, trainer, engine
        self.index = 0  # The batch's index. The loop keeps this and `accumulating` up to date.
        self.accumulating = False
        self._before_zero_grad = own_hook(module, "on_before_zero_grad")
        self._own_zero_grad = own_hook(module, "optimizer_zero_grad")
        self._before_backward = own_hook(module, "on_before_backward")
        self._own_backward = own_hook(module, "backward")
        self._after_backward = own_hook(module, "on_after_backward")
        self._before_step = own_hook(module, "on_before_optimizer_step")
        self._clips = settings.gradient_clip_val or own_hook(module, "configure_gradient_clipping")
        type(module).clip_gradients = staticmethod(self._clip)
        # LightningModule.manual_backward calls `self.trainer.strategy.backward`.
        vars(trainer)["strategy"] = _Strategy(self._backward)

        optimizers, trainer.lr_scheduler_configs = unpacked(module.configure_optimizers())
        if not optimizers or (job.automatic and len(optimizers) > 1):
            raise refusal(f"configure_optimizers with {len(optimizers)} optimizers")
        if job.automatic and isinstance(optimizers[0], torch.optim.LBFGS):
            raise refusal("LBFGS, which calls the training step itself")
        trainer.optimizers = [engine.adopt(optimizer) for optimizer in optimizers]
        self._bare, self._adopted = optimizers[0], trainer.optimizers[0]
        if not job.automatic:
            for optimizer in optimizers:
                self._follow_manual_steps(optimizer)

    def zero_grad(self) -> None:
        if self.index % self._settings.accumulate_grad_batches:
            return
        if self._before_zero_grad:
            self._before_zero_grad(self._bare)
        if self._own_zero_grad:
            self._own_zero_grad(self._trainer.current_epoch, self.index, self._bare)
        else:
            self._adopted.zero_grad()

    def backward(self, loss: Any) -> None:
        if loss is not None:
            self._backward(loss)
        elif self._engine.scaler:
            raise refusal("a training_step that returns None under 16-mixed")

    def step(self) -> None:
        if self.accumulating:
            return
        if self._engine.scaler and (self._before_step or self._clips):
            self._engine.scaler.unscale_(self._bare)
        if self._before_step:
            self._before_step(self._bare)
        if self._clips:
            limit, kind = self._settings.gradient_clip_val, self._settings.gradient_clip_algorithm
            self._module.configure_gradient_clipping(
                self._bare, gradient_clip_val=limit, gradient_clip_algorithm=kind
            )
        self._engine.step(self._adopted)
        self._trainer.global_step += 1

    def _backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        if self._before_backward:
            self._before_backward(loss)
        (self._own_backward or self._engine.backward)(loss, *args, **kwargs)
        if self._after_backward:
            self._after_backward()

    def _clip(
        self,
        optimizer: Any,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        limit = gradient_clip_val or self._settings.gradient_clip_val or 0
        algorithm = gradient_clip_algorithm or self._settings.gradient_clip_algorithm
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        if limit > 0 and algorithm == "value":
            torch.nn.utils.clip_grad_value_(weights, limit)
        elif limit > 0:
            torch.nn.utils.clip_grad_norm_(weights, limit)

    def _follow_manual_steps(self, optimizer: Any) -> None:
        def count(*_: Any) -> None:
            self._trainer.global_step += 1

        def call_hook(*_: Any) -> None:
            self._before_step(optimizer)

        optimizer.register_step_post_hook(count)
        if self._before_step:
            optimizer.register_step_pre_hook(call_hook)


class _Strategy:
    def __init__(self, backward: Any) -> None:
        self._backward = backward

    def __getattr__(self, name: str) -> Any:
        raise refusal(f"a module that uses self.trainer.strategy.{name}")

    def backward(self, loss: Any, _optimizer: Any, *args: Any, **kwargs: Any) -> None:
        self._backward(loss, *args, **kwargs)
