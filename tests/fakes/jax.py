"""As much of JAX as we and the tests use, on the simulated GPU. Any function reads its data."""

import math
import sys
from types import SimpleNamespace

from simulator import KIND, Buffer, gpu

__version__ = "0.0"
sys.modules["jax._src.xla_bridge"] = SimpleNamespace(backends_are_initialized=lambda: True)


class _Device:
    platform = "gpu" if KIND == "cuda" else "cpu"
    device_kind, local_hardware_id = "Fake (not a GPU)", 0
    client = SimpleNamespace(platform_version="PJRT C API\ncuda 12040")

    def memory_stats(self):
        return {"bytes_in_use": gpu.allocated, "peak_bytes_in_use": gpu.peak}


class _Compiled:
    def __call__(self, array):
        return array.touch()

    def lower(self, _array):
        return SimpleNamespace(compile=lambda: self)


def jit(_function):
    return _Compiled()


def local_devices():
    return [_Device()]


def live_arrays():
    return []


def device_put(array, _device):
    return Buffer(array.size)


def _ones(shape, dtype="float32"):
    return Buffer(math.prod(shape) if isinstance(shape, tuple) else shape, dtype).touch()


numpy = SimpleNamespace(ones=_ones)
