"""Put caveats into words, stating each only once, with the cases that it applies to."""

from collections.abc import Hashable, Sequence

from ..model.caveats import Amount, Caveat
from ..model.text import capitalized, joined, listing
from ..results.rows import Row, grouped
from . import numbers
from .places import Places


def sentence_of(caveat: Caveat) -> str:
    return "".join(p if isinstance(p, str) else numbers.amount(p) for p in _parts(caveat))


def text_of(caveat: Caveat) -> str:
    """Return the caveat's sentence with its remedy."""
    return f"{sentence_of(caveat)} {caveat.remedy}".rstrip()


def gathered_caveats(rows: Sequence[Row], doubts: bool = False, advice: bool = True) -> list[str]:
    """Return a text for each distinct caveat of the rows, which says where the caveat applies.

    With `doubts`, return only the doubts, and otherwise only the other caveats. With `advice`, add
    the remedies. Of caveats that differ only in an amount, state the largest.
    """
    measured = [row for row in rows if row.measured]
    # A doubt for one metric may be a plain caveat for another. Show it only as a doubt.
    as_doubts = set() if doubts else {c.sentence for row in measured for c in row.doubts}
    found = [
        (row, caveat)
        for row in measured
        for caveat in row.caveats
        if caveat.is_doubt == doubts and caveat.sentence not in as_doubts
    ]
    places, texts = Places(measured), []
    for alike in grouped(found, lambda finding: _gist(finding[1])).values():
        row, largest = max(alike, key=lambda finding: _size(finding[1]))
        affected, text = [row for row, _ in alike], sentence_of(largest)
        where = places.where(affected)
        is_uneven = any(sentence_of(c) != text for _, c in alike if c.subject == largest.subject)
        if is_uneven and (at := places.of(row)) != where:
            where = joined(places.share(affected), f"for example {at}")
        if others := list({c.subject: None for _, c in alike if c.subject != largest.subject}):
            text += f" Likewise for {listing(others)}."
        text = f"{text} {largest.remedy}".rstrip() if advice else text
        texts.append(f"{capitalized(where)}: {text}" if where else text)
    return texts


def _parts(caveat: Caveat) -> Sequence[str | Amount]:
    return [caveat.sentence] if isinstance(caveat.sentence, str) else caveat.sentence


def _gist(caveat: Caveat) -> Hashable:
    """Return a key for grouping the caveats that are alike enough to share one sentence."""
    words = tuple(part for part in _parts(caveat) if isinstance(part, str))
    return caveat.kind, caveat.remedy if caveat.subject else words


def _size(caveat: Caveat) -> float:
    return next((abs(part.value) for part in _parts(caveat) if isinstance(part, Amount)), 0)
