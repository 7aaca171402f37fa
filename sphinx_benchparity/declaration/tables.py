"""Check TOML tables against the keys that a dataclass defines, and give each error its line."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field, fields
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from ..model import secrets
from ..model.errors import UserError, unknown
from ..model.text import value_text

_PART = r"""[\w-]+|"[^"\n]*"|'[^'\n]*'"""
_DOTTED = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_HEADER = re.compile(rf"\s*\[\s*({_DOTTED})\s*\]\s*(?:#.*)?$")
_ASSIGNMENT = re.compile(rf"\s*({_DOTTED})\s*=")

Keys = tuple[str, ...]


class Place(Struct, frozen=True):
    file: str
    text: str
    keys: Keys = ()

    def __truediv__(self, key: str) -> "Place":
        return Place(self.file, self.text, (*self.keys, key))

    def __str__(self) -> str:
        # Inside an inline table, the nearest enclosing key is on the same line.
        lines = _lines(self.text)
        enclosing = (self.keys[:length] for length in range(len(self.keys), 0, -1))
        line = next((f":{lines[keys]}" for keys in enclosing if keys in lines), "")
        return f"{self.file}{line}: {'.'.join(self.keys)}".removesuffix(": ")

    def error(self, message: str) -> UserError:
        return _PlacedError(f"{self}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Add this file, line and key to the message of a `UserError` raised in the `with` block.

        An error that already has a location is left unchanged.
        """
        try:
            yield
        except _PlacedError:
            raise
        except UserError as error:
            raise self.error(str(error)) from None


class _PlacedError(UserError):
    pass


@cache
def _lines(text: str) -> dict[Keys, int]:
    lines: dict[Keys, int] = {}
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            keys = table = _split(header[1])
        elif assignment := _ASSIGNMENT.match(line):
            keys = table + _split(assignment[1])
        else:
            continue
        for length in range(1, len(keys) + 1):
            lines.setdefault(keys[:length], number)
    return lines


def _split(dotted: str) -> Keys:
    return tuple(part.strip("\"'") for part in re.findall(_PART, dotted))


Check = Callable[[Any, Place], Any]

Positive = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Margin = Annotated[float, Meta(ge=0, lt=1e300)]
Amount = Annotated[float, Meta(gt=0, lt=1e300)]
Table = dict[str, Any]

_MEASURED = ("call", "function", "test", "command")
KINDS = (*_MEASURED, "file")  # A variant has exactly one of these keys, which is its kind.

_USER_KEYED_TABLES = ("params", "sweep", "cases", "env", "options", "where")
_WANTED: dict[Any, str] = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    Positive: "a whole number of at least 1",
    Natural: "a whole number of at least 0",
    Margin: "a number from 0 up",
    Amount: "a number above zero",
    list: "a list in square brackets",
    dict: "a table",
}


class Key(NamedTuple):
    """One key that a declaration may set. The manual's tables are generated from these."""

    type: Any  # The type in TOML, which `check` may convert to the field's type.
    default: Any
    description: str
    check: Check = lambda value, _: value
    measured: bool = True  # Whether a change to it makes records stale.
    kinds: tuple[str, ...] = _MEASURED  # The kinds of variant that it applies to.
    name: str = ""  # The name in TOML, if that is not the field's name.


def key(*arguments: Any, **options: Any) -> Any:
    """Return a dataclass field that holds a `Key` made from these arguments."""
    spec = Key(*arguments, **options)
    if spec.default == {}:
        return field(default_factory=dict, metadata={"key": spec})
    return field(default=spec.default, metadata={"key": spec})


@cache
def keys_of(owner: Any) -> Mapping[str, Key]:
    """Return the keys that the dataclass `owner` declares, by field name."""
    return {member.name: member.metadata["key"] for member in fields(owner) if member.metadata}


def read_table(value: Any, keys: Mapping[str, Key], place: Place) -> Table:
    """Check a TOML table against `keys`, and return its values by field name."""
    names = {spec.name or name: name for name, spec in keys.items()}
    values = {}
    for written, item in typed(value, dict, place).items():
        with (here := place / written).blamed():
            if written not in names:
                raise UserError(unknown("key", written, names))
            name = names[written]
            values[name] = keys[name].check(typed(item, keys[name].type, here), here)
    return values


def typed(value: Any, kind: Any, place: Place) -> Any:
    """Return `value` as the type `kind`, or raise an error that names `place`.

    Lists and tables are checked item by item, so that the message can name the wrong one.
    """
    if get_origin(kind) is dict:
        items = typed(value, dict, place).items()
        return {name: typed(item, get_args(kind)[1], place / name) for name, item in items}
    if get_origin(kind) is list:
        return tuple(typed(item, get_args(kind)[0], place) for item in typed(value, list, place))
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        given = repr(value) if isinstance(value, str) else value_text(value)
        raise place.error(f"expected {_WANTED[kind]}, not {given}.") from None


def remember_secrets(value: Any) -> None:
    """Register the secrets in a parsed declaration, so that they are masked in later output.

    A key with a name like "token" marks its value as a secret only inside tables like `params` and
    `env`. Elsewhere the name may be harmless, as for a benchmark that is called next_token.
    """
    if not isinstance(value, dict):
        secrets.remember(value)
        return
    for key, item in value.items():
        (secrets.remember if key in _USER_KEYED_TABLES else remember_secrets)(item)


def merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two tables recursively. Values in `over` override those in `under`."""
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged
