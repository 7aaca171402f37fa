"""Check the values in a declaration, beyond their types.

Each check raises `UserError` for a wrong value, and otherwise returns the value to store.
"""

import datetime
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from ..model.errors import UserError, unknown
from ..model.metrics import BUILT_IN, RESERVED, Budget
from ..model.text import some, value_text
from ..model.units import BYTES, SECONDS, is_rate, positive_quantity
from .tables import Check, Key, Place, Table, keys_of, read_table, typed

MOST_NESTING = 20


def check_name(name: str) -> str:
    """Return `name` if it is safe on every file system, since names become folders."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", name):
        raise UserError(f"{name!r} is not a name. Use up to 100 letters, digits, '_' and '-'.")
    return name


def check_names(names: Iterable[str], place: Place) -> None:
    seen: dict[str, str] = {}
    for name in names:
        with (place / name).blamed():
            if seen.setdefault(check_name(name).lower(), name) != name:
                raise UserError(
                    f"differs from {seen[name.lower()]!r} only in letter case, "
                    "which some disks ignore. Rename one."
                )


def named_tables(tables: Table, owner: type, place: Place) -> dict[str, Table]:
    """Check and read a group of named TOML tables, like the tables under [benchmarks].

    Each name must be usable as a folder's name. The dataclass `owner` defines the allowed keys.
    """
    check_names(tables, place)
    return {name: read_table(table, keys_of(owner), place / name) for name, table in tables.items()}


def safe_names(texts: Sequence[str]) -> list[str]:
    """Turn each text into a name that is safe for a folder, by replacing unsafe characters.

    A name that would be empty, too long or a duplicate gets a hash of its text as a suffix.
    """
    names = [re.sub(r"[^A-Za-z0-9_-]+", "_", text) for text in texts]
    counts = Counter(name.lower() for name in names)
    return [
        name
        if counts[name.lower()] == 1 and 0 < len(name) <= 100
        else f"{name[:91]}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
        for name, text in zip(names, texts, strict=True)
    ]


def one_of(kind: str, *choices: str) -> Check:
    def check(value: str, _: Place) -> str:
        if value not in choices:
            raise UserError(unknown(kind, value, choices))
        return value

    return check


def list_of(check: Check) -> Check:
    """Return a check that applies `check` to each item of a list, and drops repeated items."""
    return lambda values, place: tuple(dict.fromkeys(check(value, place) for value in values))


def quantity(units: Mapping[str, float], example: str) -> Check:
    return lambda value, _: positive_quantity(value_text(value), units, example)


def filled(value: str, _: Place) -> str:
    if not value.strip() or "\0" in value:
        raise UserError(f"{value!r} is blank or invalid. Fill it in, or remove the key.")
    return value


def pattern(value: str, _: Place) -> str:
    if not PurePosixPath(value).parts or PureWindowsPath(value).anchor:
        raise UserError(f"{value!r} must be a path or glob relative to this file's folder.")
    return value


def suite_path(value: str, place: Place) -> str:
    if "::" in value:
        raise UserError("names a test. Name its file, and choose tests with args = ['-k', 'NAME'].")
    if PureWindowsPath(filled(value, place)).anchor:
        raise UserError(f"{value!r} must be a path relative to this file's folder.")
    return PureWindowsPath(value).as_posix()


def labels(values: Sequence[str], place: Place) -> tuple[str, ...]:
    check_names(values, place)
    return tuple(dict.fromkeys(values))


def params(table: Table, _: Place) -> Table:
    leaves(table)
    return table


def unit(value: str, _: Place) -> str:
    if value not in SECONDS and value not in BYTES and not is_rate(value):
        examples = (*SECONDS, *BYTES, "GB/s", "MB/s", "GiB/s", "TFLOP/s", "tokens/s")
        raise UserError(unknown("unit", value, examples))
    return value


def by(names: Sequence[str], place: Place) -> tuple[str, ...]:
    if "machine" in names:
        raise UserError("the column 'machine' already splits rows by machine. Remove it from by.")
    return tuple(dict.fromkeys(filled(name, place) for name in names))


def columns(table: Table, place: Place) -> dict[str, str]:
    roles = "variant", "value", "unit", "machine", "block", "round"
    return read_table(table, dict.fromkeys(roles, Key(str, "", "A column's title", filled)), place)


def where(table: Table, place: Place) -> dict[str, tuple[Any, ...]]:
    """Check a variant's row filter `where`, and return the accepted values of each column."""
    lists = {name: item if isinstance(item, list) else [item] for name, item in table.items()}
    for name, values in lists.items():
        if not values or any(isinstance(value, dict | list) for value in values):
            raise (place / name).error("expected a cell's text or number, or a list of them.")
    return {name: tuple(values) for name, values in lists.items()}


def budgets(table: Table, place: Place) -> dict[str, Budget]:
    parsed = {}
    for name, amount in table.items():
        if isinstance(amount, dict) and amount:
            dotted = f"{name}.{next(iter(amount))}"
            raise (place / name).error(f'a name with a dot needs quotes, like "{dotted}" = ...')
        with (place / name).blamed():
            parsed[name] = Budget.parse(value_text(amount), str(place / name))
            # The user's own metrics and counts are checked once a record names them.
            if (base := name.partition("/")[0]) in RESERVED:
                parsed[name].limit(BUILT_IN[base])
    return parsed


def call(value: str, _: Place) -> str:
    module, _colon, function = value.partition(":")
    if module.endswith(".py") or not re.fullmatch(r"[\w.-]+:[\w.]+", value):
        dotted = module.removesuffix(".py").replace("/", ".")
        example = f"{dotted}:{function}" if function else "train:vanilla"
        raise UserError(f"{value!r} is not of the form 'module:function', like {example!r}.")
    return value


def test(value: str, _: Place) -> str:
    if not re.fullmatch(r"[^\0]+\.py::[^\0]+", value) or PureWindowsPath(value).anchor:
        raise UserError(
            f"{value!r} is not a test's node id, with a path from this file's folder, "
            "like 'tests/test_speed.py::test_dumps'."
        )
    return value


def command(value: Any, place: Place) -> tuple[str, ...]:
    if not isinstance(value, list) or not value:
        raise UserError("expected a list, like ['gzip', '-9', 'data.txt']. There is no shell.")
    filled(typed(value[0], str, place), place)
    return tuple(map(value_text, value))


def variables(table: dict[str, str], _: Place) -> dict[str, str]:
    if wrong := [name for name in table if not re.fullmatch(r"[^=\0]+", name)]:
        raise UserError(f"{some(map(repr, wrong))} cannot name an environment variable.")
    if any("\0" in value for value in table.values()):
        raise UserError("an environment variable cannot hold a null character.")
    return table


def date(value: Any, _: Place) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(value)[:10])
    except ValueError:
        raise UserError(f"{value_text(value)!r} is not a date. Write it like 2020-06-04.") from None


def leaves(value: Any, depth: int = 0) -> list[Any]:
    """Return the plain values inside lists and tables. Raise if they are nested too deeply."""
    if depth > MOST_NESTING:
        raise UserError(f"is nested deeper than the limit of {MOST_NESTING} levels.")
    if not isinstance(value, dict | list):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return [leaf for item in items for leaf in leaves(item, depth + 1)]
