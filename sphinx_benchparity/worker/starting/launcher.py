"""Runs a launcher: a process that loads a variant, and then forks its workers or becomes one.

A fork has its own pipes to the runner, and serves the same requests. So it can become a worker, or
import more modules and become a launcher itself.
"""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from .. import protocol
from ..channel import Channel
from ..clock import clocks
from ..devices.device import find_devices
from ..kinds import BaseTarget, LauncherServices
from ..loaded import imports
from ..loaded.watch import Watch, open_files
from ..meters import children, forks, memory
from ..protocol import Reply, RunnerRequest
from ..reports import TimingReport, TrialReport, WarmUpReport
from ..trial import cores
from ..trial.calls import ProcessContext
from ..trial.leftovers import Leftovers
from . import failures, forking
from .preloading import Preloader


def main(our_memory: Callable[[], int]) -> None:
    """Serve the runner's requests, until it closes the pipe or kills this process.

    `our_memory()` returns how many more bytes this process uses than a bare interpreter.
    """
    _show_stack_on_faults()
    _Launcher(our_memory).serve()


class _Launcher:
    def __init__(self, our_memory: Callable[[], int]) -> None:
        self._channel = Channel()
        self._imports = imports.ImportLog()
        self._preloader = Preloader()
        self._pages, self._has_noted_pages = forks.Pages(is_fork=False), False
        self._rank = os.environ.get("RANK", "")  # Read before user code can change it.
        self._variables = dict(os.environ)
        self._our_memory = our_memory()
        self._watch: Watch | None = None
        self._leftovers: Leftovers | None = None

    def serve(self) -> NoReturn:
        while request := self._channel.receive():
            if isinstance(request, protocol.Fork):
                self._fork(request)
            else:
                self._answer(request)
        _flush()
        os._exit(0)  # An orderly shutdown could wait forever on the user's threads.

    def _fork(self, request: protocol.Fork) -> None:
        if request.maps_files and not self._has_noted_pages:
            forks.note_mapped_pages()
            self._has_noted_pages = True
        pipes = self._channel.open_pipes(request.pipes)
        if pid := forking.fork_group():
            for descriptor in pipes:
                os.close(descriptor)
            self._channel.send(protocol.Forked(pid))
        else:
            self._channel.switch_to(*pipes)
            self._imports.separate_from_parent()
            self._pages, self._has_noted_pages = forks.Pages(is_fork=True), False
            _show_stack_on_faults()

    def _answer(self, request: RunnerRequest) -> None:
        if self._watch:
            self._watch.is_on = True
        try:
            reply = self._act(request)
        except BaseException as error:  # A variant's sys.exit() is a failure like any other.
            reply = failures.describe(error)
            if self._channel.has_keyboard and reply.traceback:
                failures.debug(error, reply.traceback)
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        if self._watch:
            self._watch.is_on = False
        _flush()  # Each fork would print buffered output again.
        loaded = self._imports.take()
        has_new_entries = any(
            (loaded.modules, loaded.files, loaded.opened, loaded.missing, loaded.variables)
        )
        reply.imports = loaded if has_new_entries or isinstance(reply, protocol.Loaded) else None
        if self._variables != (variables := dict(os.environ)):
            reply.variables = self._variables = variables
        reply.is_at_rest = children.is_alone()
        self._channel.send(reply)

    def _act(self, request: RunnerRequest) -> Reply:
        if isinstance(request, protocol.RunTrial):
            return self._run(request)
        if isinstance(request, protocol.SetUp):
            return self._set_up(request)
        if isinstance(request, protocol.LeaveCase):
            return self._leave_case()
        if isinstance(request, protocol.Load):
            return self._load(request)
        if isinstance(request, protocol.Preload):
            return self._preload(request)
        if isinstance(request, protocol.ListSuite):
            return self._target.listed()
        if isinstance(request, protocol.Reap):
            return protocol.Exited(forking.reap(request.pid))
        if isinstance(request, protocol.CheckForking):
            obstacle = forking.obstacle(self._open_before, self._watch.made if self._watch else [])
            return protocol.Forking(obstacle, 0 if obstacle else memory.held())
        if isinstance(request, protocol.FindDevices):
            devices = find_devices(request.libraries)
            self._imports.take()  # The variant itself may never load these.
            return devices
        if isinstance(request, protocol.Prepare):
            self._worker.prepare()
        elif isinstance(request, protocol.OwnPages):
            self._pages.copy_shared()
        else:
            assert isinstance(request, protocol.End)
            self._target.close(self._pages.is_fork)
            _delete_sockets_of_pools()
            return protocol.Ended(sys.platform != "linux" or children.exist())
        return Reply()

    def _load(self, request: protocol.Load) -> protocol.Loaded:
        kinds = __name__.replace("starting.launcher", "kinds")
        name = request.kind.title().replace("_", "") + "Target"  # Like `PytestSuiteTarget`.
        self._target: BaseTarget = getattr(import_module(f"{kinds}.{request.kind}"), name)()
        self._imports.take()  # The variant does not depend on these.
        self._watch = Watch(self._imports) if request.is_watched else None
        started, self._open_before = clocks.monotonic(), open_files()

        def serve() -> NoReturn:
            self._send(self._loaded(started))
            self.serve()

        self._target.load(request, LauncherServices(self._channel.scratch, self._imports, serve))
        return self._loaded(started)

    def _preload(self, request: protocol.Preload) -> protocol.Loaded:
        started, self._open_before = clocks.monotonic(), open_files()
        forks.map_launchers_files()  # The memory pass's workers will take them from this process.
        self._preloader.preload(request.modules)
        return self._loaded(started)

    def _loaded(self, started: float) -> protocol.Loaded:
        python, tick = sys.version.split()[0], time.get_clock_info("perf_counter").resolution
        seconds = clocks.monotonic() - started
        return protocol.Loaded(seconds, self._target.file, python, tick, self._target.names)

    def _set_up(self, request: protocol.SetUp) -> protocol.WorkerReady:
        if not self._leftovers:  # This is the worker's first case.
            if request.for_memory and self._pages.is_fork:
                forks.map_launchers_files()
            self._leftovers = Leftovers(self._target.held) if request.may_be_kept else None
            if self._pages.is_fork:
                self._preloader.begin_watching(request.notes_imports)
        if request.owns_pages:
            self._pages.copy_shared()
        made = len(self._watch.made) if self._watch else 0
        with self._preloader.noting(any_module=True):
            self._target.load_for_case(request)
        if self._watch and self._watch.made[made:]:  # Forks of a preloader would share that file.
            self._preloader.end_watching()
        rank = int(self._rank) if request.ranks else 0
        sample = self._channel.await_sample
        process = ProcessContext(
            rank, self._our_memory, self._pages, sample, self._pause, self._watch
        )
        self._worker = self._target.worker(request, process)
        if self._leftovers:
            self._leftovers.accept_settings("os", "torch")  # We have set the ranks and the threads.
        if request.makes_arguments:
            with self._preloader.noting():
                self._worker.prepare()
        return protocol.WorkerReady(self._worker.exact_memory)

    def _leave_case(self) -> protocol.LeftCase:
        assert self._leftovers
        self._target.leave_case()
        return protocol.LeftCase(self._worker.leave_case() or self._leftovers.find())

    def _run(self, request: protocol.RunTrial) -> TrialReport:
        cores.move_to(request.core)
        if request.kind not in ("warmup", "rehearsal", "held"):
            self._preloader.end_watching()
        with self._preloader.noting():
            return self._completed(self._worker.run(request))

    def _completed(self, report: TrialReport) -> TrialReport:
        report.core = cores.current()
        if isinstance(report, WarmUpReport):
            report.late_imports, report.import_time = self._preloader.end_watching()
        return report

    def _pause(self, report: TrialReport) -> protocol.RunTrial:
        """Send `report` from a trial that is waiting inside `trial.repeat` for its next turn.

        Serve other requests until the next `RunTrial` comes, and return that request.
        """
        self._completed(report).is_at_rest = children.is_alone()
        if isinstance(report, TimingReport):
            self._channel.send_batch(report)
        else:
            self._send(report)
        while not isinstance(request := self._channel.receive(), protocol.RunTrial):
            if not request:
                os._exit(0)
            self._answer(request)
        cores.move_to(request.core)
        return request


def _show_stack_on_faults() -> None:
    faulthandler.enable(2)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, 2)  # The runner asks where a trial hangs.


def _delete_sockets_of_pools() -> None:
    """Delete multiprocessing's temporary folder, since a killed worker runs no exit handlers."""
    if processes := sys.modules.get("multiprocessing.process"):
        import shutil

        shutil.rmtree(processes.current_process()._config.get("tempdir") or "", ignore_errors=True)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # User code may have closed or replaced it.
            stream.flush()
