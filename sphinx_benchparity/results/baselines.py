"""Adapt stored samples to a subset of the measured variants, or to another baseline."""

from dataclasses import replace
from typing import get_args

from msgspec import structs

from ..declaration.keys import Benchmark, Variant
from ..freshness.changes import fits_baseline, needed_tolerance
from ..model.origin import Origin, Pairing
from ..model.record import Case, Record, Run
from .result import Dataset

_BY_AGREEMENT = ("match", "ignored", "unchecked", "reported", "mismatch")  # The closest first.
_OUTPUT_FIELDS = (
    *("outputs", "outputs_reason", "outputs_remedy", "compared"),
    *("baseline_variation", "largest_difference", "errors"),
)
_SAMPLES = ("timing", "memory", "leak", "observed", "first_call")


def dataset_of(record: Record, case: Case, benchmark: Benchmark) -> Dataset:
    """Return the samples of one case of a record, adapted to the benchmark as it is declared now.

    Variants that are no longer declared are dropped, and the declared baseline is used. If the
    record does not allow that, the case is returned as it was stored.
    """
    data = Dataset(record.baseline, [case], record)
    names = {variant.name for variant in benchmark.variants}
    is_as_stored = record.baseline == benchmark.baseline.name and case.runs.keys() <= names
    must_restate = not is_as_stored and fits_baseline(benchmark, record)
    return restated(data, benchmark) if must_restate else data


def restated(data: Dataset, benchmark: Benchmark) -> Dataset:
    """Return the data with only the benchmark's variants, and with the benchmark's baseline."""
    cases, source, names = [], data.source, [variant.name for variant in benchmark.variants]
    for case in data.cases:
        known = (variant for variant in benchmark.variants if variant.name in case.runs)
        runs = {v.name: _run_against(benchmark, case, v, data.baseline) for v in known}
        kept = {key: [s for s in getattr(case, key) if s.variant in runs] for key in _SAMPLES}
        cases.append(structs.replace(case, runs=runs, **kept))
    if isinstance(source, Origin):
        pairing = {n: looser(source.pairing[n], source.pairing[names[0]]) for n in names}
        elsewhere = list(names[1:]) if names[0] in source.elsewhere else source.elsewhere
        source = structs.replace(source, pairing=pairing, elsewhere=elsewhere)
    return replace(data, baseline=names[0], cases=cases, source=source)


def looser(first: Pairing, second: Pairing) -> Pairing:
    """Return the less exact of two ways to pair samples: by rounds, by blocks, or not at all.

    Given how each of two variants pairs with the baseline, this is how they pair with each other.
    """
    return max(first, second, key=get_args(Pairing).index)


def _run_against(benchmark: Benchmark, case: Case, variant: Variant, old: str) -> Run:
    """Return the variant's run, with its output check restated for the benchmark's baseline.

    The record compared outputs only with `old`, its own baseline. So agreement with the new
    baseline is inferred from how well the variant and the new baseline each agreed with `old`.
    """
    pair = variant, benchmark.baseline
    run, reference = (case.runs[side.name] for side in pair)
    if old == benchmark.baseline.name or run.status != "measured":
        return run
    if reference.outputs == "mismatch":  # Nothing can be compared with such a baseline.
        return structs.replace(run, outputs="match") if variant.name == old else run
    if variant.name in (old, benchmark.baseline.name):
        return _with_outputs(run, reference if variant.name == old else Run("measured"))
    if all(needed_tolerance(benchmark, case, side) for side in pair):  # Their errors may add up.
        return _with_outputs(run, Run("measured", outputs="unchecked"))
    weaker = max(run, reference, key=lambda side: _BY_AGREEMENT.index(side.outputs or "unchecked"))
    outputs, errors = weaker.outputs or "unchecked", {}
    if outputs == "match" or not (any(run.errors.values()) and any(reference.errors.values())):
        known = run.errors.keys() & reference.errors.keys()
        errors = {key: run.errors[key] + reference.errors[key] for key in sorted(known)}
    largest = reference.largest_difference or run.largest_difference
    return _with_outputs(run, weaker, outputs=outputs, errors=errors, largest_difference=largest)


def _with_outputs(run: Run, source: Run, **changes: object) -> Run:
    return structs.replace(run, **{key: getattr(source, key) for key in _OUTPUT_FIELDS} | changes)
