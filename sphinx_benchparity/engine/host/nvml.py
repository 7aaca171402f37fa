"""Ask NVIDIA's management library (NVML) about the GPUs. This process never starts CUDA."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pynvml

from ...model.record import Gpu
from ...worker.devices import driver

T = TypeVar("T")

_COMPUTE_MODES = {0: "default", 1: "exclusive", 2: "prohibited", 3: "exclusive"}
_THROTTLE_REASONS = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "power brake",
}
_SLOWING_POLICIES = {0: "power cap", 1: "heat"}
# CUDA 14 drops these two, so pynvml may lack them.
_VIOLATIONS = "nvmlDeviceGetViolationStatus"
_OLDER_REASONS = "nvmlDeviceGetCurrentClocksThrottleReasons"
_NOTABLE_THROTTLING = 0.01  # Of the time since the block began.


class Nvml:
    """A connection to NVML. A query that fails gives None, as all do if there is no driver."""

    is_connected = False

    def visible(self) -> list[Any]:
        """Return the handles of the GPUs that CUDA_VISIBLE_DEVICES allows, in CUDA's order."""
        every = self._every()
        if len({self.ask(pynvml.nvmlDeviceGetName, handle) for handle in every}) > 1:
            # CUDA numbers identical cards as NVML does, but otherwise puts the fastest first.
            return [handle for uuid in _uuids_from_cuda() if (handle := self.by_uuid(uuid))]
        listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(len(every)))))
        handles = []
        for name in map(str.strip, listed.split(",")):
            if name.isdecimal():
                handle = self.ask(pynvml.nvmlDeviceGetHandleByIndex, int(name))
            else:
                handle = self._by_name(name, every)
            if handle is None:  # CUDA too stops at the first that it does not know.
                break
            handles.append(handle)
        return handles

    def memory_by_process(self) -> Iterator[list[tuple[int, int]]]:
        """Yield, for each GPU, the id and the bytes of GPU memory of each process on it.

        The bytes are 0 if the driver does not report them.
        """
        for handle in self._every():
            found = self.ask(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or ()
            yield [(process.pid, process.usedGpuMemory or 0) for process in found]

    def by_uuid(self, uuid: str) -> Any:
        """Return the handle of the GPU with this UUID, or None if there is no such GPU.

        GPUs are found by UUID because CUDA and NVML may number them differently.
        """
        found = (self.ask(pynvml.nvmlDeviceGetHandleByUUID, f"{k}-{uuid}") for k in ("GPU", "MIG"))
        return next((handle for handle in found if handle is not None), None)

    def driver(self) -> tuple[str | None, str | None]:
        """Return the driver's version, and the newest version of CUDA that it supports."""
        cuda = self.ask(pynvml.nvmlSystemGetCudaDriverVersion)
        version = self.ask(pynvml.nvmlSystemGetDriverVersion)
        return version, f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None

    def describe(self, handle: Any) -> Gpu:
        memory = self.ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
        milliwatts = self.ask(pynvml.nvmlDeviceGetEnforcedPowerLimit, handle)
        mig = self.ask(pynvml.nvmlDeviceGetMigMode, handle)
        mode = self.ask(pynvml.nvmlDeviceGetComputeMode, handle)
        return Gpu(
            name=self.ask(pynvml.nvmlDeviceGetName, handle) or "NVIDIA GPU",
            memory=memory.total if memory else None,
            link=self._link(handle),
            power_limit=milliwatts / 1000 if milliwatts else None,
            max_clock=self.ask(pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_SM),
            compute_mode=None if mode is None else _COMPUTE_MODES.get(mode),
            mig=bool(mig[0]) if mig else None,
        )

    def index_of(self, handle: Any) -> int:
        return self.ask(pynvml.nvmlDeviceGetIndex, handle) or 0

    def _by_name(self, name: str, every: list[Any]) -> Any:
        """Return the handle of the GPU whose UUID is `name` or, as CUDA allows, starts with it."""
        uuids = (self.ask(pynvml.nvmlDeviceGetUUID, handle) or "" for handle in every)
        whole = [uuid for uuid in uuids if name and uuid.startswith(name)]
        name = whole[0] if len(whole) == 1 else name
        return self.ask(pynvml.nvmlDeviceGetHandleByUUID, name) if name else None

    def _every(self) -> list[Any]:
        indices = range(self.ask(pynvml.nvmlDeviceGetCount) or 0)
        handles = (self.ask(pynvml.nvmlDeviceGetHandleByIndex, index) for index in indices)
        return [handle for handle in handles if handle is not None]

    def _link(self, handle: Any) -> str | None:
        # The maxima, because an idle GPU lowers its current generation to save power.
        generation = self.ask(pynvml.nvmlDeviceGetMaxPcieLinkGeneration, handle)
        width = self.ask(pynvml.nvmlDeviceGetMaxPcieLinkWidth, handle)
        links = range(pynvml.NVML_NVLINK_MAX_LINKS)
        active = sum(bool(self.ask(pynvml.nvmlDeviceGetNvLinkState, handle, n)) for n in links)
        parts = [f"PCIe {generation} ×{width}"] if generation and width else []
        return ", ".join(parts + ([f"NVLink ×{active}"] if active else [])) or None

    def ask(self, function: Callable[..., T] | None, *arguments: Any) -> T | None:
        if self.is_connected and function:
            with suppress(pynvml.NVMLError):
                return function(*arguments)
        return None


class GpuProbe:
    """Watches a case's GPUs for other processes and for throttling."""

    def __init__(self, nvml: Nvml, handles: Sequence[Any]) -> None:
        self.nvml = nvml
        self.handles = [handle for handle in handles if handle is not None]
        self._started, self._slowed = time.monotonic(), self._seconds_slowed()

    def processes(self) -> int:
        ask = pynvml.nvmlDeviceGetComputeRunningProcesses
        return sum(len(self.nvml.ask(ask, handle) or ()) for handle in self.handles)

    def throttling(self) -> set[str]:
        """Return the reasons for which the GPUs have been slowed since this probe was made.

        This is called between trials, when a GPU is idle and may no longer be throttled. So it
        reads the counters of throttled time as well as the present state.
        """
        least = _NOTABLE_THROTTLING * (time.monotonic() - self._started)
        slowed = self._seconds_slowed().items()
        reasons = {key[1] for key, total in slowed if total - self._slowed.get(key, total) > least}
        for handle in self.handles:
            bits = self.nvml.ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle)
            if bits is None:  # Older drivers know only the older name.
                bits = self.nvml.ask(getattr(pynvml, _OLDER_REASONS, None), handle)
            reasons |= {name for bit, name in _THROTTLE_REASONS.items() if (bits or 0) & bit}
        return reasons

    def _seconds_slowed(self) -> dict[tuple[int, str], float]:
        """Return how long each GPU was slowed for each reason, since the driver started."""
        return {
            (index, reason): status.violationTime / 1e9
            for index, handle in enumerate(self.handles)
            for policy, reason in _SLOWING_POLICIES.items()
            if (status := self.nvml.ask(getattr(pynvml, _VIOLATIONS, None), handle, policy))
        }


def _uuids_from_cuda() -> list[str]:
    """Return the GPUs' UUIDs in CUDA's order.

    A child process asks CUDA, so that this process never initialises it.
    """
    code = f"from {driver.__name__} import print_uuids; print_uuids()"
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


@contextmanager
def connect() -> Iterator[Nvml]:
    nvml = Nvml()
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        nvml.is_connected = True
    try:
        yield nvml
    finally:
        nvml.ask(pynvml.nvmlShutdown)
