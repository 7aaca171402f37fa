"""As much of CuPy as we and the tests use, on the simulated GPU."""

from types import SimpleNamespace

from simulator import CAPACITY, KIND, Buffer, Event, gpu

__version__ = "0.0"
_hooks = []


def empty(count, dtype):
    buffer = Buffer(count, dtype)
    for hook in _hooks:
        hook.malloc_postprocess(size=buffer.size)
    return buffer


def ones(count, dtype):
    return empty(count, dtype).touch()


def get_default_memory_pool():
    return SimpleNamespace(
        used_bytes=lambda: gpu.allocated,
        total_bytes=lambda: gpu.reserved,
        free_all_blocks=gpu.empty_cache,
    )


class _MemoryHook:
    def __enter__(self):
        if any(hook.name == self.name for hook in _hooks):
            raise KeyError(f"memory hook {self.name} already exists")
        _hooks.append(self)

    def __exit__(self, *_):
        _hooks.remove(self)


class _CudaError(RuntimeError):
    pass


def _count():
    if KIND != "cuda":
        raise _CudaError("cudaErrorNoDevice")
    return 1


random = SimpleNamespace(seed=lambda seed: None)
cuda = SimpleNamespace(
    Device=lambda index: SimpleNamespace(use=lambda: None, synchronize=gpu.synchronize),
    Event=Event,
    get_elapsed_time=Event.elapsed_time,
    MemoryHook=_MemoryHook,
    runtime=SimpleNamespace(
        CUDARuntimeError=_CudaError,
        getDeviceCount=_count,
        getDeviceProperties=lambda index: {"name": b"Fake (not a GPU)", "totalGlobalMem": CAPACITY},
        runtimeGetVersion=lambda: 12040,
        is_hip=False,
    ),
)
