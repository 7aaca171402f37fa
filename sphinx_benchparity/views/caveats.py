"""Each caveat once, with the cases that it covers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..model.caveats import Caveat
from ..results.rows import Row
from .places import Places

_FIGURE = r"(?<![\w.-])[-+]?\d+(?:\.\d+)?%?(?![\w-]|\.\d)"  # Not part of a name, date or version.


class _Finding(NamedTuple):
    row: Row
    caveat: Caveat
    figures: list[str]


def gathered_caveats(rows: Sequence[Row], doubts: bool = False, advice: bool = True) -> list[str]:
    """The plain caveats, or the doubts. Those that differ only in their figures count as one."""
    measured = [row for row in rows if row.measured]
    # One metric's doubt may be harmless to another. It is told as a doubt alone.
    told_elsewhere = set() if doubts else {each.text for row in measured for each in row.doubts}
    figures = _figures_outside_labels(measured)
    alike: dict[tuple[str, ...], list[_Finding]] = {}
    for row in measured:
        for caveat in row.caveats:
            if caveat.is_doubt == doubts and caveat.text not in told_elsewhere:
                wording, found = _split(caveat.sentence, figures)
                alike.setdefault(wording, []).append(_Finding(row, caveat, found))
    places, texts = Places(measured), []
    for wording, findings in alike.items():
        where = places.covering([each.row for each in findings])
        text = _merged(wording, findings, places)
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
    return float(figure.removesuffix("%"))


def _merged(wording: Sequence[str], findings: Sequence[_Finding], places: Places) -> str:
    """One figure that varies becomes a range. Several ranges in a sentence could not be read."""
    columns = zip(*(each.figures for each in findings), strict=True)
    ordered = [sorted(dict.fromkeys(column), key=_size) for column in columns]
    if sum(len(column) > 1 for column in ordered) > 1:
        row, caveat, _ = findings[0]
        example = f", at {name}" if (name := places.name(row)) else ""
        return f"{caveat.sentence} (One example{example}. The figures vary.)"
    spans = [
        column[0] if len(column) == 1 else f"{column[0]} to {column[-1]}" for column in ordered
    ]
    return "".join(words + span for words, span in zip(wording, [*spans, ""], strict=True))
