"""Reads and checks the Trainer arguments in `params.trainer`, for the loops without a Trainer."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields
from typing import Any

import torch

from ..worker.trial import RefusalError

_SET_BY_US = {
    "max_epochs": "params.epochs",
    "accelerator": "device",
    **dict.fromkeys(["devices", "strategy", "num_nodes", "use_distributed_sampler"], "ranks"),
}
# These arguments do not change the training, or are handled elsewhere.
_HARMLESS = re.compile(
    r"barebones|logger|enable_\w+|log_every_n_steps|profiler|default_root_dir|deterministic"
    r"|benchmark|inference_mode|num_sanity_val_steps|limit_(test|predict)_batches"
)
_SHORT_PRECISIONS = {"64": "64-true", "32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}
_DTYPES = {"64": torch.float64, "32": torch.float32, "16": torch.float16, "bf16": torch.bfloat16}


@dataclass
class Settings:
    """The arguments that change the training, with Trainer's names and defaults."""

    precision: str = "32-true"
    gradient_clip_val: float | None = None
    gradient_clip_algorithm: str | None = None
    accumulate_grad_batches: int = 1
    max_steps: int = -1
    limit_train_batches: float = 1.0
    limit_val_batches: float = 1.0
    val_check_interval: float = 1.0
    check_val_every_n_epoch: int = 1

    @property
    def dtype(self) -> Any:
        return _DTYPES[self.precision.partition("-")[0]]

    @property
    def is_mixed(self) -> bool:
        return self.precision.endswith("-mixed")

    @property
    def converts(self) -> bool:
        """Return whether the weights and the batches are converted to another dtype."""
        return not self.is_mixed and self.precision != "32-true"


def read_settings(arguments: dict[str, Any], device_type: str) -> Settings:
    followed = {field.name for field in fields(Settings)}
    for name in arguments:
        if name not in followed and not _HARMLESS.fullmatch(name):
            raise refusal(f"the Trainer argument {name}")
    settings = Settings(**{name: arguments[name] for name in followed & arguments.keys()})
    precision = _SHORT_PRECISIONS.get(str(settings.precision), str(settings.precision))
    if not re.fullmatch(r"(64|32)-true|(bf)?16-(true|mixed)", precision):
        raise refusal(f"precision = {precision!r}")
    as_lightning_does = precision == "16-mixed" and device_type == "cpu"
    settings.precision = "bf16-mixed" if as_lightning_does else precision
    _check_values(settings)
    return settings


def _check_values(settings: Settings) -> None:
    for name, least in {
        "accumulate_grad_batches": 1,
        "check_val_every_n_epoch": 1,
        "max_steps": -1,
    }.items():
        if type(value := getattr(settings, name)) is not int or value < least:
            raise _bad_value(name, value, f"a whole number from {least} up")
    for name in ("limit_train_batches", "limit_val_batches", "val_check_interval"):
        value = getattr(settings, name)
        if not ((type(value) is int and value >= 0) or (type(value) is float and 0 <= value <= 1)):
            raise _bad_value(name, value, "a number of batches, or a share from 0.0 to 1.0")
    clip = settings.gradient_clip_val
    if clip is not None and type(clip) not in (int, float):
        raise _bad_value("gradient_clip_val", clip, "a number")
    if settings.gradient_clip_algorithm not in (None, "norm", "value"):
        raise _bad_value(
            "gradient_clip_algorithm", settings.gradient_clip_algorithm, '"norm" or "value"'
        )


def check_shared(epochs: object, arguments: object) -> None:
    """Raise RefusalError if `epochs` or the Trainer's `arguments` are invalid for every loop."""
    if type(epochs) is not int or epochs < 1:
        raise RefusalError(f"has epochs = {epochs!r}. Give a whole number from 1 up.")
    if not isinstance(arguments, dict):
        raise RefusalError("needs params.trainer to be a table, like { barebones = true }.")
    if "plugins" in arguments:
        raise refusal("the Trainer's plugins")
    if name := min(arguments.keys() & _SET_BY_US.keys(), default=None):
        raise RefusalError(
            f"sets the Trainer's {name}, which all variants share. Use {_SET_BY_US[name]}."
        )


def refusal(what: str) -> RefusalError:
    return RefusalError(
        f"is refused: a plain loop cannot reproduce {what}. "
        "Remove it, or write this variant as a function of your own."
    )


def _bad_value(name: str, value: object, wanted: str) -> RefusalError:
    return RefusalError(f"has params.trainer.{name} = {value!r}. Give {wanted}.")
