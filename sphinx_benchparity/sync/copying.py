"""Copy another Markdown file, or one cell of its tables, for the marker `parity-copy`."""

from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from ..model.errors import UserError, suggest
from ..model.files import decode, read_bytes, shown
from ..project.options import Options, check_choices
from .markers import has_parts, is_markdown

_MOST_BYTES = 4 * 2**20


Rows = list[tuple[list[str], list[str]]]  # Each row is its table's header, and then its own cells.


class CopySources:
    """Reads the files that one document copies from, and parses each only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._text = cache(lambda path: decode(read_bytes(path, _MOST_BYTES), path))
        self._rows = cache(_rows)

    def copied(self, options: Options) -> str:
        """Return the text of the file that a marker names, or of one cell in it."""
        check_choices("option", dict(options.given), ("row", "column"))
        path = self._folder / options.target
        row, column = options.text("row"), options.text("column")
        if not is_markdown(path):
            raise UserError("name a Markdown file, as in <!-- parity-copy: docs/figures.md -->.")
        if options.given and not (row and column):
            raise UserError(
                "a cell needs both :row: and :column:. Give both, or neither for the file."
            )
        text = self._text(path)
        try:
            return _embeddable(_cell(self._rows(text), row, column) if row else text.strip("\n"))
        except UserError as error:
            raise UserError(f"{shown(path)} {error}") from None


def _embeddable(text: str) -> str:
    """Return the text, or raise `UserError` if it would break the markers around its copy."""
    if has_parts(f"<!-- parity-copy: -->\n\n{text}\n\n<!-- /parity-copy -->", 1):
        return text
    raise UserError("has markers of its own, or a code fence that is not closed. Remove them.")


def _cell(rows: Rows, row: str, column: str) -> str:
    """Return the cell under `column` in the row whose first cell is, or begins with, `row`."""
    if not rows:
        raise UserError("has no table. Remove :row: and :column:, or name another file.")
    matching = [(header, cells) for header, cells in rows if cells[0] == row]
    matching = matching or [(header, cells) for header, cells in rows if cells[0].startswith(row)]
    if not matching:
        raise UserError(f"has no row {row!r}. {suggest(row, (cells[0] for _, cells in rows))}")
    if len(matching) > 1:
        raise UserError(f"has {len(matching)} rows that begin {row!r}. Give more of its words.")
    header, cells = matching[0]
    if column not in header:
        raise UserError(f"has no column {column!r}. {suggest(column, filter(None, header))}")
    if not (cell := cells[header.index(column)]):
        raise UserError(f"has nothing in the column {column!r} of that row. Name another cell.")
    return cell.replace("|", "\\|")  # The marker may stand in a table too.


def _rows(text: str) -> Rows:
    """Return the body rows of all tables in a Markdown text."""
    tables: list[list[list[str]]] = []
    for before, token in pairwise(MarkdownIt("commonmark").enable("table").parse(text)):
        if token.type == "thead_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif before.type in ("th_open", "td_open"):
            tables[-1][-1].append(" ".join(token.content.split()))
    return [(header, cells) for header, *body in tables for cells in body]
