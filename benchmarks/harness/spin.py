"""Work whose cost is proportional to its count, so that a planted ratio is known."""

from itertools import repeat
from typing import Any

COUNT = 300_000  # About 10 ms.


def spin(count: int) -> None:
    state = 0
    for _ in repeat(None, count):
        state = (state + 7) & 127


def variant(trial: Any) -> None:
    spin(trial.params["count"])


def nothing(trial: Any) -> None:
    with trial.timed():
        pass
