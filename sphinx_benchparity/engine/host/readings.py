"""Find which readings this system cannot give."""

from functools import cache

import psutil

from ...model.record import CPU_TIME, OTHER_LOAD, PAGE_FAULTS, RESIDENT_MEMORY
from ...worker.meters import children, stopwatch


@cache
def unreadable() -> tuple[str, ...]:
    """Return the names of the readings, like CPU time, that this system cannot give.

    Each reading is tried once, since sandboxes like gVisor answer some calls with zeros and no
    error. The result does not depend on how busy the machine is.
    """
    lacks = {
        CPU_TIME: children.has_coarse_clock(),
        # Every program has touched pages of its own file. A system that shows no shared memory
        # counts a whole mapped file at its first touch, and all that a fork shares.
        RESIDENT_MEMORY: psutil.LINUX and not psutil.Process().memory_info().shared,
        PAGE_FAULTS: psutil.LINUX and not stopwatch.page_faults(),  # Only Linux's workers fork.
        OTHER_LOAD: psutil.WINDOWS or not any(psutil.cpu_times()),  # Windows forgets ended workers.
    }
    return tuple(reading for reading, is_lacking in lacks.items() if is_lacking)
