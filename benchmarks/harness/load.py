"""Other work, for the machine to do while we measure."""

import multiprocessing
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


def bursts() -> AbstractContextManager[None]:
    """One process per core, each busy and idle by turns for 0.1 to 1 s."""
    return _running(_burn, os.cpu_count() or 1)


def copying() -> AbstractContextManager[None]:
    """One process that copies 64 MiB over and over, which empties the shared cache."""
    return _running(_copy, 1)


@contextmanager
def _running(work: Callable[[int], None], count: int) -> Iterator[None]:
    burners = [multiprocessing.Process(target=work, args=(n,), daemon=True) for n in range(count)]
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


def _copy(_: int) -> None:
    source, target = bytearray(b"x") * 2**26, bytearray(2**26)
    while True:
        target[:] = source
