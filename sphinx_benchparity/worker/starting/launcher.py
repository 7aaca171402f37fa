"""A launcher: imports a variant, and then becomes its worker or forks one.

Becoming the worker is just what a plain script does. Forking spares the import for the next block.
A fork answers on the launcher's channel while the launcher waits for it to end.
"""

from __future__ import annotations

import faulthandler
import functools
import inspect
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from ..channel import Channel
from ..clock import clocks
from ..devices.device import find_devices
from ..errors import NotFoundError, RefusalError, WrongTestError
from ..loaded import imports, opening
from ..meters import forks
from ..protocol import (
    Begin,
    Begun,
    End,
    Exited,
    FindDevices,
    Load,
    Loaded,
    Preload,
    Prepare,
    Reply,
    Request,
    RunTrial,
    SetUp,
    Stopped,
    TrialReport,
    WorkerReady,
)
from ..trial import cores
from ..trial.calls import CallWorker, Function
from . import failures, forking
from .preloading import PreloadFinder, preload

if TYPE_CHECKING:
    from ..suites.session import Suite


def main(our_memory: Callable[[], int]) -> None:
    """`our_memory` tells how far the process has grown beyond a bare interpreter."""
    faulthandler.enable()
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1)  # The runner asks where a trial hangs.
    _Launcher(our_memory).serve()


class _Launcher:
    def __init__(self, our_memory: Callable[[], int]) -> None:
        self._channel = Channel()
        self._imports = imports.ImportLog()
        self._rank = os.environ.get("RANK", "")  # Read before user code can change it.
        self._file = ""
        self._import_time = 0.0
        self._is_fork = False
        self._suite: Suite | None = None
        # Looking forks the process, which slows its later writes, so only do it before a fork.
        self._obstacle = functools.cache(forking.obstacle)
        self._our_memory = our_memory()

    def serve(self) -> NoReturn:
        while (request := self._channel.receive()) and not isinstance(request, End):
            if isinstance(request, Preload) and self._obstacle():
                self._channel.send(Stopped(self._obstacle()))
            elif isinstance(request, Preload):
                self._in_fork(functools.partial(self._answer, request))
            elif isinstance(request, Begin) and request.fork and not self._obstacle():
                self._in_fork(lambda: self._channel.send(Begun("")))
            elif isinstance(request, Begin):
                self._channel.send(Begun(self._obstacle() if request.fork else ""))
            else:
                self._answer(request)
        if self._suite:
            with suppress(Exception):  # Every trial has ended, and their results stand.
                self._suite.close()
        _exit()

    def _in_fork(self, reply: Callable[[], None]) -> None:
        pid = forking.fork()
        if pid == 0:
            os.setpgid(0, 0)
            self._is_fork = True
            reply()
            self.serve()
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
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        _flush()
        reply.imports = self._imports.take()
        self._channel.send(reply)

    def _act(self, request: Request) -> Reply:
        if isinstance(request, RunTrial):
            return self._run(request)
        if isinstance(request, Prepare):
            self._command_worker.prepare()
            return Reply()
        if isinstance(request, SetUp):
            return self._set_up(request)
        if isinstance(request, FindDevices):
            devices = find_devices(request.libraries)
            self._imports.take()  # The variant itself may never load these.
            return devices
        if isinstance(request, Preload):
            return self._preload(request)
        assert isinstance(request, Load)
        return self._load(request)

    def _load(self, request: Load) -> Loaded:
        self._loaded, started = request, clocks.monotonic()
        if request.test:
            self._serve_inside_pytest(request, started)
        if request.call:
            sys.path[:0] = request.path
            with opening.watching(self._imports.note_opened):
                self._function = _resolve(request.call)
                self._file = imports.file_of(sys.modules[request.call.partition(":")[0]])
                if load_more := getattr(self._function, "_benchparity_preload", None):
                    load_more(request.params)
        return self._after_import(started)

    def _serve_inside_pytest(self, request: Load, started: float) -> NoReturn:
        """pytest closes its session when it returns, so all later requests are served inside it."""
        *revised, folder = request.path
        sys.path[:] = [*revised, *sys.path, folder]  # Plain `pytest` prefers installed packages.
        with ExitStack() as watch:
            watch.enter_context(opening.watching(self._imports.note_opened))
            try:
                from ..suites.session import Suite
            except ModuleNotFoundError as error:
                told = f"needs {error.name}, which is not installed. Run: pip install pytest"
                raise WrongTestError(told) from error
            suite = Suite(request, self._channel.scratch)

            def serve() -> NoReturn:
                watch.close()
                for absent in (path for path in suite.conftests() if not path.exists()):
                    self._imports.note_opened(str(absent), for_writing=False)
                self._suite, self._file = suite, suite.file
                self._send(self._after_import(started))
                self.serve()

            suite.open(serve)

    def _preload(self, request: Preload) -> Loaded:
        forks.map_parents_files()  # The memory pass's workers will take them from this process.
        started = clocks.monotonic()
        with opening.watching(self._imports.note_opened):
            preload(request.modules)
        loaded = self._after_import(started)
        self._obstacle.cache_clear()
        loaded.obstacle = self._obstacle()
        return loaded

    def _after_import(self, started: float) -> Loaded:
        _flush()  # Or each fork would print it again.
        self._import_time += clocks.monotonic() - started
        python, tick = sys.version.split()[0], time.get_clock_info("perf_counter").resolution
        return Loaded(self._import_time, self._file, python, tick)

    def _set_up(self, request: SetUp) -> WorkerReady:
        if self._loaded.command:
            from ..trial.commands import CommandWorker

            self._command_worker = CommandWorker(self._loaded.command, self._loaded.prepare)
            self._worker: CallWorker | CommandWorker = self._command_worker
        else:
            if request.for_memory and self._is_fork:
                forks.map_parents_files()
            if self._suite:
                self._function = self._suite.function_for(request.params)
            rank = int(self._rank) if request.ranks else 0
            self._worker = CallWorker(
                self._function,
                request,
                rank,
                self._our_memory,
                self._channel.await_sample,
                bool(self._suite),
            )
        return WorkerReady(self._worker.exact_memory)

    def _run(self, request: RunTrial) -> TrialReport:
        cores.move_to(request.core)
        finder = PreloadFinder() if request.find_preloads else None
        is_untimed = request.kind in ("warmup", "probe")
        watch = opening.watching(self._imports.note_opened) if is_untimed else None
        with finder or nullcontext(), watch or nullcontext():
            report = self._worker.run(request)
        report.core, report.preloadable = cores.current(), finder.preloadable() if finder else []
        return report


def _resolve(call: str) -> Function:
    module_name, _, name = call.partition(":")
    module = import_module(module_name)
    try:
        function: Function = functools.reduce(getattr, name.split("."), module)  # type: ignore[assignment]
    except AttributeError:
        from difflib import get_close_matches

        close = get_close_matches(name, dir(module), n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else "Correct the variant's call."
        raise NotFoundError(f"module {module_name!r} has no function {name!r}. {remedy}") from None
    lazy = (inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if not callable(function) or any(is_lazy(function) for is_lazy in lazy):
        raise RefusalError(
            f"calling {call} would do no work. Name a function that takes the trial."
        )
    return function


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # User code may have closed or replaced it.
            stream.flush()


def _exit() -> NoReturn:
    _flush()
    os._exit(0)  # An orderly shutdown could wait forever on the user's threads.
