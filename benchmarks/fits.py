"""The ready loops, with a short warm-up, and without the jobs that would take a CPU hours."""

from collections.abc import Callable
from functools import wraps

from sphinx_benchparity import Trial, loops

FOR_A_GPU = ("resnet", "gpt")
WARM_UP_STEPS = 10


def _adapted(loop: Callable[[Trial], object]) -> Callable[[Trial], object]:
    @wraps(loop)
    def variant(trial: Trial) -> object:
        if trial.params["model"] in FOR_A_GPU and not trial.device.startswith("cuda"):
            trial.skip("ResNet-50 and the GPT are sized for a GPU")
        if trial.warmup:
            trial.params["epochs"] = 1
            trial.params["trainer"]["limit_train_batches"] = WARM_UP_STEPS
        return loop(trial)

    return variant


pytorch = _adapted(loops.pytorch)
fabric = _adapted(loops.fabric)
lightning = _adapted(loops.lightning)
