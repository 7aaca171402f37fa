"""Find the line of a key in a TOML file, since the parser does not report it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from msgspec import Struct

from ..model.errors import UserError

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
        """Prefix this place to any `UserError` from the block that names no place yet."""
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
