"""Makes a real Lightning Trainer, and splits its time into the same phases as the plain loop's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ._job import Job


@contextmanager
def trainer_for(job: Job) -> Iterator[Callable[[], Any]]:
    """Provide a function that makes the Trainer, so that making it can be timed."""
    job.check_accelerator()
    if job.trainer_arguments.get("barebones"):
        _keep_logbook(job)
    _mark_phases(job)
    if job.callbacks:
        job.trial.note(callbacks=", ".join(type(each).__name__ for each in job.callbacks))
    trainer_class = import_module(job.packages.trainer).Trainer

    def make() -> Any:
        defaults: dict[str, Any] = {
            "default_root_dir": job.folder,
            "deterministic": job.deterministic,
        }
        defaults["callbacks"] = job.callbacks or None
        return trainer_class(
            **job.placement(),
            **defaults | job.trainer_arguments,
            max_epochs=job.epochs,
            use_distributed_sampler=False,
        )

    # A fit on a GPU sets this. In any process that inherited it, cuda:0 could be another card.
    order = os.environ.get("CUDA_DEVICE_ORDER")
    try:
        yield make
    finally:
        os.environ.pop("CUDA_DEVICE_ORDER", None)
        if order is not None:
            os.environ["CUDA_DEVICE_ORDER"] = order


def _mark_phases(job: Job) -> None:
    """Wrap the module's hooks so that they begin the timed phases, like "steps" and "teardown".

    A Lightning Callback could do the same, but would slow every step.
    """
    module = job.module

    def after_batch() -> None:
        if module._trainer.is_last_batch:
            job.begin("teardown")

    def before_validation() -> None:
        if not module._trainer.sanity_checking and job.logbook.phase != "validation":
            job.begin_validation()

    def after_validation() -> None:
        if not module._trainer.sanity_checking:
            job.end_validation()

    _around(module, "on_train_epoch_start", after=lambda: job.begin("steps"))
    _around(module, "on_train_batch_end", after=after_batch)
    _around(module, "on_train_epoch_end", before=lambda: job.begin("teardown"))
    if job.validates:
        # The first hook comes before the loader is opened, but is skipped while gradients
        # accumulate.
        _around(module, "on_validation_model_zero_grad", before=before_validation)
        _around(module, "on_validation_model_eval", before=before_validation)
        _around(module, "on_validation_end", after=after_validation)


def _keep_logbook(job: Job) -> None:
    """Make `self.log` work under a barebones Trainer, which would save time by ignoring it."""
    ignore, logbook = job.module.log, job.logbook

    def log(_: Any, *args: Any, **kwargs: Any) -> None:
        ignore(*args, **kwargs)
        logbook.log(*args, **kwargs)

    type(job.module).log = log
    _around(job.module, "on_train_epoch_end", logbook.reduce, logbook.end_epoch)
    _around(job.module, "on_validation_epoch_end", logbook.reduce, logbook.end_epoch)


def _around(
    module: Any,
    name: str,
    before: Callable[[], None] | None = None,
    after: Callable[[], None] | None = None,
) -> None:
    original = getattr(module, name)

    def hook(_: Any, *args: Any, **kwargs: Any) -> None:
        if before:
            before()
        original(*args, **kwargs)
        if after:
            after()

    setattr(type(module), name, hook)
