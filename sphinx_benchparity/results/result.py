"""Hold one machine's result for a benchmark, or for one of its cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..declaration.keys import CaseValues
from ..model.origin import Origin
from ..model.record import Record, case_key
from ..model.text import at_case
from .dataset import Dataset

# The last two are for a comparison with another commit.
State = Literal["fresh", "stale", "missing", "failed", "skipped", "unchanged", "new"]


@dataclass(frozen=True)
class Result:
    machine: str | None
    state: State
    reason: str = ""
    data: Dataset | None = None
    path: Path | None = None
    attempts: int = 0  # How many records have this one's key.
    stale: Sequence[str] = ()  # What has changed since. A failed result can be stale too.
    later_failure: str = ""  # How a newer measurement of the same code failed.
    # By variant, the day on which this same code gave other outputs than the baseline.
    earlier_mismatches: Mapping[str, str] = field(default_factory=dict)
    dated: bool = False  # Stale, on a machine for which the declaration accepts that.
    parts: Mapping[bytes, "Result"] = field(default_factory=dict)  # By `case_key`.

    def part(self, values: CaseValues) -> "Result":
        """Return the result for one case. A missing result has no parts, and returns itself."""
        return self.parts.get(case_key(values), self)

    @property
    def outdated(self) -> bool:
        return bool(self.stale)

    @property
    def on_machine(self) -> str:
        """Return " on a100" for a message, or nothing if no machine has measured this."""
        return f" on {self.machine}" if self.machine else ""

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(part.path for part in self.parts.values() if part.path))

    @property
    def record(self) -> Record | None:
        return self.data.source if self.data and isinstance(self.data.source, Record) else None

    @property
    def origin(self) -> Origin | None:
        return self.data.source if self.data and isinstance(self.data.source, Origin) else None

    @property
    def suffices(self) -> bool:
        """Return whether this result can stand in for other machines. An all-skipped one cannot."""
        return self.state == "fresh" and bool(self.data and self.data.compares_anything)

    @property
    def shows_wrong_outputs(self) -> bool:
        parts = self.parts.values() or [self]
        return any(part.data and part.data.mismatched and not part.outdated for part in parts)

    @property
    def is_usable(self) -> bool:
        """Return whether this result is of the current code, and no failure prevents comparing."""
        if self.outdated or not self.data:
            return False
        return self.state == "fresh" or self.data.mismatched or self.data.compares_with_baseline


def judged(machine: str | None, data: Dataset, stale: Sequence[str]) -> Result:
    """Return the data as a result that is failed, stale or fresh. `stale` says what changed."""
    failures: dict[tuple[str, str], str] = {}  # A cause that cases share is reported once.
    for case, variant, run in data.runs():
        if run.status == "failed":
            text = f"variant {variant!r}{at_case(case.values)} {run.reason.removesuffix('.')}"
            failures.setdefault((variant, run.reason), text)
    state: State = "failed" if failures else "stale" if stale else "fresh"
    return Result(machine, state, "; ".join([*failures.values(), *stale]), data, stale=stale)


def missing(machine: str) -> Result:
    return Result(machine, "missing", "it has no record there")
