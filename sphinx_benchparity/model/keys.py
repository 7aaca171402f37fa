"""The keys of a declaration, each with the function that checks and converts its value."""

import datetime
import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from .declaration import value_text
from .errors import UserError, some, unknown
from .metrics import BUILT_IN, Budget
from .places import Place
from .units import BYTES, FRACTIONS, SECONDS, positive_quantity

MOST_CASES = 1000
MOST_NESTING = 20
_HUGE = 1e300  # TOML's integers may be too large for a float.

Reader = Callable[[Any, Place], Any]


def read_table(value: Any, readers: Mapping[str, Reader], place: Place) -> dict[str, Any]:
    result = {}
    for key, item in table(value, place).items():
        with (place / key).blamed():
            if key not in readers:
                raise UserError(unknown("key", key, readers))
            result[key] = readers[key](item, place / key)
    return result


def check_name(name: str) -> str:
    """Names become folders, so they must be safe on every file system."""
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


def _of_type(kind: type, wanted: str) -> Reader:
    def read(value: Any, place: Place) -> Any:
        if type(value) is not kind:
            raise place.error(f"expected {wanted}, not {_typed(value)}.")
        return value

    return read


def _typed(value: Any) -> str:
    return repr(value) if isinstance(value, str) else value_text(value)


table = _of_type(dict, "a table")
text = _of_type(str, "text in quotes")
_list = _of_type(list, "a list in square brackets")
_flag = _of_type(bool, "true or false")
_integer = _of_type(int, "a whole number")


def _at_least(least: int) -> Reader:
    def read(value: Any, place: Place) -> Any:
        if _integer(value, place) < least:
            raise UserError(f"must be at least {least}, not {value}.")
        return value

    return read


def _one_of(kind: str, *choices: str) -> Reader:
    def read(value: Any, place: Place) -> Any:
        if text(value, place) not in choices:
            raise UserError(unknown(kind, value, choices))
        return value

    return read


def _set_of(read_item: Reader) -> Reader:
    return lambda value, place: tuple(
        dict.fromkeys(read_item(item, place) for item in _list(value, place))
    )


def _quantity(units: Mapping[str, float], example: str) -> Reader:
    return lambda value, _: positive_quantity(value_text(value), units, example)


def _pattern(value: Any, place: Place) -> Any:
    if not PurePosixPath(text(value, place)).parts or PureWindowsPath(value).anchor:
        raise UserError(f"{value!r} must be a path or glob relative to this file's folder.")
    return value


def _params(value: Any, place: Place) -> Any:
    _check_nesting(table(value, place))
    return value


def _check_nesting(value: Any, depth: int = 0) -> None:
    if depth > MOST_NESTING:
        raise UserError(f"is nested deeper than the limit of {MOST_NESTING} levels.")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, depth + 1)


def _sweep(value: Any, place: Place) -> Any:
    for key, values in _params(value, place).items():
        with (place / key).blamed():
            if key == "machine":
                raise UserError("'machine' is reserved for filters. Choose another name.")
            if not _list(values, place / key):
                raise UserError("needs at least one value.")
            if len(set(map(value_text, values))) < len(values):
                raise UserError("lists a value twice. Remove one.")
            if not _finite(values):
                raise UserError("a record cannot hold nan or inf. Sweep it as text, in quotes.")
            if key in ("ranks", "threads"):
                _set_of(_at_least(1))(values, place / key)
    return value


def _finite(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def _budgets(value: Any, place: Place) -> dict[str, Budget]:
    budgets = {}
    for name, amount in table(value, place).items():
        with (place / name).blamed():
            budgets[name] = Budget.parse(value_text(amount), str(place / name))
            # The user's own metrics and counts are checked once a record names them.
            if metric := BUILT_IN.get(name.partition("/")[0]):
                budgets[name].limit(metric)
    return budgets


def _margin(value: Any, _: Place) -> float:
    if type(value) not in (int, float) or not 0 <= value < _HUGE:
        raise UserError(f"expected a number from 0 up, not {_typed(value)}.")
    return float(value)


def _tolerance(value: Any, place: Place) -> dict[str, dict[str, float]]:
    margins = {"rtol": _margin, "atol": _margin}
    by_key = {key: item for key, item in table(value, place).items() if isinstance(item, dict)}
    overall = {key: item for key, item in value.items() if key not in by_key}
    return {"": read_table(overall, margins, place)} | {
        key: read_table(item, margins, place / key) for key, item in by_key.items()
    }


def _call(value: Any, place: Place) -> Any:
    module, _, function = text(value, place).partition(":")
    if module.endswith(".py") or not re.fullmatch(r"[\w.-]+:[\w.]+", value):
        dotted = module.removesuffix(".py").replace("/", ".")
        example = f"{dotted}:{function}" if function else "train:vanilla"
        raise UserError(f"{value!r} is not of the form 'module:function', like {example!r}.")
    return value


def _env(value: Any, place: Place) -> dict[str, str]:
    if wrong := [key for key in table(value, place) if not re.fullmatch(r"[^=\0]+", key)]:
        raise UserError(f"{some(map(repr, wrong))} cannot name an environment variable.")
    if any("\0" in text(item, place / key) for key, item in value.items()):
        raise UserError("an environment variable cannot hold a null character.")
    return dict(value)


def _filled(value: Any, place: Place) -> Any:
    if not text(value, place).strip() or "\0" in value:
        raise UserError(f"{value!r} names nothing. Fill it in, or remove the key.")
    return value


def _command(value: Any, place: Place) -> tuple[str, ...]:
    if not isinstance(value, list) or not value:
        raise UserError("expected a list, like ['gzip', '-9', 'data.txt']. There is no shell.")
    _filled(value[0], place)
    return tuple(value_text(item) for item in value)


def _date(value: Any, _: Place) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(value)[:10])
    except ValueError:
        raise UserError(f"{_typed(value)} is not a date. Write it like 2020-06-04.") from None


def _counts(value: Any, place: Place) -> dict[str, float]:
    for key, count in table(value, place).items():
        if type(count) not in (int, float) or not 0 < count < _HUGE:
            raise (place / key).error(f"expected a number above zero, not {_typed(count)}.")
    return dict(value)


def _machines(value: Any, place: Place) -> Any:
    check_names(labels := _set_of(text)(value, place), place)
    return labels


def partitions(value: Any, place: Place) -> dict[str, dict[str, Any]]:
    check_names(table(value, place), place)
    return {name: read_table(item, PARTITION, place / name) for name, item in value.items()}


def _variants(value: Any, place: Place) -> dict[str, dict[str, Any]]:
    check_names(table(value, place), place)
    return {
        name: read_table({"call": item} if isinstance(item, str) else item, VARIANT, place / name)
        for name, item in value.items()
    }


VARIANT: Mapping[str, Reader] = {
    "call": _call,
    "label": text,
    "params": _params,
    "budget": _budgets,
    "python": _filled,
    "revision": _filled,
    "env": _env,
    "command": _command,
    "file": _filled,
    "name": _filled,
    "unit": _one_of("unit", *SECONDS, *BYTES),
    "decimal": _one_of("decimal mark", ".", ","),
}

PARTITION: Mapping[str, Reader] = {
    "partition": _filled,
    "gpus": _at_least(0),
    "time": _quantity(SECONDS, "2 h"),
    "python": _filled,
    "setup": lambda value, place: tuple(text(line, place) for line in _list(value, place)),
    "options": table,
}

BENCHMARK: Mapping[str, Reader] = {
    "title": text,
    "variants": _variants,
    "params": _params,
    "sweep": _sweep,
    "budget": _budgets,
    "device": _one_of("device", "auto", "cpu", "cuda", "mps"),
    "blocks": _at_least(1),
    "rounds": _at_least(1),
    "warmups": _at_least(0),
    "precision": _quantity(FRACTIONS, "1%"),
    "max_time": _quantity(SECONDS, "10 min"),
    "timeout": _quantity(SECONDS, "30 min"),
    "threads": _at_least(1),
    "seed": _integer,
    "ranks": _at_least(1),
    "resident": _flag,
    "passes": _set_of(_one_of("pass", "memory", "leak", "profile")),
    "tolerance": _tolerance,
    "watch": _set_of(_pattern),
    "ignore": _set_of(_pattern),
    "max_age": _quantity(SECONDS, "90 days"),
    "machines": _machines,
    "packages": _set_of(text),
    "machine": _filled,
    "date": _date,
    "source": text,
    "counts": _counts,
}
