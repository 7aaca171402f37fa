"""Blocks as GitHub's Markdown."""

import re
from collections.abc import Iterable
from html import escape

from ..views.document import (
    Block,
    Bullets,
    Code,
    Fields,
    Fold,
    Heading,
    Notice,
    Paragraph,
    Styled,
    Table,
    Text,
)

_SPECIAL = re.compile(r"[\\`*_\[\]|$~#]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"}
_MARKS = {"good": "✅ ", "bad": "❌ ", "doubtful": "⚠️ "}


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks))) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {_escaped(text)}"
        case Paragraph(text, small):
            return f"<sub>{_line(text)}</sub>" if small else _line(text)
        case Bullets(items):
            return "\n".join(f"- {_line(item)}" for item in items)
        case Notice(title, items, serious):
            head = [f"[!{'WARNING' if serious else 'NOTE'}]", f"**{_escaped(title)}**"]
            return "\n".join(f"> {line}" for line in head + [f"- {_line(i)}" for i in items])
        case Fields(items):
            return "\n".join(f"- **{_escaped(name)}:** {_text(text)}" for name, text in items)
        case Fold(line, blocks):
            summary = f"<summary><sub>{escape(' '.join(line.split()))}</sub></summary>"
            return f"<details>{summary}\n\n{render(blocks)}\n</details>"
        case Code(text, language):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{fence}{language}\n{text.rstrip()}\n{fence}"
        case Table(columns, rows):
            lines = [
                [_escaped(column.title) for column in columns],
                ["--:" if column.numeric else ":--" for column in columns],
                *(map(_text, row) for row in rows),
            ]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return ""


def _line(text: Text) -> str:
    """At the start of a line, "1." or "-" would begin a list."""
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", _text(text).strip())


def _text(text: Text) -> str:
    return "".join(_escaped(part) if isinstance(part, str) else _styled(part) for part in text)


def _styled(part: Styled) -> str:
    if part.style == "code" and not re.search(r"[`|<\n]", part.text):
        return f"`{part.text}`"
    if part.style == "strong":
        return f"**{_escaped(part.text)}**"
    return _MARKS.get(part.style, "") + _escaped(part.text)


def _escaped(text: str) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", re.sub(r"[\x00-\x20\x7f]+", " ", text))
    return re.sub("[&<>@]", lambda match: _ENTITIES[match[0]], text)
