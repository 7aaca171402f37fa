"""A benchmark from its checked keys: the rules that concern several keys at once."""

import math
from typing import Any

from . import commands, keys
from .declaration import Benchmark, Tolerance, Variant, merge
from .places import Place

_KEYS_OF_SOURCE = {
    "call": {"python", "env", "revision", "params"},
    "command": {"env", "params"},
    "file": {"name", "unit", "decimal"},
}
_ONLY_IMPORTED = {"machine", "date", "source", "counts"}
_ALSO_IMPORTED = {"title", "variants", "budget"}


def benchmark_from(
    name: str, defaults: dict[str, Any], own: dict[str, Any], place: Place
) -> Benchmark:
    fields = merge(defaults, own)
    tables = fields.get("variants", {})
    variants = tuple(_variant(key, tables[key], place / "variants" / key) for key in tables)
    if len(variants) < 2:
        raise (place / "variants").error(
            "needs two or more variants, like pytorch = 'train:vanilla'. The first is the baseline."
        )
    if len({bool(variant.file) for variant in variants}) > 1:
        raise (place / "variants").error(
            "mixes file variants with measured ones, which ran at another time. Split it in two."
        )
    fields = _imported(fields, own, place) if variants[0].file else _measured(fields, own, place)
    fields = {"name": name, "title": name, **fields, "variants": variants}
    benchmark = Benchmark(**fields)
    for variant in variants:
        _check(variant, benchmark, place / "variants" / variant.name)
    return benchmark


def _imported(fields: dict[str, Any], own: dict[str, Any], place: Place) -> dict[str, Any]:
    """Defaults about measuring pass it by."""
    known = _ONLY_IMPORTED | _ALSO_IMPORTED
    for key in sorted(own.keys() - known - {"max_age", "machines"}):
        raise (place / key).error("has no effect on timings that are read from a file. Remove it.")
    return {key: value for key, value in fields.items() if key in known or key in own}


def _measured(fields: dict[str, Any], own: dict[str, Any], place: Place) -> dict[str, Any]:
    for key in sorted(own.keys() & _ONLY_IMPORTED):
        meant = " Did you mean 'machines'?" if key == "machine" else " Remove it."
        raise (place / key).error(f"is only for a benchmark of file variants.{meant}")
    if (cases := math.prod(map(len, fields.get("sweep", {}).values()))) > keys.MOST_CASES:
        raise (place / "sweep").error(
            f"has {cases} cases, over the limit of {keys.MOST_CASES}. Sweep fewer values."
        )
    margins = fields.get("tolerance", {})
    return {key: value for key, value in fields.items() if key not in _ONLY_IMPORTED} | {
        "tolerance": {key: Tolerance(**margins[""] | each) for key, each in margins.items()},
        "passes": tuple(sorted(fields.get("passes", ["memory"]))),
    }


def _variant(name: str, fields: dict[str, Any], place: Place) -> Variant:
    sources = [source for source in _KEYS_OF_SOURCE if source in fields]
    if len(sources) != 1:
        raise place.error("needs exactly one of call, command and file, like call = 'train:plain'.")
    for key in sorted(fields.keys() - _KEYS_OF_SOURCE[sources[0]] - {*sources, "label", "budget"}):
        meant = "To name it on the page, use label." if key == "name" else "Remove it."
        raise (place / key).error(f"does not apply to a {sources[0]} variant. {meant}")
    fields = {"label": name, **fields, "entry": fields.get("name", ""), "name": name}
    return Variant(**fields)


def _check(variant: Variant, benchmark: Benchmark, place: Place) -> None:
    if swept := sorted(variant.params.keys() & benchmark.sweep.keys()):
        raise (place / "params").error(
            f"sets {swept[0]!r}, which is swept: the case would be mislabelled. Remove one of them."
        )
    if variant.command:
        if benchmark.ranks or "ranks" in benchmark.sweep:
            raise place.error("is a command, which cannot have ranks. Have it start its own.")
        with (place / "command").blamed():
            known = benchmark.params_for(variant, benchmark.sweep)
            commands.filled(variant.command, {"python": "", **known})
