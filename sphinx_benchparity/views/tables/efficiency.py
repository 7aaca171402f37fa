"""The table of speed-up over ranks."""

from collections.abc import Iterator, Sequence

from ...model.text import joined
from ...results.rows import Row, case_of, machine_of, varies
from ...results.scaling import scalings
from ..document import Block, Column, Paragraph, Table, Text
from .cells import estimate_text, times_text

_METHOD = (
    "Speed-up is a trial's time on the fewest ranks over its time on more, and efficiency is that "
    "per rank added. Both assume that a trial does the same total work on any number of ranks. "
    "Cases are not interleaved, so a change in the machine's speed between them would look like "
    "scaling. The interval is Welch's, over blocks."
)


def scaling(rows: Sequence[Row]) -> Iterator[Block]:
    lines: list[list[Text]] = []
    for row, fewest, speed_up, share in scalings(rows):
        machine = machine_of(row) if varies(rows, machine_of) else ""
        texts = f"{share.value:.0%}", f"{share.low:.0%}", f"{share.high:.0%}"
        name = joined(row.variant.label, case_of(row, without="ranks"), machine)
        ranks = f"{fewest} to {row.values['ranks']}"
        lines.append([[name], [ranks], times_text(speed_up), estimate_text(texts, share)])
    if lines:
        numeric = (Column(title, numeric=True) for title in ("Ranks", "Speed-up", "Efficiency"))
        yield Table([Column("Variant"), *numeric], lines)
        yield Paragraph([_METHOD], small=True)
