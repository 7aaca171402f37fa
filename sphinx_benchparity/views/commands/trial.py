"""What `benchparity run` prints after one trial of each variant."""

from collections.abc import Iterator, Sequence

from ...model.metrics import BUILT_IN, RELATIVE_ERROR
from ...model.text import joined, listing
from ...results.rows import Row, case_of
from .. import numbers
from ..caveats import text_of
from ..document import Block, Column, Heading, Notice, Paragraph, Styled, Table, Text, muted

_ABOUT_STATISTICS = {
    "few-blocks",
    "occasional-cost",
    "busy-machine",
    "kernel-time",
}


def trial_blocks(rows: Sequence[Row]) -> Iterator[Block]:
    yield Heading(joined(rows[0].benchmark.title, case_of(rows[0])))
    columns = [Column("Variant"), Column("Time", numeric=True), Column("Counts"), Column("Outputs")]
    yield Table(
        columns,
        [[[row.variant.label], [_time(row)], [_counts(row)], _outputs(row)] for row in rows],
    )
    found = (each for row in rows for each in row.caveats if each.kind not in _ABOUT_STATISTICS)
    if texts := dict.fromkeys(map(text_of, found)):
        yield Notice("Caveats", [[text] for text in texts], serious=False)
    yield Paragraph(
        ["One trial with no warm-up is not a measurement, and nothing was stored."], small=True
    )


def _time(row: Row) -> str:
    return "" if row.median is None else numbers.quantity(row.median, "s")


def _counts(row: Row) -> str:
    own = (s for s in (row.case.timing if row.case else ()) if s.variant == row.variant.name)
    return joined(
        *(f"{name}={count:.15g}" for sample in own for name, count in sample.counts.items())
    )


def _outputs(row: Row) -> Text:
    assert row.run
    if row.run.status != "measured":
        return [
            Styled(row.run.status, "bad" if row.run.status == "failed" else "doubtful"),
            f": {row.run.reason}",
        ]
    if row.is_baseline:
        return [] if row.benchmark.has_one_variant else [muted("baseline")]
    errors = joined(
        *(
            f"{BUILT_IN[name].title} {numbers.error(size, name == RELATIVE_ERROR)}"
            for name, size in row.run.errors.items()
            if size or row.outputs == "reported"
        )
    )
    if row.outputs == "mismatch":
        told = f": {row.run.outputs_reason}. {row.run.outputs_remedy}".rstrip()
        return [Styled("differ", "bad"), told, muted(f" ({errors})" if errors else "")]
    if row.outputs == "reported":
        return [f"{errors}. {row.run.outputs_remedy}".rstrip()]
    if row.outputs == "match":
        return [
            Styled("match", "good"),
            muted(f" ({listing(row.run.compared)})") if row.run.compared else "",
            muted(f": {errors}" if errors else ""),
        ]
    return [muted(row.outputs or "unchecked")]
