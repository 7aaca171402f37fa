"""Say which metrics are left out where a system cannot give a reading, and why."""

from collections.abc import Iterable

from ..model.metrics import CPU_TIMES, HOST_PEAKS, Metric
from ..model.record import CPU_TIME, OTHER_LOAD, PAGE_FAULTS, RESIDENT_MEMORY, Case

# By the reading that a system lacks: the names of what is left out, and the reason.
GAPS = {
    CPU_TIME: (CPU_TIMES, "this system counts CPU time too coarsely"),
    RESIDENT_MEMORY: (
        HOST_PEAKS,
        "this system cannot tell the memory in use from what is only mapped",
    ),
    PAGE_FAULTS: (("page faults",), "this system counts none. So each worker is a new interpreter"),
    OTHER_LOAD: (("other load",), "this system does not tell what other programs use"),
}


def gaps_of(cases: Iterable[Case]) -> list[tuple[tuple[str, ...], str]]:
    """List the readings that these cases' system could not give, as (names, reason)."""
    lacking = {reading for case in cases for reading in case.conditions.unreadable}
    return [gap for reading, gap in GAPS.items() if reading in lacking]


def why_unreadable(metric: Metric, case: Case | None) -> str:
    """Say why the system that measured the case could not give this metric. Empty if it could."""
    gaps = gaps_of([case]) if case and metric.built_in else []
    return next((reason for names, reason in gaps if metric.meter in names), "")
