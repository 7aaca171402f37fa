"""Merge repeated caveats, so that each is shown once with the cases that it applies to."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..model.caveats import Caveat
from ..model.text import listing
from ..results.rows import Row
from . import numbers
from .places import Places

# Not part of a name, date or version.
_FIGURE = r"(?<![\w.-])[-+]?\d+(?:\.\d+)?(?:%| [mµn]?s| [KMG]iB)?(?![\w-]|\.\d)"


class _Finding(NamedTuple):
    row: Row
    caveat: Caveat
    wording: tuple[str, ...]  # What stands around the figures.
    figures: list[str]


def sentence_of(caveat: Caveat) -> str:
    parts = [caveat.sentence] if isinstance(caveat.sentence, str) else caveat.sentence
    return "".join(part if isinstance(part, str) else numbers.amount(part) for part in parts)


def text_of(caveat: Caveat) -> str:
    """With its remedy."""
    return f"{sentence_of(caveat)} {caveat.remedy}".rstrip()


def gathered_caveats(rows: Sequence[Row], doubts: bool = False, advice: bool = True) -> list[str]:
    """The plain caveats, or the doubts. Those that differ only in their figures count as one."""
    measured = [row for row in rows if row.measured]
    # One metric's doubt may be harmless to another. It is told as a doubt alone.
    told_elsewhere = set() if doubts else {text_of(each) for row in measured for each in row.doubts}
    figures = _figures_outside_labels(measured)
    alike: dict[tuple[str, ...], list[_Finding]] = {}
    for row in measured:
        for caveat in row.caveats:
            if caveat.is_doubt == doubts and text_of(caveat) not in told_elsewhere:
                wording, found = _split(sentence_of(caveat), figures)
                key = (caveat.remedy,) if caveat.subject else wording
                alike.setdefault(key, []).append(_Finding(row, caveat, wording, found))
    places, texts = Places(measured), []
    for findings in alike.values():
        where = places.covering([each.row for each in findings])
        first = [each for each in findings if each.wording == findings[0].wording]
        text = _merged(first, places)
        if names := list(dict.fromkeys(each.caveat.subject for each in findings))[1:]:
            text += f" Likewise for {listing(names)}."
        text = f"{text} {findings[0].caveat.remedy}".rstrip() if advice else text
        texts.append(f"{where}: {text}" if where else text)
    return texts


def _figures_outside_labels(rows: Sequence[Row]) -> re.Pattern[str]:
    """Labels like "torch 2.1" and "torch 2.2" must not be taken for a range."""
    labels = {row.variant.label for row in rows} | {machine for r in rows if (machine := r.machine)}
    escaped = map(re.escape, sorted(filter(None, labels), key=len, reverse=True))
    return re.compile("|".join([*escaped, f"({_FIGURE})"]))


def _split(sentence: str, figures: re.Pattern[str]) -> tuple[tuple[str, ...], list[str]]:
    """The words around the figures, and the figures."""
    wording, found, start = [], [], 0
    for match in figures.finditer(sentence):
        if match[1]:
            wording.append(sentence[start : match.start()])
            found.append(match[1])
            start = match.end()
    return (*wording, sentence[start:]), found


def _size(figure: str) -> float:
    return float(figure.removesuffix("%").partition(" ")[0])


def _merged(findings: Sequence[_Finding], places: Places) -> str:
    """One figure that varies becomes a range. Several ranges in a sentence could not be read."""
    columns = zip(*(each.figures for each in findings), strict=True)
    ordered = [sorted(dict.fromkeys(column), key=_size) for column in columns]
    units = ({figure.partition(" ")[2] for figure in column} for column in ordered)
    if sum(len(column) > 1 for column in ordered) > 1 or any(len(each) > 1 for each in units):
        row, caveat, *_ = findings[0]
        example = f", at {name}" if (name := places.name(row)) else ""
        return f"{sentence_of(caveat)} (One example{example}. The figures vary.)"
    spans = [f"{column[0]} to {column[-1]}" if column[1:] else column[0] for column in ordered]
    pieces = zip(findings[0].wording, [*spans, ""], strict=True)
    return "".join(words + span for words, span in pieces)
