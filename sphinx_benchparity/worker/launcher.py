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
from contextlib import nullcontext, suppress
from importlib import import_module
from typing import NoReturn

from . import cores, failures, forking, imports, opening
from .channel import Channel
from .device import find_devices
from .preloading import PreloadFinder, preload
from .protocol import (
    Begin,
    End,
    Exited,
    FindDevices,
    Load,
    Loaded,
    Preload,
    Reply,
    Request,
    RunTrial,
    SetUp,
    TrialReport,
    WorkerReady,
)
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
        self._imports = imports.ImportLog()
        self._rank = os.environ.get("RANK", "")  # Read before user code can change it.
        self._file = ""
        self._forkable = False
        self._import_time = 0.0

    def serve(self) -> NoReturn:
        while (request := self._channel.receive()) and not isinstance(request, End):
            if isinstance(request, Preload):
                self._in_fork(functools.partial(self._serve_preloaded, request))
            elif isinstance(request, Begin) and self._forkable:
                self._in_fork(self._serve_as_worker)
            elif isinstance(request, Begin):
                self._serve_as_worker()
            else:
                self._answer(request)
        _exit()

    def _serve_preloaded(self, request: Preload) -> NoReturn:
        self._answer(request)
        self.serve()

    def _serve_as_worker(self) -> NoReturn:
        gc.callbacks[:] = [each for each in gc.callbacks if each is not _freeze_survivors]
        self._channel.send(Reply())
        self.serve()

    def _in_fork(self, serve: Callable[[], NoReturn]) -> None:
        pid = forking.fork()
        if pid == 0:
            os.setpgid(0, 0)
            serve()
        _, status = os.waitpid(pid, 0)
        with suppress(OSError):  # What the worker left running would disturb the next block.
            os.killpg(pid, signal.SIGKILL)
        self._channel.send(Exited(os.waitstatus_to_exitcode(status)))

    def _answer(self, request: Request) -> None:
        try:
            reply = self._act(request)
        except BaseException as error:  # A variant's sys.exit() is a failure like any other.
            reply = failures.describe(error)
            if self._channel.has_keyboard and reply.traceback:
                failures.debug(error, reply.traceback)
        _flush()
        reply.imports = self._imports.take()
        self._channel.send(reply)

    def _act(self, request: Request) -> Reply:
        if isinstance(request, RunTrial):
            return self._run(request)
        if isinstance(request, SetUp):
            return self._set_up(request)
        if isinstance(request, FindDevices):
            devices = find_devices(request.libraries)
            self._imports.take()  # The variant itself may never load these.
            return devices
        started = time.monotonic()
        if isinstance(request, Load):
            with opening.watching(self._imports.note_opened):
                self._load(request)
        elif isinstance(request, Preload):
            preload(request.modules)
        self._import_time += time.monotonic() - started
        return self._prepare_to_fork()

    def _load(self, request: Load) -> None:
        gc.callbacks.append(_freeze_survivors)
        self._command = None
        if request.command:
            from .commands import CommandWorker

            self._command = CommandWorker(request.command)
        if request.call:
            sys.path[:0] = request.path
            self._function = _resolve(request.call)
            self._file = imports.file_of(sys.modules[request.call.partition(":")[0]])
            if load_more := getattr(self._function, "_benchparity_preload", None):
                load_more(request.params)

    def _prepare_to_fork(self) -> Loaded:
        _flush()
        self._forkable = forking.is_safe()
        if not self._forkable:  # Garbage from the import may hold the GPU's memory, or threads.
            gc.unfreeze()
            gc.collect()
            self._forkable = forking.is_safe()
        gc.freeze()  # Collections between trials would otherwise walk, and copy, all of it.
        python, tick = sys.version.split()[0], time.get_clock_info("perf_counter").resolution
        return Loaded(self._forkable, self._import_time, self._file, python, tick)

    def _set_up(self, request: SetUp) -> WorkerReady:
        rank = int(self._rank) if request.ranks else 0
        self._worker = self._command or Worker(self._function, request, rank)
        return WorkerReady(self._worker.exact_memory)

    def _run(self, request: RunTrial) -> TrialReport:
        cores.move_to(request.core)
        finder = PreloadFinder() if request.find_preloads else None
        watch = opening.watching(self._imports.note_opened) if request.kind == "warmup" else None
        with finder or nullcontext(), watch or nullcontext():
            report = self._worker.run(request)
        report.core, report.preloadable = cores.current(), finder.preloadable() if finder else []
        return report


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
        from difflib import get_close_matches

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
