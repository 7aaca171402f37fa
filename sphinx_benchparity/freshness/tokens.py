"""The tokens of Python source, without comments, docstrings and layout.

`ast` and `tokenize` differ between Pythons, and fail on newer syntax. Every host must reach the
same digest, so this scanner knows only strings, comments, brackets and indentation.
"""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?P<skipped>[ \t\f]+|\\\n|\#[^\n]*)
      | (?P<prefix>(?i:[bft]r|r[bft]|[bfrtu])?)(?P<quote>'''|\"\"\"|'|")
      | \w+
      | .""",
    re.VERBOSE | re.DOTALL,
)
_INDENT = re.compile(r"[ \t]*")
_PLAIN_STRING = re.compile(r"""[rRuU]?['"]""")
_MOST_NESTING = 100


def statements(source: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the nesting depth and the tokens of each logical line that is not a docstring."""
    widths = [0]
    for width, tokens in _logical_lines(source):
        if all(map(_PLAIN_STRING.match, tokens)):
            continue
        while width < widths[-1]:
            widths.pop()
        if width > widths[-1]:
            widths.append(width)
        yield len(widths), tokens


def _logical_lines(source: str) -> Iterator[tuple[int, list[str]]]:
    position = 0
    while position < len(source):
        indent = _INDENT.match(source, position)
        assert indent
        tokens: list[str] = []
        brackets = 0
        while position < len(source):
            token, position = _next_token(source, position, 0)
            if token == "\n" and brackets <= 0:
                break
            brackets += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            if token not in ("", "\n"):
                tokens.append(token)
        yield len(indent[0].expandtabs()), tokens


def _next_token(source: str, start: int, nesting: int) -> tuple[str, int]:
    match = _TOKEN.match(source, start)
    assert match
    end = match.end()
    if match["quote"]:
        has_fields = bool({"f", "t"} & set(match["prefix"].lower())) and nesting < _MOST_NESTING
        end = _string_end(source, end, match["quote"], has_fields, nesting + 1)
    return "" if match["skipped"] else source[start:end], end


def _string_end(source: str, position: int, quote: str, has_fields: bool, nesting: int) -> int:
    fields = r"|\{\{|\{" if has_fields else ""
    stop = re.compile(rf"\\[^{{]|{quote}{fields}", re.DOTALL)
    while match := stop.search(source, position):
        position = match.end()
        if match[0] == quote:
            return position
        if match[0] == "{":
            position = _expression_end(source, position, nesting)
    return len(source)


def _expression_end(source: str, position: int, nesting: int) -> int:
    """Skip an f-string's expression, which since Python 3.12 may reuse the outer quotes."""
    brackets = 0
    while position < len(source):
        token, position = _next_token(source, position, nesting)
        if brackets <= 0 and token in ("}", ":"):  # A format spec is text again.
            break
        brackets += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
    return position
