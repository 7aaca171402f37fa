"""The manual's tables of keys and caveats are the code's own. `make golden` rewrites them."""

import json
import re

import pytest

from sphinx_benchparity.declaration.keys import (
    Benchmark,
    Comparing,
    Partition,
    Suite,
    Tolerance,
    Variant,
)
from sphinx_benchparity.declaration.tables import KINDS, keys_of
from sphinx_benchparity.model.caveats import CAVEATS, DOUBTS
from workspace import REPOSITORY

DOCS = REPOSITORY / "docs"


def default_of(key):
    if isinstance(key.default, float) and key.default > 1:  # The durations.
        return f'`"{key.default / 60:g} min"`'
    return "" if key.default in (None, "", (), {}) else f"`{json.dumps(key.default)}`"


def listed(kinds):
    return "Any kind" if set(kinds) == set(KINDS) else ", ".join(f"`{each}`" for each in kinds)


def keys(owner, kinds=False):
    has_defaults = any(map(default_of, keys_of(owner).values()))
    yield ["Key", "Meaning", *["Default"] * has_defaults, *(["For variants of"] if kinds else [])]
    for name, key in keys_of(owner).items():
        applies = [listed(key.kinds)] if kinds else []
        stale = "" if key.measured or owner in (Partition, Comparing) else "\\*"
        default = [default_of(key)] * has_defaults
        yield [f"`{key.name or name}`{stale}", key.description, *default, *applies]


def doubts():
    yield ["Doubt", "Cause", "Remedy"]
    yield from ([f"`{name}`", kind.cause, kind.remedy] for name, kind in DOUBTS.items())


def caveats():
    yield ["Caveat", "Cause"]
    yield from ([f"`{name}`", kind.cause] for name, kind in CAVEATS.items())


TABLES = {
    "doubts": doubts,
    "caveats": caveats,
    "benchmark keys": lambda: keys(Benchmark),
    "variant keys": lambda: keys(Variant, kinds=True),
    "tolerance keys": lambda: keys(Tolerance),
    "compare keys": lambda: keys(Comparing),
    "suite keys": lambda: keys(Suite),
    "slurm keys": lambda: keys(Partition),
}


def rewritten(match):
    header, *rows = TABLES[match[1]]()
    lines = [f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows)]
    return f"<!-- From the code: {match[1]} -->\n\n{''.join(lines)}"


@pytest.mark.parametrize(
    "name",
    [
        "reference/declaration.md",
        "reference/caveats.md",
        "how-to/machines.md",
        "how-to/compare.md",
        "how-to/suites.md",
    ],
)
def test_a_table_is_the_codes_own(golden, name):
    text = (DOCS / name).read_text(encoding="utf-8")
    text, tables = re.subn(r"<!-- From the code: (.*) -->\n\n(\|.*\n)+", rewritten, text)
    assert tables
    golden(DOCS / name, text)
