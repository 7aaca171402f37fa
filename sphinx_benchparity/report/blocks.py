"""The parts of a report. They hold plain text, which each renderer escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .charts import Chart

Style = Literal["strong", "code", "muted", "remark", "good", "bad", "doubtful"]


@dataclass(frozen=True)
class Styled:
    text: str
    style: Style


Text = Sequence[str | Styled]


@dataclass(frozen=True)
class Paragraph:
    text: Text
    small: bool = False


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Notice:
    title: str
    items: Sequence[Text]
    serious: bool = True


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Text]]


@dataclass(frozen=True)
class Fields:
    items: Sequence[tuple[str, Text]]


@dataclass(frozen=True)
class Code:
    text: str
    language: str


@dataclass(frozen=True)
class Download:
    label: str
    filename: str
    content: str


Block = Paragraph | Heading | Bullets | Notice | Table | Fields | Code | Download | Chart


def strong(text: str) -> Styled:
    return Styled(text, "strong")


def code(text: str) -> Styled:
    return Styled(text, "code")


def muted(text: str) -> Styled:
    return Styled(text, "muted")


def remark(text: str) -> Styled:
    """Muted too, but long enough to need wrapping."""
    return Styled(text, "remark")


def plain(text: Text) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in text)


def sentence(text: str) -> str:
    return capitalized(text) + ("" if text.endswith((".", "?")) else ".")


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def listing(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
