"""Find the user's LightningModule, under either of Lightning's import names."""

from __future__ import annotations

import inspect
from difflib import get_close_matches
from importlib import import_module
from typing import Any, NamedTuple

from ..worker.trial import RefusalError


class Packages(NamedTuple):
    trainer: str
    fabric: str


_IMPORT_NAMES = (  # They hold different classes, which cannot be mixed.
    Packages("pytorch_lightning", "lightning_fabric"),
    Packages("lightning.pytorch", "lightning.fabric"),
)


def module_class(reference: object) -> Any:
    if not isinstance(reference, str) or ":" not in reference:
        raise RefusalError('needs params.module to name a LightningModule, like "model:MyModel".')
    file, _, name = reference.partition(":")
    module = import_module(file.removesuffix(".py").replace("/", "."))
    if not hasattr(module, name):
        close = get_close_matches(name, dir(module), n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else "Correct params.module."
        raise RefusalError(f"module {file!r} has no class {name!r}. {remedy}")
    kind = getattr(module, name)
    base = lightning_base(kind)
    for required in ("training_step", "configure_optimizers", "train_dataloader"):
        if getattr(kind, required) is getattr(base, required):
            raise RefusalError(f"needs {name} to define {required}.")
    if "dataloader_iter" in inspect.signature(kind.training_step).parameters:
        raise RefusalError("cannot use a training_step that takes dataloader_iter. Take a batch.")
    return kind


def lightning_base(kind: Any) -> Any:
    homes = tuple(f"{names.trainer}." for names in _IMPORT_NAMES)
    for base in getattr(kind, "__mro__", ()):
        if base.__name__ == "LightningModule" and base.__module__.startswith(homes):
            return base
    raise RefusalError(f"needs params.module to name a LightningModule, and {kind!r} is not one.")


def packages_of(kind: Any) -> Packages:
    home = lightning_base(kind).__module__
    return next(names for names in _IMPORT_NAMES if home.startswith(f"{names.trainer}."))
