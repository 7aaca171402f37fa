"""Finds the user's Lightning classes, whether from `pytorch_lightning` or `lightning.pytorch`."""

from __future__ import annotations

from difflib import get_close_matches
from importlib import import_module
from typing import Any, NamedTuple

from ..worker.trial import RefusalError


class Packages(NamedTuple):
    trainer: str
    fabric: str


_IMPORT_NAMES = (  # The two packages hold different classes, which cannot be mixed.
    Packages("pytorch_lightning", "lightning_fabric"),
    Packages("lightning.pytorch", "lightning.fabric"),
)
_BASES = {"module": "LightningModule", "datamodule": "LightningDataModule"}


def named_class(parameter: str, reference: object) -> Any:
    """Import and return the class that `params.module` or `params.datamodule` names."""
    needs = f"needs params.{parameter} to name a {_BASES[parameter]}"
    kind = imported_class(parameter, reference, needs)
    if getattr(lightning_base(kind), "__name__", None) != _BASES[parameter]:
        raise RefusalError(f"{needs}, and {kind!r} is not one.")
    return kind


def imported_class(parameter: str, reference: object, needs: str) -> Any:
    if not isinstance(reference, str) or ":" not in reference:
        raise RefusalError(f'{needs}, like "file:Class".')
    file, _, name = reference.partition(":")
    module = import_module(file.removesuffix(".py").replace("/", "."))
    if not hasattr(module, name):
        close = get_close_matches(name, dir(module), n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"Correct params.{parameter}."
        raise RefusalError(f"module {file!r} has no class {name!r}. {remedy}")
    return getattr(module, name)


def lightning_base(kind: Any) -> Any:
    """Return the LightningModule or LightningDataModule that `kind` derives from, or None."""
    homes = tuple(f"{names.trainer}." for names in _IMPORT_NAMES)
    for base in getattr(kind, "__mro__", ()):
        if base.__name__ in _BASES.values() and base.__module__.startswith(homes):
            return base
    return None


def packages_of(kind: Any) -> Packages:
    home = lightning_base(kind).__module__
    return next(names for names in _IMPORT_NAMES if home.startswith(f"{names.trainer}."))


def own_hook(owner: Any, name: str) -> Any:
    """Return the method `name` of a module or datamodule, or None if it is Lightning's default."""
    method = getattr(owner, name, None)
    default = getattr(lightning_base(type(owner)), name, None)
    return None if getattr(method, "__func__", method) is default else method


def own_subclass(owner: Any) -> Any:
    """Change the class of `owner` to a new subclass, and return that subclass.

    A trial can then replace methods on the subclass, and leave the user's class unchanged.
    """
    kind = type(owner)
    owner.__class__ = type(kind.__name__, (kind,), {"__module__": kind.__module__})
    return type(owner)
