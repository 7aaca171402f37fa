"""Render a document as one HTML file, which needs no other file and no script."""

import base64
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import count
from urllib.parse import quote

from ..views import document
from ..views.document import Block, Styled, Table, Text
from ..views.plots.chart import Chart
from .export import downloads
from .images import responsive_svgs

_PAGE = """<!doctype html>
<html lang="en" style="color-scheme: light dark; font-family: system-ui, sans-serif">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main class="{classes}">
<h1>{title}</h1>
{body}
</main>
</body>
</html>
"""
_CLASSES = "benchparity benchparity-alone"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def render(title: str, blocks: Sequence[Block]) -> str:
    """Return a whole HTML page. It is pure ASCII, so a shell can save it in any locale."""
    headings = [block.text for block in blocks if isinstance(block, document.Heading)]
    links = (f'<a href="#{quote(text)}">{escape(text)}</a>' for text in headings)
    contents = _tag("nav", " &middot; ".join(links)) if headings[2:] else ""
    body = contents + _blocks(blocks, count(1))
    page = _PAGE.format(title=escape(title), style=_style(), classes=_CLASSES, body=body)
    return _CONTROLS.sub(" ", page).encode("ascii", "xmlcharrefreplace").decode()


def fragment(blocks: Iterable[Block]) -> str:
    """Return a document's blocks as a piece of HTML for a notebook to show.

    Plots get random ids, so that they do not clash with other plots in the same notebook.
    """
    body = _blocks(blocks, count(uuid.uuid4().int % 2**40))
    return _CONTROLS.sub(" ", f"<style>{_style()}</style>{_tag('div', body, _CLASSES)}")


def _style() -> str:
    folder = files(__package__)
    sheets = (folder / "static" / "benchparity.css", folder / "standalone.css")
    return "\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets)


def _blocks(blocks: Iterable[Block], plot_numbers: Iterator[int]) -> str:
    return "\n".join(_block(block, plot_numbers) for block in blocks)


def _block(block: Block, plot_numbers: Iterator[int]) -> str:
    match block:
        case document.Heading(text):
            return f'<h2 id="{quote(text)}">{escape(text)}</h2>'
        case document.Paragraph(text, small):
            return _tag("p", _text(text), "benchparity-small" if small else "")
        case document.Bullets(items):
            return _bullets(items)
        case document.Notice(title, items, serious):
            body = _bullets(items) if len(items) > 1 else _tag("p", _text(items[0]))
            classes = f"benchparity-notice {'warning' if serious else 'note'}"
            return _tag("aside", _tag("strong", escape(title)) + body, classes)
        case Table():
            return _table(block)
        case document.Fields(items):
            pairs = (_tag("dt", escape(name)) + _tag("dd", _text(text)) for name, text in items)
            return _tag("dl", "\n".join(pairs), "benchparity-provenance field-list simple")
        case document.CodeBlock(text, _):
            return _tag("pre", escape(text), "benchparity-scroll")
        case document.Download(rows):
            links = (_download(*file) for file in downloads(rows))
            return _tag("p", ", ".join(links), "benchparity-small")
        case document.Fold():
            content = _tag("summary", escape(block.summary)) + _blocks(block.blocks, plot_numbers)
            return _tag("details", content, "benchparity-fold")
        case Chart():
            svgs = responsive_svgs(block, f"plot-{next(plot_numbers)}")
            return _tag("div", svgs, "benchparity-plot")
    raise document.unknown(block)


def _download(label: str, name: str, content: str) -> str:
    address = f"data:text/csv;base64,{base64.b64encode(content.encode()).decode()}"
    return f'<a download="{name}" href="{address}">{label}</a>'


def _table(table: Table) -> str:
    classes = list(map(" ".join, table.classes()))

    def row(tag: str, cells: Sequence[Text]) -> str:
        pairs = zip(cells, classes, strict=True)
        return _tag("tr", "".join(_tag(tag, _tag("p", _text(cell)), css) for cell, css in pairs))

    head = _tag("thead", row("th", [[column.title] for column in table.columns]))
    body = _tag("tbody", "\n".join(row("td", cells) for cells in table.rows))
    box = "benchparity-scroll benchparity-long" if table.is_long else "benchparity-scroll"
    return _tag("div", _tag("table", head + body, "benchparity-table table"), box)


def _bullets(items: Sequence[Text]) -> str:
    return _tag("ul", "\n".join(_tag("li", _text(item)) for item in items))


def _text(text: Text) -> str:
    return "".join(escape(part) if isinstance(part, str) else _styled(part) for part in text)


def _styled(part: Styled) -> str:
    if part.style in ("strong", "code"):
        return _tag(part.style, escape(part.text))
    return _tag("span", escape(part.text), f"benchparity-{part.style}")


def _tag(name: str, markup: str, classes: str = "") -> str:
    attribute = f' class="{classes}"' if classes else ""
    return f"<{name}{attribute}>{markup}</{name}>"
