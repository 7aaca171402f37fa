"""As much of torch as we and the tests use, on the simulated GPU."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

from simulator import CAPACITY, FAULT, KIND, Buffer, Event, gpus

__version__ = "0.0"
uint8, int32 = "uint8", "int32"
_ON_ROCM = KIND == "rocm"
_state = SimpleNamespace(ready=False, workspace=None)


class Tensor:
    pass


def empty(count, dtype="float32", device="cuda"):
    _state.ready = True
    return Buffer(count, dtype, gpus[int(device.partition(":")[2] or 0)])


def ones(count, dtype="float32", device="cuda"):
    return empty(count, dtype, device).touch()


def use_cublas():
    _state.workspace = _state.workspace or empty(32 * 2**20, uint8)


def manual_seed(seed):
    pass


def set_num_threads(count):
    pass


@contextmanager
def _stream(stream):
    gpus[0].stream = stream
    yield
    gpus[0].stream = "default"


def _reset_peaks(index):
    assert _state.ready, "torch raises before CUDA is initialised"
    gpus[index].reset_peaks()


def _api(*kinds):
    return SimpleNamespace(
        is_available=lambda: KIND in kinds,
        is_initialized=lambda: _state.ready,
        init=lambda: setattr(_state, "ready", True),
        device_count=lambda: len(gpus),
        get_device_properties=lambda _: SimpleNamespace(
            uuid=os.environ.get("FAKE_UUID", "abc"), name="Fake", total_memory=CAPACITY
        ),
        set_device=lambda index: None,
        synchronize=lambda index=0: gpus[index].synchronize(),
        empty_cache=lambda: [gpu.empty_cache() for gpu in gpus],
        mem_get_info=lambda: (None, CAPACITY),
        reset_peak_memory_stats=_reset_peaks,
        memory_stats=lambda index: {"num_alloc_retries": gpus[index].retries},
        memory_allocated=lambda index: gpus[index].allocated,
        current_allocated_memory=lambda: gpus[0].allocated,
        memory_reserved=lambda index: gpus[index].reserved,
        max_memory_allocated=lambda index=0: gpus[index].peak,
        max_memory_reserved=lambda index: gpus[index].peak_reserved,
        Event=Event,
        Stream=object,
        stream=_stream,
        _sleep=lambda cycles: gpus[0].launch(cycles / 1e9),
    )


def _cudnn_version():
    if FAULT == "cudnn":
        raise RuntimeError("cuDNN version incompatibility")
    return 3002000 if _ON_ROCM else 90100


cuda, xpu, mps = _api("cuda", "rocm"), _api("xpu"), _api("mps")
version = SimpleNamespace(cuda="12.4", hip="6.2" if _ON_ROCM else None, xpu="20250101")
backends = SimpleNamespace(cudnn=SimpleNamespace(version=_cudnn_version), mps=mps)
_C = SimpleNamespace(_cuda_clearCublasWorkspaces=lambda: setattr(_state, "workspace", None))
