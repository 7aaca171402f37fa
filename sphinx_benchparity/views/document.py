"""Define the blocks of a document, like paragraphs and tables, and drop repeated blocks.

A block holds plain text, which each renderer escapes for its own format.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Literal, NamedTuple, NoReturn

from ..results.rows import Row
from .plots.chart import Chart

Style = Literal["strong", "code", "muted", "remark", "good", "bad", "doubtful"]


class Styled(NamedTuple):
    text: str
    style: Style


Text = Sequence[str | Styled]


class Paragraph(NamedTuple):
    text: Text
    small: bool = False


class Heading(NamedTuple):
    text: str


class Bullets(NamedTuple):
    items: Sequence[Text]


class Notice(NamedTuple):
    title: str
    items: Sequence[Text]
    serious: bool = True
    once: bool = False  # Whether to leave it out where the result above has it too.


class Column(NamedTuple):
    title: str
    numeric: bool = False


class Table(NamedTuple):
    columns: Sequence[Column]
    rows: Sequence[Sequence[Text]]

    @property
    def is_long(self) -> bool:
        """Return whether the table is long enough to scroll in a box of its own."""
        return len(self.rows) > 40

    def classes(self) -> list[list[str]]:
        """Return each column's CSS classes, which mark it as holding names or numbers.

        The columns before the first numeric column hold names.
        """
        names = len(list(takewhile(lambda column: not column.numeric, self.columns)))
        return [
            ["benchparity-name"] * (index < names) + ["benchparity-number"] * column.numeric
            for index, column in enumerate(self.columns)
        ]


class Fields(NamedTuple):
    items: Sequence[tuple[str, Text]]
    of_machine: bool = False  # Facts about the machine, which a page's results often share.


class CodeBlock(NamedTuple):
    text: str
    language: str


class Download(NamedTuple):
    """Offers the figures and samples of `rows` as files to download."""

    rows: Sequence[Row]


class Fold(NamedTuple):
    """Shows one line, with details that a reader may open."""

    line: str
    blocks: Sequence["Block"]
    origin: str = ""  # Where a result came from. It precedes `line`, which then counts the caveats.

    @property
    def summary(self) -> str:
        return f"{self.origin} {self.line}".strip()


Block = (
    Paragraph | Heading | Bullets | Notice | Table | Fields | CodeBlock | Download | Fold | Chart
)


strong = partial(Styled, style="strong")
code = partial(Styled, style="code")
muted = partial(Styled, style="muted")
remark = partial(Styled, style="remark")  # Muted too, but long enough to need wrapping.


def unknown(block: NoReturn) -> TypeError:
    """Return the error for a renderer to raise if it meets a kind of block that it does not know.

    The parameter's type is `NoReturn`, so type checking fails until the renderer handles every
    kind.
    """
    return TypeError(f"no renderer knows {type(block).__name__}")


def table_of(columns: Iterable[tuple[Column, Sequence[Text]]]) -> Table:
    """Build a table from columns, leaving out those whose cells are all empty."""
    used = [(column, cells) for column, cells in columns if any(map(plain, cells))]
    rows = zip(*(cells for _, cells in used), strict=True)
    return Table([column for column, _ in used], list(rows))


def notice_of(title: str, sentences: Iterable[str], serious: bool = True) -> Iterator[Notice]:
    """Yield a notice that lists the sentences, or nothing if there are none."""
    if items := [[sentence] for sentence in sentences]:
        yield Notice(title, items, serious)


def downloaded(blocks: Iterable[Block]) -> list[Row]:
    """Return the rows of results that the `Download` blocks among `blocks` offer as files."""
    inner = (part for block in blocks if isinstance(block, Fold) for part in block.blocks)
    return [row for part in inner if isinstance(part, Download) for row in part.rows]


def separated(separator: str, texts: Iterable[Text]) -> list[str | Styled]:
    """Join the texts that are not empty, as `str.join` does for strings."""
    return [part for text in texts if plain(text) for part in (separator, *text)][1:]


def plain(text: Text) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in text)


class RepeatRemover:
    """Shortens each result on a page, by dropping notices and details that the result above shows.

    Call `shortened` on the page's results in order, from the top down.
    """

    def __init__(self) -> None:
        self._notices: list[Block] = []  # The notices of the result above.
        self._fold = Fold("", [])  # The latest fold on the page.

    def shortened(self, blocks: Sequence[Block]) -> list[Block]:
        short: list[Block] = []
        for block in blocks:
            if isinstance(block, Fold):
                short += self._without_repeats(block)
            elif block not in self._notices:
                short.append(block)
        self._notices = [block for block in blocks if isinstance(block, Notice) and block.once]
        return short

    def _without_repeats(self, fold: Fold) -> list[Block]:
        above, self._fold = self._fold, fold
        if fold.origin != above.origin:
            return [fold]
        if _content(fold) == _content(above):
            return [Paragraph(["The caveats above apply here too."], small=True)] * bool(fold.line)
        machines = [part for part in fold.blocks if isinstance(part, Fields) and part.of_machine]
        if not machines or not all(part in above.blocks for part in machines):
            return [fold]
        blocks = [block for block in fold.blocks if block not in machines]
        return [Fold(fold.line, blocks, "Measured as above.")]


def _content(fold: Fold) -> list[Block]:
    return [block for block in fold.blocks if not isinstance(block, Download)]
