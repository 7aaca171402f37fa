"""Make the text that `benchparity sync` puts between two marker comments in a Markdown file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import cast, get_args
from urllib.parse import quote

from markdown_it import MarkdownIt

from ..model.errors import UserError, suggest
from ..model.files import decode, read_bytes, shown
from ..project import Project
from ..project.options import Options, check_choices
from ..project.showing import section
from ..render import markdown
from ..views import prose
from ..views.document import Paragraph, RepeatRemover, strong
from ..views.plots.chart import Chart
from ..views.prose import Phrase
from .markers import Marker, has_parts, is_markdown
from .plots import Plots

_MOST_BYTES = 4 * 2**20
# Matches what sync appends to the author's wording of a claim: its notes, machine and flaw. It must
# go by the words, since the file keeps no other trace of who wrote what.
_WORDS = r"(?:[^()]|\([^()]*\))*"  # A label or a machine may be like "A100 (80 GB)".
_NOTE = rf"(absolute )?output error |outputs (of {_WORDS} )?not checked|over its budget for "
_ADDED = re.compile(
    rf"( \(({_NOTE}){_WORDS}\))?"
    rf"( \(on the machine {_WORDS}\))?"
    r"( ❌ \[[^\[\]]*\])?\Z"
)

Rows = list[tuple[list[str], list[str]]]  # Each row is its table's header, and then its own cells.


class Writer:
    """Makes the text that goes between each pair of marker comments in one Markdown file.

    Call `content` for the markers in the file's order, since plots are numbered and repeated text
    is shortened as it goes.
    """

    def __init__(self, project: Project, path: Path) -> None:
        self.plots = Plots(path)
        self._project, self._folder, self._repeats = project, path.parent, RepeatRemover()
        # Many markers may copy from one file, which is read and parsed only once.
        self._text_of = cache(lambda source: decode(read_bytes(source, _MOST_BYTES), source))
        self._rows_in = cache(_rows)

    def content(self, marker: Marker, present: str) -> Phrase:
        """Return the new content for a marker, whose current text in the file is `present`.

        The caller must pass the result through `in_paragraph`, which appends notes to it.
        """
        if marker.kind == "parity":
            phrase = prose.number(marker.request, self._project.report)
            return replace(phrase, text=_literal(phrase.text))
        if marker.kind == "parity-claim":
            return self._claim(marker.request, _ADDED.sub("", present))
        options = _options(marker.request)
        return self._copy(options) if marker.kind == "parity-copy" else self._section(options)

    def _claim(self, request: str, wording: str) -> Phrase:
        """Check a claim against the results, and return its `wording` with any notes appended.

        The wording is the author's own Markdown, so it is not escaped.
        """
        example = "<!-- parity-claim: mnist lightning time 5% -->under 5%<!-- /parity-claim -->"
        phrase = prose.claim(wording, request, self._project.report, example)
        return replace(phrase, text=wording + _literal(phrase.text.removeprefix(wording)))

    def _section(self, options: Options) -> Phrase:
        if not options.target:
            raise UserError("name a benchmark, as in <!-- benchmark-parity: mnist -->.")
        given = dict(options.given)
        dialect = cast(markdown.Dialect, given.pop("dialect", "github"))
        check_choices("dialect", [dialect], get_args(markdown.Dialect))
        base_url = _with_slash(given.pop("base-url")) if "base-url" in given else ""
        for name in filter(options.text, ("name", "class")):
            raise UserError(f"the option :{name}: works only in Sphinx. Remove it.")
        blocks, problems = section(self._project, Options(options.target, tuple(given.items())))
        blocks = self._repeats.shortened(blocks)
        if caption := options.text("caption"):
            blocks.insert(0, Paragraph([strong(caption)]))
        texts = (
            self.plots.add(block, options.target, dialect, base_url)
            if isinstance(block, Chart)
            else markdown.render([block], dialect).strip("\n")
            for block in blocks
        )
        return Phrase("\n\n".join(filter(None, texts)), problems=problems)

    def _copy(self, options: Options) -> Phrase:
        """Return the text of the Markdown file that a `parity-copy` marker names.

        With :row: and :column:, return only that cell of a table in the file.
        """
        check_choices("option", dict(options.given), ("row", "column"))
        path = self._folder / options.target
        row, column = options.text("row"), options.text("column")
        if not is_markdown(path):
            raise UserError("name a Markdown file, as in <!-- parity-copy: docs/figures.md -->.")
        if options.given and not (row and column):
            raise UserError(
                "a cell needs both :row: and :column:. Give both, or neither for the file."
            )
        text = self._text_of(path)
        try:
            text = _cell(self._rows_in(text), row, column) if row else text.strip("\n")
        except UserError as error:
            raise UserError(f"{shown(path)} {error}") from None
        if not has_parts(f"<!-- parity-copy: -->\n\n{text}\n\n<!-- /parity-copy -->", 1):
            fault = "has markers of its own, or a code fence that is not closed"
            raise UserError(f"{shown(path)} {fault}. Remove them.")
        return Phrase(text)


def is_inline(marker: Marker) -> bool:
    """Return whether the marker's content is part of a sentence, and not on lines of its own."""
    if marker.kind == "parity-copy":
        return bool(_options(marker.request).given)
    return marker.kind != "benchmark-parity"


def in_paragraph(phrases: Sequence[Phrase]) -> Iterator[Phrase]:
    """Yield the phrases of one paragraph, each with its notes appended.

    A phrase with a flaw, like a stale result, gets a ❌ that names the flaw. If the phrases quote
    several machines, each also gets its machine's label.
    """
    escaped = [replace(p, machines=tuple(map(_literal, p.machines))) for p in phrases]
    for phrase in prose.with_machines(escaped):
        mark = f" ❌ [{_literal(phrase.flaw)}]" if phrase.flaw else ""
        yield replace(phrase, text=phrase.text + mark)


def _literal(text: str) -> str:
    """Escape Markdown's special characters in `text` as HTML entities, and put it on one line.

    Backslashes would not always work: Markdown treats a line that begins with a marker comment as
    HTML, in which a backslash escapes nothing.
    """
    flat = re.sub(r"[\x00-\x20\x7f]+", " ", text)
    return re.sub(r"[\\`*_\[\]|$~#&<>@]", lambda special: f"&#{ord(special[0])};", flat)


def _options(request: str) -> Options:
    """Parse a marker's request, like "attn :metrics: flop/time :plot: line"."""
    target, *rest = re.split(r"(?:^| ):([\w-]+):", request)
    names, values = rest[::2], [value.strip() for value in rest[1::2]]
    for name in (name for name in names if names.count(name) > 1):
        raise UserError(f"the option :{name}: is given twice. Join its values, or remove one.")
    return Options(target.strip(), tuple(zip(names, values, strict=True)))


def _with_slash(base_url: str) -> str:
    if not re.fullmatch(r"https?://[^\s?#]+", base_url):
        raise UserError(
            "the option :base-url: needs the address of this file's folder, like "
            "https://example.org/project/."
        )
    return quote(base_url.rstrip("/"), safe=":/@%~") + "/"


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
