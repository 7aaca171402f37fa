"""Render a document as GitHub's Markdown, or as plainer Markdown for MkDocs, MyST and PyPI."""

import re
from collections.abc import Iterable
from html import escape, unescape
from typing import Literal

from ..views import document
from ..views.document import Block, Styled, Text
from ..views.plots.chart import Chart

Dialect = Literal["github", "plain"]

_SPECIAL = re.compile(r"[\\`*_\[\]|#]")
# Not every dialect takes a backslash before these.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;", "$": "&#36;", "~": "&#126;"}
_NO_WIDTH = "&#8203;"
# These match the start of @name, #12, GH-12 or an address, unescaped and (with :emoji:) escaped.
_LINK = re.compile(r"@(?=\w)|(#|\bGH-)(?=\d)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)
_ESCAPED_LINK = re.compile(
    r"&#64;|@|((?<!&)#|\bGH-)(?=\d)|:(?=//|[\w\\+-]+:)|\bwww(?=\.)", re.IGNORECASE
)
_OUR_TAGS = re.compile(
    r"</?(p|h3|strong|ul|li|blockquote|details|summary|sub|table|thead|tbody|tr|t[hd])"
    r'( style="text-align:\w+")?>'
)
_MARKS = {"good": "✅ ", "bad": "❌ ", "doubtful": "⚠️ "}


def render(blocks: Iterable[Block], dialect: Dialect = "github") -> str:
    return "\n\n".join(filter(None, (_block(block, dialect) for block in blocks))) + "\n"


def comment(blocks: Iterable[Block]) -> str:
    """Render blocks as a comment for a pull request, in which no text becomes a link or a mention.

    GitHub links text like @name or #12 even if it is escaped, so a zero-width space breaks it up.
    """
    parts = re.split(r"((?<!\\)`[^`\n]*`)", render(blocks))  # GitHub links nothing in code.
    parts[::2] = (_ESCAPED_LINK.sub(rf"\g<0>{_NO_WIDTH}", part) for part in parts[::2])
    return "".join(parts)


def is_only_text(markdown: str) -> bool:
    """Return whether GitHub would show this Markdown with no link, image or @mention.

    That is true of everything that the function `comment` returns.
    """
    from markdown_it import MarkdownIt

    html = re.sub(r"<code>[^<]*</code>", "", MarkdownIt().enable("table").render(markdown))
    text = _OUR_TAGS.sub("", html)
    return "<" not in text and not _LINK.search(unescape(text))


def image(description: str, address: str) -> str:
    return f"![{_escaped(description)}]({address})"


def _block(block: Block, dialect: Dialect) -> str:
    on_github = dialect == "github"
    match block:
        case document.Heading(text):  # MyST warns of a heading that skips a level.
            return f"### {_escaped(text)}" if on_github else f"**{_escaped(text)}**"
        case document.Paragraph(text, small):
            return f"<sub>{_line(text)}</sub>" if small and on_github else _line(text)
        case document.Bullets(items):
            return "\n".join(f"- {_line(item)}" for item in items)
        case document.Notice(title, items, serious):
            alert, name = f"[!{'WARNING' if serious else 'NOTE'}]", f"**{_escaped(title)}**"
            head = [alert, name] if on_github else [name, ""]
            bullets = (f"- {_line(item)}" for item in items)
            return "\n".join(f"> {line}".rstrip() for line in (*head, *bullets))
        case document.Fields(items):
            return "\n".join(f"- **{_escaped(name)}:** {_text(text)}" for name, text in items)
        case document.Fold(_, blocks):
            if not on_github:  # MkDocs reads no Markdown inside <details>.
                return render([document.Paragraph([block.summary]), *blocks], dialect).rstrip("\n")
            summary = f"<summary><sub>{escape(' '.join(block.summary.split()))}</sub></summary>"
            return f"<details>{summary}\n\n{render(blocks)}\n</details>"
        case document.CodeBlock(text, language):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            return f"{fence}{language}\n{text.rstrip()}\n{fence}"
        case document.Table(columns, rows):
            lines = [
                [_escaped(column.title) for column in columns],
                ["--:" if column.numeric else ":--" for column in columns],
                *(map(_text, row) for row in rows),
            ]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case document.Download() | Chart():  # These need files. Only `sync` writes any, for plots.
            return ""
    raise document.unknown(block)


def _line(text: Text) -> str:
    """Render text that starts a line, escaping a "1." or "-" that would begin a list."""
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
    return re.sub("[&<>@$~]", lambda match: _ENTITIES[match[0]], text)
