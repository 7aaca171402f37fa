"""Find the table in delimited text: its delimiter, its header, and its rows."""

import csv
import itertools
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import compress

from ..model.errors import UserError
from .cell_values import name_key, needed_marks, plain, split_header

_DELIMITERS = "\t;,|"  # On a tie the first wins, so that a lone column may hold decimal commas.
_MOST_TITLE_LINES = 50
_ROWS_AT_ONCE = 2**12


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
    lines: Sequence[int]  # The number of each row's line.
    columns: list[list[str]]  # Stored by column, for speed with millions of rows.
    _words: dict[int | None, list[str]] = field(default_factory=dict, init=False, repr=False)
    _counts: dict[int | None, Counter[str]] = field(default_factory=dict, init=False, repr=False)
    _marks: dict[int, set[str]] = field(default_factory=dict, init=False, repr=False)

    def column(self, *names: str) -> int | None:
        """Return the index of the column with the first of `names` that the header has, or None.

        A title matches with or without a unit, so "time" finds "Time (ms)".
        """
        keys = (name_key, lambda text: split_header(text)[0])
        for name, key in itertools.product(names, keys):
            found = [n for n, text in enumerate(self.header) if key(text) == name_key(name)]
            found = [n for n in found if self.header[n] == name] or found
            if len(found) > 1:
                raise self.error(f"has several columns {name!r}. Rename one.")
            if found:
                return found[0]
        return None

    def texts(self, column: int | None) -> list[str]:
        return [""] * len(self.lines) if column is None else self.columns[column]

    def words(self, column: int | None) -> list[str]:
        """Return the column's distinct texts, except those that start with a digit."""
        if column not in self._words:
            texts = [] if column is None else self.columns[column]
            are_numbers = min(texts, default="0") >= "0" and max(texts, default="0") < ":"
            distinct = () if are_numbers else self.distinct(column)  # ":" follows "9".
            self._words[column] = [text for text in distinct if not text[:1].isdigit()]
        return self._words[column]

    def distinct(self, column: int | None) -> Counter[str]:
        """Return the column's distinct texts, in their order, and how often each occurs."""
        if column not in self._counts:
            self._counts[column] = Counter(self.texts(column))
        return self._counts[column]

    def decimal_mark(self, column: int, numeric: list[int]) -> str | None:
        """Return the decimal mark, "." or ",", that the numbers in `column` use.

        If those numbers do not show it, the `numeric` columns decide. Return None if the mark stays
        unclear, in which case each number must be unambiguous by itself.
        """
        for columns in ([column], numeric):
            if marks := set().union(*map(self._needed_marks, columns)):
                return marks.pop() if len(marks) == 1 else None
        has_commas = "," in "".join(self.texts(column))
        return None if has_commas or self.delimiter == ";" else "."

    def _needed_marks(self, column: int) -> set[str]:
        if column not in self._marks:
            self._marks[column] = needed_marks(self.columns[column])
        return self._marks[column]

    def rows(self, column: int | None, texts: Iterable[str]) -> Iterator[tuple[int, Cells]]:
        """Yield the line and cells of each row that has one of these texts in the column."""
        found = self.only(column, texts)
        return zip(found.lines, map(list, zip(*found.columns, strict=True)), strict=True)

    def line_of(self, column: int | None, text: str) -> int:
        return self.lines[self.texts(column).index(text)]

    def only(self, column: int | None, texts: Iterable[str]) -> "Sheet":
        wanted = set(texts)
        return self.keeping(list(map(wanted.__contains__, self.texts(column))) if wanted else [])

    def without(self, lines: Iterable[int]) -> "Sheet":
        dropped = set(lines)
        return self.keeping([line not in dropped for line in self.lines]) if dropped else self

    def keeping(self, kept: list[bool]) -> "Sheet":
        if len(kept) == len(self.lines) and all(kept):
            return self
        kept = kept if any(kept) else []
        columns = [list(compress(column, kept)) for column in self.columns]
        return replace(self, lines=array("I", compress(self.lines, kept)), columns=columns)

    def taking(self, indices: list[int]) -> "Sheet":
        columns = [[column[index] for index in indices] for column in self.columns]
        return replace(self, lines=[self.lines[index] for index in indices], columns=columns)

    def refuse(self, column: int | None, test: Callable[[str], object], message: str) -> None:
        """Raise a `LineError` at the first cell in the column for which `test` is true.

        Cells that start with a digit are not tested. The cell's text replaces any {} in `message`.
        """
        for text in filter(test, self.words(column)):
            raise LineError(self.line_of(column, text), message.replace("{}", text))

    def error(self, message: str) -> LineError:
        """Return an error that points at the header's line."""
        return LineError(self.header_line, message)


def find(text: str, is_header: Callable[[Cells, Cells], bool]) -> Sheet | None:
    """Return the table under the first row that passes `is_header`, or None if no row does.

    `is_header` gets a row and the next one. The delimiter that gives the widest header wins.
    """
    text = re.sub("[\u200b\ufeff]", "", text)  # Invisible, and left by copying and joining.
    stated = re.match(r'"?sep=(.)"?.*', text, re.IGNORECASE)
    found = []
    for delimiter in stated[1] if stated else _DELIMITERS:
        with suppress(LineError):  # With the wrong delimiter, quotation marks may go astray.
            top = [*_top(text, delimiter), (0, [])]
            for (line, row), (_, following) in itertools.pairwise(top):
                if is_header(row, following):
                    found.append((len(row), delimiter, line))
                    break
    return _sheet(text, *max(found, key=lambda match: match[0])[1:]) if found else None


def _top(text: str, delimiter: str) -> list[tuple[int, Cells]]:
    """Return the first non-blank rows, with their line numbers, as candidates for the header.

    Rows that start with "# " are comments and are left out, except that the first row is kept.
    """
    rows = _rows("\n".join(text.split("\n", 2000)[:2000]), delimiter)
    stripped = ((line, list(map(str.strip, row))) for line, row in rows)
    filled = [(line, row) for line, row in stripped if not _is_blank(row)]
    later = [(line, row) for line, row in filled[1:] if not row[0].startswith("# ")]
    return (filled[:1] + later)[:_MOST_TITLE_LINES]


@lru_cache(maxsize=1)  # Each variant reads its file, which is usually the same one.
def _sheet(text: str, delimiter: str, start: int) -> Sheet:
    rows = _rows(text, delimiter)
    if '"' in text:
        rows = (_with_closed_quotes(line, row, delimiter) for line, row in rows)
    header = [cell.strip() for cell in next(row for line, row in rows if line == start)]
    width = max(n for n, name in enumerate(header) if name) + 1
    remarks = dict(enumerate(text.split("\n", start - 1)[:-1], 1))
    sheet = Sheet(delimiter, remarks, start, header[:width], *_columns(rows, len(header)))
    sheet = sheet.without(_lines_without_data(sheet))
    for column in range(width, len(sheet.columns)):
        for extra in filter(None, sheet.texts(column)):
            commas = " If they hold decimal commas, quote them." if delimiter == "," else ""
            line = sheet.line_of(column, extra)
            raise LineError(line, f"has more cells than the header's {width}.{commas}")
    return sheet if len(sheet.columns) == width else replace(sheet, columns=sheet.columns[:width])


def _lines_without_data(sheet: Sheet) -> Iterator[int]:
    """Yield the line numbers of empty rows, comments, and repeats of the header.

    A header is repeated where files were concatenated. This function also adds the text of comments
    and footnotes to `sheet.remarks`.
    """
    names = list(map(plain, sheet.header))
    starts = [text for text in sheet.words(0) if text.startswith("# ") or plain(text) == names[0]]
    starts += sheet.header[:1] if sheet.header[0][:1].isdigit() else []
    ends = [text for text in sheet.words(len(names) - 1) if _is_blank([text])]
    suspects = sheet.rows(0, starts), sheet.rows(len(names) - 1, ends)
    for line, row in itertools.chain(*suspects):
        is_comment = row[0].startswith("# ")
        if is_comment or (row[0][:1].isalpha() and not row[len(names) - 1]):
            sheet.remarks[line] = " ".join(row)
        if is_comment or _is_blank(row) or list(map(plain, row[: len(names)])) == names:
            yield line


def _is_blank(row: Cells) -> bool:
    """Return whether a row is empty, or a rule like the one under a Markdown table's header."""
    return not "".join(row).strip("-:")


def _with_closed_quotes(line: int, row: Cells, delimiter: str) -> tuple[int, Cells]:
    if any(cell.count("\n") > 1 and delimiter in cell for cell in row):
        raise LineError(line, "has a quotation mark that swallows later rows. Close it.")
    return line, row


def _columns(rows: Iterator[tuple[int, Cells]], width: int) -> tuple[Sequence[int], list[Cells]]:
    """Return the rows' line numbers, and their cells by column.

    To save memory, rows are read in batches, and equal texts share one string.
    """
    lines = array("I")
    columns: list[Cells] = [[] for _ in range(width)]
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        parts = list(itertools.zip_longest(*(row for _, row in batch), fillvalue=""))
        columns += [[""] * len(lines) for _ in parts[len(columns) :]]
        shared: dict[str, str] = {}
        for column, part in itertools.zip_longest(columns, parts, fillvalue=[""] * len(batch)):
            texts = list(map(str.strip, part))
            column += map(shared.setdefault, texts, texts)
        lines.extend(line for line, _ in batch)
    return lines, columns


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, Cells]]:
    """Yield each row with the line on which it starts."""
    lines = (found[0] for found in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise LineError(start, f"cannot be split into cells: {error}.") from None
