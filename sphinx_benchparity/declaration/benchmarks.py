"""Build a benchmark from its checked keys, and apply the rules that involve several keys."""

from ..model.errors import unknown
from ..model.masking import masked
from ..model.text import listing
from . import cases, commands
from .key_lines import Place
from .keys import Benchmark, Tolerance, Variant
from .kinds import KINDS
from .tables import Table, keys_of, merge


def benchmark_from(name: str, defaults: Table, table: Table, place: Place) -> Benchmark:
    fields = merge(defaults, table)
    tables = fields.get("variants", {})
    tolerances = fields.get("tolerance", {})
    variants = tuple(
        _variant(key, tables[key], tolerances, place / "variants" / key) for key in tables
    )
    if not variants:
        raise (place / "variants").error(
            "needs variants, like pytorch = 'train:vanilla'. The first is the baseline."
        )
    if len(variants) == 1 and (table.get("budget") or variants[0].budget):
        raise (place / "budget").error(
            "needs a second variant to judge. To judge a change against another commit, "
            "move it under [compare]."
        )
    if len({bool(variant.file) for variant in variants}) > 1:
        raise (place / "variants").error(
            "mixes file variants with measured ones, which ran at another time. Split it in two."
        )
    if not any(variant.function for variant in variants):
        fields.pop("setup", None)
        if "setup" in table:
            raise (place / "setup").error(
                "is only for function variants. Write them like old = { function = 'sorting:old' }."
            )
    fields = (
        _imported(fields, table, place) if variants[0].file else _measured(fields, table, place)
    )
    benchmark = Benchmark(**{"name": name, "title": name, **_masked(fields), "variants": variants})
    if benchmark.sweep and "extends" not in table:  # A file or a suite has cases of its own.
        cases.check_labels(table.get("labels", {}), benchmark.sweep, place / "labels")
    for variant in variants:
        _check(variant, benchmark, place / "variants" / variant.name)
    return benchmark


def _imported(fields: Table, table: Table, place: Place) -> Table:
    """Return an imported benchmark's fields, without defaults that apply only to records."""
    for key in _not_for("file", table, Benchmark):
        raise (place / key).error("has no effect on timings that are read from a file. Remove it.")
    ignored = {"max_age", "machines"} - table.keys()
    return {key: value for key, value in _only_for("file", fields).items() if key not in ignored}


def _measured(fields: Table, table: Table, place: Place) -> Table:
    for key in _not_for("call", table, Benchmark):
        remedy = "Did you mean 'machines'?" if key == "machine" else "Remove it."
        raise (place / key).error(f"is only for a benchmark of file variants. {remedy}")
    published = fields.get("machines")
    for label in table.get("dated", ()):
        if published and label not in published:
            raise (place / "dated").error(unknown("machine", label, published))
    return _only_for("call", fields) | {
        "sweep": cases.every_key(fields.get("paired", ()), fields.get("sweep", {}), place),
        "tolerance": _tolerances(fields.get("tolerance", {})),
        "passes": tuple(sorted(fields.get("passes", ["memory"]))),
        "stops_early": not fields.keys() & {"blocks", "precision"},
        "adds_rounds": "rounds" not in fields,
    }


def _tolerances(tables: Table) -> dict[str, Tolerance]:
    return {key: Tolerance(**tables[""] | table) for key, table in tables.items()}


def _variant(name: str, fields: Table, tolerances: Table, place: Place) -> Variant:
    kinds = [kind for kind in KINDS if kind in fields]
    if len(kinds) != 1:
        raise place.error(
            f"needs exactly one of {listing(list(KINDS))}, like call = 'train:plain'."
        )
    for key in _not_for(kinds[0], fields, Variant):
        remedy = "To name it on the page, use label." if key == "name" else "Remove it."
        raise (place / key).error(f"does not apply to a {kinds[0]} variant. {remedy}")
    if "tolerance" in fields:
        fields = fields | {"tolerance": _tolerances(merge(tolerances, fields["tolerance"]))}
    return Variant(**{"name": name, "label": name, **_masked(fields)})


def _masked(fields: Table) -> Table:
    """Mask the keys that are only shown, and never used to run anything."""
    shown = fields.keys() & {"title", "label", "machine", "source"}
    return fields | {key: masked(fields[key]) for key in shown}


def _only_for(kind: str, fields: Table) -> Table:
    keys = keys_of(Benchmark)
    return {name: value for name, value in fields.items() if kind in keys[name].kinds}


def _not_for(kind: str, fields: Table, owner: type) -> list[str]:
    keys = keys_of(owner)
    return sorted(keys[name].name or name for name in fields if kind not in keys[name].kinds)


def _check(variant: Variant, benchmark: Benchmark, place: Place) -> None:
    for key in ("tolerance", "outputs") if variant is benchmark.baseline else ():
        if getattr(variant, key):
            raise (place / key).error(
                "has no effect on the baseline. Move it to the benchmark, or to another variant."
            )
    if set(variant.by) != set(benchmark.baseline.by):
        baseline_by = f"by = {list(benchmark.baseline.by)}" if benchmark.baseline.by else "no by"
        raise (place / "by").error(
            f"differs from the baseline, which has {baseline_by}. Make them equal."
        )
    if swept := sorted(variant.params.keys() & benchmark.sweep.keys()):
        raise (place / "params").error(
            f"sets {swept[0]!r}, which is swept: the case would be mislabelled. Remove one of them."
        )
    if not KINDS[variant.kind].has_ranks and (benchmark.ranks or "ranks" in benchmark.sweep):
        raise place.error(f"is a {variant.kind}, which cannot have ranks. Let it start its ranks.")
    if variant.command:
        known = {"python": "", **benchmark.params_for(variant, benchmark.sweep)}
        for key, command in (("command", variant.command), ("prepare", variant.prepare)):
            with (place / key).blamed():
                commands.filled(command, known)
