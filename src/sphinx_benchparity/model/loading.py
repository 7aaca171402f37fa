"""Find a declaration and read it. No user code runs."""

import math
import re
import tomllib
from pathlib import Path
from typing import Any

from . import keys
from .declaration import Benchmark, Declaration, Tolerance, Variant, merge
from .errors import UserError
from .files import decode, read_bytes, shown
from .places import Place

MOST_BYTES = 4 * 2**20


def find(start: Path) -> Path:
    for folder in (start, *start.parents):
        for path in (folder / "benchparity.toml", folder / "benchmarks" / "benchparity.toml"):
            if path.is_file():
                return path
        if (path := folder / "pyproject.toml").is_file() and "benchparity" in _text(path):
            if "benchparity" in _parse(_text(path), path).get("tool", {}):
                return path
    raise UserError(
        f"found no benchparity.toml in {start} or above. "
        "Run 'benchparity init' to write one, or name one with --config or benchparity_config."
    )


def load(path: Path) -> Declaration:
    path = path.resolve()
    text = _text(path)
    content, place = _parse(text, path), Place(shown(path), text)
    if path.name == "pyproject.toml":
        content, place = content.get("tool", {}).get("benchparity"), place / "tool" / "benchparity"
    top = keys.read_table(
        content or {},
        {"results": keys.text, "defaults": keys.table, "benchmarks": keys.table},
        place,
    )
    if not top.get("benchmarks"):
        raise place.error("declares no benchmark. Add a [benchmarks.NAME.variants] table.")
    keys.check_names(top["benchmarks"], place / "benchmarks")
    defaults = keys.read_table(top.get("defaults", {}), keys.BENCHMARK, place / "defaults")
    benchmarks = {}
    for name, table in top["benchmarks"].items():
        here = place / "benchmarks" / name
        fields = merge(defaults, keys.read_table(table, keys.BENCHMARK, here))
        benchmarks[name] = _benchmark(name, fields, here)
    return Declaration(path, path.parent / top.get("results", "results"), benchmarks)


def _text(path: Path) -> str:
    return decode(read_bytes(path, MOST_BYTES), path)


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{shown(path)}: is nested too deeply to read.") from None
    except ValueError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = int(found[1]) if found else text.count("\n") + 1
        typed = text.split("\n")[line - 1].strip()[:100]
        raise UserError(
            f"{shown(path)}:{line}: is not valid TOML: {error}. Correct this line: {typed}"
        ) from None


def _benchmark(name: str, fields: dict[str, Any], place: Place) -> Benchmark:
    sweep = fields.get("sweep", {})
    if (cases := math.prod(map(len, sweep.values()))) > keys.MOST_CASES:
        raise (place / "sweep").error(
            f"has {cases} cases, over the limit of {keys.MOST_CASES}. Sweep fewer values."
        )
    variants = tuple(
        _variant(variant, table, sweep, place / "variants" / variant)
        for variant, table in fields.pop("variants", {}).items()
    )
    if len(variants) < 2:
        raise (place / "variants").error(
            "needs two or more variants, like pytorch = 'train:vanilla'. The first is the baseline."
        )
    margins = fields.pop("tolerance", {})
    tolerance = {key: Tolerance(**margins[""] | own) for key, own in margins.items()}
    fields["passes"] = tuple(sorted(fields.get("passes", ["memory"])))
    return Benchmark(name=name, variants=variants, tolerance=tolerance, **{"title": name} | fields)


def _variant(name: str, fields: dict[str, Any], sweep: dict[str, Any], place: Place) -> Variant:
    if "call" not in fields:
        raise place.error("needs a source, like call = 'module:function'.")
    if swept := sorted(fields.get("params", {}).keys() & sweep.keys()):
        raise (place / "params").error(
            f"sets {swept[0]!r}, which is swept: the case would be mislabelled. Remove one of them."
        )
    return Variant(name=name, **{"label": name} | fields)
