"""Put results into a doctree. Text goes into Text nodes, so that each writer escapes it."""

import re
from collections.abc import Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Literal, cast

from docutils import nodes
from sphinx import addnodes
from sphinx.domains.std import StandardDomain
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import clean_astext

from ..model.errors import Problem, UserError
from ..render import export
from ..results.rows import grouped
from ..views import document
from ..views.document import Block, Column, RepeatRemover, Styled, Table, Text
from ..views.plots.chart import Chart
from ..views.prose import Phrase, with_machines
from . import requests
from .build import Build, name_for, write_file
from .content import ContentMaker
from .requests import Request

_CONTROLS = re.compile(r"[\x00-\x1f\x7f]+")
_NARROW = 12  # Characters. In LaTeX, a wider column may wrap.
_LATEX_PAGE = 30  # Rows. From here on, Sphinx lets a table run over several pages.
_WITH_ADMONITIONS = ("html", "latex", "text", "man", "texinfo", "xml", "pseudoxml")
_NO_TABLE = Table([Column("Result")], [[["None to show"]]])


def fill_page(placeholders: list[tuple[nodes.Element, Request]], build: Build) -> None:
    """Replace one page's placeholders with their results, and write the page's downloads."""
    directives = [(node, request) for node, request in placeholders if request.kind == "directive"]
    roles = [(node, request) for node, request in placeholders if request.kind != "directive"]
    sections = [build.content.section(request)[0] for _, request in directives]
    rows = [row for blocks in sections for row in document.downloaded(blocks)]
    downloads, repeats = {}, RepeatRemover()
    if rows and getattr(build.app.builder, "download_support", False):
        rows += (row for _, request in roles for row in build.content.phrase(request).rows)
        for label, name, text in export.downloads(rows):
            downloads[label] = address = f"{name_for(text.encode())}/{name}"
            write_file(Path(build.app.builder.outdir, "_downloads", address), text.encode())
    for paragraph in grouped(roles, lambda role: id(_paragraph_around(role[0]))).values():
        phrases = with_machines([build.content.phrase(request) for _, request in paragraph])
        for (node, request), phrase in zip(paragraph, phrases, strict=True):
            _fill_phrase(node, phrase)
            build.wrote(request, set(), [])
    for (node, request), blocks in zip(directives, sections, strict=True):
        parent, place = node.parent, node.parent.index(node)
        renderer = _Renderer(build, request.docname, downloads)
        parent[place] = section = renderer.section(repeats.shortened(blocks), node)
        section["classes"] += map(nodes.make_id, request.asked.listed("class"))
        build.wrote(request, renderer.files, renderer.problems)


def fill_titles(env: BuildEnvironment, docname: str, content: ContentMaker) -> None:
    """Replace the roles in a page's titles and captions with their results.

    Sphinx copies titles and captions for tables of contents and cross-references before the roles
    are filled in, so those copies must be updated too.
    """
    doctree = env.get_doctree(docname)
    for tree in (env.titles[docname], env.longtitles[docname], env.tocs[docname], doctree):
        for node in requests.placeholders(tree):
            if isinstance(node, nodes.inline):
                _fill_phrase(node, content.phrase(Request.on(node)))
    standard = cast("StandardDomain", env.get_domain("std"))
    for name, (home, label, _) in standard.labels.items():
        if home != docname or (target := doctree.ids.get(label)) is None:
            continue
        if isinstance(target, nodes.section | nodes.rubric):
            title = target if isinstance(target, nodes.rubric) else target.next_node(nodes.title)
            standard.labels[name] = home, label, clean_astext(title or target)
        elif caption := standard.get_numfig_title(target):
            standard.labels[name] = home, label, caption


def _paragraph_around(node: nodes.Element) -> nodes.Element:
    while isinstance(node, nodes.Inline):
        node = node.parent
    return node


def _fill_phrase(node: nodes.Element, phrase: Phrase) -> None:
    node.children = []
    node.rawsource = phrase.text
    node["classes"] = ["benchparity-flawed" if phrase.flaw else "benchparity-phrase"]
    node += _text([phrase.text])
    if phrase.flaw:
        node += _text([" ", Styled(f"[{phrase.flaw}]", "bad")])


class _Renderer:
    """Turns one directive's paragraphs, tables and charts into docutils nodes for the builder."""

    def __init__(self, build: Build, docname: str, downloads: dict[str, str]) -> None:
        self.files: set[str] = set()  # The plots and downloads that the nodes refer to.
        self.problems: list[Problem] = []  # Those found in drawing.
        self._build, self._builder, self._docname = build, build.app.builder, docname
        self._downloads = downloads  # The address of each of the page's downloads, by label.
        self._for_browsers = self._builder.format == "html" and "epub" not in self._builder.name

    def section(self, blocks: Sequence[Block], shell: nodes.Element) -> nodes.Element:
        """Return a container node that holds the rendered `blocks`.

        `shell` is the directive's placeholder node, which has its ids and caption. If `shell` is a
        figure, the plots go inside it. If it is a table, it is filled with the first table.
        """
        section = shell if isinstance(shell, nodes.container) else nodes.container()
        section["classes"].append("benchparity")
        unplaced = None if section is shell else shell
        for block in blocks:
            if isinstance(block, Chart) and isinstance(shell, nodes.figure):
                shell[-1:-1] = self._plot(block)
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
                if self._builder.format not in _WITH_ADMONITIONS:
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
                return self._plot(block)
        raise document.unknown(block)

    def _links(self) -> Sequence[nodes.Element]:
        links: list[nodes.Node] = []
        for label, address in self._downloads.items():
            folder, _, name = address.partition("/")
            self.files.add(folder)
            link = addnodes.download_reference("", label, filename=address, reftarget=name)
            links += [nodes.Text(", "), link]
        return [nodes.paragraph("", "", *links[1:], classes=["benchparity-small"])] if links else []

    def _fold(self, fold: document.Fold) -> Sequence[nodes.Element]:
        content = [node for block in fold.blocks for node in self._nodes(block)]
        if not self._for_browsers:
            return [*self._nodes(document.Paragraph([fold.summary], small=True)), *content]
        line = escape(_CONTROLS.sub(" ", fold.summary))
        opening = f'<details class="benchparity-fold"><summary>{line}</summary>'
        first, last = (nodes.raw("", tag, format="html") for tag in (opening, "</details>"))
        return [first, *content, last]

    def _plot(self, chart: Chart) -> Sequence[nodes.Element]:
        """Return inline SVG, an image, or nothing for a builder that shows no images."""
        types, config = self._builder.supported_image_types, self._builder.config
        if not self._for_browsers and {"application/pdf", "image/png"}.isdisjoint(types):
            return []
        from ..render.images import Theme, image, responsive_svgs  # matplotlib is slow to import.

        edit = partial(self._build.app.emit, "benchparity-figure")
        try:
            theme = Theme(config.benchparity_colors, config.benchparity_rcparams, edit)
            theme.check()
        except UserError as error:
            self.problems.append(Problem("usage", f"in conf.py, {error}"))
            theme = Theme(edit=edit)
        if self._for_browsers:
            page, drawn = self._docname, self._build.plots_drawn
            drawn[page] += 1
            svgs = responsive_svgs(chart, f"{name_for(page.encode())[:20]}-{drawn[page]}", theme)
            drawing = nodes.raw("", svgs, format="html")
            return [nodes.container("", drawing, classes=["benchparity-plot", "no-search"])]
        kind: Literal["pdf", "png"] = "pdf" if "application/pdf" in types else "png"
        content, lacking = image(chart, kind, theme)
        if lacking:
            remedy = 'Name one that has them, in benchparity_rcparams = {"font.family": [...]}.'
            self.problems.append(Problem("usage", f"the plot's font lacks {lacking!r}. {remedy}"))
        path = self._build.images / f"{name_for(content)}.{kind}"
        write_file(path, content)
        self.files.add(path.name)
        self._builder.env.images.add_file(self._docname, uri := str(path))
        return [nodes.image(uri=uri, candidates={"*": uri}, alt=chart.description, align="center")]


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
