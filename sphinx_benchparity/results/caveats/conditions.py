"""Find the caveats about how samples were taken: how many, on what machine, or by which tool."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from ...analysis import series
from ...analysis.comparison import Comparison, compare
from ...analysis.series import drift
from ...analysis.verdicts import change_of, hides_cost
from ...model.caveats import Amount, Caveat
from ...model.metrics import BUILT_IN, SHORTEST_REGION
from ...model.origin import Origin
from ...model.record import Case, Record
from ...model.text import case_text, counted, listing, sentence, some
from ..result import Result
from ..rows import Row
from ..versions import versions_of

ENOUGH_BLOCKS = 10
_BUSY_SHARE = 0.15  # Of the machine's cores.
_LEAST_WATCHED = 2.0  # Seconds. The load counters tick too coarsely for less.
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "usable cores")
_SHELL_SETTINGS = ("CUDA_LAUNCH_BLOCKING",)  # Other settings may follow from the case itself.
_MOST_NAMED = 6


def of_samples(row: Row) -> Iterator[Caveat]:
    if row.comparison:
        yield from _occasional_cost(row, row.comparison)
        yield from _few_blocks(row, row.comparison)
    if row.result.attempts > 1:  # This is a caveat so that `check` reports it too.
        text = f"This same code was measured {row.result.attempts} times on {row.machine}."
        yield Caveat("measured-again", f"{text} The newest that gave a result is shown.")
    if failure := row.result.later_failure:
        yield Caveat("later-failure", sentence(f"this is an older result, since {failure}"))
    for variant in row.variant, row.benchmark.baseline:
        if (day := row.result.earlier_mismatches.get(variant.name)) and row.outputs != "mismatch":
            text = f"On {day}, this same code of {variant.label} gave outputs that did not match."
            yield Caveat("earlier-mismatch", text)


def _occasional_cost(row: Row, comparison: Comparison) -> Iterator[Caveat]:
    if comparison.totals and hides_cost(comparison, row.metric):
        ratio, difference = comparison.totals.ratio, comparison.totals.difference
        change = (
            Amount(100 * (ratio.value - 1), "%", signed=True)
            if ratio
            else Amount(difference.value, row.metric.unit, signed=True)
        )
        lead = f"{row.variant.label} has occasional costly trials. Over block totals, its "
        worse = ", which is worse than in the typical trial."
        text = lead, f"{row.metric.title} changes by ", change, worse
        yield Caveat("hidden-cost", text, subject=row.variant.label)


def _few_blocks(row: Row, comparison: Comparison) -> Iterator[Caveat]:
    imported = row.result.origin
    has_own_caveat = comparison.blocks == 1 and row.pairing == "none"
    if has_own_caveat or row.stopped_early:
        return
    enough = ENOUGH_BLOCKS - (row.metric.measured_in == "first_call")  # First calls skip one block.
    is_timed = row.metric.measured_in in ("timing", "first_call")
    if (imported or is_timed) and 0 < comparison.blocks < enough:
        few = counted(comparison.blocks, "sample" if row.pairing == "none" else "block")
        yield Caveat(
            "few-samples",
            f"Only {few}: with fewer than {ENOUGH_BLOCKS}, intervals mislead more often than "
            "1 time in 20.",
            "Repeat the run more times." if imported else None,
        )


def of_import(row: Row, origin: Origin) -> Iterator[Caveat]:
    yield Caveat(
        "imported",
        "This data is imported, and its trials were not interleaved, so a change in the machine's "
        "load can look like a difference.",
    )
    for caveat in origin.caveats:  # An assumed unit is harmless to a ratio.
        is_compared = caveat.kind == "assumed-unit" and not row.benchmark.has_one_variant
        yield caveat._replace(harmless=True) if is_compared else caveat
    if row.variant.name in origin.summaries:
        text = "The file has only summaries and no samples, so there is no interval."
        yield Caveat("few-samples", text, "Have the tool save its raw data.")
    if row.elsewhere:
        both = f"{row.variant.label} and {row.benchmark.baseline.label}"
        text = f"{both} ran on different hardware, so there is no verdict."
        remedy = "Run both on one machine, or set the key 'machine' if they did run on one."
        yield Caveat("other-setup", text, remedy)
    if row.comparison and row.comparison.blocks == 1 and row.pairing == "none":
        text = "The file has only one value for a variant, so there is no interval."
        yield Caveat("few-samples", text, "Repeat the run, with a row for each repeat.")
    elif row.comparison and row.comparison.blocks and row.pairing == "none":
        yield Caveat(
            "imported",
            "The samples have no blocks in common, so the interval is Welch's. It takes samples, "
            "or processes, as independent, and is too narrow if they are not.",
            "Give the samples as a table with a column 'block'.",
        )


def of_machine(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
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


def unlike_cases(parts: Sequence[Result]) -> list[Caveat]:
    """Return a caveat if one machine's cases ran with different hardware, versions or settings.

    That can happen when the cases were measured in separate refreshes.
    """
    seen: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for part in parts if len(parts) > 1 else ():
        if part.record and part.data and part.data.cases:
            case = part.data.cases[0]
            for variant, name, value in _set_up(part.record, case):
                seen[variant, name][value].append(case_text(case.values, " "))
    gaps = dict.fromkeys(
        f"{name} is {listing([f'{value} at {some(cases)}' for value, cases in values.items()])}"
        for (_, name), values in seen.items()
        if len(values) > 1
    )
    if not gaps:
        return []
    listed = "; ".join(list(gaps)[:_MOST_NAMED]) + ("; and more" if len(gaps) > _MOST_NAMED else "")
    remedy = "Refresh every case in one run, with --force."
    return [Caveat("other-setup", f"The cases did not all run alike: {listed}.", remedy)]


def _set_up(record: Record, case: Case) -> Iterator[tuple[str, str, str]]:
    """Yield the hardware, versions and settings that a case ran with, as (variant, name, value).

    The variant is "" for a fact about the whole machine.
    """
    host = record.hardware
    yield "", "the CPU", host.cpu
    yield "", "the number of cores", str(host.cores)
    yield "", "the system", host.system
    yield "", "the device", record.gpus_used[0].name if record.gpus_used else record.device
    if record.gpus_used:
        yield "", "the driver", host.driver or "unknown"
        yield "", "the GPU's power limit", f"{record.gpus_used[0].power_limit} W"
    for name, digest in record.inputs.machine.items():
        yield "", name, f"version {digest[:6]}"
    swept = case.values.keys() & {"threads", "ranks"}
    for variant, run in case.runs.items():
        for name, version in versions_of(record, variant).items():
            yield variant, name, version
        if variant in record.stacks and (commit := record.stacks[variant].revision):
            yield variant, f"the commit of {variant}", commit[:8]
        for name in _SHELL_SETTINGS + (() if swept else _THREAD_SETTINGS):
            if name in run.settings:
                yield variant, name, run.settings[name]
