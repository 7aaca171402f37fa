"""The result of comparing the working tree with another commit."""

from dataclasses import dataclass, field
from typing import Literal

from ..analysis.intervals import CONFIDENCE
from ..model.metrics import Budget
from .profile import Explanation
from .rows import Row

Standing = Literal[
    "slower",  # Over the budget.
    "other outputs",
    "failed",
    "refused",
    "failed before",
    "inconclusive",
    "within",
    "unchanged",
    "new",
    "skipped",
]


@dataclass(frozen=True)
class Entry:
    """One variant in one case. The baseline of its row is the other commit."""

    row: Row
    standing: Standing
    is_one_of_several: bool  # Whether its benchmark has other variants.
    explanation: Explanation | None = None


@dataclass(frozen=True)
class Change:
    revision: str  # As a reader should see it.
    budget: Budget
    entries: list[Entry]
    lock_files: list[str] = field(default_factory=list)  # Those that differ.

    def that(self, *standings: Standing) -> list[Entry]:
        return [entry for entry in self.entries if entry.standing in standings]

    @property
    def timed(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.row.comparison]

    @property
    def has_failed(self) -> bool:
        return bool(self.that("slower", "other outputs", "failed"))


def confidence_for(rows: int) -> float:
    """Bonferroni's: all the intervals hold together at least 19 times in 20."""
    return 1 - (1 - CONFIDENCE) / max(rows, 1)


def standing_of(row: Row) -> Standing:
    """For a row with a record of both sides."""
    assert row.run
    assert row.baseline_run
    if row.run.status != "measured":
        return row.run.status
    if row.baseline_run.status != "measured":
        return "failed before" if row.baseline_run.status == "failed" else "skipped"
    if row.verdict == "invalid":
        return "other outputs"
    return "slower" if row.verdict == "over" else row.verdict or "inconclusive"
