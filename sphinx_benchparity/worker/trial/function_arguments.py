"""Make the same arguments for each `function` variant, and notice if a call changes them."""

from __future__ import annotations

import inspect
import pickle
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from ..stops import RefusalError
from . import inputs
from .repeating import Arguments
from .seeding import seed_generators

_RESERVED_PARAMS = (
    "threads",
    "ranks",
    "tolerance",
)  # A case may set these without the function knowing.


def bind_params(function: Any, what: str, params: dict[str, Any], device: str) -> Arguments:
    """Return the arguments that pass `params` to `function`, and `device` if it takes that.

    They go by name, but one value for which the function has no parameter goes by position.
    """
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # Many built-in functions have no signature.
        parameters = {}  # type: ignore[assignment]
    names = {name for name, p in parameters.items() if p.kind is not p.POSITIONAL_ONLY}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    kwargs = {
        key: value for key, value in params.items() if key in names or key not in _RESERVED_PARAMS
    }
    kwargs = ({"device": device} if "device" in names else {}) | kwargs
    takes_positions = any(p.kind is p.VAR_POSITIONAL for p in parameters.values())
    unknown = [key for key in kwargs if key not in names and (takes_positions or not takes_any)]
    if unknown[1:] and takes_any:
        return (), kwargs
    if unknown[1:]:
        raise RefusalError(
            f"cannot give {' and '.join(unknown)} to {what}. Give it parameters of those names."
        )
    return tuple(kwargs.pop(key) for key in unknown), kwargs


class Maker:
    """Calls `setup` so that each call, in each variant's worker, draws the same random numbers."""

    def __init__(self, setup: Any, given: Arguments, seed: int, seed_gpu: Callable[[int], None]):
        self._setup, self._given, self._seed, self._seed_gpu = setup, given, seed, seed_gpu
        reachable = [*getattr(setup, "__globals__", {}).values(), *inputs.within_reach(setup)]
        self._rewinds = list(filter(None, map(_rewind_for, reachable)))

    def __call__(self) -> tuple[Any, ...]:
        seed_generators(self._seed, on_cpu=True)
        self._seed_gpu(self._seed)
        for rewind in self._rewinds:
            rewind()
        with ExitStack() as patches:
            _seed_new_generators(self._seed, patches)
            made = self._setup(*self._given[0], **self._given[1])
        return made if type(made) is tuple else () if made is None else (made,)


def watch(arguments: Arguments) -> Callable[[], list[int]]:
    """Return a function that lists the positions of the arguments that have changed since now."""
    saved = [_saved(value) for value in (*arguments[0], *arguments[1].values())]
    return lambda: [index for index, has_changed in enumerate(saved) if has_changed()]


def _saved(value: Any) -> Callable[[], bool]:
    if isinstance(value, Iterator):
        return lambda: True
    if before := digest_or_none(value):
        return lambda: digest_or_none(value) != before
    parts = inputs.save(None, [value])  # It cannot be pickled, so watch the parts that we know.
    return lambda: any(part.has_changed() for part in parts)


class _Digester(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Replace a class, function or module by its id, since pickle may refuse it."""
        is_code = isinstance(value, (type, FunctionType, ModuleType))
        return (int, (id(value),)) if is_code and value is not int else NotImplemented


def digest_or_none(value: Any) -> bytes | None:
    """Return a checksum of the pickled value.

    hashlib would load OpenSSL, whose 4 MiB would then be missing from a job's own footprint.
    """
    checksum = 0

    def add(data: bytes) -> None:
        nonlocal checksum
        checksum = zlib.crc32(data, checksum)

    with suppress(Exception):
        _Digester(SimpleNamespace(write=add), pickle.HIGHEST_PROTOCOL).dump(value)
        return checksum.to_bytes(4, "big")
    return None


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


def _seed_new_generators(seed: int, patches: ExitStack) -> None:
    """Seed `random.Random()` and `numpy.random.default_rng()`, which would ask the system."""
    entropy, seed_itself = random.Random(seed), random.Random.seed

    def seeded(generator: random.Random, a: Any = None, *rest: Any, **options: Any) -> None:
        seed_itself(generator, entropy.getrandbits(64) if a is None else a, *rest, **options)

    places: list[tuple[Any, str, Any]] = [(random.Random, "seed", seeded)]
    if module := sys.modules.get("numpy.random.bit_generator"):
        places.append((module, "randbits", entropy.getrandbits))
    for owner, name, value in places:
        patches.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
