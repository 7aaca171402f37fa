"""A variant's rows of a table, checked and read as the samples of each machine and case."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator

from ..declaration.keys import Variant
from ..model.caveats import Caveat
from ..model.masking import masked
from . import cell_values
from .amounts import AmountReader
from .cell_values import NO_VALUE
from .layout import ColumnLayout
from .pooling import pooling
from .sheets import LineError, Sheet
from .summaries import refuse_summaries
from .timings import Timings

_FAILED = re.compile(r"(?i)fail(ed|ure)?|error|crash(ed)?|time(d )?out|oom|aborted|skipped")
_OUT_OF_MEMORY = {"oom", "out of memory"}


def samples_of(
    sheet: Sheet, variant_rows: Sheet, layout: ColumnLayout, variant: Variant, others: list[int]
) -> Iterator[tuple[Sheet, Timings]]:
    """Yield the rows and timings of each machine and case. `others` are the unknown columns."""
    units = filter(cell_values.measure_named, variant_rows.words(layout.value))
    variant_rows = variant_rows.without(variant_rows.only(layout.value, units).lines)
    _refuse_other_rows(variant_rows, layout)
    refuse_summaries(variant_rows, layout, others)
    reader = AmountReader(sheet, variant_rows, layout, variant)
    title = masked(sheet.header[layout.value])
    no_unit = f"The column {title!r} states no unit, and is read as seconds."
    assumed = [Caveat("assumed-unit", no_unit)] if reader.assumes_seconds else []
    for machine, on_machine in _machines(variant_rows, layout.machine).items():
        for values, rows in layout.cases(on_machine).items():
            timings = _no_result(rows, layout) or _timings(rows, layout, reader, others)
            timings.machine, timings.case = machine, dict(zip(layout.by, values, strict=True))
            timings.caveats += assumed
            yield rows, timings


def _refuse_other_rows(rows: Sheet, layout: ColumnLayout) -> None:
    by = layout.by.values()
    for n in set(range(len(rows.header))) - {layout.variant, *layout.where.values()}:
        if n in (layout.machine, layout.block, *by):
            rows.refuse(n, operator.not_, f"has no {rows.header[n]}. Fill it in on every row.")
        may_be_oom = by and (layout.variant is None or n == layout.value)
        rows.refuse(
            n,
            _is_failure_but_oom if may_be_oom else _FAILED.fullmatch,
            "is marked '{}', so its time is not a sample. Delete it.",
        )


def _is_failure_but_oom(text: str) -> bool:
    return bool(_FAILED.fullmatch(text)) and text.lower() != "oom"


def _machines(rows: Sheet, column: int | None) -> dict[str, Sheet]:
    if column is None:
        return {"": rows} if rows.lines else {}
    spellings = defaultdict(list)  # A no-break space, or two spaces, must not make another machine.
    for text in dict.fromkeys(rows.texts(column)):
        spellings[" ".join(text.split())].append(text)
    return {name: rows.only(column, texts) for name, texts in spellings.items()}


def _no_result(rows: Sheet, layout: ColumnLayout) -> Timings | None:
    """Return skipped timings for a case whose cells hold no number, or else None."""
    if not layout.by or rows.texts(layout.value)[0][:1].isdigit():
        return None
    texts = set(map(cell_values.plain, rows.texts(layout.value)))
    if not texts <= NO_VALUE | _OUT_OF_MEMORY:
        return None
    if texts & _OUT_OF_MEMORY:
        return Timings(status="skipped", reason="it ran out of memory", out_of_memory=True)
    return Timings(status="skipped", reason="its file has no value for this case")


def _timings(rows: Sheet, layout: ColumnLayout, reader: AmountReader, others: list[int]) -> Timings:
    """Read the rows of one case on one machine."""
    if layout.by and layout.variant is None:
        rows = without_padding(rows, layout.value)
    values, unit = reader.read(rows)
    blocks, rounds = (_labels(rows, column) for column in (layout.block, layout.round))
    _refuse_repeats(rows, blocks, rounds)
    caveats = pooling(rows, values, others, layout)
    has_blocks = layout.block is not None
    return Timings(values, blocks, rounds, unit=unit, has_blocks=has_blocks, caveats=caveats)


def without_padding(rows: Sheet, column: int) -> Sheet:
    """Drop the rows that only pad `column`, which in a wide table may be short or have gaps."""
    texts, length = rows.texts(column), len(rows.lines)
    while length and cell_values.plain(texts[length - 1]) in NO_VALUE:
        length -= 1
    return rows.keeping(list(map(bool, texts[:length])))


def _refuse_repeats(rows: Sheet, blocks: list[str], rounds: list[str]) -> None:
    seen: dict[str, dict[str, int]] = defaultdict(dict)
    for line, block, round_ in zip(rows.lines, blocks, rounds, strict=False):
        if round_ and (first := seen[block].setdefault(round_, line)) != line:
            raise LineError(line, f"repeats the block and round of line {first}. Delete one.")


def _labels(rows: Sheet, column: int | None) -> list[str]:
    """Return each row's block or round as a label. A spreadsheet may write 1 as 01 or 1.0."""
    texts = [] if column is None else rows.texts(column)
    labels = {
        text: re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", cell_values.plain(text)) for text in set(texts)
    }
    return list(map(labels.__getitem__, texts))
