"""A report's blocks as docutils nodes. Text goes into Text nodes, so each writer escapes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from docutils import nodes
from sphinx import addnodes

from ..views import document
from ..views.document import Block, Column, Styled, Table, Text
from ..views.plots.chart import Chart
from ..views.prose import Phrase
from .assets import Assets, Made

_CONTROLS = re.compile(r"[\x00-\x1f\x7f]+")
_NARROW = 12  # Characters. In LaTeX, a wider column may wrap.
_LATEX_PAGE = 30  # Rows. From here on, Sphinx lets a table run over several pages.
_WITH_ADMONITIONS = ("html", "latex", "text", "man", "texinfo", "xml", "pseudoxml")
_NO_TABLE = Table([Column("Result")], [[["None to show"]]])


def fill_phrase(node: nodes.Element, phrase: Phrase) -> None:
    node.children = []
    node.rawsource = phrase.text
    node["classes"] = ["benchparity-flawed" if phrase.flaw else "benchparity-phrase"]
    node += _text([phrase.text])
    if phrase.flaw:
        node += _text([" ", Styled(f"[{phrase.flaw}]", "bad")])


@dataclass(frozen=True)
class Renderer:
    assets: Assets
    made: Made
    downloads: Sequence[tuple[str, str]]  # The label and address of each of the page's downloads.

    def section(self, parts: Sequence[Block], shell: nodes.Element) -> nodes.Element:
        """Render a directive's blocks into a container.

        `shell` holds the ids and the caption, and receives the plots or the first table.
        """
        section = shell if isinstance(shell, nodes.container) else nodes.container()
        section["classes"].append("benchparity")
        unplaced = None if section is shell else shell
        for block in parts:
            if isinstance(block, Chart) and isinstance(shell, nodes.figure):
                shell[-1:-1] = self._nodes(block)
                section += [shell] if unplaced is not None else []
                unplaced = None
            elif isinstance(block, Table) and isinstance(unplaced, nodes.table):
                section += _table(block, unplaced)
                unplaced = None
            else:
                section += self._nodes(block)
        if isinstance(unplaced, nodes.table):
            section += _table(_NO_TABLE, unplaced)
        elif unplaced is not None:
            unplaced.insert(0, nodes.paragraph("", "There is nothing to plot."))
            section += unplaced
        return section

    def _nodes(self, block: Block) -> Sequence[nodes.Element]:
        match block:
            case document.Paragraph(text, small):
                classes = ["benchparity-small"] if small else []
                return [nodes.paragraph("", "", *_text(text), classes=classes)]
            case document.Heading(text):
                return [nodes.rubric("", "", *_text([text]))]
            case document.Bullets(items):
                return [_bullets(items)]
            case document.Notice(title, items, serious):
                body = _bullets(items) if len(items) > 1 else _paragraph(items[0])
                if self.assets.builder.format not in _WITH_ADMONITIONS:
                    return [nodes.block_quote("", _paragraph([document.strong(title)]), body)]
                classes = ["warning" if serious else "note", "benchparity-notice"]
                return [nodes.admonition("", nodes.title("", title), body, classes=classes)]
            case document.Table():
                return [_table(block, nodes.table())]
            case document.Fields(items):
                fields = (
                    nodes.field("", nodes.field_name("", name), nodes.field_body("", _paragraph(t)))
                    for name, t in items
                )
                return [nodes.field_list("", *fields, classes=["benchparity-provenance"])]
            case document.CodeBlock(text, language):
                return [nodes.literal_block(text, text, language=language, force=True)]
            case document.Download():
                return self._links()
            case document.Fold():
                return self._fold(block)
            case Chart():
                return self.assets.plot(block, self.made)
        raise document.unknown(block)

    def _links(self) -> Sequence[nodes.Element]:
        links: list[nodes.Node] = []
        for label, address in self.downloads:
            folder, _, name = address.partition("/")
            self.made.files.add(folder)
            link = addnodes.download_reference("", label, filename=address, reftarget=name)
            links += [nodes.Text(", "), link]
        return [nodes.paragraph("", "", *links[1:], classes=["benchparity-small"])] if links else []

    def _fold(self, fold: document.Fold) -> Sequence[nodes.Element]:
        content = [node for block in fold.blocks for node in self._nodes(block)]
        if not self.assets.for_browsers:
            return [*self._nodes(document.Paragraph([fold.summary], small=True)), *content]
        line = escape(_CONTROLS.sub(" ", fold.summary))
        opening = f'<details class="benchparity-fold"><summary>{line}</summary>'
        first, last = (nodes.raw("", tag, format="html") for tag in (opening, "</details>"))
        return [first, *content, last]


def _table(block: Table, table: nodes.table) -> nodes.Element:
    lines = [[[column.title] for column in block.columns], *block.rows]
    widths = [
        max(len(document.plain(cell)) for cell in cells) for cells in zip(*lines, strict=True)
    ]

    def row(cells: Sequence[Text]) -> nodes.row:
        pairs = zip(cells, block.classes(), strict=True)
        return nodes.row("", *(nodes.entry("", _paragraph(cell), classes=c) for cell, c in pairs))

    table["classes"] += ["benchparity-table", "colwidths-auto"]
    table += nodes.tgroup(
        "",
        *(nodes.colspec(colwidth=min(max(width, 1), 40)) for width in widths),
        nodes.thead("", row(lines[0])),
        nodes.tbody("", *map(row, lines[1:])),
        cols=len(widths),
    )
    latex_columns = addnodes.tabular_col_spec(spec=_latex_columns(block, widths))
    classes = ["benchparity-scroll"] + (["benchparity-long"] if block.is_long else [])
    return nodes.container("", latex_columns, table, classes=classes)


def _latex_columns(block: Table, widths: Sequence[int]) -> str:
    numeric = [column.numeric for column in block.columns]
    if len(block.rows) < _LATEX_PAGE:
        letters = ("r" if right else "l" for right in numeric)
        return "".join(
            c.upper() if w > _NARROW else c for c, w in zip(letters, widths, strict=True)
        )
    # A table that runs over pages cannot find its own widths.
    shares = [min(width, 2 * _NARROW) + 4 for width in widths]
    sides = (r"\raggedleft" if right else r"\raggedright" for right in numeric)
    return "".join(
        rf">{{{side}\arraybackslash}}\X{{{share}}}{{{sum(shares)}}}"
        for side, share in zip(sides, shares, strict=True)
    )


def _bullets(items: Sequence[Text]) -> nodes.Element:
    listed = (nodes.list_item("", _paragraph(item)) for item in items)
    return nodes.bullet_list("", *listed, bullet="-")


def _paragraph(text: Text) -> nodes.Element:
    return nodes.paragraph("", "", *_text(text))


def _text(text: Text) -> list[nodes.Node]:
    return [_span(part) for part in text if part]


def _span(part: str | Styled) -> nodes.Node:
    if isinstance(part, str):
        return nodes.Text(_CONTROLS.sub(" ", part))
    if part.style in ("strong", "code"):
        return (nodes.strong if part.style == "strong" else nodes.literal)("", "", _span(part.text))
    return nodes.inline("", "", _span(part.text), classes=[f"benchparity-{part.style}"])
