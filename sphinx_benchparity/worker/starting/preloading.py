"""Lets a launcher make the slow imports that its workers would each make in their first trial.

A module that the launcher imports before forking is called preloaded. A worker starts with those
modules hidden (removed from `sys.modules`), and gets each back when it imports it. So the worker
can tell whether its variant really imports them all, and whether the variant may have changed a
setting that such an import would have read.
"""

from __future__ import annotations

import dis
import os
import re
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from ..clock import clocks
from ..loaded.imports import file_of
from ..loaded.watch import callers
from ..paths import is_installed, is_project_file, is_standard
from ..reports import SLOW_IMPORT, LateImport

# Every import of a module that is not in sys.modules goes through its `_find_and_load_unlocked`.
_IMPORTLIB: Any = sys.modules["_frozen_importlib"]
_SIDE_EFFECTS = re.compile(r"CALL|STORE_GLOBAL|(STORE|DELETE)_(ATTR|SUBSCR)")  # Instructions.


class _Preloaded(NamedTuple):
    name: str
    seconds: float
    modules: dict[str, ModuleType]  # The module, and all that it imported in turn.


class Preloader:
    def __init__(self) -> None:
        self._hidden: list[_Preloaded] = []  # In a launcher, the imports that workers will hide.
        self._real_import = _IMPORTLIB._find_and_load_unlocked
        self._is_watching = self._takes_notes = self._is_noting = self._has_changed = False
        self._noted: list[LateImport] = []
        self._under_way: list[str] = []
        self._import_time = 0.0

    def preload(self, names: Sequence[str]) -> None:
        for name in names:
            before, started = set(sys.modules), _time_without_cpu_waits()
            import_module(name)
            added = {key: module for key, module in sys.modules.copy().items() if key not in before}
            self._hidden.append(_Preloaded(name, _time_without_cpu_waits() - started, added))

    def begin_watching(self, takes_notes: bool) -> None:
        """Remove the modules imported before forking from `sys.modules`, and intercept imports.

        With `takes_notes`, record which imports a launcher could make for later workers. Without
        it, only add up the import time that this worker saves, which a plain script's first call
        would include.
        """
        self._takes_notes = takes_notes
        for modules in (entry.modules for entry in reversed(self._hidden)):
            for name, module in modules.items():
                members, member = _place_in_package(name, modules)
                if members.get(member) is sys.modules.pop(name, None) is module:
                    members.pop(member, None)
        _IMPORTLIB._find_and_load_unlocked = self._import
        self._is_watching = True

    def end_watching(self) -> tuple[list[LateImport], float]:
        """Stop intercepting imports, and put every hidden module back in `sys.modules`.

        Return the imports that a launcher could make before forking, and the seconds that this
        worker spent on them.
        """
        if not self._is_watching:
            return [], 0
        _IMPORTLIB._find_and_load_unlocked, self._is_watching = self._real_import, False
        while self._hidden:
            self._reveal_next()
        return self._noted, self._import_time

    def noting(self, any_module: bool = False) -> ExitStack:
        """Record the libraries that this `with` block imports, so a launcher can import them early.

        The project's own modules are left out, since a trial may change settings before it imports
        them. This tool's code changes no such settings, so it may pass `any_module` to record the
        project's slow modules too.
        """
        self._is_noting = self._is_watching and self._takes_notes
        self._takes_any_module = any_module
        self._import_context = _import_context() if self._is_noting else None
        block = ExitStack()  # `@contextmanager` would fail on an exception that is frozen.
        block.callback(setattr, self, "_is_noting", False)
        return block

    def _import(self, name: str, *arguments: Any) -> Any:
        is_main = threading.current_thread() is threading.main_thread()
        is_nested = any(_is_library(sys.modules.get(outer)) for outer in self._under_way)
        if not self._is_noting or not is_main or is_nested:
            return self._revealed(name) or self._real_import(name, *arguments)
        # Stop noting permanently, since a later import may need an earlier one.
        self._has_changed |= self._import_context != _import_context() or _may_be_configured(name)
        had_changed, is_outermost = self._has_changed, not self._under_way
        earlier = len(self._noted)
        if module := self._revealed(name, note=not had_changed):
            return module
        started = clocks.monotonic()
        self._under_way.append(name)
        try:
            module = self._real_import(name, *arguments)
        finally:
            self._under_way.pop()
        seconds = clocks.monotonic() - started - sum(e.seconds for e in self._noted[earlier:])
        is_worth_it = self._takes_any_module and is_outermost and seconds >= SLOW_IMPORT
        if not had_changed and (_is_library(module) or is_worth_it):
            self._noted.append(LateImport(name, seconds))
            self._has_changed, self._import_context = False, _import_context()
            self._import_time += seconds
        return module

    def _revealed(self, name: str, note: bool = True) -> ModuleType | None:
        """Put the module `name` back in `sys.modules` and return it, or return None if not hidden.

        `begin_watching` hides the modules that the launcher imported before forking. Any that the
        launcher imported before `name` are put back too.
        """
        revealed = []
        while any(name in entry.modules for entry in self._hidden):
            revealed.append(self._reveal_next())
        if not revealed:
            return None
        # A module of the project imports the same libraries each time.
        needs_all = not _is_library(sys.modules[name])
        for entry in revealed if note else ():
            if needs_all or f"{name}.".startswith(f"{entry.name}."):
                self._noted.append(LateImport(entry.name, entry.seconds))
        clocks.skipped_imports += sum(entry.seconds for entry in revealed)
        return sys.modules[name]

    def _reveal_next(self) -> _Preloaded:
        preloaded = self._hidden.pop(0)
        sys.modules.update(preloaded.modules)
        for name, module in preloaded.modules.items():
            members, member = _place_in_package(name, preloaded.modules)
            members.setdefault(member, module)
        return preloaded


def _place_in_package(name: str, group: dict[str, ModuleType]) -> tuple[dict[str, Any], str]:
    """Return the namespace of the package that holds the module `name`, and its key in there.

    For "a.b", that is `vars(a), "b"`. The namespace is a new empty dict if the package is not
    loaded, or is itself among the modules in `group`.
    """
    package, _, member = name.rpartition(".")
    is_outside = package in sys.modules and package not in group
    return vars(sys.modules[package]) if is_outside else {}, member


def _is_library(module: object) -> bool:
    file = file_of(module)
    return module is not None and (not file or is_installed(file))


def _import_context() -> object:
    """Return the state that a library may read on import, like the environment and `sys.path`."""
    modules = list(sys.modules.items())
    blocked = [name for name, module in modules if module is None]
    settings = [
        (name, key, value)
        for name, module in modules
        if "." not in name and is_installed(file := file_of(module)) and not is_standard(file)
        for key, value in list(vars(module).items())
        if type(value) in (str, int, bool) and not key.startswith("_")
    ]
    return dict(os.environ), list(sys.path), blocked, settings


def _may_be_configured(name: str) -> bool:
    """Return whether the project's code may have configured the library `name` before this import.

    That is assumed if the importing code has already called a function, or assigned to a global, an
    attribute or an item.
    """
    frames = list(callers())
    project_frames = [frame for frame in frames if is_project_file(frame.f_code.co_filename)]
    if name.partition(".")[0] in getattr(sys, "stdlib_module_names", ()):
        return False
    return frames[:1] == project_frames[:1] and any(map(_has_had_side_effects, project_frames))


def _has_had_side_effects(frame: FrameType) -> bool:
    steps = dis.get_instructions(frame.f_code)
    earlier = [s for s in steps if s.offset <= frame.f_lasti and _SIDE_EFFECTS.match(s.opname)]
    is_importing = dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("IMPORT")
    return len(earlier) > (0 if is_importing else 1)  # Otherwise the last is the call under way.


def _time_without_cpu_waits() -> float:
    """Read a clock that stops while this process waits for a CPU core.

    Several launchers import at once, and such waits would make their imports look slower.
    """
    waited = 0
    with suppress(OSError):
        waited = int(Path("/proc/self/schedstat").read_text().split()[1])
    now: float = clocks.monotonic()
    return now - waited / 1e9
