"""Supports torch: finds its devices, waits for their queued work, and reads their memory.

The devices are CUDA, ROCm (which torch also calls cuda), XPU and mps.
"""

from __future__ import annotations

import gc
import os
from contextlib import suppress
from typing import Any

from ..protocol import Devices
from . import CACHE_FILLER_BYTES, Backend, Events


def find_devices(torch: Any) -> Devices:
    is_counted = _has(torch, "cuda")
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)  # So that torch really asks CUDA.
    for kind in ("cuda", "xpu"):
        if _has(torch, kind):
            api = getattr(torch, kind)
            gpus = map(api.get_device_properties, range(api.device_count()))
            return Devices(
                [kind, "cpu"],
                gpus=[(str(getattr(gpu, "uuid", "")), gpu.name, gpu.total_memory) for gpu in gpus],
                libraries={name: str(v) for name, v in _versions(torch, kind).items() if v},
            )
    kinds = ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    why = "cannot start CUDA with this driver" if is_counted else "finds no such device"
    return Devices(kinds, f"torch {torch.__version__} {why}", has_unusable_gpu=is_counted)


def open_backend(torch: Any, kind: str, index: int) -> Backend | None:
    if kind == "mps":
        return Mps(torch)
    return TorchGpu(torch, kind, index) if kind != "cpu" and _has(torch, kind) else Cpu(torch)


def _has(torch: Any, kind: str) -> bool:
    return hasattr(torch, kind) and bool(getattr(torch, kind).is_available())


def _versions(torch: Any, kind: str) -> dict[str, object]:
    if kind == "xpu":
        return {"oneAPI": getattr(torch.version, "xpu", None)}
    number = 0
    with suppress(RuntimeError):  # For a mismatched cuDNN or an old card, which may never need it.
        number = torch.backends.cudnn.version() or 0
    if hip := getattr(torch.version, "hip", None):
        return {"HIP": hip, "MIOpen": _dotted(number, 1_000_000, 1000)}
    cudnn = _dotted(number, 10_000 if number >= 90_000 else 1000, 100)
    return {"CUDA": torch.version.cuda, "cuDNN": cudnn}


def _dotted(number: int, per_major: int, per_minor: int) -> str:
    major, rest = divmod(number, per_major)
    return f"{major}.{rest // per_minor}.{rest % per_minor}" if number else ""


class Cpu(Backend):
    library = "torch"

    def __init__(self, torch: Any) -> None:
        self._apis = [getattr(torch, kind) for kind in ("cuda", "xpu") if hasattr(torch, kind)]

    def used_gpu(self) -> bool:
        return any(api.is_initialized() and api.max_memory_allocated() for api in self._apis)


class Mps(Backend):
    library = "torch on mps"

    def __init__(self, torch: Any) -> None:
        self._mps = torch.mps

    def wait(self) -> None:
        self._mps.synchronize()

    def release(self) -> None:
        self._mps.empty_cache()

    def levels(self) -> dict[str, int]:
        return {"gpu_memory": self._mps.current_allocated_memory()}

    def used_gpu(self) -> bool:
        return True  # mps keeps no peak, so there is no way to tell.


class TorchGpu(Backend):
    """The back end for torch on CUDA or XPU. torch.cuda and torch.xpu have the same functions."""

    library = "torch"

    def __init__(self, torch: Any, kind: str, index: int) -> None:
        self._torch, self._kind = torch, kind
        self._api = getattr(torch, kind)
        self._api.init()  # Memory calls with an index raise before this.
        self._api.set_device(index)
        self._in_use = [index]

    def wait(self) -> None:
        for index in self._in_use:
            self._api.synchronize(index)

    def has_missed_work(self) -> bool:
        # Waiting for every GPU would create a context on each, so go by the allocator.
        others = (index for index in range(self._api.device_count()) if index not in self._in_use)
        woken = [index for index in others if self._api.max_memory_reserved(index)]
        self._in_use += woken
        return bool(woken)

    def release(self) -> None:
        self._api.empty_cache()

    def clear_workspaces(self) -> None:
        clear = getattr(self._torch._C, "_cuda_clearCublasWorkspaces", None)
        if clear and not self._has_graph():  # A CUDA graph would replay into the freed memory.
            clear()

    def _has_graph(self) -> bool:
        kinds = set(map(type, gc.get_objects()))
        return any(issubclass(kind, self._torch.cuda.CUDAGraph) for kind in kinds)

    def retries(self) -> int:
        stats = map(self._api.memory_stats, self._in_use)
        return sum(gpu_stats.get("num_alloc_retries", 0) for gpu_stats in stats)

    def levels(self) -> dict[str, int]:
        return {
            "gpu_memory": sum(map(self._api.memory_allocated, self._in_use)),
            "gpu_reserved": sum(map(self._api.memory_reserved, self._in_use)),
        }

    def reset_peaks(self) -> None:
        for index in self._in_use:
            self._api.reset_peak_memory_stats(index)

    def peaks(self) -> dict[str, int]:
        return {
            "gpu_memory": sum(map(self._api.max_memory_allocated, self._in_use)),
            "gpu_reserved": sum(map(self._api.max_memory_reserved, self._in_use)),
        }

    def used_gpu(self) -> bool:
        return any(map(self._api.max_memory_reserved, self._in_use))

    def gpu_uuid(self) -> str:
        return str(getattr(self._api.get_device_properties(self._in_use[0]), "uuid", ""))

    def events(self) -> Events:
        torch, event = self._torch, self._api.Event
        filler = torch.empty(CACHE_FILLER_BYTES // 4, dtype=torch.int32, device=self._kind)
        return Events(filler.zero_, lambda: event(enable_timing=True), event.elapsed_time)
