"""A launcher: imports a variant once, then forks a fresh worker for each block.

The worker answers on the launcher's channel while the launcher waits for it to end. Where
forking is unsafe the launcher becomes the worker itself, and the runner starts another.
"""

from __future__ import annotations

import faulthandler
import functools
import gc
import inspect
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from importlib import import_module
from typing import NoReturn

from . import cores, devices, failures, forking, imports
from .channel import Channel, Message
from .commands import CommandWorker
from .trial import RefusalError
from .worker import Function, Worker


def main() -> None:
    faulthandler.enable()
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1)  # The runner asks where a trial hangs.
    _Launcher().serve()


class _Launcher:
    def __init__(self) -> None:
        self._channel = Channel()
        self._imports = imports.Imports()
        self._forkable = False
        self._import_time = 0.0

    def serve(self) -> NoReturn:
        while request := self._channel.receive():
            if request["do"] == "load":
                self._answer(self._load, request)
            elif request["do"] == "preload":
                self._answer(self._preload, request)
            elif request["do"] == "begin" and self._forkable:
                self._fork_worker()
            elif request["do"] == "begin":
                self._work()
        _exit()

    def _load(self, request: Message) -> Message:
        started = time.monotonic()
        gc.callbacks.append(_freeze_survivors)
        self._command, module = request.get("command"), None
        if not self._command:
            sys.path[:0] = request["path"]
            self._function = _resolve(request["call"])
            module = sys.modules[request["call"].partition(":")[0]]
            if preload := getattr(self._function, "_benchparity_preload", None):
                preload(request["params"])
        self._import_time = time.monotonic() - started
        return self._preload(request) | {
            "file": imports.file_of(module),
            "python": sys.version.split()[0],
            "clock_resolution": time.get_clock_info("perf_counter").resolution,
        }

    def _preload(self, request: Message) -> Message:
        started = time.monotonic()
        imports.preload(request.get("modules", []), request.get("environment", {}))
        self._import_time += time.monotonic() - started
        return self._get_ready()

    def _get_ready(self) -> Message:
        _flush()
        self._forkable = forking.is_safe()
        if not self._forkable:  # Garbage from the import may hold the GPU's memory, or threads.
            gc.unfreeze()
            gc.collect()
            self._forkable = forking.is_safe()
        gc.freeze()  # Collections between trials would otherwise walk, and copy, all of it.
        return {"forkable": self._forkable, "import_time": self._import_time}

    def _fork_worker(self) -> None:
        pid = forking.fork()
        if pid == 0:
            os.setpgid(0, 0)
            self._work()
        _, status = os.waitpid(pid, 0)
        with suppress(OSError):  # What the worker left running would disturb the next block.
            os.killpg(pid, signal.SIGKILL)
        self._channel.send(exited=os.waitstatus_to_exitcode(status))

    def _work(self) -> NoReturn:
        gc.callbacks[:] = [each for each in gc.callbacks if each is not _freeze_survivors]
        self._inherited = dict(os.environ)
        self._channel.send(pid=os.getpid())
        actions = {"survey": self._survey, "set_up": self._set_up, "run": self._run}
        while (request := self._channel.receive()) and request["do"] != "end":
            self._answer(actions[request["do"]], request)
        _exit()

    def _survey(self, _: Message) -> Message:
        return devices.survey()

    def _set_up(self, request: Message) -> Message:
        self._worker = (
            CommandWorker(self._command) if self._command else Worker(self._function, request)
        )
        return {"exact_memory": self._worker.exact_memory}

    def _run(self, request: Message) -> Message:
        cores.move_to(request["core"])
        reply = self._worker.run(request["kind"], request["seed"]) | {"core": cores.current()}
        if request["kind"] == "warmup":
            reply["environment"] = dict(os.environ.items() - self._inherited.items())
        return reply

    def _answer(self, action: Callable[[Message], Message], request: Message) -> None:
        try:
            reply = action(request)
        except BaseException as error:  # A variant's sys.exit() is a failure like any other.
            reply = failures.describe(error)
        _flush()
        self._channel.send(imports=self._imports.news(), **reply)


def _freeze_survivors(phase: str, collection: dict[str, int]) -> None:
    """Walking them again and again would be a fifth of the time to import torch."""
    if phase == "stop" and collection["generation"]:
        gc.freeze()


def _resolve(call: str) -> Function:
    module_name, _, name = call.partition(":")
    module = import_module(module_name)
    try:
        function: Function = functools.reduce(getattr, name.split("."), module)  # type: ignore[assignment]
    except AttributeError:
        close = get_close_matches(name, dir(module), n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else "Correct the variant's call."
        raise RefusalError(f"module {module_name!r} has no function {name!r}. {remedy}") from None
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if not callable(function) or any(is_lazy(function) for is_lazy in lazy):
        raise RefusalError(
            f"calling {call} would do no work. Name a plain function that takes the trial."
        )
    return function


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # User code may have closed or replaced it.
            stream.flush()


def _exit() -> NoReturn:
    _flush()
    os._exit(0)  # An orderly shutdown could wait forever on the user's threads.
