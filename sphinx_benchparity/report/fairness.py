"""How a variant's set-up differed from the baseline's."""

from collections.abc import Iterator, Mapping

from ..model.errors import some
from ..model.record import Case, Record, Stack
from .blocks import Text
from .rows import Row, grouped

_MOST_NAMED = 6


def caveats(row: Row, case: Case) -> Iterator[str]:
    record, run = row.result.record, row.run
    if not record or not run or row.is_baseline:
        return
    baseline = case.runs[record.baseline]
    if baseline.status != "measured":
        return
    settings = _differing(run.settings, baseline.settings)
    if "threads" in settings:  # torch's own count already tells what the variables did.
        settings = {key: value for key, value in settings.items() if "_NUM_THREADS" not in key}
    unset = dict.fromkeys(run.notes | baseline.notes, "not noted")
    notes = _differing(unset | run.notes, unset | baseline.notes)
    versions = _differing(
        versions_of(record, row.variant.name), versions_of(record, record.baseline)
    )
    for what, differing in (("settings", settings | notes), ("versions", versions)):
        if differing:
            listed = some((f"{key} {pair}" for key, pair in differing.items()), 2 * _MOST_NAMED)
            yield (
                f"{row.variant.label} ran with other {what} than {row.benchmark.baseline.label}: "
                f"{listed}. Make them equal, unless that is what you are comparing."
            )


def one_sided(rows: list[Row], record: Record) -> Iterator[tuple[str, Text]]:
    """The packages and operators that only the variant, or only the baseline, used."""
    used = {
        name: _used(own, record) for name, own in grouped(rows, lambda r: r.variant.name).items()
    }
    baseline = rows[0].benchmark.baseline
    for kind in ("Packages", "Operators"):
        told = []
        for name in used:
            label = rows[0].benchmark.variant(name).label
            own, reference = used[name][kind], used[baseline.name][kind]
            if own is None or reference is None:
                continue
            if extra := sorted(own - reference):
                told.append(f"{label} also uses {some(extra, _MOST_NAMED)}.")
            if lacking := sorted(reference - own):
                told.append(f"{label} does without {some(lacking, _MOST_NAMED)}.")
        if told:
            yield kind, [" ".join(told)]


def versions_of(record: Record, variant: str) -> dict[str, str]:
    stack = record.stacks.get(variant, Stack())
    return ({"Python": stack.python} if stack.python else {}) | stack.libraries | stack.packages


def _used(rows: list[Row], record: Record) -> dict[str, set[str] | None]:
    stack = record.stacks.get(rows[0].variant.name, Stack())
    profiles = [row.run.profile for row in rows if row.run and row.run.profile]
    return {
        "Packages": set(stack.packages) if stack.python else None,
        "Operators": {name for each in profiles for name in each.operators} if profiles else None,
    }


def _differing(own: Mapping[str, str], baseline: Mapping[str, str]) -> dict[str, str]:
    return {
        key: f"{value} against {baseline[key]}"
        for key, value in own.items()
        if baseline.get(key, value) != value
    }
