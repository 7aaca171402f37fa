"""Find the table in delimited text: its delimiter, its header, and its rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ..model.errors import UserError
from . import cells

_DELIMITERS = "\t;,|"  # On a tie the first wins, so that a lone column may hold decimal commas.
_MOST_TITLE_LINES = 50


class LineError(UserError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column].strip() if column is not None and column < len(self.cells) else ""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise LineError(self.number, str(error)) from None


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    titles: list[str]  # Every line above the header, comments too: one may state the unit.
    header: Line
    rows: list[Line]

    def column(self, name: str) -> int | None:
        """The one with this name, with or without its unit."""
        for key in (cells.name_key, lambda text: cells.split_header(text)[0]):
            found = [
                n for n, text in enumerate(self.header.cells) if key(text) == cells.name_key(name)
            ]
            exact = [n for n in found if self.header.cell(n) == name]
            if len(exact or found) > 1:
                raise LineError(self.header.number, f"has several columns {name!r}. Rename one.")
            if found:
                return (exact or found)[0]
        return None

    @property
    def unit_column(self) -> int | None:
        found = map(self.column, ("unit", "units", "time unit", "time units"))
        return next((column for column in found if column is not None), None)

    def check_widths(self) -> None:
        width = max(n for n, text in enumerate(self.header.cells) if text.strip()) + 1
        for row in self.rows:
            if any(map(str.strip, row.cells[width:])):
                commas = " If they hold decimal commas, quote them." * (self.delimiter == ",")
                raise LineError(row.number, f"has more cells than the header's {width}.{commas}")


def find(text: str, is_header: Callable[[Line, Line], bool]) -> Sheet | None:
    """`is_header` sees a line and the next. The delimiter that gives the widest header wins."""
    stated = re.match(r'"?sep=(.)"?.*', text, re.IGNORECASE)
    best: tuple[str, int, int] | None = None
    for delimiter in stated[1] if stated else _DELIMITERS:
        top = _lines(text, delimiter, _MOST_TITLE_LINES)
        for index, (line, following) in enumerate(zip(top, [*top[1:], Line(0, [])], strict=False)):
            if is_header(line, following):
                if not best or len(line.cells) > best[2]:
                    best = delimiter, index, len(line.cells)
                break
    if not best:
        return None
    delimiter, index, _ = best
    lines = _lines(text, delimiter)
    repeated = list(map(cells.plain, lines[index].cells))  # As in files that were joined.
    rows = [line for line in lines[index + 1 :] if list(map(cells.plain, line.cells)) != repeated]
    titles = text.split("\n", lines[index].number - 1)[:-1]
    return Sheet(delimiter, titles, lines[index], rows)


def _lines(text: str, delimiter: str, most: int | None = None) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    lines: list[Line] = []
    start = 1
    try:
        for row in reader:
            remark = lines and row and row[0].startswith("# ")
            if any(map(cells.plain, row)) and not remark:
                lines.append(Line(start, row))
            if most is None and any(cell.count("\n") > 1 and delimiter in cell for cell in row):
                raise LineError(start, "has a quotation mark that swallows later rows. Close it.")
            start = reader.line_num + 1
            if len(lines) == most:
                break
    except csv.Error as error:
        if most is None:
            raise LineError(start, f"cannot be split into cells: {error}.") from None
    return lines
