"""Ready variants that train a LightningModule: `pytorch`, `lightning` and `fabric`.

Each times everything from a new module to a trained one, and returns its losses and weights.
"""

from __future__ import annotations

import tempfile
from importlib import import_module
from typing import Any

from torch.nn.parallel import DistributedDataParallel

from ..worker.trial import Trial
from ._job import Job, preload
from ._loop import Loop, TrainingStep, to_device

__all__ = ["fabric", "lightning", "pytorch"]


def pytorch(trial: Trial) -> dict[str, Any]:
    """A plain loop, under DistributedDataParallel if the benchmark has `ranks`."""
    job = Job(trial)
    loop = Loop(job)
    with trial.timed(), loop:
        module = job.module.to(trial.device)
        step = module.training_step
        if job.distributed:
            step = DistributedDataParallel(TrainingStep(module))
        optimizer = loop.configure_optimizer()
        for index, batch in loop.batches(module.train_dataloader()):
            loss = job.loss_of(step(to_device(batch, trial.device), index))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return job.outputs()


def lightning(trial: Trial) -> dict[str, Any]:
    """Trainer.fit, with the arguments in `params.trainer`."""
    job = Job(trial)
    with tempfile.TemporaryDirectory() as logs, trial.timed():
        trainer = import_module(job.packages.trainer).Trainer(
            **job.placement(),
            **{"default_root_dir": logs, "deterministic": job.deterministic, **job.trainer},
            max_epochs=job.epochs,
            use_distributed_sampler=False,
        )
        trainer.fit(job.module)
    out_of_steps = 0 <= trainer.max_steps <= trainer.global_step
    cut_short = job.steps < job.epochs * trainer.num_training_batches
    return job.outputs(stopped_early=(trainer.should_stop or out_of_steps) and cut_short)


def fabric(trial: Trial) -> dict[str, Any]:
    """The plain loop, with Fabric placing the model and the batches."""
    job = Job(trial)
    loop = Loop(job)
    with trial.timed(), loop:
        engine = import_module(job.packages.fabric).Fabric(**job.placement())
        engine.launch()
        model, optimizer = engine.setup(job.module, loop.configure_optimizer())
        loader = job.module.train_dataloader()
        loader = engine.setup_dataloaders(loader, use_distributed_sampler=False)
        for index, batch in loop.batches(loader):
            loss = job.loss_of(model.training_step(batch, index))
            optimizer.zero_grad()
            engine.backward(loss)
            optimizer.step()
    return job.outputs()


for _variant in (pytorch, lightning, fabric):
    vars(_variant)["_benchparity_preload"] = preload
