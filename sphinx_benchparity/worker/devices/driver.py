"""Calls NVIDIA's CUDA driver directly.

It reads GPUs' UUIDs for JAX and CuPy, and waits for the GPU work of libraries that have no
`Backend` of their own.
"""

from __future__ import annotations

import ctypes
import itertools
import sys
from functools import cache

from . import Backend


def uuid_of(index: int) -> str:
    """Return a GPU's UUID, or "" with no NVIDIA driver. CUDA must have started."""
    device, content = ctypes.c_int(), ctypes.create_string_buffer(16)
    driver = _library()
    if not driver or driver.cuDeviceGet(ctypes.byref(device), index):
        return ""
    if driver.cuDeviceGetUuid(content, device):
        return ""
    digits = content.raw.hex()
    return "-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])


def print_uuids() -> None:
    """Print the UUIDs of CUDA's GPUs, in its order. This starts CUDA, but makes no context."""
    if (driver := _library()) and not driver.cuInit(0):
        print(*itertools.takewhile(bool, map(uuid_of, itertools.count())))


def version_text(number: int) -> str:
    """Turn a version number of CUDA, like 12040, into text, like "12.4"."""
    return f"{number // 1000}.{number % 1000 // 10}"


class Driver(Backend):
    """The back end for other CUDA libraries, like Numba or ONNX Runtime.

    It waits through NVIDIA's driver, which works if the library leaves its CUDA context current.
    """

    library = "the CUDA driver"

    def wait(self) -> None:
        if driver := _library():
            driver.cuCtxSynchronize()  # With no context, this only returns an error.

    def used_gpu(self) -> bool:
        context, driver = ctypes.c_void_p(), _library()
        return bool(driver and not driver.cuCtxGetCurrent(ctypes.byref(context)) and context.value)


@cache
def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
