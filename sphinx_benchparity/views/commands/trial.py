"""Word what `benchparity run` prints after one trial of each variant."""

from collections.abc import Iterator, Sequence

from ...model.metrics import BUILT_IN, RELATIVE_ERROR
from ...model.text import joined, listing
from ...results.rows import Row, case_of
from .. import numbers
from ..caveat_texts import text_of
from ..document import Block, Column, Heading, Paragraph, Styled, Text, muted, notice_of, table_of

_ABOUT_STATISTICS = {"few-samples", "hidden-cost"}


def trial_blocks(rows: Sequence[Row]) -> Iterator[Block]:
    yield Heading(joined(rows[0].benchmark.title, case_of(rows[0])))
    times = ("" if row.median is None else numbers.quantity(row.median, "s") for row in rows)
    columns: dict[Column, list[Text]] = {
        Column("Variant"): [[row.variant.label] if rows[1:] else [] for row in rows],
        Column("Time", numeric=True): [[time] for time in times],
        Column("Counts"): [[_counts(row)] for row in rows],
        Column("Metrics"): [[_own_metrics(row)] for row in rows],
        Column("Outputs"): list(map(_outputs, rows)),
    }
    yield table_of(columns.items())
    needless = _ABOUT_STATISTICS | ({"too-short"} if rows[0].variant.function else set())
    caveats = (caveat for row in rows for caveat in row.caveats if caveat.kind not in needless)
    yield from notice_of("Caveats", dict.fromkeys(map(text_of, caveats)), serious=False)
    text = "This was one trial with no warm-up. To measure it, run: benchparity cache refresh"
    yield Paragraph([f"{text} {rows[0].benchmark.name}"], small=True)


def _counts(row: Row) -> str:
    samples = (s for s in (row.case.timing if row.case else ()) if s.variant == row.variant.name)
    return ", ".join(f"{name}={count:.15g}" for s in samples for name, count in s.counts.items())


def _own_metrics(row: Row) -> str:
    known = row.result.data.own_metrics if row.result.data else {}
    samples = (s for s in (row.case.timing if row.case else ()) if s.variant == row.variant.name)
    values = (item for sample in samples for item in sample.values.items() if item[0] in known)
    return joined(*(f"{name}={numbers.quantity(x, known[name].unit)}" for name, x in values))


def _outputs(row: Row) -> Text:
    assert row.run
    if row.run.status != "measured":
        status = Styled(row.run.status, "bad" if row.run.status == "failed" else "doubtful")
        return [status, f": {row.run.reason}"]
    if row.is_baseline:
        return [] if row.benchmark.has_one_variant else [muted("baseline")]
    errors = ", ".join(
        f"{BUILT_IN[name].title} {numbers.error(size, name == RELATIVE_ERROR)}"
        for name, size in row.run.errors.items()
        if size or row.outputs == "reported"
    )
    if row.outputs == "mismatch":
        reason = f": {row.run.outputs_reason}. {row.run.outputs_remedy}".rstrip()
        return [Styled("differ", "bad"), reason, muted(f" ({errors})" if errors else "")]
    if row.outputs == "reported":
        return [f"{errors}. {row.run.outputs_remedy}".rstrip()]
    if row.outputs == "match":
        return [
            Styled("match", "good"),
            muted(f" ({listing(row.run.compared)})") if row.run.compared else "",
            muted(f": {errors}" if errors else ""),
        ]
    return [muted(row.outputs or "unchecked")]
