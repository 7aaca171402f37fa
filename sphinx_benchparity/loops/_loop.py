"""Runs training epochs without Lightning's Trainer.

Hooks, schedulers and validation are called in the same order as under a Trainer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from ._batches import converter
from ._job import Job
from ._modules import own_hook
from ._optimizer import Optimizer
from ._recorder import loss_of
from ._settings import Settings, read_settings, refusal
from ._stand_in import StandIn
from ._validation import Validation


class Loop:
    def __init__(self, job: Job, engine_class: Callable[[Job, Settings], Any]) -> None:
        self._job, self._module, self._engine_class = job, job.module, engine_class
        self._settings = read_settings(job.trainer_arguments, job.device_type)
        _check_reproducible(job, self._settings)
        self.trainer = StandIn(job, self._settings)
        self.trainer.attach()
        self._owners = [each for each in (job.datamodule, job.module) if each is not None]
        self._validation: Validation | None = None
        self._batch_start = own_hook(job.module, "on_train_batch_start")
        self._batch_end = own_hook(job.module, "on_train_batch_end")
        self._output: Any = None

    def __enter__(self) -> Optimizer:
        job = self._job
        self._engine = self._engine_class(job, self._settings)
        if job.trial.rank == 0:  # As Trainer does, so that downloads do not race.
            for owner in self._owners:
                owner.prepare_data()
        if job.distributed:
            torch.distributed.barrier()
        for owner in self._owners:
            owner.setup("fit")
        self._module.configure_model()
        self._engine.place_module()
        self._step = self._engine.through_model(self._module.training_step)
        self._transfers = self._choose_transfers()
        self._optimizer = Optimizer(job, self._settings, self.trainer, self._engine)
        if job.validates and self._settings.limit_val_batches:
            self._validation = Validation(job, self.trainer, self._engine, self._transfers)
        self._module.on_fit_start()
        return self._optimizer

    def __exit__(self, _kind: object, error: object, _traceback: object) -> None:
        if isinstance(error, AttributeError) and "toggle_model" in str(error):
            raise refusal("an optimizer's toggle_model")
        if isinstance(error, RuntimeError) and "not attached to a `Trainer`" in str(error):
            raise refusal("a LightningModule inside another that uses self.trainer")
        if not error:
            self._module.on_fit_end()
            for owner in self._owners:
                owner.teardown("fit")
            self.trainer.close_logger()

    def batches(self) -> Iterator[tuple[int, Any]]:
        """Yield every batch of every epoch, on the device and with its index."""
        job, module, trainer = self._job, self._module, self.trainer
        training = trainer.training_batches
        module.on_train_start()
        while trainer.current_epoch < job.epochs and not self._is_stopped():
            module.on_train_epoch_start()
            epoch = trainer.current_epoch
            job.begin("steps")
            yield from self._epoch(training.open(epoch) if epoch else trainer.first_epoch)
            job.begin("teardown")
            job.logbook.reduce()
            module.on_train_epoch_end()
            job.logbook.end_epoch()
            if trainer.is_last_batch:
                self._step_schedulers(self._schedules("epoch", plateau=True), epoch + 1)
            trainer.current_epoch += 1
        module.on_train_end()

    def training_step(self, batch: Any, index: int) -> Any:
        """Run the module's step, and return the loss for `backward`, or None if it gave none."""
        if self._optimizer.accumulating and self._job.distributed:
            with self._engine.no_sync():
                output = self._step(batch, index)
        else:
            output = self._step(batch, index)
        loss = loss_of(output)
        if loss is not None and self._settings.accumulate_grad_batches > 1:
            loss = loss / self._settings.accumulate_grad_batches
        if self._batch_end:
            self._output = dict(output) if isinstance(output, Mapping) else {}
            self._output.update({} if loss is None else {"loss": loss.detach()})
        return loss

    def _epoch(self, batches: Iterator[tuple[int, Any, bool]]) -> Iterator[tuple[int, Any]]:
        trainer, optimizer = self.trainer, self._optimizer
        accumulate = self._settings.accumulate_grad_batches
        each_step = self._schedules("step", plateau=False)
        after_validation = self._schedules("step", plateau=True)
        for index, batch, is_last in batches:
            trainer.is_last_batch = is_last
            optimizer.index = index
            optimizer.accumulating = (index + 1) % accumulate != 0 and not is_last
            for transfer in self._transfers:
                batch = transfer(batch)
            if self._batch_start and self._batch_start(batch, index) == -1:
                raise refusal("an on_train_batch_start that ends the epoch")
            yield index, batch
            if each_step and not optimizer.accumulating:
                self._step_schedulers(each_step, index + 1)
            if is_last:
                each_epoch = self._schedules("epoch", plateau=False)
                self._step_schedulers(each_epoch, trainer.current_epoch + 1)
            if self._batch_end:
                self._batch_end(self._output, batch, index)
            if is_last:
                self._job.begin("teardown")
            if self._validation and self._validation.is_due(index):
                self._validation.run(keep_gradients=optimizer.accumulating)
            if after_validation and not optimizer.accumulating:
                self._step_schedulers(after_validation, index + 1)
            if self._is_stopped():
                return

    def _is_stopped(self) -> bool:
        return self.trainer.should_stop or 0 <= self._settings.max_steps <= self.trainer.global_step

    def _schedules(self, interval: str, plateau: bool) -> list[Any]:
        schedules = self.trainer.lr_scheduler_configs if self._job.automatic else []
        return [s for s in schedules if (s.interval, s.reduce_on_plateau) == (interval, plateau)]

    def _step_schedulers(self, schedules: list[Any], count: int) -> None:
        for schedule in schedules:
            schedule.step(self._module, count, self._job.logbook.values)

    def _choose_transfers(self) -> list[Callable[[Any], Any]]:
        """Return the functions that convert a batch and move it to the device, in order.

        If the datamodule and the module both define a transfer hook, the datamodule's is used.
        """

        def hook(name: str, *arguments: Any) -> Any:
            own = next(filter(None, (own_hook(owner, name) for owner in self._owners)), None)
            return own and (lambda batch: own(batch, *arguments, 0))

        transfers = [
            converter(self._settings.dtype) if self._settings.converts else None,
            hook("on_before_batch_transfer"),
            hook("transfer_batch_to_device", self._engine.device) or self._engine.to_device,
            hook("on_after_batch_transfer"),
        ]
        return [transfer for transfer in transfers if transfer]


def _check_reproducible(job: Job, settings: Settings) -> None:
    hooks = ["configure_callbacks", "configure_sharded_model"]
    hooks += ["optimizer_step"] if job.automatic else []
    hooks += ["backward"] if settings.precision == "16-mixed" else []
    for name in hooks:
        if own_hook(job.module, name):
            raise refusal(f"the hook {name}")
    if not job.automatic:
        for what, is_used in {
            "ranks": job.distributed,
            "16-mixed": settings.precision == "16-mixed",
            "gradient_clip_val": settings.gradient_clip_val,
            "accumulate_grad_batches": settings.accumulate_grad_batches > 1,
        }.items():
            if is_used:
                raise refusal(f"manual optimisation together with {what}")
