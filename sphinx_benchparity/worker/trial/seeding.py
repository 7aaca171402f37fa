"""Seed the random generators of the libraries that a variant has loaded, importing no others."""

from __future__ import annotations

import random
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


def seed_generators(seed: int, on_cpu: bool) -> None:
    random.seed(seed)
    sys.meta_path[:] = [hook for hook in sys.meta_path if not isinstance(hook, _SeedOnImport)]
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed)
    elif "numpy" in sys.modules:
        sys.meta_path.insert(0, _SeedOnImport(seed))
    if torch := sys.modules.get("torch"):
        # Seeding every kind of GPU too takes longer than many trials do.
        (getattr(torch, "default_generator", torch) if on_cpu else torch).manual_seed(seed)


class _SeedOnImport:
    """An import hook that seeds `numpy.random`, which NumPy 2 imports on first use.

    In a plain script, each DataLoader worker pays for that import, so we must not make it early.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name != "numpy.random" or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_seed(module: Any) -> None:
            execute(module)
            module.seed(self._seed)

        loader.exec_module = execute_and_seed
        return spec
