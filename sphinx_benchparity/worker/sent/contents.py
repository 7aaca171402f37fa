"""Hashes the values of modules' globals, so that two processes can compare their values.

A global or a class attribute is named by a `Slot`: a tuple like ("module", "Class", "name").
"""

from __future__ import annotations

import copyreg
import marshal
import os
import pickle
import struct
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple, NoReturn

from ..loaded.imports import file_of
from ..paths import is_installed
from ..trial.inputs import is_instance

Slot = tuple[str, ...]  # A module's name, those of any classes in it, and the name of a member.

ATOMS = {type(None), type(...), bool, int, float, complex, str, bytes}
LOCKS = {type(threading.Lock()), type(threading.RLock())}


class ValueDigest(NamedTuple):
    digest: bytes
    code: list[Any]  # The modules, classes and functions in the value.
    is_opaque: bool  # Whether a part has state that Python cannot read, as a connection does.


def content_of(root: Any) -> ValueDigest:
    """Hash `root` and all that it holds, so that an equal value hashes alike in another process."""
    import hashlib  # Workers import this module, and OpenSSL would add 4 MiB to their footprints.

    digest, code, is_opaque = hashlib.sha256(), [], False
    seen: dict[int, tuple[int, Any]] = {}  # Holds each object, so that its id is not used again.
    waiting = [root]
    while waiting:
        kind = type(value := waiting.pop())
        if kind in ATOMS or (kind in (list, tuple) and ATOMS.issuperset(map(type, value))):
            digest.update(marshal.dumps(value, 2))  # Later versions depend on reference counts.
        elif id(value) in seen:
            digest.update(f"again {seen[id(value)][0]}".encode())
        else:
            if kind not in (tuple, frozenset, CodeType):  # The compiler may share equal ones.
                seen[id(value)] = len(seen), value
            parts = []
            try:
                parts = _parts(value)
            except Exception:
                is_code = hasattr(kind, "__get__") or (callable(value) and slot_of(value))
                is_opaque |= not is_code
            if issubclass(kind, (ModuleType, type, FunctionType)):
                code.append(value)
            digest.update(f"{kind.__name__} of {len(parts)}".encode())
            waiting += parts
    return ValueDigest(digest.digest(), code, is_opaque)


def _parts(value: Any) -> list[Any]:
    """List what an object holds directly. Raise if that cannot be read."""
    kind = type(value)
    if kind in (list, tuple):
        return list(value)
    if kind in (set, frozenset):
        return [sorted(value, key=repr)]
    if kind in (dict, MappingProxyType):
        return [list(value), list(value.values())]
    if issubclass(kind, ModuleType):
        return [value.__name__]
    if issubclass(kind, type):
        is_imported = value.__module__ != "__main__" and is_in_its_slot(value)
        return [slot_of(value)] if is_imported else [value.__bases__, members_of(value)]
    if kind is CodeType:
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if kind is CellType:
        with suppress(ValueError):  # It has no value yet.
            return [value.cell_contents]
        return []
    if kind is FunctionType and not is_a_librarys(value):
        defaults = value.__defaults__, value.__kwdefaults__
        return [value.__code__, defaults, value.__closure__, vars(value)]
    # A library's wrapper, like that of torch.compile, fills its own caches as it is used.
    if callable(value) and "__wrapped__" in (members := getattr(value, "__dict__", {})):
        call = value if kind is FunctionType else kind.__call__
        if type(call) is not FunctionType or is_a_librarys(call):
            code = getattr(call, "__code__", None)
            return [code and code.co_filename, members["__wrapped__"], members.get("registry")]
    if kind is FunctionType:
        return [value.__code__.co_filename, value.__qualname__, value.__closure__]
    return _state(value)


def _state(value: Any) -> list[Any]:
    """List the parts of an object's state, as pickle would save them.

    Some objects that pickle refuses, like locks and properties, are handled specially.
    """
    kind = type(value)
    if kind in LOCKS:
        return []
    if not callable(value) and (member := _libraries_objects(kind.__module__).get(id(value))):
        return [kind, member[0]]
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if issubclass(kind, property):
        return [value.fget, value.fset, value.fdel]
    if issubclass(kind, weakref.ref):
        return [value()]
    if issubclass(kind, threading.local):
        return [kind, vars(value)]
    if kind is ContextVar:
        return [value.get(None)]
    if kind is struct.Struct:
        return [value.format]
    if value is sys.stdout or value is sys.stderr:
        return []
    if is_instance(value, "numpy", "memmap") and value.mode != "c":  # It may not fit in memory.
        return [str(value.filename), value.offset, value.shape, value.dtype]
    reducer = copyreg.dispatch_table.get(kind)
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [kind, reduced]
    return [kind, *(list(part) if isinstance(part, Iterator) else part for part in reduced)]


@cache
def _libraries_objects(name: str) -> dict[int, tuple[str, Any]]:
    """Map the id of each global of the installed module `name` to the global's name and value.

    Such an object, like `os.environ`, is hashed by its name, since no copy could replace it. Return
    {} if the module is not installed.
    """
    members = vars(sys.modules[name]) if is_installed(file_of(sys.modules.get(name))) else {}
    return {id(value): (key, value) for key, value in reversed(members.items())}


def is_a_librarys(function: Any) -> bool:
    file: str = function.__code__.co_filename
    return file.startswith("<frozen") or is_installed(file)


def members_of(kind: type) -> dict[str, Any]:
    """Return a class's own members, without the bookkeeping that Python adds."""
    return {
        name: value
        for name, value in vars(kind).items()
        if name != "_abc_impl" and (not name.startswith("__") or callable(value))
    }


def slot_of(value: Any) -> Slot:
    """Return the module and the qualified name of a class or function as one tuple, or else ()."""
    with suppress(Exception):  # A proxy may refuse any question.
        name = getattr(value, "__qualname__", None) or value.__name__
        if isinstance(value.__module__, str):
            return value.__module__, *name.split(".")
    return ()


def is_in_its_slot(value: Any) -> bool:
    """Return whether looking up the module and qualified name of `value` finds `value` itself.

    pickle can save a class or function by name only if so.
    """
    with suppress(Exception):
        return look_up(slot_of(value)) is value
    return False


def look_up(slot: Slot) -> Any:
    return reduce(getattr, slot[1:], sys.modules[slot[0]])


def held_in(slot: Slot) -> Any:
    """Return the global or class attribute that `slot` names, like ("module", "Class", "name").

    Unlike `look_up`, this returns a descriptor like a classmethod itself, without binding it.
    """
    return vars(look_up(slot[:-1]))[slot[-1]]


def answer(file: str) -> NoReturn:
    """Hash the globals and class attributes that `file` lists, write the hashes to it, and exit.

    The file is a pickle of the modules to import and the `Slot` names to hash. A name that does not
    exist gets None. A name in a module that cannot be imported gets no entry.
    """
    for descriptor in (1, 2):  # Nobody reads them.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    modules, slots = pickle.loads(Path(file).read_bytes())
    digests: dict[Slot, bytes | None] = {}
    for module in modules:
        with suppress(Exception):
            import_module(module)
            digests[module,] = None
    for slot in (s for s in slots if s[:1] in digests):
        digests[slot] = None
        with suppress(AttributeError, KeyError):
            digests[slot] = content_of(held_in(slot)).digest
    Path(file).write_bytes(pickle.dumps(digests))
    os._exit(0)  # An orderly shutdown could wait forever on the user's threads.
