"""Find the parts of a Markdown text that `benchparity sync` fills in.

Each part lies between two markers. A marker is an HTML comment, which GitHub does not show.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from ..model.errors import UserError, unknown

KINDS = ("benchmark-parity", "parity", "parity-claim", "parity-copy")

_SUFFIXES = {".md", ".markdown", ".mdown", ".mkd", ".mdx", ".qmd", ".rmd"}
LINE_END = re.compile(r"\r\n|\r|\n")
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_COMMENT = r"<!--(?P<body>.*?)(?P<end>-->|\Z)"
_IN_HTML = re.compile(_COMMENT, re.DOTALL)
# In prose, what looks like a comment is plain text after a backslash or inside a code span.
_CODE_SPAN = r"(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
_IN_PROSE = re.compile(rf"\\.|{_CODE_SPAN}|`+|{_COMMENT}", re.DOTALL)
# This matches more than KINDS, so that a misspelt marker is reported, not taken for a comment.
_MARKER = re.compile(
    r"\s*(?P<slash>/?)\s*(?P<kind>(?:bench\w*[-_ ]?)?parity(?:[-_]\w+)?)\s*(?::(?P<request>.*))?",
    re.DOTALL | re.IGNORECASE,
)


class MarkerError(UserError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Marker(NamedTuple):
    kind: str
    request: str  # What follows the colon.
    closes: bool
    line: int
    lead: str  # What stands before it on its line.
    start: int
    end: int


class Part(NamedTuple):
    opening: Marker
    span: slice  # Of the text between the two markers.


def is_markdown(path: Path) -> bool:
    """Return whether the file is named as Markdown. A template like README.md.in counts too."""
    return not _SUFFIXES.isdisjoint(map(str.lower, path.suffixes))


def parts_of(text: str) -> list[Part]:
    parts, opening = [], None
    for marker in _markers(text):
        if opening and (not marker.closes or marker.kind != opening.kind):
            raise _never_closed(opening, f" before the marker on line {marker.line}")
        if not marker.closes:
            opening = marker
        elif opening:
            parts.append(Part(opening, slice(opening.end, marker.start)))
            opening = None
        else:
            raise MarkerError(
                marker.line,
                f"<!-- /{marker.kind} --> closes nothing. "
                f"Put <!-- {marker.kind}: ... --> before it, with the colon, or remove it.",
            )
    if opening:
        raise _never_closed(opening, "")
    return parts


def has_parts(text: str, count: int) -> bool:
    """Return whether the text's markers are valid, and mark exactly `count` parts."""
    with suppress(MarkerError):
        return len(parts_of(text)) == count
    return False


def _never_closed(opening: Marker, where: str) -> MarkerError:
    return MarkerError(
        opening.line,
        f"the marker is not closed{where}. Add <!-- /{opening.kind} --> where its part ends.",
    )


def _markers(text: str) -> Iterator[Marker]:
    line_starts = [0, *accumulate(map(len, _LINE.findall(text)))]
    for comment in _comments(text, line_starts):
        if not (found := _MARKER.fullmatch(comment["body"])):
            continue
        line = bisect_right(line_starts, comment.start())
        kind, request = found["kind"], found["request"] or ""
        if not found["slash"] and found["request"] is None:
            continue  # A mere word, like <!-- parity -->.
        if kind not in KINDS:
            raise MarkerError(line, unknown("marker", kind, KINDS))
        if not comment["end"] or "<!--" in request:
            raise MarkerError(line, "the marker does not end. Add --> to it.")
        lead = text[line_starts[line - 1] : comment.start()].removeprefix("\ufeff")
        # In a quotation, each further line of a marker begins with ">".
        request = " ".join(re.sub(r"[\r\n][\s>]*", " ", request).split())
        yield Marker(kind, request, bool(found["slash"]), line, lead, *comment.span())


def _comments(text: str, line_starts: list[int]) -> Iterator[re.Match[str]]:
    """Yield the HTML comments that are outside fenced, indented and inline code."""
    for token in _PARSER.parse(text.removeprefix("\ufeff")):
        if token.map and token.type in ("html_block", "paragraph_open", "heading_open", "tr_open"):
            pattern = _IN_HTML if token.type == "html_block" else _IN_PROSE
            matches = pattern.finditer(text, *(line_starts[line] for line in token.map))
            yield from (match for match in matches if match["body"] is not None)
