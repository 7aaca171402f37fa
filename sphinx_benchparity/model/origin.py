"""Where timings imported from other tools came from. Each build reads this from their files."""

from collections.abc import Sequence
from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct

from .caveats import Caveat

Pairing = Literal["rounds", "blocks", "none"]


class Summary(Struct, frozen=True):
    """Another tool's median and quartiles, used where its file has no samples."""

    median: float
    quartiles: tuple[float, float] | None = None

    def scaled(self, factor: float) -> "Summary":
        quartiles = self.quartiles and (self.quartiles[0] * factor, self.quartiles[1] * factor)
        return Summary(self.median * factor, quartiles)


class Columns(NamedTuple):
    """Holds one variant's imported samples as parallel columns."""

    values: Sequence[float]
    blocks: Sequence[int]
    rounds: Sequence[int]


class Origin(Struct, kw_only=True):
    files: list[str]
    tools: list[str]
    metric: str  # The metric that the files hold.
    digest: str
    date: date | None
    hardware: list[str]
    software: list[str]
    commits: list[str]
    pairing: dict[str, Pairing]  # How each variant's samples pair up with the baseline's.
    summaries: dict[str, Summary]
    elsewhere: list[str]  # Variants that ran on other hardware than the baseline.
    caveats: list[Caveat]
