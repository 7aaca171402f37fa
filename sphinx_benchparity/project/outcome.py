"""What a refresh did about one benchmark."""

from dataclasses import dataclass
from typing import Literal

from ..declaration.keys import Benchmark
from ..results.result import Result


@dataclass(frozen=True)
class Outcome:
    benchmark: Benchmark
    kind: Literal["fresh", "imported", "measured", "failed", "unavailable", "unfinished"]
    result: Result | None = None
    reason: str = ""
    for_others: bool = False  # Whether `machines` leaves this machine out.
