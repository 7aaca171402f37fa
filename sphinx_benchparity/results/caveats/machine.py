"""Caveats on the machine's state, and on how its meters were read."""

import operator
from collections.abc import Iterator

from msgspec import structs

from ...analysis import series
from ...analysis.comparison import Comparison, compare
from ...analysis.drift import drift
from ...analysis.verdicts import change_of
from ...model.caveats import Caveat
from ...model.metrics import BUILT_IN, SHORTEST_REGION
from ...model.record import Case, Record
from ...model.text import counted, listing
from ..rows import Row

_BUSY_SHARE = 0.15  # Of the machine's cores.
_LEAST_WATCHED = 2.0  # Seconds. The load counters tick too coarsely for less.


def caveats(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    if row.metric.is_host_memory:
        yield from _host_memory(row, case)
    if record.by_earlier_method:
        yield from _earlier_method(row, record)
    if row.metric.measured_in == "timing":
        yield from _kernel_time(row, case, record)
        yield from _noise(row, case, record)


def _host_memory(row: Row, case: Case) -> Iterator[Caveat]:
    if case.conditions.sampled_memory:
        yield Caveat(
            "sampled-memory",
            "Host memory was sampled every 5 ms, which misses brief peaks and can be several MiB "
            "off.",
        )
    if row.variant.in_worker and not case.conditions.heap_filled:
        yield Caveat(
            "earlier-method",
            "This host memory leaves out child processes, and whatever fitted into the free space "
            "that imports left.",
        )


def _earlier_method(row: Row, record: Record) -> Iterator[Caveat]:
    if not record.by_first_release:
        if row.metric.from_clock and row.variant.in_worker:
            yield Caveat(
                "earlier-method",
                "An earlier method measured these times. It could time a short job with cold "
                "caches, and give too narrow an interval after a slow import.",
            )
    elif row.metric.from_clock:
        fault = (
            "It could hide the cost of garbage collection, and add that of forking a process."
            if row.variant.in_worker
            else "It let a command skip writing its output."
        )
        yield Caveat("earlier-method", f"An earlier method measured these times. {fault}")
    elif row.metric.measured_in == "memory" and row.variant.in_worker:
        yield Caveat(
            "earlier-method",
            "An earlier method measured these peaks. They include the temporaries of a trial's "
            "set-up, which can hide a difference.",
        )


def _kernel_time(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    on_cpu = row.run and record.device_of(row.run) == "cpu" and row.variant.in_worker
    if not on_cpu or not row.comparison or row.metric.meter != "time" or row.change == "unclear":
        return

    if row.run and row.run.calls and (row.median or 0) < SHORTEST_REGION:
        return  # Reading the CPU times around so short a call is itself the system's work.

    def compared(meter: str) -> Comparison | None:
        metric = structs.replace(BUILT_IN[meter], per=row.metric.count)
        old, new = (series.observe(case, n, metric) for n in (record.baseline, row.variant.name))
        return compare(old, new, metric)

    wall = compared("time") if row.metric.rate_of else row.comparison
    kernel = compared("system_time")
    if not wall or not kernel or change_of(kernel) != change_of(wall):
        return
    if (gap := wall.typical.difference.value) and kernel.typical.difference.value / gap > 0.5:
        yield Caveat(
            "kernel-time",
            f"Most of the difference for {row.variant.label} is time in the operating system: "
            "input and output, or page faults.",
        )


def _noise(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    conditions, cores = case.conditions, record.hardware.cores
    if (watched := sum(conditions.seconds)) >= _LEAST_WATCHED:
        load = sum(map(operator.mul, conditions.other_load, conditions.seconds)) / watched
        if load > _BUSY_SHARE * cores:
            told = f"Other programs kept {load:.1f} of {counted(cores, 'core')} busy."
            yield Caveat("busy-machine", told)
    if others := conditions.gpu_processes:
        yield Caveat("shared-gpu", f"The GPU was shared with {counted(others, 'other process')}.")
    if conditions.cache_released:
        yield Caveat(
            "earlier-method",
            "The variants did not fit on the GPU together, so each gave its memory back after "
            "every trial, and the times include allocating it again.",
        )
    if conditions.throttling:
        yield Caveat("throttled", f"The GPU was throttled by {listing(conditions.throttling)}.")
    if change := drift(series.observe(case, record.baseline, BUILT_IN["time"])):
        drifted = f"drifted by {change:+.0%} from the first block to the last."
        if row.benchmark.has_one_variant:
            yield Caveat("drift", f"The time {drifted}")
        else:
            yield Caveat("drift", f"The baseline's time {drifted} Pairing cancels most of that.")
