"""CSV and TSV: long, with columns `variant` and `time`, or wide, with a column per variant."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from ..declaration.keys import Variant
from ..model.caveats import Caveat
from ..model.errors import UserError
from ..model.masking import masked
from . import cell_values, sheets
from .layout import ColumnLayout, column_for, has_column, long_names
from .pooling import labels_of, other_jobs, shared_labels
from .samples import samples_of, without_padding
from .sheets import Cells, LineError, Sheet
from .summaries import AGGREGATE
from .timings import Timings, absent

TOOL = "CSV"
_MOST_TYPOS = 5


def read(text: str, variant: Variant, rivals: Sequence[str]) -> list[Timings]:
    """Return the timings of each machine and case. `rivals` are the names of all the variants."""
    name = variant.entry or variant.name
    if sheet := sheets.find(text, partial(_is_long_header, variant)):
        return _long(sheet, variant, name, rivals) or [Timings()]
    is_long = bool(variant.columns.keys() & {"variant", "value"})
    if not is_long and (sheet := sheets.find(text, partial(_is_wide_header, name))):
        return _wide(sheet, variant, name, rivals) or [Timings()]
    if sheet := sheets.find(text, lambda _, below: any(map(cell_values.looks_numeric, below))):
        raise _wrong_columns(sheet, variant, name)
    raise UserError(
        "holds no timings that we recognise. We read CSV, TSV, and the JSON of pytest-benchmark, "
        "pyperf, hyperfine, Google Benchmark and asv."
    )


def _wrong_columns(sheet: Sheet, variant: Variant, name: str) -> UserError:
    for title in variant.columns.values():
        column_for(sheet, title, "columns")
    who, value = long_names(variant)
    for column, title in enumerate(sheet.header):
        if cell_values.name_key(name) in map(cell_values.name_key, set(sheet.texts(column))):
            return sheet.error(
                f"has {name!r} in the column {title!r}, and no columns {who!r} and {value!r}. "
                f'Give the variant columns = {{ variant = "{title}", value = "..." }}, '
                "with the column that holds the figures as the value."
            )
    if variant.columns.keys() & {"variant", "value"}:
        return sheet.error(f"has no columns {who!r} and {value!r}. Name both in columns.")
    error = absent(name, filter(None, sheet.header))
    return sheet.error(f"{error} Or name two columns 'variant' and 'time'.")


def _is_long_header(variant: Variant, row: Cells, _below: Cells) -> bool:
    return all(has_column(row, name) for name in long_names(variant))


def _is_wide_header(name: str, row: Cells, below: Cells) -> bool:
    named = [n for n, text in enumerate(row) if has_column([text], name)]
    if not named or not any(
        cell_values.looks_numeric(t) or cell_values.unit_named(t) or cell_values.rate_in(t)
        for t in below
    ):
        return False
    # A row of data may hold the name too, but beside numbers and above another name.
    under = "".join(below[named[0] : named[0] + 1])
    is_value = (
        cell_values.looks_numeric(under)
        or cell_values.unit_named(under)
        or cell_values.plain(under) in cell_values.NO_VALUE
    )
    return bool(is_value) or not any(map(cell_values.looks_numeric, row))


def _long(sheet: Sheet, variant: Variant, name: str, rivals: Sequence[str]) -> list[Timings]:
    layout = ColumnLayout(sheet, variant, *reversed(long_names(variant)))
    _check_long(sheet, layout, variant)
    spellings = {text: cell_values.name_key(text) for text in sheet.distinct(layout.variant)}

    def rows_of(keys: set[str]) -> Sheet:
        return sheet.only(layout.variant, (text for text in spellings if spellings[text] in keys))

    named = rows_of({cell_values.name_key(name)})
    if not named.lines:
        raise absent(name, filter(None, spellings))
    picked, others = layout.picked(named, needed_by=name), _unknown_columns(sheet, layout)
    rival_keys = set(map(cell_values.name_key, rivals)) - {cell_values.name_key(name)}
    rival_rows = rows_of(rival_keys if others else set())
    shared = shared_labels(named, rival_rows, others) if layout.by else set()
    rival_cases = layout.cases(layout.picked(rival_rows))
    similar = list(_similar_names(layout.picked(sheet), layout, name, len(picked.lines), rivals))
    found = []
    for rows, timings in samples_of(sheet, picked, layout, variant, others):
        timings.labels = labels_of(rows if layout.by else picked, others)
        if beside := rival_cases.get(tuple(timings.case.values())):
            timings.caveats += other_jobs(timings.labels, labels_of(beside, others), shared, name)
        timings.caveats += similar
        found.append(timings)
    return found


def _check_long(sheet: Sheet, layout: ColumnLayout, variant: Variant) -> None:
    for line, row in sheet.rows(layout.value, sheet.words(layout.value)):
        if _is_long_header(variant, row, []):
            differs = f"is a header that differs from line {sheet.header_line}."
            raise LineError(line, f"{differs} Give each table a file of its own.")
    for line, row in sheet.rows(layout.variant, filter(operator.not_, sheet.words(layout.variant))):
        if cell_values.looks_numeric(row[layout.value]) and not any(map(AGGREGATE.fullmatch, row)):
            raise LineError(line, "has a time but no variant. Fill it in, or delete the row.")


def _similar_names(
    sheet: Sheet, layout: ColumnLayout, name: str, count: int, rivals: Sequence[str]
) -> Iterator[Caveat]:
    """Yield a caveat for each rare name that resembles `name`, and so may be a typo.

    A table with many undeclared names gets no such caveat.
    """
    texts, key = sheet.texts(layout.variant), cell_values.name_key(name)
    declared = set(map(cell_values.name_key, rivals))
    all_counts = sheet.distinct(layout.variant).items()
    counts = [(text, n) for text, n in all_counts if cell_values.name_key(text) not in declared]
    if len(counts) > _MOST_TYPOS:
        return
    rare = {cell_values.name_key(text): text for text, n in counts if n <= count / 2}
    alike = (other for other in rare if key in other or get_close_matches(key, [other]))
    for text in itertools.islice((rare[other] for other in alike if other != key), 3):
        sentence = f"Line {sheet.lines[texts.index(text)]} names {masked(text)!r:.60}"
        sentence += f", so it does not count for {name!r}."
        yield Caveat("imported", sentence, "If that is a typo, correct it.")


def _wide(sheet: Sheet, variant: Variant, name: str, rivals: Sequence[str]) -> list[Timings]:
    layout = ColumnLayout(sheet, variant, name)
    rows = layout.picked(sheet, needed_by=name)
    if layout.by:  # A row with neither a value nor a case is a remark.
        keys = (rows.texts(column) for column in (layout.value, *layout.by.values()))
        rows = rows.keeping(list(map(any, zip(*keys, strict=True))))
        rows = rows.without(_footnotes(rows))
    else:
        rows = without_padding(rows, layout.value)
    rival_columns = set(map(sheet.column, rivals))
    others = [column for column in _unknown_columns(sheet, layout) if column not in rival_columns]
    return [timings for _, timings in samples_of(sheet, rows, layout, variant, others)]


def _footnotes(rows: Sheet) -> set[int]:
    """Return the lines of rows whose only cell is a text in a first column of numbers."""
    if len(rows.words(0)) == len(rows.distinct(0)):
        return set()
    words = itertools.filterfalse(cell_values.looks_numeric, rows.words(0))
    return {line for line, row in rows.rows(0, words) if not any(row[1:])}


def _unknown_columns(sheet: Sheet, layout: ColumnLayout) -> list[int]:
    # A column of `where` may be given several values, and then still tells jobs apart.
    known = {layout.value, layout.unit, layout.variant, layout.machine, layout.block, layout.round}
    return [n for n in range(len(sheet.header)) if n not in {*known, *layout.by.values()}]
