"""Hide secrets and paths in the parts of a record that came from a variant or a declaration."""

from ..model import secrets
from ..model.masking import Mask, masked, masked_case
from ..model.record import Case, OwnMetric, Record, Run

_FREE_TEXTS = "reason", "outputs_reason", "outputs_remedy", "baseline_variation", "background_work"


def mask_record(record: Record, mask: Mask = masked) -> None:
    """Hide secrets and paths in a record's text, in place.

    `mask` is applied to free text, like a failure's reason. Budgets refer to metrics by name, so a
    name gets the default masking, which is the same on every host, unless it is an absolute path.
    """
    runs = [run for case in record.cases for run in case.runs.values()]
    secrets.remember([record.params, *(case.values for case in record.cases)])
    secrets.remember([*(stack.env for stack in record.stacks.values()), *(r.notes for r in runs)])
    record.params = _table(record.params, mask)
    for stack in record.stacks.values():
        stack.env, stack.versions = _table(stack.env, mask), _table(stack.versions, masked)
    for run in runs:
        _mask_run(run, mask)
    for case in record.cases:
        case.values = masked_case(case.values, mask)
        _mask_names(case, set(record.metrics), mask)
    record.metrics = {masked(name): _kind(kind, mask) for name, kind in record.metrics.items()}


def _mask_run(run: Run, mask: Mask) -> None:
    for field in _FREE_TEXTS:
        setattr(run, field, getattr(run, field) and mask(getattr(run, field)))
    run.notes, run.settings = _table(run.notes, mask), _table(run.settings, masked)
    run.compared = list(map(mask, run.compared))
    run.overwritten = list(map(masked, run.overwritten))


def _mask_names(case: Case, metrics: set[str], mask: Mask) -> None:
    for observed in case.observed:
        observed.name, observed.kind = masked(observed.name), _kind(observed.kind, mask)
    samples = [*case.timing, *case.memory, *case.leak]
    if any(_name(name, mask) != name for name in metrics.union(*(s.counts for s in samples))):
        for sample in samples:
            sample.values = {_name(name, mask): value for name, value in sample.values.items()}
            sample.counts = {_name(name, mask): count for name, count in sample.counts.items()}


def _table(table: dict[str, str], mask: Mask) -> dict[str, str]:
    return {_name(name, mask): mask(text) for name, text in table.items()}


def _name(name: str, mask: Mask) -> str:
    """Hide secrets and paths in the name of a metric, a count, a unit or a setting.

    A name that is an absolute path keeps only its last part, with no "/", since "/" means "per" in
    a metric's name.
    """
    return mask(name).rpartition("/")[2] if name.startswith("/") else masked(name)


def _kind(kind: OwnMetric, mask: Mask) -> OwnMetric:
    return OwnMetric(_name(kind.unit, mask), kind.better)
