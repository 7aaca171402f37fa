"""Find the caveats about the machine's state, and about how its meters were read."""

import operator
from collections.abc import Iterator

from msgspec import structs

from ...analysis import series
from ...analysis.comparison import Comparison, compare
from ...analysis.drift import drift
from ...analysis.verdicts import change_of
from ...model.caveats import Amount, Caveat
from ...model.metrics import BUILT_IN, SHORTEST_REGION
from ...model.record import Case, Record
from ...model.text import counted, listing
from ..rows import Row

_BUSY_SHARE = 0.15  # Of the machine's cores.
_LEAST_WATCHED = 2.0  # Seconds. The load counters tick too coarsely for less.


def caveats(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    if row.metric.is_host_memory and case.conditions.sampled_memory:
        text = "was sampled every 5 ms, which misses brief peaks and can be several MiB off."
        remedy = "Figures are exact for one process on Linux."
        yield Caveat("approximate", f"Host memory {text}", remedy)
    if row.metric.measured_in == "timing":
        yield from _kernel_time(row, case, record)
        yield from _noise(row, case, record)


def _kernel_time(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    on_cpu = row.run and record.device_of(row.run) == "cpu" and row.variant.in_worker
    if not on_cpu or not row.comparison or row.metric.meter != "time" or row.change == "unclear":
        return

    if row.run and row.run.calls and (row.median or 0) < SHORTEST_REGION:
        return  # For so short a call, reading the CPU times itself adds system time.

    names = row.benchmark.baseline.name, row.variant.name

    def compared(meter: str) -> Comparison | None:
        metric = structs.replace(BUILT_IN[meter], per=row.metric.count)
        old, new = (series.observe(case, n, metric) for n in names)
        return compare(old, new, metric)

    wall = compared("time") if row.metric.rate_of else row.comparison
    kernel = compared("system_time")
    if not wall or not kernel or change_of(kernel) != change_of(wall):
        return
    if (gap := wall.typical.difference.value) and kernel.typical.difference.value / gap > 0.5:
        yield Caveat(
            "hidden-cost",
            f"Most of the difference for {row.variant.label} is time in the operating system: "
            "input and output, or page faults.",
            "See whether it does more input and output, or allocates more, as a leak does.",
            subject=row.variant.label,
        )


def _noise(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    conditions, cores = case.conditions, record.hardware.cores
    if (watched := sum(conditions.seconds)) >= _LEAST_WATCHED:
        load = sum(map(operator.mul, conditions.other_load, conditions.seconds)) / watched
        if load > _BUSY_SHARE * cores:
            busy = Amount(round(load, 1), ""), f" of {counted(cores, 'core')} busy."
            yield Caveat("noisy-machine", ("Other programs kept ", *busy))
    if others := conditions.gpu_processes:
        text = f"The GPU was shared with {counted(others, 'other process')}."
        yield Caveat("noisy-machine", text)
    if conditions.throttling:
        text = f"The GPU was throttled by {listing(conditions.throttling)}."
        yield Caveat("noisy-machine", text, "Cool it, or lock its clocks lower with nvidia-smi.")
    baseline = row.benchmark.baseline
    if change := drift(series.observe(case, baseline.name, BUILT_IN["time"])):
        lead = f"The time of {baseline.label} drifted by ", Amount(100 * change, "%", signed=True)
        paired = "" if row.benchmark.has_one_variant else " Taking turns cancels most of that."
        remedy = "Let the machine settle, or look for state that piles up on disk."
        yield Caveat("noisy-machine", (*lead, f" from first block to last.{paired}"), remedy)
