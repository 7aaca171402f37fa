"""What else happens on the machine. None of this runs during a timed trial."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil


class LoadProbe:
    """How many cores other programs have kept busy since this was made, from two readings."""

    def __init__(self) -> None:
        self._started, self._busy, self._ours = time.monotonic(), _busy_seconds(), _our_seconds()

    def read(self) -> tuple[float, float]:
        """The seconds that have passed, and the cores."""
        ours, busy = _our_seconds() - self._ours, _busy_seconds() - self._busy
        seconds = time.monotonic() - self._started
        return round(seconds, 3), round(max(busy - ours, 0) / max(seconds, 1e-3), 2)


def _busy_seconds() -> float:
    """Over the cores that we may use, including what a hypervisor took away."""
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity") and max(os.sched_getaffinity(0)) < len(cores):
        cores = [cores[index] for index in os.sched_getaffinity(0)]
    kinds = ("user", "nice", "system", "steal")
    return float(sum(getattr(core, kind, 0) for core in cores for kind in kinds))


def _our_seconds() -> float:
    total = 0.0
    for process in _with_descendants([os.getpid()]):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])  # Its own, and that of children it waited for.
    return total


class MemorySampler:
    """Host memory seen from outside, where the kernel keeps no peak that a worker can reset."""

    def __init__(self, pids: Sequence[int]) -> None:
        self._workers = [psutil.Process(pid) for pid in pids]
        self._start = self._peak = self.level()

    def level(self) -> int:
        with suppress(psutil.Error):
            return int(max(worker.memory_info().rss for worker in self._workers))
        return 0

    def sample(self) -> None:
        self._peak = max(self._peak, self.level())

    def rise(self) -> int:
        self.sample()
        return self._peak - self._start


class TreeSampler:
    """The memory of everything that a command's worker has started, at its highest."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.peak = 0

    def sample(self) -> None:
        total = 0
        processes = _with_descendants([self._pid])[1:]
        for process in processes:
            with suppress(psutil.Error):
                # Adding up resident sizes would count the pages that forks share many times.
                shares = len(processes) > 1 and psutil.LINUX
                total += process.memory_full_info().pss if shares else process.memory_info().rss
        self.peak = max(self.peak, total)


def _with_descendants(pids: Sequence[int]) -> list[psutil.Process]:
    processes = []
    for pid in pids:
        with suppress(psutil.Error):
            processes += [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return processes
