"""Bursts of load: one process per core, each busy and idle by turns for 0.1 to 1 s."""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def bursts() -> Iterator[None]:
    cores = range(os.cpu_count() or 1)
    burners = [multiprocessing.Process(target=_burn, args=(core,), daemon=True) for core in cores]
    for burner in burners:
        burner.start()
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
            burner.join()


def _burn(seed: int) -> None:
    spans = random.Random(seed)
    while True:
        end = time.monotonic() + spans.uniform(0.1, 1)
        while time.monotonic() < end:
            pass
        time.sleep(spans.uniform(0.1, 1))
