"""As much of torch as the tests of other makers' GPUs and of planted faults use."""

import os
from types import SimpleNamespace

from simulator import CAPACITY, FAULT, KIND, Buffer, gpu

__version__ = "0.0"
uint8 = "uint8"
_ON_ROCM = KIND == "rocm"


class Tensor:
    pass


def ones(count, dtype="float32", device="cuda"):
    return Buffer(count, dtype).touch()


def manual_seed(seed):
    pass


def set_num_threads(count):
    pass


def _only_counts():
    return os.environ.get("PYTORCH_NVML_BASED_CUDA_CHECK") == "1"


def _api(*kinds):
    properties = SimpleNamespace(uuid="abc", name="Fake (not a GPU)", total_memory=CAPACITY)
    return SimpleNamespace(
        is_available=lambda: KIND in kinds and (FAULT != "old driver" or _only_counts()),
        is_initialized=lambda: True,
        init=lambda: None,
        device_count=lambda: 1,
        get_device_properties=lambda index: properties,
        set_device=lambda index: None,
        synchronize=lambda index=0: gpu.synchronize(),
        empty_cache=gpu.empty_cache,
        reset_peak_memory_stats=lambda index: gpu.reset_peaks(),
        memory_stats=lambda index: {},
        memory_allocated=lambda index: gpu.allocated,
        current_allocated_memory=lambda: gpu.allocated,
        memory_reserved=lambda index: gpu.reserved,
        max_memory_allocated=lambda index=0: gpu.peak,
        max_memory_reserved=lambda index: gpu.peak_reserved,
        _sleep=lambda cycles: gpu.launch(cycles / 1e9),
    )


def _cudnn_version():
    if FAULT == "cudnn":
        raise RuntimeError("cuDNN version incompatibility")
    return 3002000 if _ON_ROCM else 90100


cuda, xpu, mps = _api("cuda", "rocm"), _api("xpu"), _api("mps")
version = SimpleNamespace(cuda="12.4", hip="6.2" if _ON_ROCM else None, xpu="20250101")
backends = SimpleNamespace(cudnn=SimpleNamespace(version=_cudnn_version), mps=mps)
_C = SimpleNamespace()
