"""Jobs in a process whose import left as many objects as torch and Lightning do."""

import gc
from typing import Any

from harness.spin import COUNT, spin

HEAP = [[index] for index in range(400_000)]


def spins(trial: Any) -> None:
    spin(COUNT)


def collects(trial: Any) -> None:
    spin(COUNT)
    gc.collect()


def allocates(trial: Any) -> None:
    [[index] for index in range(150_000)]
