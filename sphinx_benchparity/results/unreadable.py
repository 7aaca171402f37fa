"""What is left out where a system cannot give a reading, and why."""

from typing import NamedTuple

from ..model.metrics import CPU_TIMES, HOST_PEAKS, Metric
from ..model.record import CPU_TIME, OTHER_LOAD, PAGE_FAULTS, RESIDENT_MEMORY, Case


class Gap(NamedTuple):
    names: tuple[str, ...]  # Of what is left out.
    reason: str


GAPS = {
    CPU_TIME: Gap(CPU_TIMES, "this system counts CPU time too coarsely"),
    RESIDENT_MEMORY: Gap(
        HOST_PEAKS, "this system cannot tell the memory in use from what is only mapped"
    ),
    PAGE_FAULTS: Gap(
        ("page faults",), "this system counts none. So each worker is a new interpreter"
    ),
    OTHER_LOAD: Gap(("other load",), "this system does not tell what other programs use"),
}


def gaps_of(case: Case) -> list[Gap]:
    return [gap for reading, gap in GAPS.items() if reading in case.conditions.unreadable]


def why_unreadable(metric: Metric, case: Case | None) -> str:
    """Say why the system that measured the case could not give this metric. Empty if it could."""
    gaps = gaps_of(case) if case and metric.built_in else []
    return next((gap.reason for gap in gaps if metric.meter in gap.names), "")
