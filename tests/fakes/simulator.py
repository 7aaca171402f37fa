"""A simulated GPU, behind the fakes of torch, JAX and CuPy. It has the only clock.

It stands in for what the CUDA stub cannot run: JAX, CuPy, other makers' GPUs, and planted faults.
Kernels wait in a queue, memory comes from a caching allocator, and there is an L2 cache.
"""

import os
import time
from collections import OrderedDict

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
    def __init__(self):
        self.busy_until = 0.0
        self.allocated = self.reserved = self.peak = self.peak_reserved = 0
        self._cached = []
        self._l2 = OrderedDict()

    def launch(self, seconds):
        """Returns when it will have ended."""
        spend(LAUNCH)
        self.busy_until = max(self.busy_until, now) + seconds
        return self.busy_until

    def touch(self, buffer):
        bandwidth = L2_BANDWIDTH if self._l2.pop(id(buffer), None) else BANDWIDTH
        self._l2[id(buffer)] = buffer.size
        while sum(self._l2.values()) > L2_SIZE:
            self._l2.popitem(last=False)
        return self.launch(buffer.size / bandwidth)

    def synchronize(self):
        if FAULT != "wait":
            wait_until(self.busy_until)

    def allocate(self, size):
        if size in self._cached:
            self._cached.remove(size)
        else:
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


gpu = Gpu()


class Buffer:
    """A tensor or an array, with what the tests do to one."""

    def __init__(self, count, dtype="float32"):
        self.size, self.ready_at = 0, 0
        gpu.allocate(size := count * (1 if dtype == "uint8" else 4))
        self.size = size

    def __del__(self):
        gpu.free(self.size)

    def touch(self, *_):
        self.ready_at = gpu.touch(self)
        return self

    zero_ = add_ = fill = __iadd__ = touch

    def __getitem__(self, _):
        return self

    def item(self):
        wait_until(gpu.launch(0))

    def block_until_ready(self):
        wait_until(self.ready_at)


class Event:
    def __init__(self, enable_timing=True):
        self.moment = None

    def record(self):
        self.moment = gpu.launch(0)

    def synchronize(self):
        wait_until(self.moment)

    def elapsed_time(self, end):
        assert end.moment <= now, "CUDA raises for an event that has not happened"
        return (end.moment - self.moment) * 1000
