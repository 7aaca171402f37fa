"""Pickle the functions that `measure` was given, or say what keeps them from a worker."""

import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from ..model.errors import UserError
from ..worker.loaded.imports import file_of
from ..worker.outputs.lazy import with_article
from ..worker.paths import is_installed, is_standard

_DEEPEST = 6


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.lines: dict[str, Any] = {}  # Of the code that it has pickled, as linecache has them.
        self.modules: set[str] = set()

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
        return super().reducer_override(value)


def write(
    file: Path, functions: Mapping[str, Any], values: Mapping[Any, Any], who: Mapping[str, str]
) -> tuple[str, ...]:
    """`who` is what a message calls each function. Returns the installed modules that they name."""
    pickler = _Pickler(content := io.BytesIO())
    try:
        pickler.dump((dict(functions), dict(values)))
    except Exception as error:
        every = {who[name]: each for name, each in functions.items()}
        every |= {f"the value of {key!r}": each for (key, _), each in values.items()}
        raise UserError(_obstacle(every) or f"the functions cannot be sent: {error}") from None
    file.write_bytes(pickle.dumps((pickler.lines, _settings(), content.getvalue())))
    files = {name: file_of(sys.modules.get(name)) for name in pickler.modules - {"cloudpickle"}}
    return tuple(
        sorted(n for n, path in files.items() if is_installed(path) and not is_standard(path))
    )


def _settings() -> dict[str, dict[str, Any]]:
    """The numbers, flags and texts in the caller's own modules, which it may have set."""
    files = {name: file_of(module) for name, module in sys.modules.copy().items()}
    own = (name for name, file in files.items() if file and not is_installed(file))
    return {
        name: {
            key: value
            for key, value in vars(sys.modules[name]).items()
            if type(value) in (bool, int, float, str) and key.isidentifier() and key[0] != "_"
        }
        for name in own
        if not name.startswith(("__", "sphinx_benchparity"))
    }


def _obstacle(every: Mapping[str, Any]) -> str:
    for who, value in every.items():
        if _fails(value):
            names: list[str] = []
            seen = [value]
            while len(names) < _DEEPEST and (found := _failing_part(seen)):
                names.append(found[0])
                seen.append(found[1])
            kind = (
                "an open file" if _is_open_file(seen[-1]) else with_article(type(seen[-1]).__name__)
            )
            what = (
                f"uses {', through '.join(map(repr, reversed(names)))}, which is" if names else "is"
            )
            return (
                f"{who} {what} {kind} and cannot be sent to a worker process. "
                "Make it inside setup, and return it as an argument."
            )
    return ""


def _failing_part(seen: list[Any]) -> tuple[str, Any] | None:
    parts = (each for each in _parts(seen[-1]) if not any(each[1] is old for old in seen))
    return next((each for each in parts if _fails(each[1])), None)


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    if inspect.isfunction(value):
        with suppress(ValueError):
            yield from inspect.getclosurevars(value).nonlocals.items()
        names = cloudpickle.cloudpickle._extract_code_globals(value.__code__)
        yield from ((name, value.__globals__.get(name)) for name in names)
        parameters = inspect.signature(value).parameters
        yield from ((name, each.default) for name, each in parameters.items())
    elif isinstance(value, partial):
        yield from [("its function", value.func), *value.keywords.items()]
        yield from (("an argument", each) for each in value.args)
    elif isinstance(value, dict):
        yield from ((str(key), each) for key, each in value.items())
    elif isinstance(value, list | tuple):
        yield from (("an item", each) for each in value)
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
