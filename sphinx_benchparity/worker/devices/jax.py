"""Supports JAX: finds its devices, waits for their queued work, and reads their memory.

JAX queues work even on a CPU.
"""

from __future__ import annotations

import re
import sys
from importlib import import_module
from typing import Any

from ..protocol import Devices
from . import Backend, driver


def find_devices(jax: Any) -> Devices:
    gpus = [device for device in jax.local_devices() if device.platform == "gpu"]
    if not gpus:
        return Devices(["cpu"], f"JAX {jax.__version__} finds no such device")
    cuda = re.search(r"cuda (\d+)", gpus[0].client.platform_version)
    return Devices(
        ["cuda", "cpu"],
        gpus=[(driver.uuid_of(gpu.local_hardware_id), gpu.device_kind, None) for gpu in gpus],
        libraries={"CUDA": driver.version_text(int(cuda[1]))} if cuda else {},
    )


def open_backend(jax: Any, kind: str, index: int) -> Backend | None:
    """Return the back end for JAX, or None if the variant has not started JAX yet.

    Starting JAX freezes its settings, so that is left to the variant.
    """
    bridge = sys.modules.get("jax._src.xla_bridge")
    return Jax(jax) if bridge and bridge.backends_are_initialized() else None


class Jax(Backend):
    """Waits for JAX's devices by running a tiny computation on each.

    JAX has no call that waits for a device. But a device runs its computations in order, so the
    tiny one ends after all earlier ones, even those whose results were dropped.
    """

    library = "JAX"
    can_reset_peak = False

    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._devices = jax.local_devices()
        self._gpus = [device for device in self._devices if device.platform == "gpu"]
        self._tiny: dict[Any, tuple[Any, Any]] = {}  # By device: a computation, and its input.
        self._unready: list[Any] = []
        used = self._total("peak_bytes_in_use")
        self._watch(self._devices[0])
        self.has_missed_work()
        self.wait()
        self._peak_when_idle = 0 if used else self._total("peak_bytes_in_use")

    def wait(self) -> None:
        for result in [run(value) for run, value in self._tiny.values()] + self._unready:
            result.block_until_ready()
        self._unready = []

    def has_missed_work(self) -> bool:
        """Return whether another device has come into use, or an array is not ready.

        The tiny computations in `wait` do not wait for copies to a device. So each array is checked
        here, and not in `wait`, which is timed and could have too many arrays to check.
        """
        others = (device for device in self._devices if device not in self._tiny)
        woken = [d for d in others if d not in self._gpus or _stat(d, "peak_bytes_in_use")]
        for device in woken:
            self._watch(device)
        self._unready = []
        for array in (a for a in self._jax.live_arrays() if not a.is_deleted()):
            if array.is_ready():
                array.block_until_ready()  # Only this tells that its computation failed.
            else:
                self._unready.append(array)
        return bool(woken or self._unready)

    def levels(self) -> dict[str, int]:
        return {"gpu_memory": self._total("bytes_in_use")} if self._gpus else {}

    def peaks(self) -> dict[str, int]:
        return {"gpu_memory": self._total("peak_bytes_in_use")} if self._gpus else {}

    def used_gpu(self) -> bool:
        return self._total("peak_bytes_in_use") > self._peak_when_idle

    def gpu_uuid(self) -> str:
        return driver.uuid_of(self._gpus[0].local_hardware_id) if len(self._gpus) == 1 else ""

    def _watch(self, device: Any) -> None:
        value = self._jax.device_put(import_module("numpy").zeros(1, "float32"), device)
        self._tiny[device] = self._jax.jit(lambda x: x + 1).lower(value).compile(), value

    def _total(self, name: str) -> int:
        return sum(_stat(gpu, name) for gpu in self._gpus)


def _stat(device: Any, name: str) -> int:
    return int((device.memory_stats() or {}).get(name, 0))
