"""Restate stored samples for other variants than were measured: fewer, or another baseline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from msgspec import structs

from ..declaration.keys import Benchmark
from ..freshness.changes import fits_baseline
from ..model.origin import Origin, Pairing
from ..model.record import Case, Record, Run
from .dataset import Dataset

_BY_AGREEMENT = ("match", "ignored", "unchecked", "reported", "mismatch")  # The closest first.
_OF_OUTPUTS = (
    *("outputs", "outputs_reason", "outputs_remedy", "compared"),
    *("baseline_variation", "largest_difference", "errors"),
)
_SAMPLES = ("timing", "memory", "leak", "observed", "first_call")


def dataset_of(record: Record, case: Case, benchmark: Benchmark) -> Dataset:
    """Return one case of a record, as today's declaration sees it."""
    data = Dataset(record.baseline, [case], record)
    names = [variant.name for variant in benchmark.variants]
    is_as_stored = record.baseline == names[0] and case.runs.keys() <= set(names)
    return data if is_as_stored or not fits_baseline(benchmark, record) else restated(data, names)


def restated(data: Dataset, names: Sequence[str]) -> Dataset:
    """Keep only these variants, and make the first their baseline."""
    cases, source = [], data.source
    for case in data.cases:
        runs = {n: _run_against(case, n, data.baseline, names[0]) for n in names if n in case.runs}
        kept = {key: [s for s in getattr(case, key) if s.variant in runs] for key in _SAMPLES}
        cases.append(structs.replace(case, runs=runs, **kept))
    if isinstance(source, Origin):
        pairing = {n: looser(source.pairing[n], source.pairing[names[0]]) for n in names}
        elsewhere = list(names[1:]) if names[0] in source.elsewhere else source.elsewhere
        source = structs.replace(source, pairing=pairing, elsewhere=elsewhere)
    return replace(data, baseline=names[0], cases=cases, source=source)


def looser(first: Pairing, second: Pairing) -> Pairing:
    """Return how two variants pair with each other, given how each pairs with the baseline."""
    return max(first, second, key=get_args(Pairing).index)


def _run_against(case: Case, name: str, old: str, new: str) -> Run:
    """Work out how a run's outputs agree with a new baseline's. Both were compared with the old."""
    run, reference = case.runs[name], case.runs[new]
    if old == new or run.status != "measured":
        return run
    if name in (old, new):
        return _with_outputs(run, reference if name == old else Run("measured"))
    weaker = max(run, reference, key=lambda side: _BY_AGREEMENT.index(side.outputs or "unchecked"))
    outputs, errors = weaker.outputs or "unchecked", {}
    if outputs == "match" and run.largest_difference and reference.largest_difference:
        outputs = "unchecked"  # Each needed the tolerance, so they may be twice that apart.
    if outputs == "match" or not (any(run.errors.values()) and any(reference.errors.values())):
        known = run.errors.keys() & reference.errors.keys()
        errors = {key: run.errors[key] + reference.errors[key] for key in sorted(known)}
    largest = reference.largest_difference or run.largest_difference
    found = _with_outputs(run, weaker)
    return structs.replace(found, outputs=outputs, errors=errors, largest_difference=largest)


def _with_outputs(run: Run, source: Run) -> Run:
    return structs.replace(run, **{name: getattr(source, name) for name in _OF_OUTPUTS})
