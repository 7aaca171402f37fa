"""Makes the callbacks that `params.callbacks` lists, for Lightning's Trainer."""

from __future__ import annotations

import inspect
from importlib import import_module
from typing import Any

from ..worker.trial import RefusalError
from ._modules import imported_class, packages_of


def take_callbacks(params: dict[str, Any], module: Any) -> list[Any]:
    """Remove "callbacks" from `params`, and return the Callback objects that it describes.

    If that key is meant for the constructor of the LightningModule class `module`, leave it in
    `params` and return [].
    """
    tables = params.get("callbacks", [])
    are_tables = isinstance(tables, list) and all(
        isinstance(table, dict) and "class" in table for table in tables
    )
    constructor = inspect.signature(module).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in constructor.values())
    if "callbacks" in constructor or (takes_any and not (tables and are_tables)):
        return []
    if not are_tables:
        raise RefusalError(
            'needs params.callbacks to be a list of tables, like [{ class = "file:Class" }].'
        )
    params.pop("callbacks", None)
    packages = packages_of(module)
    base = import_module(packages.trainer).Callback
    needs = f"needs each class in params.callbacks to name a Callback from {packages.trainer}"
    callbacks = []
    for arguments in map(dict, tables):
        kind = imported_class("callbacks", arguments.pop("class"), needs)
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise RefusalError(f"{needs}, and {kind!r} is not one.")
        callbacks.append(kind(**arguments))
    return callbacks
