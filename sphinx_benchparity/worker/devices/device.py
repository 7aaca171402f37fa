"""Controls a variant's device, through a back end for each library that the variant has loaded."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..protocol import Devices
from ..stops import RefusalError
from . import Backend, Events, cupy, driver, jax, torch

_LIBRARIES: dict[str, Any] = {"torch": torch, "jax": jax, "cupy": cupy}  # Our file for each.


def find_devices(libraries: Sequence[str]) -> Devices:
    """Ask each library in turn for its devices, and return the first answer that has a GPU.

    If none has, return the first library's answer. This starts CUDA, which does not survive a fork,
    so a launcher that will fork workers must not call it.
    """
    found = []
    for name in libraries:
        try:
            library = import_module(name)
        except ImportError:
            found.append(Devices(["cpu"], f"{name} is not installed"))
            continue
        found.append(_LIBRARIES[name].find_devices(library))
        if found[-1].kinds != ["cpu"]:
            return found[-1]
    return found[0]


class Device:
    def __init__(self, kind: str = "cpu", index: int | None = None) -> None:
        self.kind = kind
        self.name = kind if index is None or kind in ("cpu", "mps") else f"{kind}:{index}"
        self._index = index or 0
        self._unopened = list(_LIBRARIES)
        self._backends: list[Backend] = []
        self._events: Events | None = None
        self._idle_without_events = False
        self._driver = driver.Driver() if kind == "cuda" else Backend()
        self._waited_for = [self._driver] if kind == "cuda" else []
        self.settle()

    @property
    def queues_work(self) -> bool:
        return bool(self._waited_for)

    def wait(self) -> None:
        """Wait for all queued work. This must be quick, since it runs inside the timed region."""
        for backend in self._waited_for:
            backend.wait()

    def has_missed_work(self) -> bool:
        """Return whether `wait` may have missed queued work, like that of a newly loaded library.

        If so, the next call of `wait` also waits for that work.
        """
        opened = [
            name for name in list(self._unopened) if sys.modules.get(name) and self._open(name)
        ]
        missed = [backend for backend in self._backends if backend.has_missed_work()]
        return bool(opened or missed)

    def settle(self) -> None:
        self.has_missed_work()
        self.wait()

    def seed(self, seed: int) -> None:
        for backend in self._backends:
            backend.seed(seed)

    def release(self) -> None:
        for backend in self._backends:
            backend.release()

    def clear_workspaces(self) -> None:
        self.settle()
        for backend in self._backends:
            backend.clear_workspaces()

    def reset(self) -> None:
        """Free the device's cached memory and forget its use, so that another case starts clean."""
        self._events = None
        self.clear_workspaces()
        self.release()
        self.settle()
        for backend in self._backends:
            backend.forget_use()

    def retries(self) -> int:
        return sum(backend.retries() for backend in self._backends)

    def levels(self) -> dict[Backend, dict[str, int]]:
        self.settle()
        return {backend: backend.levels() for backend in self._backends}

    def reset_peaks(self) -> None:
        self.settle()
        for backend in self._backends:
            backend.reset_peaks()

    def peak_covers_warm_up(self) -> bool:
        return any(not backend.can_reset_peak for backend in self._backends_using_gpu())

    def left_idle(self) -> bool:
        """Return whether this is a GPU that the variant has never used."""
        if self._events:  # Our own events have used the GPU, so go by the state before them.
            return self._idle_without_events
        return self.kind != "cpu" and not self._backends_using_gpu()

    def gpu_uuid(self) -> str:
        return next((backend.gpu_uuid() for backend in self._backends_using_gpu()), "")

    def events(self) -> Events:
        if not self._events:
            self._idle_without_events = self.left_idle()
            for backend in self._backends_using_gpu() or self._waited_for[:1] or [self._driver]:
                self._events = backend.events()
                if not self._events:
                    raise RefusalError(
                        'cannot be timed with gpu_cache = "cold", which needs the events of torch '
                        f"or CuPy, and it uses {backend.library or 'neither'}. Remove that key."
                    )
                self._events.overwrite_cache()  # CUDA loads its kernel, which takes a while.
        assert self._events
        return self._events

    def check_honoured(self) -> None:
        """Raise RefusalError if the benchmark's device is the CPU, but a trial has used the GPU."""
        if self.kind == "cpu" and self._backends_using_gpu():
            raise RefusalError(
                "used the GPU in a benchmark that runs on the CPU, so its time would be wrong. "
                'Use trial.device, or set device = "cuda".'
            )

    def _backends_using_gpu(self) -> list[Backend]:
        fallback = [self._driver] if self._driver in self._waited_for else []
        return [backend for backend in self._backends + fallback if backend.used_gpu()]

    def _open(self, name: str) -> bool:
        """Add the `Backend` of the library `name`, unless that library has not started yet.

        Return whether a back end was added that can queue work, and so must be waited for.
        """
        backend = _LIBRARIES[name].open_backend(sys.modules[name], self.kind, self._index)
        if not backend:
            return False
        self._unopened.remove(name)
        self._backends.append(backend)
        if type(backend).wait is Backend.wait:
            return False
        others = [other for other in self._waited_for if other is not self._driver]
        self._waited_for = [*others, backend]
        return True
