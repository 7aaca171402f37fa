"""Build the table of how a job scales over ranks."""

from collections.abc import Iterator, Sequence

from ...model.metrics import BUILT_IN
from ...model.text import joined
from ...results.rows import Row, case_of, machine_of, varies
from ...results.scaling import scalings
from ..document import Block, Column, Paragraph, Table, Text
from ..wording import in_words
from .cells import estimate_text, with_interval

_METHOD = (
    "An efficiency of 100% means that twice the ranks take half the time for the same total work. "
    "Cases do not take turns, so a change in the machine's speed between them looks like scaling."
)


def scaling(rows: Sequence[Row]) -> Iterator[Block]:
    lines: list[list[Text]] = []
    for row, fewest, change, share in scalings(rows):
        name = joined(row.variant.label, case_of(row, without="ranks"))
        name = joined(name, machine_of(row) * varies(rows, machine_of))
        words, ranks = in_words(change, BUILT_IN["time"]), f"{fewest} to {row.values['ranks']}"
        percents = f"{share.value:.0%}", f"{share.low:.0%}", f"{share.high:.0%}"
        figures = with_interval(words.how, words.ends), estimate_text(percents, share)
        lines.append([[name], [ranks], *figures])
    if lines:
        numeric = (Column(title, numeric=True) for title in ("Ranks", "Change", "Efficiency"))
        yield Table([Column("Variant"), *numeric], lines)
        yield Paragraph([_METHOD], small=True)
