"""Notice state that one case leaves in a worker, and that the worker's next case would see."""

from __future__ import annotations

import array
import gc
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..loaded.callers import is_the_projects
from ..loaded.imports import file_of, is_standard
from ..meters import compilers, settings
from .function_arguments import digest_or_none
from .inputs import is_instance

_MACHINERY: Any = sys.modules["_frozen_importlib"]
_MOST_OBJECTS = 200_000  # Looking at more would take about as long as starting a new worker.
_ATOMS = {type(None), bool, int, float, complex, str, bytes, CodeType}
_COMPILERS = tuple(f"{name}." for name in compilers.MODULES)
_COMPILERS_VARIABLES = {"TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TRITON_PTXAS_PATH"}
_SETTINGS: dict[str, Callable[[Any], object]] = {  # Those that are not plain globals, by module.
    "os": lambda _: {k: v for k, v in os.environ.items() if k not in _COMPILERS_VARIABLES},
    "sys": lambda _: (sys.path[:], sys.getrecursionlimit(), sys.getswitchinterval()),
    "gc": lambda _: (gc.get_threshold(), gc.get_freeze_count()),
    "warnings": lambda _: list(warnings.filters),
    "logging": lambda logging: (logging.root.level, logging.root.manager.disable),
    "decimal": lambda decimal: (decimal.getcontext().prec, decimal.getcontext().rounding),
    "numpy": lambda numpy: (numpy.geterr(), numpy.getbufsize()),
    "pandas": lambda pandas: repr(pandas._config.config._global_config),
    "sklearn": lambda sklearn: sklearn.get_config(),
    "jax": lambda jax: repr(jax.config.values),
    "torch": lambda torch: (settings.current(), settings.modes(), torch.get_default_device()),
    "torch._dynamo.config": lambda config: _plain_members(config, config._config),
    "torch._inductor.config": lambda config: _plain_members(config, config._config),
}


class Leftovers:
    """Remembers the settings, and all that the project's globals hold, before the first case."""

    def __init__(self, held: Iterable[object]) -> None:
        """`held` are the variant's objects that are in no module."""
        self._objects: dict[int, tuple[Any, list[Any], str]] = {}  # With parts, and their owner.
        self._settings: dict[str, object] = {}
        self._changed, self._is_importing = "", False
        self._remember(held, "a function")
        self.accept_changes()
        self._load, _MACHINERY._load_unlocked = _MACHINERY._load_unlocked, self._import

    def accept_changes(self) -> None:
        """Take the settings as they are now, and remember the project's newly imported modules."""
        self._settings |= _settings()
        for name, module in list(sys.modules.items()):
            if id(module) not in self._objects and _is_the_projects(module):
                self._remember([module], name)

    def find(self) -> str:
        """Say what has changed, or return nothing."""
        if len(self._objects) > _MOST_OBJECTS:
            return "the project's modules hold too many objects to check"
        for value, parts, owner in self._objects.values():
            if len(now := _parts(value)) != len(parts) or not all(map(_is_same, now, parts)):
                return f"a case changed what {owner} holds"
        return self._changed_setting()

    def _changed_setting(self) -> str:
        for name, value in _settings().items():
            if not self._changed and self._settings.get(name, value) != value:
                what = "the environment" if name == "os" else f"a setting of {name.strip()}"
                self._changed = f"a case changed {what}"
        return self._changed

    def _import(self, spec: Any) -> Any:
        """Load a module. What a first import changes is the same for every case that needs it."""
        if self._is_importing:
            return self._load(spec)
        self._is_importing = True
        try:
            self._changed_setting()
            return self._load(spec)
        finally:
            self.accept_changes()
            self._is_importing = False

    def _remember(self, roots: Iterable[object], owner: str) -> None:
        waiting = list(roots)
        while waiting and len(self._objects) <= _MOST_OBJECTS:
            if id(value := waiting.pop()) not in self._objects:
                self._objects[id(value)] = value, (parts := _parts(value)), owner
                waiting += (e for e in parts if type(e) not in _ATOMS and not _is_module(e))


def _parts(value: Any) -> list[Any]:
    """List what an object holds directly. The same list later means that it has not changed."""
    if _is_module(value) or isinstance(value, type):
        home = value if _is_module(value) else sys.modules.get(str(value.__module__))
        is_own = _is_the_projects(home) or value.__module__ == "__main__"
        return _members(vars(value)) if is_own else []
    if isinstance(value, FunctionType):
        home = sys.modules.get(value.__globals__.get("__name__", ""))
        if _is_a_compilers(value):
            return [getattr(value, "__wrapped__", None)]
        own_globals = (
            () if getattr(home, "__dict__", None) is value.__globals__ else value.__globals__
        )
        cells = value.__closure__ or ()
        members = _members(vars(value) | dict(own_globals))
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *members]
    if type(value) is dict:
        return [
            part for item in list(value.items()) if not _is_a_compilers(item[1]) for part in item
        ]
    if _is_a_compilers(value) or is_instance(value, "logging", "Logger"):  # Both keep caches.
        return [getattr(value, "_orig_mod", None)]
    if is_instance(value, "torch", "Tensor"):
        version = 0 if value.is_inference() else value._version
        return [version, value.requires_grad, value.grad if value.is_leaf else None]
    parts = gc.get_referents(value)
    return [*parts, digest_or_none(value) or repr(value)] if _has_compiled_state(value) else parts


def _members(namespace: Any) -> list[Any]:
    """List names and values, without those that Python, an import or a compiler adds."""
    return [
        part
        for name, value in list(namespace.items())
        if not name.startswith(("__", "_abc_")) and not _is_module(value)
        if value is not None and not _is_a_compilers(value)
        for part in (name, value)
    ]


def _has_compiled_state(value: object) -> bool:
    """Return whether it may change in ways that the garbage collector does not see."""
    return (
        isinstance(value, (Iterator, bytearray, array.array, random.Random))
        or is_instance(value, "numpy", "ndarray")
        or type(value).__module__.startswith("numpy.random")
        or is_instance(value, "torch", "Generator")
    )


def _is_a_compilers(value: Any) -> bool:
    is_function = type(value) is FunctionType
    module = value.__globals__.get("__name__") if is_function else type(value).__module__
    return f"{module}.".startswith(_COMPILERS)


def _settings() -> dict[str, object]:
    """Read the libraries' settings, and their public globals, under a name with a space."""
    modules, found = dict(sys.modules), {}
    for name in _SETTINGS.keys() & modules.keys():
        with suppress(Exception):  # Another version keeps them elsewhere, or is still loading.
            found[name] = _SETTINGS[name](modules[name])
    named = (e for m in modules.values() if _is_the_projects(m) for e in list(vars(m).values()))
    libraries = [module for name, module in modules.items() if "." not in name and file_of(module)]
    libraries = [module for module in libraries if not is_standard(file_of(module))]
    for module in {*libraries, *filter(_is_module, named)} - {sys}:
        if type(module) is ModuleType and not _is_the_projects(module):
            found[f"{module.__name__} "] = _plain_members(module, list(vars(module)))
    return found


def _plain_members(module: Any, names: Iterable[str]) -> dict[str, object]:
    """Copy the public values, and the functions that the project has put in the library's place."""
    found: dict[str, object] = {}
    for name in (each for each in names if not each.startswith("_")):
        if type(value := getattr(module, name)) in (bool, int, float, str):
            found[name] = repr(value)
        elif type(value) in (dict, list, set):
            items = value.values() if type(value) is dict else value
            found[name] = [repr(each) for each in list(items) if type(each) in _ATOMS]
        elif type(value) is FunctionType and is_the_projects(value.__code__.co_filename):
            found[name] = value
    return found


def _is_same(new: object, old: object) -> bool:
    return new is old or (type(new) is type(old) and type(new) in _ATOMS and new == old)


def _is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType)


def _is_the_projects(module: object) -> bool:
    return bool(file := file_of(module)) and is_the_projects(file)
