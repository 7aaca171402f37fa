"""Notices state that one case leaves in a worker, and that the worker's next case would see."""

from __future__ import annotations

import array
import gc
import os
import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..loaded.imports import file_of, namespace_of
from ..meters import compilers, settings
from ..paths import is_project_file, is_standard
from .inputs import digest_or_none, is_instance

_IMPORTLIB: Any = sys.modules["_frozen_importlib"]
_MOST_OBJECTS = 200_000  # Looking at more would take about as long as starting a new worker.
_LARGEST_ARRAY = 2**30  # Bytes.
_ATOMS = {type(None), bool, int, float, complex, str, bytes, CodeType}
_COMPILERS = tuple(f"{name}." for name in compilers.MODULES)
_COMPILERS_VARIABLES = re.compile(r"_TORCHINDUCTOR_.*|(TORCHINDUCTOR|TRITON)_\w*(DIR|PATH)")
_SETTINGS: dict[str, Callable[[Any], object]] = {  # Reads settings that are no plain globals.
    "os": lambda _: {k: v for k, v in os.environ.items() if not _COMPILERS_VARIABLES.fullmatch(k)},
    "sys": lambda _: (sys.path[:], sys.getrecursionlimit(), sys.getswitchinterval()),
    "gc": lambda _: (gc.get_threshold(), gc.get_freeze_count()),
    "logging": lambda logging: (logging.root.level, logging.root.manager.disable),
    "decimal": lambda decimal: (decimal.getcontext().prec, decimal.getcontext().rounding),
    "numpy": lambda numpy: (numpy.geterr(), numpy.getbufsize()),
    "pandas": lambda pandas: repr(pandas._config.config._global_config),
    "sklearn": lambda sklearn: sklearn.get_config(),
    "jax": lambda jax: repr(jax.config.values),
    "torch": lambda torch: (settings.current(), settings.modes(), torch.get_default_device()),
    "torch._dynamo.config": lambda config: _simple_values(config.get_config_copy()),
    "torch._inductor.config": lambda config: _simple_values(config.get_config_copy()),
}


class Leftovers:
    """Detects whether a case has changed libraries' settings or the project's globals.

    It compares them with their state before the worker's first case.
    """

    def __init__(self, held: Iterable[object]) -> None:
        """Record the present settings and globals, and hook imports to record those of new modules.

        `held` lists more objects to check, which no module holds, like the functions given to
        `measure`.
        """
        self._objects: dict[int, tuple[Any, list[Any], str]] = {}  # Object, parts and owner, by id.
        self._libraries: dict[str, tuple[Any, object]] = {}  # Module and settings, by name.
        self._known: set[str] = set()
        self._changed, self._is_importing = "", False
        self._remember(held, "a function")
        self._remember_new_modules()
        self._load, _IMPORTLIB._load_unlocked = _IMPORTLIB._load_unlocked, self._import

    def accept_settings(self, *names: str) -> None:
        """Record these libraries' present settings, so that only later changes are reported."""
        for name in (library for library in names if library in sys.modules):
            self._libraries[name] = sys.modules[name], _settings(name, sys.modules[name])

    def find(self) -> str:
        """Describe a setting or global that has changed since it was recorded, or return ""."""
        if len(self._objects) > _MOST_OBJECTS:
            return "the project's modules hold too many objects to check"
        for value, parts, owner in self._objects.values():
            if len(now := _parts(value)) != len(parts) or not all(map(_is_same, now, parts)):
                return f"a case changed what {owner} holds"
        return self._changed_setting(self._libraries)

    def _changed_setting(self, names: Iterable[str]) -> str:
        for name in names:
            module, old = self._libraries[name]
            if not self._changed and _settings(name, module) != old:
                what = "the environment" if name == "os" else f"a setting of {name}"
                self._changed = f"a case changed {what}"
        return self._changed

    def _import(self, spec: Any) -> Any:
        """Load a module, and record the state after its import, so that no case is blamed for it.

        An import makes the same changes whichever case runs it.
        """
        if self._is_importing:
            return self._load(spec)
        self._is_importing = True
        try:
            self._changed_setting(("os", "sys"))
            return self._load(spec)
        finally:
            self.accept_settings("os", "sys")
            self._remember_new_modules()
            self._is_importing = False

    def _remember_new_modules(self) -> None:
        """Record the globals of newly imported project modules, and the settings of new libraries.

        A library's submodule is recorded only if `_SETTINGS` lists it, or a project module has it
        as a global.
        """
        for name in (new := sys.modules.copy().keys() - self._known):
            file = file_of(module := sys.modules.get(name))
            if _is_project_module(module):
                self._remember([module], name)
                named = (v for v in list(namespace_of(module).values()) if type(v) is ModuleType)
                libraries = {m.__name__ for m in named if not _is_project_module(m)}
                self.accept_settings(*libraries - self._libraries.keys())
            elif name in _SETTINGS or ("." not in name and file and not is_standard(file)):
                self.accept_settings(name)
        self._known |= new

    def _remember(self, roots: Iterable[object], owner: str) -> None:
        waiting = list(roots)
        while waiting and len(self._objects) <= _MOST_OBJECTS:
            if id(value := waiting.pop()) not in self._objects:
                self._objects[id(value)] = value, (parts := _parts(value)), owner
                waiting += (e for e in parts if type(e) not in _ATOMS and not _is_module(e))


def _parts(value: Any) -> list[Any]:
    """List the objects that `value` holds directly, to be compared later to detect a change."""
    with suppress(Exception):  # A proxy may refuse any question.
        return _parts_by_kind(value)
    return gc.get_referents(value)


def _parts_by_kind(value: Any) -> list[Any]:
    if _is_module(value) or issubclass(type(value), type):
        home = value if _is_module(value) else sys.modules.get(str(value.__module__))
        is_in_project = _is_project_module(home) or value.__module__ == "__main__"
        return _members(vars(value)) if is_in_project else []
    if type(value) is FunctionType:
        home = sys.modules.get(value.__globals__.get("__name__", ""))
        if _belongs_to_compiler(value):
            return [getattr(value, "__wrapped__", None)]
        is_detached = getattr(home, "__dict__", None) is not value.__globals__
        members = _members(vars(value) | (value.__globals__ if is_detached else {}))
        cells = value.__closure__ or ()
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *members]
    if type(value) is dict:
        items = (item for item in list(value.items()) if not _belongs_to_compiler(item[1]))
        return [part for item in items for part in item]
    if _belongs_to_compiler(value) or is_instance(value, "logging", "Logger"):  # Both keep caches.
        return [getattr(value, "_orig_mod", None)]
    if is_instance(value, "torch", "Tensor"):
        version = 0 if value.is_inference() else value._version
        return [version, value.requires_grad, value.grad if value.is_leaf else None]
    if is_instance(value, "numpy", "ndarray") and value.nbytes > _LARGEST_ARRAY:
        return [object()] if value.flags.writeable else []  # Too large to read, so it may differ.
    parts = gc.get_referents(value)
    return [*parts, digest_or_none(value) or repr(value)] if _has_compiled_state(value) else parts


def _members(namespace: Any) -> list[Any]:
    """List a namespace's names and values in turn, except any that Python or a compiler may add.

    Modules are left out too, since an import adds them.
    """
    return [
        part
        for name, value in list(namespace.items())
        if not name.startswith(("__", "_abc_")) and not _is_module(value)
        if value is not None and not _belongs_to_compiler(value)
        for part in (name, value)
    ]


def _has_compiled_state(value: object) -> bool:
    """Return whether `value` has state that `gc.get_referents` misses, like an array's data."""
    return (
        issubclass(type(value), (Iterator, bytearray, array.array, random.Random))
        or is_instance(value, "numpy", "ndarray")
        or type(value).__module__.startswith("numpy.random")
        or is_instance(value, "torch", "Generator")
    )


def _belongs_to_compiler(value: Any) -> bool:
    is_function = type(value) is FunctionType
    module = value.__globals__.get("__name__") if is_function else type(value).__module__
    return f"{module}.".startswith(_COMPILERS)


def _settings(name: str, module: Any) -> object:
    """Return a copy of a library's settings, to be compared later to detect a change.

    They are its simple public globals, what `_SETTINGS` reads for it, and any functions that the
    project has patched into it.
    """
    special = None
    with suppress(Exception):  # Most are not in `_SETTINGS`, and another version may differ.
        special = _SETTINGS[name](module)
    members = {} if module is sys else dict(namespace_of(module))
    functions = (value for value in members.values() if type(value) is FunctionType)
    patches = [f for f in functions if is_project_file(f.__code__.co_filename)]
    return special, patches, _simple_values(members)


def _simple_values(values: dict[str, Any]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in values.items():
        if type(value) in (bool, int, float, str) and not name.startswith("_"):
            found[name] = repr(value)
        elif type(value) in (dict, list) and not name.startswith("_"):
            items = value.values() if type(value) is dict else value
            found[name] = [repr(item) for item in list(items) if type(item) in _ATOMS]
    return found


def _is_same(new: object, old: object) -> bool:
    return new is old or (type(new) is type(old) and type(new) in _ATOMS and new == old)


def _is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType)


def _is_project_module(module: object) -> bool:
    return bool(file := file_of(module)) and is_project_file(file)
