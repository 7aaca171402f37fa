"""Selects torch's deterministic kernels, in the same way for all three training loops.

Strict mode, in which an operator with no such kernel raises, is tried first. The reason is that
under `warn_only`, attention keeps its nondeterministic backward pass.
"""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
import torch.utils.deterministic

from ..worker.trial import Trial

Variant = Callable[[Trial], "dict[str, Any]"]

_NO_KERNEL = re.compile(r"(\S+).* does not have a deterministic implementation")
_lacking_a_kernel: list[str] = []  # Outlives the trial, so a worker tries strict mode only once.


def choose_kernels(arguments: dict[str, Any], device: str) -> bool | str:
    """Set torch's determinism flags as Trainer does. Return Trainer's argument `deterministic`."""
    level: bool | str = arguments.get("deterministic", "warn" if _lacking_a_kernel else True)
    if level and device.startswith("cuda"):
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(bool(level), warn_only=level == "warn")
    # In this mode torch also fills every new tensor, which can double a step's kernel launches.
    # That stays on only where the user, and not we, asked for determinism.
    torch.utils.deterministic.fill_uninitialized_memory = "deterministic" in arguments
    torch.backends.cudnn.benchmark = bool(arguments.get("benchmark"))
    return level


def deterministic(variant: Variant) -> Variant:
    """Wrap `variant` to run again with `warn_only` if an operator has no deterministic kernel."""

    @wraps(variant)
    def run(trial: Trial) -> dict[str, Any]:
        if not _lacking_a_kernel:
            try:
                return variant(trial)
            except RuntimeError as error:
                found = _NO_KERNEL.match(str(error))
                if not found or "deterministic" in trial.params.get("trainer", {}):
                    raise
                _lacking_a_kernel.append(found[1])
            gc.collect()
            trial._region._meter.reset()  # The failed attempt is not part of the time.
        trial.note(deterministic=f"except for {_lacking_a_kernel[0]}")
        return variant(trial)

    return run
