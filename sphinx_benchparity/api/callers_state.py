"""Find what the caller of `measure` has changed in the modules that its functions use.

A worker imports those modules itself, since classes, locks and compiled code do not survive
pickling intact. So only the values that differ from a fresh import are sent to the worker.
"""

import dis
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..engine.processes.supervisor import Supervisor
from ..model.errors import UserError
from ..model.text import some
from ..worker.loaded.imports import file_of
from ..worker.paths import is_installed
from ..worker.sent import contents
from ..worker.sent.contents import Slot, ValueDigest, held_in, is_in_its_slot, slot_of

_IMPORT = dis.opmap["IMPORT_NAME"]
_WRAPPERS = {id(partial): "func", id(property): "fget"}  # Not every class can be hashed.
_WRAPPERS |= dict.fromkeys(map(id, (MethodType, staticmethod, classmethod)), "__func__")


def own_modules() -> dict[str, ModuleType]:
    """Return the imported modules that are the caller's own code, by name.

    That leaves out installed modules, this package, and the script `__main__`.
    """
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if (file := file_of(module)) and not is_installed(file)
        if not name.startswith(("__", "sphinx_benchparity"))
    }


def patches(own_names: Iterable[str]) -> list[Slot]:
    """Return the attributes of installed modules and classes that the caller has monkey-patched.

    An attribute counts if it holds a mock, or code from `__main__` or from a module in `own_names`.
    """
    homes = {*own_names, "__main__"}
    mock = getattr(sys.modules.get("unittest.mock"), "NonCallableMock", ())

    def is_patch(value: Any) -> bool:
        if (kind := type(value)) is FunctionType:
            return value.__globals__.get("__name__") in homes
        if issubclass(kind, type):
            return str(vars(value).get("__module__")) in homes
        if inner := _WRAPPERS.get(id(kind)):
            return is_patch(getattr(value, inner))
        return str(kind.__module__) in homes or issubclass(kind, mock)

    def within(slot: Slot, members: Any) -> Iterator[Slot]:
        for name, value in members.copy().items():
            if is_patch(value):
                yield *slot, name
            elif issubclass(type(value), type) and (vars(value).get("__module__"),) == slot:
                yield from within((*slot, name), vars(value))

    return [
        slot
        for name, module in sys.modules.copy().items()
        if name in sys.builtin_module_names or is_installed(file_of(module))
        if name != "__main__"
        for slot in within((name,), object.__getattribute__(module, "__dict__"))
        if not slot[-1].startswith("last_")  # `sys` keeps the last exception there.
    ]


class Reach:
    """Finds the attributes of modules and classes that the pickled functions may read.

    It goes by the names that appear in their code, and in any code that those names lead to. Each
    attribute is given as a `Slot`, which is its path, like ("module", "Class", "name").
    """

    def __init__(self, own: dict[str, ModuleType], pickled: list[Any], patched: list[Slot]) -> None:
        """Search the caller's modules, `own`, starting from the callables and modules in `pickled`.

        The monkey-patched attributes in `patched` are always included.
        """
        self.imports_torch = False
        self._own, self._pickled = own, set(map(id, pickled))
        self._modules = dict.fromkeys(slot[0] for slot in patched)
        self._slots: dict[Slot, ValueDigest] = {}
        self._contents: dict[int, ValueDigest] = {}  # By id, since many slots may hold one value.
        self._names: set[str] = set()  # Each may be an attribute of any module in `_held`.
        self._held: set[str] = set()
        self._waiting, self._seen = pickled[::-1], set[int]()
        for slot in patched:
            self._add(slot)
        while self._waiting:
            while self._waiting:
                self._visit(self._waiting.pop())
            for module in sorted(self._held):
                self._add_members(module, self._names)
        self.modules = list(self._modules)  # The modules that a worker must import.
        self.slots = {
            slot: content for slot, content in self._slots.items() if slot[0] in self._modules
        }

    def _visit(self, value: Any) -> None:
        if id(value) in self._seen:
            return
        self._seen.add(id(value))
        if isinstance(value, ModuleType):
            if self._own.get(value.__name__) is value:
                self._modules[value.__name__] = None
                self._held.add(value.__name__)
            return
        if (slot := slot_of(value)) and slot[0] in self._own and is_in_its_slot(value):
            self._modules[slot[0]] = None
            self._add(slot)
            if isinstance(value, type):
                self._waiting += type(value), *value.__bases__
                for name in contents.members_of(value):
                    self._add((*slot, name))
        if isinstance(value, FunctionType) and not contents.is_a_librarys(value):
            self._follow(value)

    def _follow(self, function: FunctionType) -> None:
        namespace, codes = function.__globals__, list(_with_nested(function.__code__))
        names = {name for code in codes for name in code.co_names}
        names |= {const for code in codes for const in code.co_consts if type(const) is str}
        self._names |= names
        if not names.isdisjoint(("getattr", "vars", "__dict__")):  # It may compute the names.
            for module in (namespace.get(name) for name in names):
                if type(module) is ModuleType and module.__name__ in self._own:
                    self._add_members(module.__name__, vars(module))
        if not names.isdisjoint(("globals", "eval")):
            names |= namespace.keys()
        if getattr(self._own.get(namespace.get("__name__", "")), "__dict__", None) is namespace:
            self._add_members(namespace["__name__"], names)
        elif id(function) not in self._pickled:
            for name in names & namespace.keys():
                self._content(namespace[name])
        if not names.isdisjoint(("import_module", "__import__", "modules")):
            self._waiting += (self._own[name] for name in names & self._own.keys())
        for name in _imported(codes, namespace.get("__package__") or ""):
            self.imports_torch |= name == "torch"
            self._waiting += [self._own[name]] if name in self._own else []

    def _add_members(self, module: str, names: Iterable[str]) -> None:
        for name in sorted(vars(self._own[module]).keys() & names):
            if not (name.startswith("__") and name.endswith("__")):
                self._add((module, name))

    def _add(self, slot: Slot) -> None:
        with suppress(KeyError):  # The member may come from a module's `__getattr__`.
            self._slots[slot] = self._content(held_in(slot))

    def _content(self, value: Any) -> ValueDigest:
        if id(value) not in self._contents:
            self._contents[id(value)] = contents.content_of(value)
            self._waiting += self._contents[id(value)].code
        return self._contents[id(value)]


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _imported(codes: list[CodeType], package: str) -> Iterator[str]:
    """Yield each module that an import statement in `codes` may load, and its parent packages."""
    for code in (code for code in codes if _IMPORT in code.co_code[::2]):
        for step in (step for step in dis.get_instructions(code) if step.opcode == _IMPORT):
            for start in ("", *_with_packages(package)):
                yield from _with_packages(f"{start}.{step.argval}".strip("."))


def _with_packages(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def after_import(reach: Reach, supervisor: Supervisor, timeout: float) -> dict[Slot, bytes | None]:
    """Import the modules of `reach` in a new process, and return a digest of each attribute found.

    The digests show which attributes the caller has changed since its own import.
    """
    if not reach.modules:
        return {}
    file = supervisor.scratch / "slots"
    file.write_bytes(pickle.dumps((reach.modules, list(reach.slots))))
    program = f"import sys; sys.path[:0] = sys.argv[2:]; import {contents.__name__} as contents"
    command = [sys.executable, "-c", f"{program}; contents.answer(sys.argv[1])", str(file)]
    process = supervisor.start([*command, *map(os.path.abspath, sys.path)], os.environ, Path.cwd())
    with process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout)
        supervisor.end(process)
    if not isinstance(digests := pickle.loads(file.read_bytes()), dict):
        raise UserError(
            f"measure() must import {some(reach.modules)} again, and that exited or did not end. "
            'Put what only a script should run under: if __name__ == "__main__"'
        )
    return digests
