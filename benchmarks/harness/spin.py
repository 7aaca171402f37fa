"""Work whose cost is proportional to its count, so that a planted ratio is known."""

import timeit
from itertools import repeat
from typing import Any

COUNT = 300_000  # About 10 ms.


def spin(count: int) -> None:
    state = 0
    for _ in repeat(None, count):
        state = (state + 7) & 127


def count_for(seconds: float) -> int:
    """The count that takes about that long here."""
    each = min(timeit.repeat(lambda: spin(COUNT), number=1, repeat=20)) / COUNT
    return round(seconds / each)


def variant(trial: Any) -> None:
    spin(trial.params["count"])


def after_an_import(trial: Any) -> None:
    import scipy.linalg  # noqa: F401

    with trial.timed():
        variant(trial)


def repeated(trial: Any) -> None:
    trial.repeat(spin, trial.params["count"])


def nothing(trial: Any) -> None:
    with trial.timed():
        pass
