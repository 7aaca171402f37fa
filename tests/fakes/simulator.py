"""A simulated GPU, behind the fakes of torch, JAX and CuPy. It has the only clock.

Kernels wait in a queue for each stream. Memory comes from a caching allocator, whose misses cost
time, and all processes share its capacity. Data that is in the L2 cache is read faster.
"""

import os
import time
from collections import OrderedDict, defaultdict
from pathlib import Path

LAUNCH, WAIT, ALLOCATION = 4e-6, 8e-6, 2e-3  # Seconds that the host spends on each.
BANDWIDTH, L2_BANDWIDTH = 2e12, 4e12
CAPACITY, L2_SIZE = 80 * 2**30, 50 * 2**20
KIND = os.environ["FAKE_DEVICE"] if os.environ.get("CUDA_VISIBLE_DEVICES") != "" else "none"
FAULT = os.environ.get("FAKE_FAULT")

now = 0.0
time.perf_counter = lambda: now


def spend(seconds):
    global now
    now += seconds


def wait_until(moment):
    spend(max(moment - now, 0) + WAIT)


class Gpu:
    def __init__(self, index):
        self.index = index
        self.stream = "default"
        self.busy_until = defaultdict(float)
        self.allocated = self.reserved = self.peak = self.peak_reserved = self.retries = 0
        self._cached = []
        self._l2 = OrderedDict()

    def launch(self, seconds):
        """Returns when it will have ended."""
        spend(LAUNCH)
        self.busy_until[self.stream] = max(self.busy_until[self.stream], now) + seconds
        return self.busy_until[self.stream]

    def touch(self, buffer):
        bandwidth = L2_BANDWIDTH if self._l2.pop(id(buffer), None) else BANDWIDTH
        self._l2[id(buffer)] = buffer.size
        while sum(self._l2.values()) > L2_SIZE:
            self._l2.popitem(last=False)
        return self.launch(buffer.size / bandwidth)

    def synchronize(self):
        if FAULT != "wait":
            wait_until(max(self.busy_until.values(), default=0))

    def allocate(self, size):
        if size in self._cached:
            self._cached.remove(size)
        else:
            if self._in_all_processes() + size > CAPACITY:
                self.retries += 1
                self.empty_cache()
            if self._in_all_processes() + size > CAPACITY:
                raise type("OutOfMemoryError", (RuntimeError,), {})("CUDA out of memory")
            spend(ALLOCATION)
            self._reserve(size)
        self.allocated += size
        self.peak = max(self.peak, self.allocated) if FAULT != "peak" else self.peak

    def free(self, size):
        self.allocated -= size
        self._cached.append(size)

    def empty_cache(self):
        self._reserve(-sum(self._cached))
        self._cached = []

    def reset_peaks(self):
        self.peak, self.peak_reserved = self.allocated, self.reserved

    def _reserve(self, size):
        self.reserved += size
        self.peak_reserved = max(self.peak_reserved, self.reserved)
        Path(os.environ["FAKE_MEMORY"], f"{os.getpid()}.{self.index}").write_text(
            str(self.reserved)
        )

    def _in_all_processes(self):
        files = Path(os.environ["FAKE_MEMORY"]).glob(f"*.{self.index}")
        return sum(int(file.read_text() or 0) for file in files if _is_alive(int(file.stem)))


def _is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


gpus = [Gpu(index) for index in range(int(os.environ.get("FAKE_GPUS", 1)))]


class Buffer:
    """A tensor or an array, with what the tests do to one."""

    def __init__(self, count, dtype="float32", gpu=gpus[0]):
        self.gpu, self.size, self.ready_at = gpu, 0, 0
        gpu.allocate(size := count * (1 if dtype == "uint8" else 4))
        self.size = size

    def __del__(self):
        self.gpu.free(self.size)

    def touch(self, *_):
        self.ready_at = self.gpu.touch(self)
        return self

    zero_ = add_ = fill = __iadd__ = touch

    def __getitem__(self, _):
        return self

    def item(self):
        wait_until(self.gpu.launch(0))

    def block_until_ready(self):
        wait_until(self.ready_at)


class Event:
    def __init__(self, enable_timing=True):
        self.moment = None

    def record(self):
        self.moment = gpus[0].launch(0)

    def synchronize(self):
        wait_until(self.moment)

    def elapsed_time(self, end):
        assert end.moment <= now, "CUDA raises for an event that has not happened"
        return (end.moment - self.moment) * 1000
