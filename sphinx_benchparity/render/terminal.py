"""Render a document as text for a terminal."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from ..model.masking import for_a_log
from ..views import document
from ..views.document import Block
from ..views.plots.chart import Chart

_STYLES = {
    "strong": "bold",
    "code": "cyan",
    "muted": "dim",
    "remark": "dim",
    "good": "green",
    "bad": "bold red",
    "doubtful": "yellow",
}
_WIDTH_OF_A_PIPE = 10_000  # Unbroken lines, for grep and for logs.


def render(parts: Iterable[Block], colour: bool = True) -> str:
    """Render blocks for standard output, with colours only if that is a terminal."""
    console = Console(
        highlight=False,
        width=None if sys.stdout.isatty() else _WIDTH_OF_A_PIPE,
        color_system="auto" if colour else None,
        force_jupyter=False,
    )
    texts = []
    unfolded = (part.blocks if isinstance(part, document.Fold) else [part] for part in parts)
    for drawn in filter(None, (_drawn(block) for blocks in unfolded for block in blocks)):
        with console.capture() as captured:
            console.print(drawn)
        texts.append("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    return "\n".join(texts)


def _drawn(block: Block) -> RenderableType | None:
    match block:
        case document.Heading(text):
            return Text(for_a_log(text), "bold underline")
        case document.Paragraph(text, small):
            return _text(text, "dim" if small else "")
        case document.Bullets(items):
            return _hanging((Text("-"), _text(item)) for item in items)
        case document.Notice(title, items, serious):
            lead = Text(f"{title}:", "bold red" if serious else "yellow")
            return _hanging((Text() if n else lead, _text(item)) for n, item in enumerate(items))
        case document.Fields(items):
            return _hanging((Text(f"{name}:", "dim"), _text(text)) for name, text in items)
        case document.Table(columns, rows):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for column in columns:
                side = "right" if column.numeric else "left"
                table.add_column(_text([column.title]), justify=side, overflow="fold")  # type: ignore[arg-type]
            for row in rows:
                table.add_row(*map(_text, row))
            return table
        case document.CodeBlock(text, _):
            return Text(for_a_log(text))
        case document.Fold() | document.Download() | Chart():  # Unfolded, or not for a terminal.
            return None
    raise document.unknown(block)


def _hanging(lines: Iterable[tuple[Text, Text]]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(*line)
    return grid


def _text(text: document.Text, style: str = "") -> Text:
    spans = (
        for_a_log(part) if isinstance(part, str) else (for_a_log(part.text), _STYLES[part.style])
        for part in text
    )
    return Text.assemble(*spans, style=style)
