"""Build a `Row` for one variant and metric: its samples, comparison, verdict and caveats.

A row that has no figure gets the reason why.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from ..analysis import series
from ..analysis.comparison import Comparison, compare, of_medians
from ..analysis.intervals import CONFIDENCE, Estimate
from ..analysis.series import observations_needed
from ..declaration.keys import Benchmark, CaseValues, Variant
from ..model.masking import masked_case
from ..model.metrics import (
    BUILT_IN,
    CPU_TIMES,
    HOST_PEAKS,
    RELATIVE_ERROR,
    Metric,
    needs_new_worker,
)
from ..model.origin import Summary
from ..model.record import CPU_TIME, OTHER_LOAD, PAGE_FAULTS, RESIDENT_MEMORY, Case, Record, Run
from .baselines import restated
from .caveats import caveats_of
from .result import Result, State
from .rows import Row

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
    """List what the operating system could not measure in these cases, like CPU time.

    Each item holds the names of the missing quantities, and the reason why they are missing.
    """
    lacking = {reading for case in cases for reading in case.conditions.unreadable}
    return [gap for reading, gap in GAPS.items() if reading in lacking]


def why_unreadable(metric: Metric, case: Case | None) -> str:
    """Say why the system that measured the case could not give this metric. Empty if it could."""
    gaps = gaps_of([case]) if case and metric.built_in else []
    return next((reason for names, reason in gaps if metric.meter in names), "")


_NOTABLE_SHARE, _NOTABLE_BYTES = 0.05, 4 * 2**20  # A gap in footprints must exceed both.
_FOOTPRINTS = {"host_memory": "host_footprint", "gpu_memory": "gpu_footprint"}  # By peak metric.
_LOOPS_WITHOUT_TRAINER = ("sphinx_benchparity.loops:pytorch", "sphinx_benchparity.loops:fabric")
_OF_A_COMMAND = ("host_memory", "host_footprint", "gpu_footprint")  # Besides timing metrics.
_SINCE_METHOD_3 = ("first_call", "host_footprint")


def make_row(
    benchmark: Benchmark,
    result: Result,
    values: CaseValues,
    variant: Variant,
    metric: Metric,
    confidence: float = CONFIDENCE,
) -> Row:
    """Build the row of one variant and metric in one case, and judge it against its budget.

    `values` has the case's parameter values, and `result` must hold only that case.
    """
    case = result.data.cases[0] if result.data and result.data.cases else None
    shown = masked_case(values)
    row = Row(benchmark, result, shown, variant, metric, result.state, result.reason, case)
    row = _measured(row, confidence)
    row = replace(row, caveats=caveats_of(row))
    return row.judged_against(benchmark.budgets_for(variant).get(metric.name))


def against(rows: Sequence[Row], baseline: Variant) -> list[Row]:
    """Return the rows of one case, compared with `baseline` in place of the declared baseline.

    Each variant keeps its figure, and only the comparisons change.
    """
    benchmark, result = rows[0].benchmark, rows[0].result
    variants = sorted(benchmark.variants, key=lambda variant: variant is not baseline)
    benchmark = replace(benchmark, variants=tuple(variants))
    if result.data and all(baseline.name in case.runs for case in result.data.cases):
        result = replace(result, data=restated(result.data, benchmark))
    references = {row.metric.name: row.typical for row in rows if row.variant is baseline}

    def compared(old: Row) -> Row:
        row = make_row(benchmark, result, old.values, old.variant, old.metric).judged_against(None)
        comparison, reference = row.comparison, references[row.metric.name]
        if comparison and reference is not None and old.typical is not None:
            comparison = comparison.between(reference, old.typical)
        return replace(row, comparison=comparison, given_figure=old.typical, declared=old)

    # An output error is known only against the declared baseline.
    return [row if row.metric.is_error else compared(row) for row in rows]


def _measured(row: Row, confidence: float) -> Row:
    data, case, run = row.result.data, row.case, row.run
    if not data or not case or not run:
        return row
    if run.status == "failed":
        return replace(row, state="failed", reason=run.reason)
    observations = _observations(row, case, row.variant.name)
    summary = _summary(row, row.variant.name)
    if run.status == "skipped" or not (observations or summary):
        state: State = "stale" if row.result.outdated else "skipped"
        reason, remedy = _why_absent(row, case, run)
        return replace(row, state=state, reason=reason, remedy=remedy)
    metric = series.with_resolution(
        row.metric, series.samples_of(case, row.variant.name, row.metric)
    )
    if row.result.origin and metric.per:
        count = row.benchmark.counts[metric.per]
        metric = structs.replace(metric, resolution=metric.resolution / count)
    is_declared = row.benchmark.outputs_for(row.variant) == "report"
    may_differ = run.outputs == "reported" or (is_declared and run.outputs == "unchecked")
    errors = run.errors if may_differ else None
    row = replace(row, observations=observations, summary=summary, metric=metric, errors=errors)
    if row.is_baseline:
        return row
    if run.outputs == "mismatch":
        return replace(row, reason="; ".join(filter(None, [run.outputs_reason, row.reason])))
    baseline = case.runs[data.baseline]
    if data.baseline != row.benchmark.baseline.name:
        return row
    if baseline.out_of_memory:
        return replace(row, reason="the baseline ran out of memory")
    if baseline.outputs == "mismatch":
        return replace(row, reason=f"the outputs of {row.benchmark.baseline.label} differ")
    if baseline.status != "measured":
        how = "failed" if baseline.status == "failed" else "was skipped"
        return replace(row, reason=f"the baseline {how}: {baseline.reason}")
    reference = _observations(row, case, data.baseline)
    comparison = compare(
        reference, observations, metric, row.pairing, row.confidence_for(confidence)
    )
    if (stored := _summary(row, data.baseline)) or summary:
        levels = replace(row, observations=reference, summary=stored).median, row.median
        comparison = of_medians(levels[0] or 0, levels[1] or 0)
    if row.elsewhere:
        row = replace(row, reason="it ran on other hardware than the baseline")
    if comparison is None:
        why = _why_too_few(row, case, data.baseline)
        return replace(row, reason=f"the baseline has no {metric.name}{why and f': {why}'}")
    return replace(row, comparison=comparison, footprint_gap=_footprint_gap(row, case, comparison))


def _footprint_gap(row: Row, case: Case, peaks: Comparison) -> Estimate | None:
    if row.metric.name not in _FOOTPRINTS:
        return None
    metric = BUILT_IN[_FOOTPRINTS[row.metric.name]]
    names = row.benchmark.baseline.name, row.variant.name
    baseline, other = (_observations(replace(row, metric=metric), case, name) for name in names)
    if not (footprints := compare(baseline, other, metric)):
        return None
    gap = footprints.typical.difference
    unexplained = abs(gap.value - peaks.typical.difference.value)
    return gap if unexplained > max(_NOTABLE_SHARE * footprints.baseline, _NOTABLE_BYTES) else None


def _counts_lightning_imports(benchmark: Benchmark, variant: str, metric: Metric) -> bool:
    """Return whether this metric is a footprint that an unneeded import of Lightning inflates.

    That applies to our built-in PyTorch and Fabric training loops, when the benchmark also calls
    another function. They import all of Lightning, which a user's own script would not.
    """
    if not metric.built_in or metric.base != "host_footprint":
        return False
    calls = {v.name: v.call for v in benchmark.variants}
    return calls.get(variant) in _LOOPS_WITHOUT_TRAINER and len(set(calls.values())) > 1


def _observations(row: Row, case: Case, variant: str) -> Sequence[series.Observation]:
    if _counts_lightning_imports(row.benchmark, variant, row.metric):
        return []
    if not row.result.data or not row.result.origin:
        return series.observe(case, variant, row.metric)
    values, blocks, rounds = row.result.data.columns[variant]
    return series.ObservationColumns(_converted(row, values), blocks, rounds)


def _summary(row: Row, variant: str) -> Summary | None:
    stored = row.result.origin.summaries.get(variant) if row.result.origin else None
    if not stored or not (figures := _converted(row, [stored.median, *(stored.quartiles or ())])):
        return None
    median, *quartiles = figures
    return Summary(median, (min(quartiles), max(quartiles)) if quartiles else None)


def _converted(row: Row, figures: Sequence[float]) -> Sequence[float]:
    """Convert an imported file's figures to the row's metric. Empty if that is impossible."""
    metric, held = row.metric, row.result.origin.metric if row.result.origin else None
    if metric.name == held:
        return figures
    if metric.meter != held or not (count := row.benchmark.counts.get(metric.count)):
        return []
    if metric.rate_of:
        return array("d", (count / figure for figure in figures)) if all(figures) else []
    return array("d", (figure / count for figure in figures))


def _why_too_few(row: Row, case: Case, variant: str) -> str:
    counts = [block.count for block in series.observed_by(case, variant, row.metric)]
    if not counts or not row.metric.share:
        return ""
    needed = f"{observations_needed(row.metric.share)} observations in a block"
    return f"a {row.metric.statistic} needs {needed}, and one has {min(counts)}"


def _why_absent(row: Row, case: Case, run: Run) -> tuple[str, str]:
    """Return why the row has no figure, and a remedy if another declaration would give one."""
    if why := run.reason or _why_impossible(row, case, run):
        return why, ""
    benchmark, metric, record = row.benchmark, row.metric, row.result.record
    assert record
    if (needed := metric.measured_in) not in ("timing", "first_call", *benchmark.passes):
        return f"the {needed} pass was not run", f'Add "{needed}" to passes'
    if run.had_kept_worker and metric.built_in and needs_new_worker(metric.name):
        return "its workers had served another case first", 'Add "start" to passes'
    if record.inputs.method < 3 and metric.built_in and metric.base in _SINCE_METHOD_3:
        return "an earlier method made this record, and did not measure it", ""
    if needed != "first_call":
        return _why_no_reading(row, case, run, record), ""
    if not benchmark.warmups:
        return "with warmups = 0, the first call is among the timed ones", ""
    if benchmark.blocks < 2:
        return "it needs a second block", ""
    why = "the job read trial.warmup, or its first call is so short that being in a fork slowed it"
    return why, "To time first calls, set warmups = 0 and rounds = 1"


def _why_impossible(row: Row, case: Case, run: Run) -> str:
    """Say why the variant could not have this metric, whichever passes ran.

    Return "" if there is no such reason.
    """
    metric, record = row.metric, row.result.record
    if run.out_of_memory:
        return "it ran out of memory"
    if _counts_lightning_imports(row.benchmark, row.variant.name, metric):
        return "this ready loop imports all of Lightning, which a script of its own would not"
    if not record:
        held = row.result.origin.metric if row.result.origin else ""
        return f"the imported data has no {metric.name}" + (f", only {held}" if "/" in held else "")
    if why := _why_too_few(row, case, row.variant.name):
        return why
    if metric.is_error:
        if not any(side.errors for side in (case.runs.values() if row.is_baseline else [run])):
            return "outputs were not compared, or an earlier method kept no error"
        is_relative = metric.name == RELATIVE_ERROR
        return "the baseline's output is zero" if is_relative else "the output holds no floats"
    if metric.meter in CPU_TIMES and "Windows" in record.hardware.system:
        return "Windows counts CPU time too coarsely"
    if why := why_unreadable(metric, case):
        return why
    if metric.on_gpu and record.device_of(run) == "cpu":
        return "it ran on the CPU, where GPU memory does not apply"
    needs_worker = metric.measured_in != "timing" and metric.base not in _OF_A_COMMAND
    if needs_worker and not row.variant.in_worker:
        return "this metric cannot be measured for a command"
    return ""


def _why_no_reading(row: Row, case: Case, run: Run, record: Record) -> str:
    """Say why the metric's pass ran, and yet gave no value."""
    metric = row.metric
    if metric.is_host_memory and not row.variant.in_worker:
        return "the command ended too soon for its memory to be seen"
    if metric.on_gpu and metric.base == "gpu_footprint":
        if not record.hardware.driver:
            return "this metric comes from NVML, which only NVIDIA's driver has"
        return (
            "NVML listed none of its processes. Either they used no GPU, or NVML cannot tell "
            "them from others, as in many containers"
        )
    if metric.on_gpu and record.device_of(run) == "mps":
        return "torch keeps no peak for an mps device"
    if metric.rate_of and series.samples_of(case, row.variant.name, metric):
        return "a trial took no time, so it has no rate"
    return f"the variant does not report {metric.name}"
