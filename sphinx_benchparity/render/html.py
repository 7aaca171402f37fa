"""Blocks as one HTML file, which needs no other file and no script."""

import base64
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import count

from ..views import document
from ..views.document import Block, Styled, Table, Text
from ..views.plots.chart import Chart
from .export import samples_csv
from .images import inline_svg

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
<main class="benchparity benchparity-alone">
<h1>{title}</h1>
{body}
</main>
</body>
</html>
"""
_CLASSES = "benchparity benchparity-alone"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def render(title: str, blocks: Iterable[Block]) -> str:
    """In ASCII, so that it survives a shell's redirection in any locale."""
    page = _PAGE.format(title=escape(title), style=_style(), body=_blocks(blocks, count(1)))
    return _CONTROLS.sub(" ", page).encode("ascii", "xmlcharrefreplace").decode()


def fragment(blocks: Iterable[Block]) -> str:
    """For a notebook, whose page may hold several. So each plot's ids are its own."""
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
            return _tag("h2", escape(text))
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
        case document.Code(text, _):
            return _tag("pre", escape(text), "benchparity-scroll")
        case document.Download(label, filename, rows):
            encoded = base64.b64encode(samples_csv(rows).encode()).decode()
            address = f"data:text/csv;base64,{encoded}"
            link = f'<a download="{escape(filename)}" href="{address}">{escape(label)}</a>'
            return _tag("p", link, "benchparity-small")
        case document.Fold(line, blocks):
            content = _tag("summary", escape(line)) + _blocks(blocks, plot_numbers)
            return _tag("details", content, "benchparity-fold")
        case Chart():
            return _tag("div", inline_svg(block, f"plot-{next(plot_numbers)}"), "benchparity-plot")
    raise document.unknown(block)


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[Text]) -> str:
        entries = (
            _tag(tag, _tag("p", _text(cell)), "benchparity-number" if column.numeric else "")
            for cell, column in zip(cells, table.columns, strict=True)
        )
        return _tag("tr", "".join(entries))

    head = _tag("thead", row("th", [[column.title] for column in table.columns]))
    body = _tag("tbody", "\n".join(row("td", cells) for cells in table.rows))
    stacked = " benchparity-stacked" if sum(each.numeric for each in table.columns) > 3 else ""
    box = "benchparity-scroll benchparity-long" if table.is_long else "benchparity-scroll"
    return _tag("div", _tag("table", head + body, f"benchparity-table table{stacked}"), box)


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
