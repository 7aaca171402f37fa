"""Defines the file that `measure` writes for its workers, and unpacks it."""

from __future__ import annotations

import io
import linecache
import pickle
import sys
import threading
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .contents import Slot, held_in, look_up
from .modes import Modes

# A child of multiprocessing that is no fork runs its parent's main script.
SCRIPT = f"""from {__name__} import unpack
globals().update(unpack(__file__.removesuffix(".py")).main)
"""


class Parcel(NamedTuple):
    """The functions and state that `measure` pickles into a file for its workers.

    A second file, with ".py" added to the name, holds the text of `SCRIPT`.
    """

    lines: dict[str, Any]  # The source lines of the pickled code, as linecache has them.
    modules: list[str]  # To be imported first.
    settings: dict[str, dict[str, Any]]  # By module, for code that reads them under no fixed name.
    start_method: str | None
    modes: Modes
    pickles: bytes  # Two pickles: changed slots, functions and values; then `__main__`'s names.


class Unpacked(NamedTuple):
    functions: dict[str, Any]
    values: dict[tuple[str, str], Any]  # The cases' values, by parameter and `repr` of their name.
    main: dict[str, Any]
    modes: Modes


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, slot: Slot) -> Any:
        """Return this worker's own copy of an object that was pickled only by its name, `slot`.

        `measure` sends only the name of an object that importing its module will recreate.
        """
        return held_in(slot) if slot[1:] else vars(sys.modules[slot[0]])


def unpack(file: str) -> Unpacked:
    """Load the `Parcel` in `file`, and return the functions and values given to `measure`.

    This also imports the modules of the process that called `measure`, and repeats that process's
    changes to their globals.
    """
    parcel: Parcel = pickle.loads(Path(file).read_bytes())
    linecache.cache.update(parcel.lines)  # A notebook's cells are in no file.
    for module in parcel.modules:
        import_module(module)
    unpickler = _Unpickler(io.BytesIO(parcel.pickles))
    changes, functions, values = unpickler.load()
    for name in parcel.settings.keys() & sys.modules.keys():
        vars(sys.modules[name]).update(parcel.settings[name])
    for slot, value in changes.items():
        setattr(look_up(slot[:-1]), slot[-1], value)
    if parcel.start_method:
        import_module("multiprocessing").set_start_method(parcel.start_method, force=True)
    return Unpacked(functions, values, unpickler.load(), parcel.modes)


def cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def lock(kind: str) -> object:
    return threading.RLock() if kind == "RLock" else threading.Lock()


def become_main(file: str, names: dict[str, Any]) -> None:
    """Replace `__main__` by a module that holds `names`, from the script that called `measure`.

    pickle can then find the script's functions and classes by name, which a process pool needs.
    """
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(names, __file__=f"{file}.py")
