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

_OURS = ("threads", "ranks", "tolerance")  # A case may set these without the function knowing.


def fitted(function: Any, what: str, params: dict[str, Any], device: str) -> Arguments:
    """By name, or by position for one value that it has no name for. It may ask for `device`."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # Many built-in functions have no signature.
        parameters = {}  # type: ignore[assignment]
    names = {name for name, each in parameters.items() if each.kind is not each.POSITIONAL_ONLY}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    own = {key: value for key, value in params.items() if key in names or key not in _OURS}
    own = ({"device": device} if "device" in names else {}) | own
    takes_positions = any(each.kind is each.VAR_POSITIONAL for each in parameters.values())
    unknown = [key for key in own if key not in names and (takes_positions or not takes_any)]
    if unknown[1:] and takes_any:
        return (), own
    if unknown[1:]:
        raise RefusalError(
            f"cannot give {' and '.join(unknown)} to {what}. Give it parameters of those names."
        )
    return tuple(own.pop(key) for key in unknown), own


class Maker:
    """Each call of `setup` draws the same random numbers, in each variant's worker."""

    def __init__(self, setup: Any, given: Arguments, seed: int, seed_gpu: Callable[[int], None]):
        self._setup, self._given, self._seed, self._seed_gpu = setup, given, seed, seed_gpu
        near = [*getattr(setup, "__globals__", {}).values(), *inputs.within_reach(setup)]
        self._rewinds = list(filter(None, map(_rewind_for, near)))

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
    """The function that it returns gives the positions of those that have changed since."""
    saved = [_saved(each) for each in (*arguments[0], *arguments[1].values())]
    return lambda: [index for index, has_changed in enumerate(saved) if has_changed()]


def _saved(value: Any) -> Callable[[], bool]:
    if isinstance(value, Iterator):
        return lambda: True
    if before := digest_or_none(value):
        return lambda: digest_or_none(value) != before
    parts = inputs.save(None, [value])  # It cannot be pickled, so only what we know is looked at.
    return lambda: any(each.has_changed() for each in parts)


class _Digester(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickle refuses a class or a function that it could not import again."""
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
    """For a generator that `setup` keeps between its calls."""
    kind = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if kind == "random.Random":
        return partial(value.setstate, value.getstate())
    if kind == "numpy.Generator":
        return partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if kind in ("numpy.RandomState", "torch.Generator"):
        return partial(value.set_state, value.get_state())
    return None


def _seed_new_generators(seed: int, patches: ExitStack) -> None:
    """`random.Random()` and `numpy.random.default_rng()` would ask the system for their seed."""
    entropy, seed_itself = random.Random(seed), random.Random.seed

    def seeded(generator: random.Random, a: Any = None, *rest: Any, **options: Any) -> None:
        seed_itself(generator, entropy.getrandbits(64) if a is None else a, *rest, **options)

    places: list[tuple[Any, str, Any]] = [(random.Random, "seed", seeded)]
    if module := sys.modules.get("numpy.random.bit_generator"):
        places.append((module, "randbits", entropy.getrandbits))
    for owner, name, value in places:
        patches.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
