"""Read the machine's load and our processes' memory. None of this runs during a timed trial."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ...model.record import OTHER_LOAD
from ...worker.trial import cores
from . import limits, readings
from .nvml import Nvml

_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()


class LoadProbe:
    """Measures how many cores other programs keep busy, between its creation and `read`."""

    def __init__(self) -> None:
        self._started, self._busy, self._ours = time.monotonic(), _busy_seconds(), _our_seconds()

    def read(self) -> tuple[float, float | None]:
        """Return the seconds since the probe was made, and how many cores other programs kept busy.

        The second value is None if the system cannot tell. Under a CPU quota, it is scaled by the
        fraction of the cores that the quota allows us.
        """
        ours, busy = _our_seconds() - self._ours, _busy_seconds() - self._busy
        seconds = time.monotonic() - self._started
        load = max(busy - ours, 0) / max(seconds, 1e-3) * limits.usable_cores() / cores.allowed()
        return round(seconds, 3), None if OTHER_LOAD in readings.unreadable() else round(load, 2)


def _busy_seconds() -> float:
    """Return the busy time of the cores that we may use, including what a hypervisor took."""
    times = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity") and max(os.sched_getaffinity(0)) < len(times):
        times = [times[index] for index in os.sched_getaffinity(0)]
    kinds = ("user", "nice", "system", "steal")
    return float(sum(getattr(core, kind, 0) for core in times for kind in kinds))


def _our_seconds() -> float:
    total = sum(os.times()[:4])  # On macOS, psutil leaves out the children that have ended.
    for process in _with_descendants([os.getpid()])[1:]:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])  # Its own, and that of children it waited for.
    return total


class MemorySampler:
    """Samples the memory of a worker and of its children, from outside."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._seen = {process.pid for process in _with_descendants([pid])}
        self._samples: list[tuple[float, int, int]] = []  # Time, worker's bytes, children's bytes.
        self.sample()

    def sample(self) -> None:
        now, worker, children = time.time(), 0, 0
        for process in _with_descendants([self._pid]):
            with suppress(psutil.Error):
                if process.pid == self._pid:
                    worker = process.memory_info().rss
                elif process.pid in self._seen:  # A new child may share all its parent's memory.
                    children += _own_memory(process)
            self._seen.add(process.pid)
        self._samples.append((now, worker, children))

    @property
    def saw_children(self) -> bool:
        return any(children for _, _, children in self._samples)

    def levels(self) -> tuple[int, int]:
        """Return the memory that the worker holds now, and the memory that its children hold."""
        self.sample()
        return self._samples[-1][1:]

    def peak(self, regions: Sequence[tuple[float, float]], level: int | None) -> tuple[int, int]:
        """Return how far the memory of the worker and its children rose, and its peak, in bytes.

        Only samples within `regions`, the start and end times of the timed regions, count. The rise
        is from `level`, the worker's own reading at the start, or else from the first sample.
        """
        self.sample()
        _, first_worker, first_children = self._samples[0]
        inside = [s for s in self._samples if any(start <= s[0] <= end for start, end in regions)]
        peak = max(worker + children for _, worker, children in inside or self._samples[-1:])
        return max(peak - (level or first_worker) - first_children, 0), peak


def _own_memory(child: psutil.Process) -> int:
    """Return a child process's memory. On Linux, pages shared with other processes are left out.

    Other systems give the resident size: their children are not forks, so share little, and macOS
    would need root to tell which pages are shared.
    """
    return child.memory_full_info().uss if psutil.LINUX else child.memory_info().rss


class TreeSampler:
    """Samples the peak memory of all the processes that a command's worker has started."""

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


class GpuSampler:
    """Samples, through NVML, the GPU memory of some processes and of their descendants."""

    def __init__(self, nvml: Nvml, pids: Sequence[int]) -> None:
        self._nvml, self._pids = nvml, pids
        self._samples: list[tuple[float, int]] = []  # The time, and the bytes.
        self._knows_our_ids = False

    def sample(self) -> None:
        now, total = time.time(), 0
        ours = {process.pid for process in _with_descendants(self._pids)}
        for listed in self._nvml.memory_by_process():
            if held := sum(size for pid, size in listed if pid in ours):
                total += held
                # In many containers the ids are the host's, and equal one of ours only by chance.
                self._knows_our_ids |= all(psutil.pid_exists(pid) for pid, _ in listed)
        self._samples.append((now, total))

    def peak(self, start: float = 0, end: float = math.inf, given_back: int = 0) -> int:
        """Return the peak between `start` and `end`, or 0 if NVML listed none of the processes.

        `given_back` is the bytes that an allocator returned to the driver before the last sample.
        They are added to that sample, since polling may have missed them.
        """
        inside = [size for at, size in self._samples if start <= at <= end and size]
        return max(*inside, inside[-1] + given_back) if inside and self._knows_our_ids else 0


def _with_descendants(pids: Sequence[int]) -> list[psutil.Process]:
    """Return the processes with these ids, and all their descendants.

    Linux is asked directly where possible, since psutil reads every process to find children.
    """
    processes, found = [], list(pids)
    for pid in found:  # The list grows as we go.
        with suppress(psutil.Error, OSError):
            processes.append(process := psutil.Process(pid))
            if not _LISTS_CHILDREN:
                processes += process.children(recursive=True)
            for thread in os.scandir(f"/proc/{pid}/task") if _LISTS_CHILDREN else ():
                with suppress(OSError):
                    found += map(int, Path(thread, "children").read_bytes().split())
    return processes
