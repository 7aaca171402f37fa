"""Ready-made variants that train a LightningModule: `pytorch`, `lightning` and `fabric`.

Each times everything from a new module to a trained one, and returns its losses, weights and
buffers.
"""

from __future__ import annotations

from typing import Any

from ..worker.trial import Trial
from ._determinism import deterministic
from ._engines import FabricEngine, TorchEngine
from ._job import Job, preload
from ._loop import Loop
from ._trainer import trainer_for

__all__ = ["fabric", "lightning", "pytorch"]


@deterministic
def pytorch(trial: Trial) -> dict[str, Any]:
    """Train in a plain loop, under DistributedDataParallel if the benchmark has `ranks`."""
    job = Job(trial)
    loop = Loop(job, TorchEngine)
    with job.timed(), loop as optimizer:
        for index, batch in loop.batches():
            loss = loop.training_step(batch, index)
            if job.automatic:  # Otherwise the module has updated its own weights.
                optimizer.zero_grad()
                optimizer.backward(loss)
                optimizer.step()
    return job.outputs(loop.trainer)


@deterministic
def lightning(trial: Trial) -> dict[str, Any]:
    """Train with Trainer.fit, using the arguments in `params.trainer`."""
    job = Job(trial)
    with trainer_for(job) as make_trainer, job.timed():
        trainer = make_trainer()
        trainer.fit(job.module, datamodule=job.datamodule)
    return job.outputs(trainer)


@deterministic
def fabric(trial: Trial) -> dict[str, Any]:
    """Train in the plain loop, with Fabric in charge of the device, precision and ranks."""
    job = Job(trial)
    loop = Loop(job, FabricEngine)
    with job.timed(), loop as optimizer:
        for index, batch in loop.batches():
            loss = loop.training_step(batch, index)
            if job.automatic:
                optimizer.zero_grad()
                optimizer.backward(loss)
                optimizer.step()
    return job.outputs(loop.trainer)


for _variant in (pytorch, lightning, fabric):
    vars(_variant)["_benchparity_preload"] = preload
