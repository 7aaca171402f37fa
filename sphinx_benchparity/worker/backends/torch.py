"""The devices that torch drives: CUDA and mps."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

from ..protocol import Devices
from ..trial import RefusalError
from .base import Device


def find_devices() -> Devices:
    """What torch can reach. This initialises CUDA, so a launcher must not call it."""
    try:
        torch = import_module("torch")
    except ImportError:
        return Devices(["cpu"], "torch is not installed")
    if torch.cuda.is_available():
        gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        versions = {"CUDA": torch.version.cuda, "cuDNN": _cudnn(torch.backends.cudnn.version())}
        return Devices(
            ["cuda", "cpu"],
            gpus=[(str(getattr(gpu, "uuid", "")), gpu.name, gpu.total_memory) for gpu in gpus],
            libraries={name: str(version) for name, version in versions.items() if version},
        )
    devices = ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    return Devices(devices, f"torch {torch.__version__} finds no such device")


def _cudnn(number: int | None) -> str | None:
    if not number:
        return None
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def open_device(kind: str, index: int | None) -> Device:
    if kind == "cuda":
        return Cuda(import_module("torch"), index)
    return Mps(import_module("torch")) if kind == "mps" else Cpu()


class Cpu(Device):
    def check_honoured(self) -> None:
        cuda = sys.modules.get("torch.cuda")
        if cuda and cuda.is_initialized() and cuda.max_memory_allocated():
            raise RefusalError(
                "used the GPU in a benchmark that runs on the CPU, so its time would be wrong. "
                'Follow trial.device, or set device = "cuda".'
            )


class Mps(Device):
    name = "mps"

    def __init__(self, torch: Any) -> None:
        self._mps = torch.mps

    def synchronize(self) -> None:
        self._mps.synchronize()

    def release(self) -> None:
        self._mps.empty_cache()

    def levels(self) -> dict[str, float]:
        return {"gpu_leak": self._mps.current_allocated_memory()}


class Cuda(Device):
    def __init__(self, torch: Any, index: int | None) -> None:
        self.name = "cuda" if index is None else f"cuda:{index}"
        self._torch = torch
        self._cuda = torch.cuda
        self._cuda.init()  # Memory calls with an index raise before this.
        self._cuda.set_device(index or 0)
        self._in_use = [index or 0]
        self._start: dict[int, tuple[int, int]] = {}

    def discover(self) -> bool:
        # Synchronising every GPU would create a context on each, so go by the allocator.
        others = (index for index in range(self._cuda.device_count()) if index not in self._in_use)
        woken = [index for index in others if self._cuda.max_memory_reserved(index)]
        self._in_use += woken
        return bool(woken)

    def synchronize(self) -> None:
        for index in self._in_use:
            self._cuda.synchronize(index)

    def release(self) -> None:
        self.synchronize()
        self._cuda.empty_cache()

    def reset_peaks(self) -> None:
        self._settle()
        for index in self._in_use:
            self._cuda.reset_peak_memory_stats(index)
            levels = self._cuda.memory_allocated(index), self._cuda.memory_reserved(index)
            self._start[index] = levels

    def peaks(self) -> dict[str, float]:
        self.discover()
        self.synchronize()
        allocated = reserved = 0
        for index in self._in_use:
            allocated_before, reserved_before = self._start.get(index, (0, 0))
            allocated += self._cuda.max_memory_allocated(index) - allocated_before
            reserved += self._cuda.max_memory_reserved(index) - reserved_before
        return {"gpu_memory": allocated, "gpu_reserved": reserved}

    def levels(self) -> dict[str, float]:
        self._settle()
        return {"gpu_leak": sum(map(self._cuda.memory_allocated, self._in_use))}

    def left_idle(self) -> bool:
        return not any(map(self._cuda.max_memory_reserved, self._in_use))

    def _settle(self) -> None:
        # cuBLAS workspaces count as allocated. Lightning's Trainer frees them and a plain loop
        # does not, so every variant must start without them.
        self.discover()
        self.synchronize()
        if clear_workspaces := getattr(self._torch._C, "_cuda_clearCublasWorkspaces", None):
            clear_workspaces()
        self._cuda.empty_cache()
