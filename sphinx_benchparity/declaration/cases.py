"""Check a benchmark's `sweep`, `cases` and `labels`, and fill in a command's {placeholders}."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.errors import UserError, unknown
from ..model.masking import masked
from ..model.text import case_text, listing, value_text
from .checks import leaves
from .tables import Place, Positive, Table, typed

MOST_CASES = 1000


def sweep(lists: dict[str, tuple[Any, ...]], place: Place) -> Table:
    table = {key: list(values) for key, values in lists.items()}
    leaves(table)
    for key, values in table.items():
        _check_values(key, values, place / key)
        if len(set(map(value_text, values))) < len(values):
            raise (place / key).error("lists a value twice. Remove one.")
    return table


def paired(tables: Sequence[Table], place: Place) -> tuple[Table, ...]:
    """Check a benchmark's `cases`, which is a list with one table of parameter values per case.

    Return the tables, each with its keys in the same order as the first table.
    """
    leaves(list(tables))
    cases: list[Table] = []
    seen: dict[tuple[str, ...], int] = {}
    for number, table in enumerate(tables, 1):
        if not table:
            raise UserError(f"case {number} is empty. Give it values, like {{ batch = 8 }}.")
        if table.keys() != tables[0].keys():
            keys, first = (listing(list(map(repr, t))) for t in (table, tables[0]))
            raise UserError(
                f"case {number} has {keys}, but the first has {first}. Give all the same keys."
            )
        cases.append(case := {key: table[key] for key in tables[0]})
        if (earlier := seen.setdefault(tuple(map(value_text, case.values())), number)) != number:
            raise UserError(f"cases {earlier} and {number} are both {case_text(case)}. Remove one.")
    for key in cases[0] if cases else ():
        _check_values(key, [case[key] for case in cases], place / key)
    return tuple(cases)


def labels(tables: dict[str, dict[str, str]], place: Place) -> dict[str, dict[str, str]]:
    for key, names in tables.items():
        if len(set(names.values())) < len(names):
            raise (place / key).error("gives two values the same label. Change one.")
    return {
        key: {value: masked(text) for value, text in names.items()} for key, names in tables.items()
    }


def check_labels(labels: Table, values: Table, place: Place) -> None:
    for key, names in labels.items():
        if key not in values:
            raise (place / key).error(unknown("swept key", key, values))
        known = list(map(value_text, values[key]))
        for value in (name for name in names if name not in known):
            raise (place / key / value).error(unknown("value", value, known))


def every_key(cases: Sequence[Table], lists: Table, place: Place) -> dict[str, list[Any]]:
    """Return each parameter's values, from both the benchmark's `cases` and its sweep (`lists`).

    Raise if both set the same parameter, or if together they make too many cases.
    """
    values = values_of(cases)
    if both := [key for key in values if key in lists]:
        raise (place / "cases").error(f"sets {both[0]!r}, and so does sweep. Remove one of them.")
    if (count := max(len(cases), 1) * math.prod(map(len, lists.values()))) > MOST_CASES:
        raise (place / ("sweep" if lists else "cases")).error(
            f"has {count} cases, over the limit of {MOST_CASES}. Sweep fewer values."
        )
    return values | lists


def values_of(cases: Sequence[Table]) -> dict[str, list[Any]]:
    """Return the distinct values of each key in `cases`."""
    keys = cases[0] if cases else ()
    return {
        key: list({value_text(case[key]): case[key] for case in cases}.values()) for key in keys
    }


def _check_values(key: str, values: list[Any], place: Place) -> None:
    with place.blamed():
        if key == "machine":
            raise UserError("'machine' is reserved for filters. Choose another name.")
        if not values:
            raise UserError("needs at least one value.")
        if any(isinstance(leaf, float) and not math.isfinite(leaf) for leaf in leaves(values)):
            raise UserError("a record cannot hold nan or inf. Sweep it as text, in quotes.")
        if key in ("ranks", "threads"):
            typed(values, list[Positive], place)


_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_][\w-]*\})\}|\{([A-Za-z_][\w-]*)\}")


def filled(command: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    def replacement(match: re.Match[str]) -> str:
        if match[2] and match[2] not in values:
            literal = f"For literal braces, write {{{match[0]}}}."
            raise UserError(f"{unknown('parameter', match[2], values)} {literal}")
        return match[1] or value_text(values[match[2]])

    return [_PLACEHOLDER.sub(replacement, argument) for argument in command]
