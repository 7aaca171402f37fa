"""Plain lines. Data goes to standard output, and messages to standard error."""

import codecs
import io
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..model.masking import for_a_log, without_log_commands

if TYPE_CHECKING:
    from ..views.document import Block

_IN_ASCII = str.maketrans(
    {
        "µ": "u",
        "μ": "u",
        "×": "x",
        "±": "+-",
        "…": "...",
        "─": "-",
        "✅": "",
        "❌": "",
        "⚠": "",
        "\ufe0f": "",
    }
)


def emit(data: str) -> None:
    """Write already masked text to standard output, which may be going to a file."""
    sys.stdout.write(without_log_commands(data))


def show_blocks(blocks: Iterable["Block"], form: str = "table") -> None:
    """Print a document as Markdown if `form` says so, and otherwise for a terminal."""
    if form == "markdown":
        from ..render import markdown

        emit(markdown.render(blocks))
    else:
        from ..render import terminal

        emit(terminal.render(blocks))


def say(message: str) -> None:
    print(for_a_log(message), file=sys.stderr, flush=True)


def spell_out_what_cannot_be_encoded() -> None:
    """Make "5 µs" print as "5 us", and not "5 ?s", in an ASCII locale or legacy code page."""
    codecs.register_error("benchparity", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="benchparity")


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_IN_ASCII)
    return text.encode("ascii", "backslashreplace").decode(), error.end
