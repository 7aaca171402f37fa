"""Build a `Benchmark` from its own and its inherited keys, and check that the keys agree."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from ..model.errors import unknown
from ..model.masking import masked
from ..model.text import listing, some
from . import cases
from .cases import filled
from .keys import Benchmark, Tolerance, Variant
from .tables import KINDS, Place, Table, keys_of, merge


def extended(tables: Mapping[str, Table], place: Place) -> Iterator[tuple[str, Table]]:
    """Yield each benchmark's name and table, with the keys that it inherits through `extends`.

    A parent is yielded before the benchmarks that extend it.
    """
    done: dict[str, Table] = {}
    for name in _parents_first(tables, place):
        table = tables[name]
        if "extends" in table:
            table = _inherit(done[table["extends"]], table, place / name)
        elif table.get("paired") == ():
            raise (place / name / "cases").error("needs at least one case.")
        done[name] = table
        yield name, table


def _parents_first(tables: Mapping[str, Table], place: Place) -> list[str]:
    parents = {name: [t["extends"]] if "extends" in t else [] for name, t in tables.items()}
    for name in tables:
        for parent in parents[name] - tables.keys():
            others = (other for other in tables if other != name)
            raise (place / name / "extends").error(unknown("benchmark", parent, others))
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        *circle, name = reversed(error.args[1][1:])
        through = f", through {some(map(repr, circle))}" if circle else ""
        message = f"{name!r} would extend itself{through}. Remove one extends."
        raise (place / name / "extends").error(message) from None


def _inherit(parent: Table, child: Table, place: Place) -> Table:
    """Return the table of the benchmark `child`, merged over the table that it extends.

    If the parent sweeps a parameter that the child sets, that sweep is dropped, since it would
    override the child's value.
    """
    inherited = {key: value for key, value in parent.items() if key != "title"}
    fixed = [*child.get("params", {}), *(child["paired"][0] if child.get("paired") else ())]
    fixed += [key for key in ("threads", "ranks") if key in child]
    if "sweep" in parent:
        inherited["sweep"] = {k: values for k, values in parent["sweep"].items() if k not in fixed}
    if parent.get("paired") and "paired" not in child:
        for key in (key for key in fixed if key in parent["paired"][0]):
            raise (place / (key if key in child else "params")).error(
                f"sets {key!r}, and so do the cases of {child['extends']!r}. "
                "Give this benchmark cases of its own, or none with cases = []."
            )
    fields = merge(inherited, child)
    for name, variant in child.get("variants", {}).items():
        if sum(kind in fields["variants"][name] for kind in KINDS) > 1:
            fields["variants"][name] = variant  # It changes kind, so it inherits no keys.
    return fields


def benchmark_from(name: str, defaults: Table, table: Table, place: Place) -> Benchmark:
    fields = merge(defaults, table)
    variants = tuple(_variant(key, fields, place) for key in fields.get("variants", {}))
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
    fields = (_imported if variants[0].file else _measured)(fields, table, place)
    benchmark = Benchmark(**{"name": name, "title": name, **_masked(fields), "variants": variants})
    if benchmark.sweep and "extends" not in table:  # A file or a suite has cases of its own.
        cases.check_labels(table.get("labels", {}), benchmark.sweep, place / "labels")
    for variant in variants:
        _check(variant, benchmark, place / "variants" / variant.name)
    return benchmark


def _imported(fields: Table, table: Table, place: Place) -> Table:
    """Return the fields that apply to a benchmark whose timings are read from files.

    Raise if its own `table` sets a key that is only for measuring. `max_age` and `machines` are not
    taken from [defaults], where they are meant for measured records.
    """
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


def _variant(name: str, benchmark: Table, benchmark_place: Place) -> Variant:
    fields, place = benchmark["variants"][name], benchmark_place / "variants" / name
    kinds = [kind for kind in KINDS if kind in fields]
    if len(kinds) != 1:
        raise place.error(f"needs exactly one of {listing(KINDS)}, like call = 'train:plain'.")
    for key in _not_for(kinds[0], fields, Variant):
        remedy = "To name it on the page, use label." if key == "name" else "Remove it."
        raise (place / key).error(f"does not apply to a {kinds[0]} variant. {remedy}")
    if "tolerance" in fields:
        tolerances = merge(benchmark.get("tolerance", {}), fields["tolerance"])
        fields = fields | {"tolerance": _tolerances(tolerances)}
    return Variant(**{"name": name, "label": name, **_masked(fields)})


def _masked(fields: Table) -> Table:
    """Return `fields` with any secrets hidden in the title, label, machine and source.

    Those values are only displayed, so changing them cannot change what is run.
    """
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
    if not (variant.call or variant.function) and (benchmark.ranks or "ranks" in benchmark.sweep):
        raise place.error(f"is a {variant.kind}, which cannot have ranks. Let it start its ranks.")
    known = {"python": "", **benchmark.params_for(variant, benchmark.sweep)}
    for key in ("command", "prepare") if variant.command else ():
        with (place / key).blamed():
            filled(getattr(variant, key), known)
