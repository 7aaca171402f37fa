"""Reasons to doubt a row, each with a remedy."""

from collections.abc import Iterator, Sequence
from statistics import fmean, median

from msgspec import structs

from ..analysis import series
from ..analysis.comparison import compare
from ..analysis.drift import drift
from ..analysis.verdicts import MOST_BLOCKS_SUGGESTED, change_of, hides_cost
from ..model.metrics import BUILT_IN
from ..model.record import Case
from . import fairness, imported, numbers
from .blocks import counted, listing, sentence
from .rows import Row, scopes

ENOUGH_BLOCKS = 10
_BUSY_SHARE = 0.15  # Of the machine's cores.
_LEAST_WATCHED = 2.0  # Seconds. The load counters tick too coarsely for less.
_SHORTEST_REGION = {"cpu": 2e-5, "cuda": 1e-3, "mps": 1e-3}


def of(row: Row) -> list[str]:
    if not row.case or not row.measured:
        return []
    if row.result.origin:
        return [*imported.caveats(row, row.result.origin), *_occasional_cost(row, row.case)]
    sources = (_outputs, _occasional_cost, _few_blocks, _counts, fairness.caveats, _method)
    return [
        caveat for source in (*sources, _kernel_time, _noise) for caveat in source(row, row.case)
    ]


def gathered(rows: Sequence[Row]) -> list[str]:
    """Each caveat once, saying where it holds unless that is everywhere."""
    found: dict[str, dict[str, None]] = {}
    measured, scope = [row for row in rows if row.measured], scopes(rows)
    for row in measured:
        for caveat in of(row):
            found.setdefault(caveat, {})[scope(row)] = None
    everywhere = len(set(map(scope, measured)))
    return [
        caveat if len(where) == everywhere else f"{'; '.join(where)}: {caveat}"
        for caveat, where in found.items()
    ]


def settling(row: Row) -> str:
    """What would settle an inconclusive verdict."""
    assert row.comparison
    if row.result.origin and not row.comparison.blocks:
        return "the file has no samples, so there is no interval"
    if row.blocks_needed:
        return f"about {row.blocks_needed} blocks would settle it"
    if hides_cost(row.comparison, row.metric):
        return "some trials cost much more than the typical one"
    if not row.comparison.typical.difference.bounded:
        return f"there is no interval; about {ENOUGH_BLOCKS} blocks would give a sound one"
    return f"it is so near the budget that {MOST_BLOCKS_SUGGESTED} blocks would not settle it"


def _outputs(row: Row, _: Case) -> Iterator[str]:
    if row.run and row.outputs == "unchecked" and row.run.outputs_reason:
        yield sentence(
            f"the outputs of {row.variant.label} are unchecked: {row.run.outputs_reason}"
        )


def _occasional_cost(row: Row, _: Case) -> Iterator[str]:
    comparison = row.comparison
    if comparison and comparison.totals and hides_cost(comparison, row.metric):
        totals = comparison.totals
        value, low, high = (
            numbers.percent(totals.ratio)
            if totals.ratio
            else numbers.difference(totals.difference, row.metric.unit)
        )
        yield (
            f"{row.variant.label} has occasional costly trials. Over block totals, its "
            f"{row.metric.title} is {value} ({low} to {high}), worse than in the typical trial. "
            "Make a trial long enough to hold that cost every time."
        )


def _few_blocks(row: Row, _: Case) -> Iterator[str]:
    comparison = row.comparison
    if comparison and row.metric.measured_in == "timing" and comparison.blocks < ENOUGH_BLOCKS:
        yield (
            f"Only {counted(comparison.blocks, 'block')}: with fewer than {ENOUGH_BLOCKS}, "
            "intervals mislead more often than 1 time in 20. Raise blocks, or max_time."
        )


def _counts(row: Row, case: Case) -> Iterator[str]:
    if not row.comparison:
        return
    baseline = row.benchmark.baseline
    theirs = {(s.block, s.round): s.counts for s in case.timing if s.variant == baseline.name}
    for sample in (sample for sample in case.timing if sample.variant == row.variant.name):
        counts = theirs.get((sample.block, sample.round), sample.counts)
        for name in counts | sample.counts:
            if counts.get(name, 0) != sample.counts.get(name, 0):
                yield (
                    f"The {name} count differs: {sample.counts.get(name, 0):g} for "
                    f"{row.variant.label}, {counts.get(name, 0):g} for {baseline.label}. "
                    "Give both the same work."
                )
                return


def _method(row: Row, case: Case) -> Iterator[str]:
    if row.run and row.run.left_gpu_idle:
        yield f"{row.variant.label} put nothing on the GPU. Move its work to trial.device."
    if row.metric.base.startswith("host_") and case.conditions.sampled_memory:
        commands = any(variant.command for variant in row.benchmark.variants)
        yield (
            "Host memory was sampled every 5 ms, which misses brief peaks and can be several MiB "
            f"off. Figures are exact on Linux{', for one large process' * commands}."
        )


def _kernel_time(row: Row, case: Case) -> Iterator[str]:
    record, gap = row.result.record, row.difference
    if not record or record.device != "cpu" or not row.variant.call:
        return
    if not gap or row.metric.base != "time" or row.change == "unclear":
        return
    metric = structs.replace(row.metric, name="system_time")
    old, new = (series.observe(case, name, metric) for name in (record.baseline, row.variant.name))
    kernel = compare(old, new, metric)
    clear = kernel and gap.value and change_of(kernel) == row.change
    if kernel and clear and kernel.typical.difference.value / gap.value > 0.5:
        yield (
            f"Most of the difference for {row.variant.label} is time in the kernel: input and "
            "output, or page faults. To cut those, raise malloc's thresholds for every variant."
        )


def _noise(row: Row, case: Case) -> Iterator[str]:
    record, conditions = row.result.record, case.conditions
    if not record or row.metric.measured_in != "timing":
        return
    if sum(conditions.seconds) >= _LEAST_WATCHED:
        load = fmean(conditions.other_load, conditions.seconds)
        if load > _BUSY_SHARE * record.hardware.cores:
            yield (
                f"Other programs kept {load:.1f} of {counted(record.hardware.cores, 'core')} busy. "
                "Stop them, or measure on a machine of its own."
            )
    if conditions.gpu_processes:
        yield (
            f"The GPU was shared with {counted(conditions.gpu_processes, 'other process')}. "
            "Stop them, or choose a free GPU with CUDA_VISIBLE_DEVICES."
        )
    if conditions.throttling:
        yield (
            f"The GPU was throttled by {listing(conditions.throttling)}. "
            "Improve its cooling, or lock its clocks lower with nvidia-smi."
        )
    times = series.observe(case, row.variant.name, BUILT_IN["time"])
    shortest = max(1000 * conditions.clock_resolution, _SHORTEST_REGION.get(record.device, 0))
    if times and (typical := median(each.value for each in times)) < shortest:
        yield (
            f"The timed region of {row.variant.label} lasts {numbers.quantity(typical, 's')}, too "
            "short for the clock. Repeat the work inside it, and report that with trial.count."
        )
    if change := drift(series.observe(case, record.baseline, BUILT_IN["time"])):
        yield (
            f"The baseline's time drifted by {change:+.0%} from the first block to the last. "
            "Pairing cancels most of that. Let the machine settle, or look for state that "
            "piles up on disk."
        )
