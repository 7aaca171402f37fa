"""Define the result of comparing the working tree with another commit."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..analysis.intervals import CONFIDENCE
from ..analysis.verdicts import is_probably_over
from ..results.rows import Row

EntryStatus = Literal[
    "over",
    "other outputs",
    "failed",
    "not compared",
    "broken",  # It fails on both sides alike.
    "inconclusive",
    "in doubt",
    "skipped",
    "not reached",  # The run ended first.
    "removed",
    "not declared",
    "within",
    "unchanged",
    "new",
]
OverallVerdict = Literal["passed", "not fully checked", "failed", "could not check"]

FAILING: tuple[EntryStatus, ...] = ("over", "other outputs", "failed")
PASSING: tuple[EntryStatus, ...] = ("within", "unchanged", "new")


class Cause(NamedTuple):
    """Names a function that takes longer, or a line that holds more memory."""

    place: str  # Like "src/lib.py:12".
    share: float  # Its share of the measured difference, at most 1.
    code: str = ""  # The line's text.
    function: str = ""  # Like "lib:Parser.parse".

    @property
    def name(self) -> str:
        return self.function or self.place


@dataclass(frozen=True)
class ReportEntry:
    """Reports one metric of one variant in one case. Its row's baseline is the other commit."""

    row: Row
    status: EntryStatus
    is_one_of_several: bool  # Whether its benchmark has other variants.
    remark: str = ""  # Why it is in doubt, or what else a reader must know.
    cause: Cause | None = None
    changed_files: list[str] = field(default_factory=list)  # Only those that the case uses.


@dataclass(frozen=True)
class CompareReport:
    """Holds all that `benchparity compare` has found."""

    revision: str  # The other commit's name, as a reader should see it.
    remark: str  # Says which commit that name stands for.
    entries: list[ReportEntry]
    pins: list[str] = field(default_factory=list)  # Changed files that pin dependencies.
    # Changed test files, which both checkouts ran in the working tree's version.
    tests: list[str] = field(default_factory=list)
    tests_left_out: list[str] = field(default_factory=list)  # Undeclared, beside declared ones.
    obstacle: str = ""  # Why nothing could be checked.
    log: str = ""  # The output of a build that failed.
    is_out_of_time: bool = False
    interrupted_with: int = 0  # The exit status for the signal that ended the run, if one did.

    def that(self, *statuses: EntryStatus) -> list[ReportEntry]:
        return [entry for entry in self.entries if entry.status in statuses]

    @property
    def timed(self) -> list[ReportEntry]:
        return [entry for entry in self.entries if entry.row.comparison]

    @property
    def outcome(self) -> OverallVerdict:
        if self.that(*FAILING):
            return "failed"
        did_not_run = self.that("skipped", "broken") and not self.that("unchanged")
        is_blocked = did_not_run or self.that("not compared", "not reached")
        if self.obstacle or (is_blocked and not self.timed):
            return "could not check"
        is_whole = self.that(*PASSING) == self.entries and not self.pins
        return "passed" if is_whole else "not fully checked"


def confidence_for(rows: int) -> float:
    """Return the confidence level for each of `rows` intervals, by Bonferroni's correction.

    At that level, the chance that all the intervals hold their true values is at least 95%.
    """
    return 1 - (1 - CONFIDENCE) / max(rows, 1)


def is_over_budget(row: Row) -> bool:
    comparison, budget = row.comparison, row.budget
    return bool(comparison and budget and is_probably_over(comparison, row.metric, budget))


def entry_status(row: Row) -> EntryStatus:
    """Return the status, like "over" or "within", of a row that has finished measuring."""
    assert row.run
    if row.run.status != "measured":
        return row.run.status
    if row.verdict == "invalid":
        return "other outputs"
    if not row.comparison or not row.budget:
        return "not compared"
    if is_over_budget(row):
        return "over"
    return "within" if row.verdict == "within" else "in doubt" if row.doubts else "inconclusive"
