"""Stands in for torch on a machine with one GPU. Queued work takes time when it is waited for."""

import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

__version__ = "0.0"
_KIND = os.environ["FAKE_DEVICE"]
_gpu = SimpleNamespace(now=0.0, queued=0.0, allocated=0, peak=0, cached=0, ready=False)
_second = SimpleNamespace(queued=0.0, cached=0)


def _log(call):
    with Path(__file__).with_name("calls").open("a") as calls:
        print(os.getpid(), call, file=calls)


def _clock():
    _log("clock")
    return _gpu.now


time.perf_counter = _clock


def launch_on_second_gpu(seconds):
    _second.queued, _second.cached = seconds, 1


def launch(seconds, size=0):
    _log("launch")
    if size > 2**30:
        raise type("OutOfMemoryError", (RuntimeError,), {})("CUDA out of memory")
    _gpu.queued += seconds
    _gpu.peak = max(_gpu.peak, _gpu.allocated + size)
    _gpu.cached = max(_gpu.cached, 2 * size)


def keep(size):
    _gpu.allocated += size


def manual_seed(seed):
    pass


def _synchronize(index=0):
    _log("synchronize")
    device = _second if index else _gpu
    _gpu.now, device.queued = _gpu.now + device.queued, 0


def _reset_peak(index):
    assert _gpu.ready, "torch raises before CUDA is initialised"
    _log("reset_peak")
    _gpu.peak = _gpu.allocated


def _empty_cache():
    _log("empty_cache")
    _gpu.cached = 0


cuda = SimpleNamespace(
    is_available=lambda: _KIND == "cuda",
    device_count=lambda: int(os.environ.get("FAKE_GPUS", 1)),
    get_device_properties=lambda _: SimpleNamespace(uuid="abc", name="Fake", total_memory=2**30),
    init=lambda: setattr(_gpu, "ready", True),
    set_device=lambda index: None,
    synchronize=_synchronize,
    empty_cache=_empty_cache,
    reset_peak_memory_stats=_reset_peak,
    memory_allocated=lambda _: _gpu.allocated,
    memory_reserved=lambda _: _gpu.cached,
    is_initialized=lambda: bool(_gpu.peak),
    max_memory_allocated=lambda index=0: _gpu.peak,
    max_memory_reserved=lambda index: (_second if index else _gpu).cached,
)
sys.modules["torch.cuda"] = cuda
mps = SimpleNamespace(synchronize=_synchronize, empty_cache=_empty_cache)
version = SimpleNamespace(cuda="12.4")
backends = SimpleNamespace(
    cudnn=SimpleNamespace(version=lambda: 90100),
    mps=SimpleNamespace(is_available=lambda: _KIND == "mps"),
)
_C = SimpleNamespace(_cuda_clearCublasWorkspaces=lambda: _log("clear_workspaces"))


class Tensor:
    pass
