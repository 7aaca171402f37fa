"""Pickle the functions given to `measure` for the workers, or explain why that is impossible."""

import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ..engine.processes.supervisor import Supervisor
from ..model.errors import UserError
from ..worker.loaded.imports import file_of
from ..worker.outputs.lazy import with_article
from ..worker.paths import is_installed, is_standard
from ..worker.sent import contents, modes, parcel
from ..worker.sent.contents import Slot, held_in, is_in_its_slot, slot_of
from . import callers_state

_DEEPEST = 6
_CACHED = type(lru_cache(int))
_Digests = Mapping[Slot, bytes | None]


class Sent(NamedTuple):
    file: str
    packages: tuple[str, ...]  # The installed packages that the functions name.
    unsent: tuple[str, ...]  # State that the functions may use, but that cannot be sent.


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, changed: _Digests | None = None) -> None:
        """Prepare to pickle into `file`.

        `changed` has the attributes of modules and classes that the caller has changed, each with
        the digest of its value after a fresh import, if known. A worker sets those attributes only
        after it has unpickled everything, so until then they hold what its own import put there.
        """
        super().__init__(file)
        self.lines: dict[str, Any] = {}  # linecache's entries for the pickled code.
        self.modules: set[str] = set()
        self.code: list[Any] = []  # The modules and callables that it came across.
        self._changed = changed or {}

    def reducer_override(self, value: Any) -> Any:
        if _is_open_file(value):  # cloudpickle would send a copy in memory, which is quicker.
            raise TypeError("it is an open file")
        if isinstance(value, CodeType):  # cloudpickle may drop the file's name.
            if len(entry := linecache.cache.get(value.co_filename, ())) > 1:
                self.lines[value.co_filename] = entry
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is cached_property:  # Before Python 3.12, it holds a lock.
            return cached_property, (value.func,), {"attrname": value.attrname}
        name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        self.modules.add(str(name).partition(".")[0])
        if callable(value) or isinstance(value, ModuleType):
            self.code.append(value)
        if isinstance(value, ModuleType) and sys.modules.get(name) is value:
            return import_module, (name,)  # cloudpickle refuses a subclass, like torch's backends.
        return (callable(value) and self._reduce_callable(value)) or super().reducer_override(value)

    def _reduce_callable(self, value: Any) -> Any:
        """Return how to pickle a callable for which the usual lookup by name would go wrong.

        A worker might not find the name, or might find another version there, since the caller has
        replaced it. Return None for any other callable.
        """
        slot, is_named = slot_of(value), is_in_its_slot(value)
        is_changed, is_function = slot in self._changed, type(value) is FunctionType
        if is_changed and not is_named and self._is_original(value, slot):
            return contents.look_up, (slot,)  # A patch has replaced it, and still calls it.
        if type(value) is _CACHED and (is_changed or not is_named or slot[0] == "__main__"):
            members = {k: v for k, v in vars(value).items() if k != "cache_parameters"}
            return parcel.cached, (value.__wrapped__, value.cache_parameters()), members
        return self._dynamic_function_reduce(value) if is_changed and is_function else None

    def _is_original(self, value: Any, slot: Slot) -> bool:
        return type(value) is not FunctionType or contents.is_a_librarys(value)


class _ChangesPickler(_Pickler):
    """A pickler that sends unchanged attributes of modules by name, and not by value.

    The worker then uses the objects from its own import, and does not get a second copy of each.
    """

    def __init__(self, file: io.BytesIO, changed: _Digests, same: dict[int, Slot]) -> None:
        super().__init__(file, changed)
        self._same = same

    def persistent_id(self, value: Any) -> Slot | None:
        return self._same.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if type(value) in contents.LOCKS:  # In a module's object, like a cache.
            return parcel.lock, (type(value).__name__,)
        return super().reducer_override(value)

    def _is_original(self, value: Any, slot: Slot) -> bool:
        """Return whether `value` is what the attribute `slot` holds after a fresh import.

        This compares digests and not names, since a wrapper takes the name of what it wraps.
        """
        return contents.content_of(value).digest == self._changed[slot]

    def _dynamic_function_reduce(self, function: FunctionType) -> Any:
        """Pickle a function so that it uses its module's globals in the worker, and not a copy."""
        make, (code, namespace, *rest), state, *setters = super()._dynamic_function_reduce(function)
        if id(function.__globals__) in self._same:
            namespace, state[1]["__globals__"] = function.__globals__, {}
        return make, (code, namespace, *rest), state, *setters


def write(
    supervisor: Supervisor,
    functions: Mapping[str, Any],
    values: Mapping[Any, Any],
    who: Mapping[str, str],
    timeout: float,
) -> Sent:
    """Pickle all that the workers need into a file. `who` names each function in messages."""
    own_modules = callers_state.own_modules()
    patched = callers_state.patches(own_modules)
    pickler = _Pickler(content := io.BytesIO(), dict.fromkeys(patched))
    try:
        pickler.dump(({}, dict(functions), dict(values)))
    except Exception as error:
        described = {who[name]: function for name, function in functions.items()}
        described |= {f"the value of {key!r}": value for (key, _), value in values.items()}
        raise UserError(_obstacle(described) or f"the functions cannot be sent: {error}") from None
    packages = _installed(pickler.modules)
    reach = callers_state.Reach(own_modules, pickler.code, patched)
    digests = callers_state.after_import(reach, supervisor, timeout)
    modules = [name for name in reach.modules if (name,) in digests]
    changed, same, unsent = _classify_slots(reach, digests)
    if modules:
        pickler = _ChangesPickler(content := io.BytesIO(), changed, same)
        pickler.dump(({slot: held_in(slot) for slot in changed}, dict(functions), dict(values)))
    pickler.dump(_names_in_main(pickler.code))
    modules += ["torch"] if reach.imports_torch and "torch" in sys.modules else []
    pools = sys.modules.get("multiprocessing")
    start_method = pools.get_start_method(allow_none=True) if pools else None
    fields = pickler.lines, modules, _settings(own_modules), start_method, modes.current()
    file = supervisor.scratch / "functions"
    file.write_bytes(pickle.dumps(parcel.Parcel(*fields, content.getvalue())))
    file.with_suffix(".py").write_text(parcel.SCRIPT, encoding="utf-8")
    return Sent(str(file), packages, (*map(".".join, unsent), *modes.unsendable()))


def _classify_slots(
    reach: callers_state.Reach, digests: _Digests
) -> tuple[_Digests, dict[int, Slot], list[Slot]]:
    """Sort the attributes that the functions may read into three groups, and return those.

    The groups are the changed attributes, which must be sent; the unchanged attributes, by the `id`
    of their values; and the attributes that cannot be checked or cannot be pickled.
    """
    same: dict[int, Slot] = {
        id(vars(sys.modules[name])): (name,) for name in reach.modules if (name,) in digests
    }
    changed, unsent = {}, set()
    for slot, content in reach.slots.items():
        if slot in digests and digests[slot] != content.digest:
            changed[slot] = digests[slot]
        elif slot not in digests or content.is_opaque:
            unsent.add(slot)
        if digests.get(slot) == content.digest and type(held_in(slot)) not in contents.ATOMS:
            same[id(held_in(slot))] = slot
    for slot in changed:
        try:
            _ChangesPickler(io.BytesIO(), changed, same).dump(held_in(slot))
        except Exception:
            unsent.add(slot)
    return {slot: changed[slot] for slot in changed if slot not in unsent}, same, sorted(unsent)


def _names_in_main(code: list[Any]) -> dict[str, Any]:
    """Return the pickled functions and classes of the caller's script, by name."""
    found = {slot_of(value): value for value in code if is_in_its_slot(value)}
    return {slot[-1]: value for slot, value in found.items() if slot[:-1] == ("__main__",)}


def _installed(modules: set[str]) -> tuple[str, ...]:
    """Return the third-party packages among `modules`, except cloudpickle and this package."""
    names = sorted(modules - {"cloudpickle", "sphinx_benchparity"})
    files = {name: file_of(sys.modules.get(name)) for name in names}
    return tuple(n for n, file in files.items() if is_installed(file) and not is_standard(file))


def _settings(modules: Mapping[str, ModuleType]) -> dict[str, dict[str, Any]]:
    """Return each module's public globals that are a bool, an int, a float or a string."""
    return {
        name: {
            key: value
            for key, value in vars(module).items()
            if type(value) in (bool, int, float, str) and key.isidentifier() and key[0] != "_"
        }
        for name, module in modules.items()
    }


def _obstacle(described: Mapping[str, Any]) -> str:
    """Return a message that names the first value which cannot be pickled, and why, or ""."""
    for who, value in described.items():
        if _fails(value):
            names, cause = _cause_within([value])
            kind = "an open file" if _is_open_file(cause) else with_article(type(cause).__name__)
            what = f"uses {', through '.join(map(repr, names))}, which is" if names else "is"
            return (
                f"{who} {what} {kind} and cannot be sent to a worker process. "
                "Make it inside setup, and return it as an argument."
            )
    return ""


def _cause_within(chain: list[Any]) -> tuple[list[str], Any]:
    """Find the innermost object inside `chain[-1]` that cannot be pickled.

    Return the names that lead to it, innermost first, and the object. `chain` holds the objects
    that were entered so far, to avoid cycles.
    """
    for name, part in _parts(chain[-1]) if len(chain) <= _DEEPEST else ():
        if not any(part is outer for outer in chain) and _fails(part):
            names, cause = _cause_within([*chain, part])
            return [*names, name], cause
    return [], chain[-1]


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield what a pickle of `value` would hold, each with a name for messages."""
    if inspect.isfunction(value):
        with suppress(ValueError):
            yield from inspect.getclosurevars(value).nonlocals.items()
        names = cloudpickle.cloudpickle._extract_code_globals(value.__code__)
        yield from ((name, value.__globals__.get(name)) for name in names)
        parameters = inspect.signature(value).parameters
        yield from ((name, parameter.default) for name, parameter in parameters.items())
    elif isinstance(value, partial):
        yield from [("its function", value.func), *value.keywords.items()]
        yield from (("an argument", argument) for argument in value.args)
    elif isinstance(value, dict):
        yield from ((str(key), item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        yield from (("an item", item) for item in value)
    elif not isinstance(owner := getattr(value, "__self__", sys), ModuleType):
        yield "self", owner
    elif not _is_open_file(value):
        yield from getattr(value, "__dict__", {}).items()


def _fails(value: Any) -> bool:
    try:
        _Pickler(io.BytesIO()).dump(value)
    except Exception:
        return True
    return False


def _is_open_file(value: Any) -> bool:
    is_sendable = (
        isinstance(value, io.StringIO | io.BytesIO) or value is sys.stdout or value is sys.stderr
    )
    return isinstance(value, io.IOBase) and not is_sendable
