"""The ready loops, with a short warm-up."""

from collections.abc import Callable
from functools import wraps

from sphinx_benchparity import Trial, loops

WARM_UP_STEPS = 10


def _adapted(loop: Callable[[Trial], object]) -> Callable[[Trial], object]:
    @wraps(loop)
    def variant(trial: Trial) -> object:
        if trial.warmup:
            trial.params["trainer"]["limit_train_batches"] = WARM_UP_STEPS
        return loop(trial)

    return variant


pytorch = _adapted(loops.pytorch)
fabric = _adapted(loops.fabric)
lightning = _adapted(loops.lightning)
