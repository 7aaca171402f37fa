"""What a refresh did about one benchmark."""

from dataclasses import dataclass
from typing import Literal

from ..model.declaration import Benchmark
from ..store.status import Result


@dataclass(frozen=True)
class Outcome:
    benchmark: Benchmark
    kind: Literal["fresh", "imported", "measured", "failed", "unavailable"]
    result: Result | None = None
    reason: str = ""
    for_others: bool = False  # Whether `machines` leaves this machine out.
