"""Seeds the random generators of the libraries that a variant has loaded, importing no others."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .inputs import within_reach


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

    Importing it early to seed it would hide a real cost: in a plain script, each of a DataLoader's
    worker processes pays for that import.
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


def rewinds_for(function: Any) -> list[Callable[[], object]]:
    """Return functions that each restore a random generator to its present state.

    There is one for each generator among the globals, defaults and closure of `function`.
    """
    reachable = [*getattr(function, "__globals__", {}).values(), *within_reach(function)]
    return list(filter(None, map(_rewind_for, reachable)))


def _rewind_for(value: Any) -> Callable[[], object] | None:
    """Return a function that restores a random generator's state, or None for any other value."""
    kind = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if kind == "random.Random":
        return partial(value.setstate, value.getstate())
    if kind == "numpy.Generator":
        return partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if kind in ("numpy.RandomState", "torch.Generator"):
        return partial(value.set_state, value.get_state())
    return None


def seeding_new_generators(seed: int) -> ExitStack:
    """Seed each `random.Random()` and `numpy.random.default_rng()` that this `with` block makes.

    With no argument, they would otherwise take their seeds from the operating system.
    """
    entropy, seed_itself = random.Random(seed), random.Random.seed

    def seeded(generator: random.Random, a: Any = None, *rest: Any, **options: Any) -> None:
        seed_itself(generator, entropy.getrandbits(64) if a is None else a, *rest, **options)

    places: list[tuple[Any, str, Any]] = [(random.Random, "seed", seeded)]
    if module := sys.modules.get("numpy.random.bit_generator"):
        places.append((module, "randbits", entropy.getrandbits))
    patches = ExitStack()  # `@contextmanager` would fail on an exception that is frozen.
    for owner, name, value in places:
        patches.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
    return patches
