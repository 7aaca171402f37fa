"""Find the table in delimited text: its delimiter, its header, and its rows."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

from ..model.errors import UserError
from . import cells

_DELIMITERS = "\t;,|"  # On a tie the first wins, so that a lone column may hold decimal commas.
_MOST_TITLE_LINES = 50


class LineError(UserError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


Cells = list[str]


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    remarks: dict[int, str]  # Titles, comments and footnotes, by line: one may state the unit.
    header_line: int
    header: Cells
    lines: list[int]  # The number of each row's line.
    rows: list[Cells]

    def column(self, *names: str) -> int | None:
        """The first that has one of these names, with or without its unit."""
        keys = (cells.name_key, lambda text: cells.split_header(text)[0])
        for name, key in itertools.product(names, keys):
            found = [n for n, text in enumerate(self.header) if key(text) == cells.name_key(name)]
            found = [n for n in found if self.header[n] == name] or found
            if len(found) > 1:
                raise self.error(f"has several columns {name!r}. Rename one.")
            if found:
                return found[0]
        return None

    def texts(self, column: int | None) -> list[str]:
        return [""] * len(self.rows) if column is None else [row[column] for row in self.rows]

    def where(self, column: int | None, test: Callable[[str], object]) -> "Sheet":
        texts = self.texts(column)
        passing = set(filter(test, set(texts)))
        return self.only([text in passing for text in texts])

    def only(self, kept: list[bool]) -> "Sheet":
        lines, rows = list(compress(self.lines, kept)), list(compress(self.rows, kept))
        return replace(self, lines=lines, rows=rows)

    def refuse(self, column: int | None, test: Callable[[str], object], message: str) -> None:
        """Raises at the first cell that passes the test. A {} in the message stands for it."""
        texts = self.texts(column)
        for text in filter(test, dict.fromkeys(texts)):
            raise LineError(self.lines[texts.index(text)], message.replace("{}", text))

    def error(self, message: str) -> LineError:
        """About the header."""
        return LineError(self.header_line, message)


def find(text: str, is_header: Callable[[Cells, Cells], bool]) -> Sheet | None:
    """`is_header` sees a row and the next. The delimiter that gives the widest header wins."""
    text = re.sub("[\u200b\ufeff]", "", text)  # Invisible, and left by copying and joining.
    stated = re.match(r'"?sep=(.)"?.*', text, re.IGNORECASE)
    found = []
    for delimiter in stated[1] if stated else _DELIMITERS:
        with suppress(LineError):  # With the wrong delimiter, quotation marks may go astray.
            rows = enumerate(_rows(text[: 2**20], delimiter))  # A header may start like a comment.
            filled = (each for n, each in rows if not n or not each[1][0].startswith("# "))
            top = itertools.islice(filled, _MOST_TITLE_LINES)
            for (line, row), (_, following) in itertools.pairwise([*top, (0, [])]):
                if is_header(row, following):
                    found.append((len(row), delimiter, line))
                    break
    return _sheet(text, *max(found, key=lambda each: each[0])[1:]) if found else None


@lru_cache(maxsize=1)  # Each variant reads its file, which is usually the same one.
def _sheet(text: str, delimiter: str, start: int) -> Sheet:
    below = (each for each in _rows(text, delimiter) if each[0] >= start)
    header = next(below)[1]
    width = max(n for n, name in enumerate(header) if name) + 1
    titles = dict(enumerate(text.split("\n", start - 1)[:-1], 1))
    sheet = Sheet(delimiter, titles, start, header[:width], [], [])
    names, quoted = list(map(cells.plain, sheet.header)), '"' in text
    for line, row in below:
        if row[0].startswith("# "):
            sheet.remarks[line] = " ".join(row)
            continue
        if (len(row) < width or not row[-1]) and row[0][:1].isalpha():
            sheet.remarks[line] = " ".join(row)
        if quoted and any(cell.count("\n") > 1 and delimiter in cell for cell in row):
            raise LineError(line, "has a quotation mark that swallows later rows. Close it.")
        if len(row) > width and any(row[width:]):
            commas = " If they hold decimal commas, quote them." if delimiter == "," else ""
            raise LineError(line, f"has more cells than the header's {width}.{commas}")
        row += [""] * (width - len(row))
        # Files that were joined repeat their header. One cell rules that out for most rows.
        if (
            row[width - 1][:1].lower() != names[-1][:1]
            or list(map(cells.plain, row[:width])) != names
        ):
            sheet.lines.append(line)
            sheet.rows.append(row)
    return sheet


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, Cells]]:
    """Each row that is not empty, with its line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    line = 1
    try:
        for padded in reader:
            row = list(map(str.strip, padded))
            if any(row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(line, f"cannot be split into cells: {error}.") from None
