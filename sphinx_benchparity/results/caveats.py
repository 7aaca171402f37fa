"""Finding a row's caveats. To add one, write a check here, and its kind in `model/caveats.py`."""

import operator
from collections.abc import Iterator, Mapping
from statistics import median

from msgspec import structs

from ..analysis import series
from ..analysis.comparison import compare
from ..analysis.drift import drift
from ..analysis.verdicts import change_of, hides_cost
from ..model.caveats import Caveat
from ..model.metrics import BUILT_IN
from ..model.origin import Origin
from ..model.record import Case, Record
from ..model.text import counted, listing, sentence, some
from . import numbers
from .rows import Row
from .versions import versions_of

ENOUGH_BLOCKS = 10
_BUSY_SHARE = 0.15  # Of the machine's cores.
_LEAST_WATCHED = 2.0  # Seconds. The load counters tick too coarsely for less.
_SHORTEST_REGION = {"cpu": 2e-5, "cuda": 1e-3, "mps": 1e-3}
_MOST_NAMED = 12


def caveats_of(row: Row) -> list[Caveat]:
    record, origin, case = row.result.record, row.result.origin, row.case
    if not case or not row.measured:
        return []
    if origin:
        return [*_imported(row, origin), *_occasional_cost(row)]
    assert record
    return [
        *_outputs(row),
        *_occasional_cost(row),
        *_few_blocks(row),
        *_counts(row, case),
        *_setup(row, case, record),
        *_method(row, case),
        *_kernel_time(row, case, record),
        *(_noise(row, case, record) if row.metric.measured_in == "timing" else ()),
    ]


def _imported(row: Row, origin: Origin) -> Iterator[Caveat]:
    yield Caveat(
        "imported",
        "This data is imported, and its trials were not interleaved, so a change in the machine's "
        "load can pass for a difference.",
    )
    yield from origin.caveats
    if row.variant.name in origin.summaries:
        told = "The file has only summaries and no samples, so there is no interval."
        yield Caveat("no-samples", told)
    if row.elsewhere:
        both = f"{row.variant.label} and {row.benchmark.baseline.label}"
        yield Caveat("other-hardware", f"{both} ran on different hardware, so there is no verdict.")
    if row.comparison and row.comparison.blocks:
        if row.pairing == "none":
            yield Caveat(
                "unpaired",
                "The samples have no blocks in common, so the interval is Welch's. It takes "
                "samples, or processes, as independent, and is too narrow if they are not.",
            )
        if row.comparison.blocks < ENOUGH_BLOCKS:
            few = counted(row.comparison.blocks, "sample" if row.pairing == "none" else "block")
            yield Caveat("few-blocks", _only(few), "Repeat the run more often.")


def _outputs(row: Row) -> Iterator[Caveat]:
    if row.run and row.outputs == "unchecked" and row.run.outputs_reason:
        told = f"the outputs of {row.variant.label} are unchecked: {row.run.outputs_reason}"
        yield Caveat("unchecked-outputs", sentence(told), "")  # The reason ends with its remedy.


def _occasional_cost(row: Row) -> Iterator[Caveat]:
    comparison = row.comparison
    if comparison and comparison.totals and hides_cost(comparison, row.metric):
        value, low, high = numbers.change(comparison.totals, row.metric.unit)
        yield Caveat(
            "occasional-cost",
            f"{row.variant.label} has occasional costly trials. Over block totals, its "
            f"{row.metric.title} is {value} ({low} to {high}), worse than in the typical trial.",
        )


def _few_blocks(row: Row) -> Iterator[Caveat]:
    comparison = row.comparison
    if comparison and row.metric.measured_in == "timing" and comparison.blocks < ENOUGH_BLOCKS:
        yield Caveat("few-blocks", _only(counted(comparison.blocks, "block")))


def _only(few: str) -> str:
    risk = "intervals mislead more often than 1 time in 20"
    return f"Only {few}: with fewer than {ENOUGH_BLOCKS}, {risk}."


def _counts(row: Row, case: Case) -> Iterator[Caveat]:
    if not row.comparison:
        return
    baseline = row.benchmark.baseline
    theirs = {(s.block, s.round): s.counts for s in case.timing if s.variant == baseline.name}
    for sample in (sample for sample in case.timing if sample.variant == row.variant.name):
        counts = theirs.get((sample.block, sample.round), sample.counts)
        for name in counts | sample.counts:
            if counts.get(name, 0) != sample.counts.get(name, 0):
                yield Caveat(
                    "unequal-work",
                    f"The {name} count differs: {sample.counts.get(name, 0):g} for "
                    f"{row.variant.label}, {counts.get(name, 0):g} for {baseline.label}.",
                )
                return


def _setup(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    run, baseline = row.run, case.runs[record.baseline]
    if not run or row.is_baseline or baseline.status != "measured":
        return
    settings = _differing(run.settings, baseline.settings)
    if "threads" in settings:  # torch's own count already tells what the variables did.
        settings = {key: value for key, value in settings.items() if "_NUM_THREADS" not in key}
    unset = dict.fromkeys(run.notes | baseline.notes, "not noted")
    settings |= _differing(unset | run.notes, unset | baseline.notes)
    versions = _differing(*(versions_of(record, n) for n in (row.variant.name, record.baseline)))
    for what, differing in (("settings", settings), ("versions", versions)):
        if listed := some((f"{key} {pair}" for key, pair in differing.items()), _MOST_NAMED):
            other = f"other {what} than {row.benchmark.baseline.label}"
            yield Caveat("other-setup", f"{row.variant.label} ran with {other}: {listed}.")


def _differing(own: Mapping[str, str], baseline: Mapping[str, str]) -> dict[str, str]:
    changed = (key for key in own if baseline.get(key, own[key]) != own[key])
    return {key: f"{own[key]} against {baseline[key]}" for key in changed}


def _method(row: Row, case: Case) -> Iterator[Caveat]:
    if row.run and row.run.left_gpu_idle:
        yield Caveat("idle-gpu", f"{row.variant.label} put nothing on the GPU.")
    if row.metric.base.startswith("host_") and case.conditions.sampled_memory:
        commands = any(variant.command for variant in row.benchmark.variants)
        yield Caveat(
            "sampled-memory",
            "Host memory was sampled every 5 ms, which misses brief peaks and can be several MiB "
            "off.",
            "Figures are exact on Linux, for one large process." if commands else None,
        )


def _kernel_time(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    gap, on_cpu = row.difference, record.device == "cpu" and row.variant.call
    if not on_cpu or not gap or row.metric.base != "time" or row.change == "unclear":
        return
    metric = structs.replace(row.metric, name="system_time")
    old, new = (series.observe(case, name, metric) for name in (record.baseline, row.variant.name))
    kernel = compare(old, new, metric)
    clear = kernel and gap.value and change_of(kernel) == row.change
    if kernel and clear and kernel.typical.difference.value / gap.value > 0.5:
        yield Caveat(
            "kernel-time",
            f"Most of the difference for {row.variant.label} is time in the kernel: input and "
            "output, or page faults.",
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
    if conditions.throttling:
        yield Caveat("throttled", f"The GPU was throttled by {listing(conditions.throttling)}.")
    times = series.observe(case, row.variant.name, BUILT_IN["time"])
    shortest = max(1000 * conditions.clock_resolution, _SHORTEST_REGION.get(record.device, 0))
    if times and (typical := median(each.value for each in times)) < shortest:
        lasts = f"{row.variant.label} lasts {numbers.quantity(typical, 's')}"
        yield Caveat("too-short", f"The timed region of {lasts}, too short for the clock.")
    if change := drift(series.observe(case, record.baseline, BUILT_IN["time"])):
        yield Caveat(
            "drift",
            f"The baseline's time drifted by {change:+.0%} from the first block to the last. "
            "Pairing cancels most of that.",
        )
