"""Supports CuPy: finds its GPUs, waits for their queued work, and reads their memory."""

from __future__ import annotations

from typing import Any

from ..protocol import Devices
from . import CACHE_FILLER_BYTES, Backend, Events, driver


def find_devices(cupy: Any) -> Devices:
    runtime = cupy.cuda.runtime
    if not (count := _count(cupy)):
        return Devices(["cpu"], f"CuPy {cupy.__version__} finds no such device")
    gpus = [(index, runtime.getDeviceProperties(index)) for index in range(count)]
    version = runtime.runtimeGetVersion()
    return Devices(
        ["cuda", "cpu"],
        gpus=[(driver.uuid_of(i), gpu["name"].decode(), gpu["totalGlobalMem"]) for i, gpu in gpus],
        libraries={"HIP": str(version)}
        if runtime.is_hip
        else {"CUDA": driver.version_text(version)},
    )


def open_backend(cupy: Any, kind: str, index: int) -> Backend | None:
    if not _count(cupy):
        return Backend()
    return Cupy(cupy, index) if kind == "cuda" else _Unwanted(cupy)


def _count(cupy: Any) -> int:
    try:
        return int(cupy.cuda.runtime.getDeviceCount())
    except cupy.cuda.runtime.CUDARuntimeError:
        return 0


class _Unwanted(Backend):
    """The back end for CuPy in a CPU benchmark. It only detects whether the GPU was used anyway."""

    def __init__(self, cupy: Any) -> None:
        self._pool = cupy.get_default_memory_pool()

    def used_gpu(self) -> bool:
        return bool(self._pool.total_bytes())


class Cupy(Backend):
    """The back end for CuPy on one GPU. It reads memory from CuPy's default pool."""

    library = "CuPy"

    def __init__(self, cupy: Any, index: int) -> None:
        self._cupy, self._index = cupy, index
        self._gpu = cupy.cuda.Device(index)
        self._gpu.use()
        self._pool = cupy.get_default_memory_pool()
        self._used = False
        self._hook: Any = None

    def wait(self) -> None:
        self._gpu.synchronize()

    def seed(self, seed: int) -> None:
        self._cupy.random.seed(seed)

    def release(self) -> None:
        self.used_gpu()  # Record any use now, since an empty pool would not show it.
        self._pool.free_all_blocks()

    def levels(self) -> dict[str, int]:
        return {"gpu_memory": self._pool.used_bytes(), "gpu_reserved": self._pool.total_bytes()}

    def reset_peaks(self) -> None:
        """Install a hook that reads the pool after each allocation, since CuPy keeps no peak."""
        self._peaks = self.levels()
        members = {"name": "benchparity", "malloc_postprocess": self._note_allocation}
        self._hook = type("PeakHook", (self._cupy.cuda.MemoryHook,), members)()
        self._hook.__enter__()

    def peaks(self) -> dict[str, int]:
        if not self._hook:  # CuPy was first imported in this trial.
            return {}
        self._hook.__exit__(None, None, None)
        self._hook = None
        return self._peaks

    def used_gpu(self) -> bool:
        self._used |= bool(self._pool.total_bytes())
        return self._used

    def forget_use(self) -> None:
        self._used = False

    def gpu_uuid(self) -> str:
        return driver.uuid_of(self._index)

    def events(self) -> Events:
        cuda, filler = self._cupy.cuda, self._cupy.empty(CACHE_FILLER_BYTES // 4, "int32")
        return Events(lambda: filler.fill(0), cuda.Event, cuda.get_elapsed_time)

    def _note_allocation(self, **_: object) -> None:
        self._peaks = {name: max(size, self._peaks[name]) for name, size in self.levels().items()}
