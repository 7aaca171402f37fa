"""Read timings from CSV and TSV tables.

A "long" table has a row for each sample, with the columns `variant` and `time`. A "wide" table has
a column for each variant.
"""

import itertools
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from ..declaration.keys import Variant
from ..model.caveats import Caveat
from ..model.errors import UserError
from ..model.masking import masked
from . import cell_values, row_checks, sheets
from .amounts import AmountReader
from .cell_values import NO_VALUE, looks_numeric, mentions_a_unit, name_key, plain, unit_named
from .layout import ColumnLayout, column_for, has_column, long_titles
from .row_checks import AGGREGATE, labels_of, other_jobs
from .sheets import Cells, LineError, Sheet
from .timings import Timings, absent

_MOST_TYPOS = 5
_FAILED = re.compile(r"(?i)fail(ed|ure)?|error|crash(ed)?|time(d )?out|oom|aborted|skipped")
_OUT_OF_MEMORY = {"oom", "out of memory"}


def read(text: str, variant: Variant, rivals: Sequence[str]) -> list[Timings]:
    """Read one variant's timings from a CSV or TSV text, as a `Timings` per machine and case.

    `rivals` holds the names of all the benchmark's variants, including this variant.
    """
    name, titles = variant.name_in_file, long_titles(variant)
    if sheet := sheets.find(text, lambda row, _below: _is_long_header(row, variant)):
        return list(_long(ColumnLayout(sheet, variant, titles), rivals))
    is_long = bool(variant.columns.keys() & titles.keys())
    if not is_long and (sheet := sheets.find(text, partial(_is_wide_header, name))):
        return _wide(ColumnLayout(sheet, variant, {"value": name}, rivals))
    if not (sheet := sheets.find(text, lambda _row, below: any(map(looks_numeric, below)))):
        raise UserError(
            "holds no timings that we recognise. We read CSV, TSV, and the JSON of "
            "pytest-benchmark, pyperf, hyperfine, Google Benchmark and asv."
        )
    for title in variant.columns.values():
        column_for(sheet, title, "columns")  # This raises if the table lacks it.
    lacking = f"no columns {titles['variant']!r} and {titles['value']!r}"
    for column, title in enumerate(sheet.header):
        if name_key(name) in map(name_key, sheet.distinct(column)):
            raise sheet.error(
                f"has {name!r} in the column {title!r}, and {lacking}. "
                f'Give the variant columns = {{ variant = "{title}", value = "..." }}, '
                "with the column that holds the figures as the value."
            )
    if is_long:
        raise sheet.error(f"has {lacking}. Name both in columns.")
    error = absent(name, filter(None, sheet.header))
    raise sheet.error(f"{error} Or name two columns 'variant' and 'time'.")


def _is_long_header(row: Cells, variant: Variant) -> bool:
    return all(has_column(row, title) for title in long_titles(variant).values())


def _is_wide_header(name: str, row: Cells, below: Cells) -> bool:
    named = [n for n, text in enumerate(row) if has_column([text], name)]
    if not named or not any(looks_numeric(text) or mentions_a_unit(text) for text in below):
        return False
    # A row of data may hold the name too, but beside numbers and above another name.
    under = "".join(below[named[0] : named[0] + 1])
    is_value = looks_numeric(under) or unit_named(under) or plain(under) in NO_VALUE
    return bool(is_value) or not any(map(looks_numeric, row))


def _long(layout: ColumnLayout, rivals: Sequence[str]) -> Iterator[Timings]:
    _check_long(layout)
    sheet, name = layout.sheet, layout.declared.name_in_file
    spellings = {text: name_key(text) for text in sheet.distinct(layout.variant)}

    def rows_of(keys: set[str]) -> Sheet:
        return sheet.only(layout.variant, (text for text in spellings if spellings[text] in keys))

    named = rows_of({name_key(name)})
    if not named.lines:
        raise absent(name, filter(None, spellings))
    picked, others = layout.picked(named, needed_by=name), layout.others
    rival_rows = rows_of(set(map(name_key, rivals)) - {name_key(name)} if others else set())
    shared = row_checks.shared_labels(named, rival_rows, others) if layout.by else set()
    rival_cases = layout.cases(layout.picked(rival_rows))
    typos = list(_likely_typos(layout, len(picked.lines), rivals))
    for rows, timings in _samples(picked, layout):
        timings.labels = labels_of(rows if layout.by else picked, others)
        if beside := rival_cases.get(tuple(timings.case.values())):
            timings.caveats += other_jobs(timings.labels, labels_of(beside, others), shared, name)
        timings.caveats += typos
        yield timings


def _check_long(layout: ColumnLayout) -> None:
    sheet = layout.sheet
    for line, row in sheet.rows(layout.value, sheet.words(layout.value)):
        if _is_long_header(row, layout.declared):
            differs = f"is a header that differs from line {sheet.header_line}."
            raise LineError(line, f"{differs} Give each table a file of its own.")
    for line, row in sheet.rows(layout.variant, filter(operator.not_, sheet.words(layout.variant))):
        if looks_numeric(row[layout.value]) and not any(map(AGGREGATE.fullmatch, row)):
            raise LineError(line, "has a time but no variant. Fill it in, or delete the row.")


def _likely_typos(layout: ColumnLayout, own_rows: int, rivals: Sequence[str]) -> Iterator[Caveat]:
    """Yield a caveat for each name in the table that may be a misspelling of the variant's name.

    Such a name is undeclared, is similar to the variant's, and has at most half as many rows. A
    table with many undeclared names gets no such caveat.
    """
    sheet, name = layout.picked(layout.sheet), layout.declared.name_in_file
    key, declared = name_key(name), set(map(name_key, rivals))
    counts = sheet.distinct(layout.variant)
    undeclared = [text for text in counts if name_key(text) not in declared]
    if len(undeclared) > _MOST_TYPOS:
        return
    rare = {name_key(text): text for text in undeclared if counts[text] <= own_rows / 2}
    alike = (other for other in rare if key in other or get_close_matches(key, [other]))
    for text in itertools.islice((rare[other] for other in alike if other != key), 3):
        sentence = f"Line {sheet.line_of(layout.variant, text)} names {masked(text)!r:.60}"
        sentence += f", so it does not count for {name!r}."
        yield Caveat("imported", sentence, "If that is a typo, correct it.")


def _wide(layout: ColumnLayout) -> list[Timings]:
    rows = layout.picked(layout.sheet, needed_by=layout.declared.name_in_file)
    if layout.by:  # A row with neither a value nor a case is a remark.
        keys = (rows.texts(column) for column in (layout.value, *layout.by.values()))
        rows = rows.keeping(list(map(any, zip(*keys, strict=True))))
        rows = rows.without(_footnotes(rows))
    else:
        rows = _without_padding(rows, layout.value)
    return [timings for _, timings in _samples(rows, layout)]


def _footnotes(rows: Sheet) -> set[int]:
    """Return the line numbers of a table's footnotes.

    A footnote is a row that has only text in its first cell, in a table whose first column
    otherwise holds numbers.
    """
    if len(rows.words(0)) == len(rows.distinct(0)):
        return set()
    words = itertools.filterfalse(looks_numeric, rows.words(0))
    return {line for line, row in rows.rows(0, words) if not any(row[1:])}


def _without_padding(rows: Sheet, column: int) -> Sheet:
    """Drop the rows in which `column` is empty, and any final rows in which it is like "n/a".

    In a wide table, one variant's column may have fewer values than the other columns.
    """
    texts, length = rows.texts(column), len(rows.lines)
    while length and plain(texts[length - 1]) in NO_VALUE:
        length -= 1
    return rows.keeping(list(map(bool, texts[:length])))


def _samples(variant_rows: Sheet, layout: ColumnLayout) -> Iterator[tuple[Sheet, Timings]]:
    """Check a variant's rows, and yield the rows and the timings for each machine and case."""
    units = filter(cell_values.measure_named, variant_rows.words(layout.value))
    variant_rows = variant_rows.without(variant_rows.only(layout.value, units).lines)
    _refuse_gaps_and_failures(variant_rows, layout)
    row_checks.refuse_summaries(variant_rows, layout)
    reader = AmountReader(variant_rows, layout)
    for machine, on_machine in _by_machine(variant_rows, layout.machine).items():
        for values, rows in layout.cases(on_machine).items():
            timings = _no_result(rows, layout) or _timings(rows, layout, reader)
            timings.machine, timings.case = machine, dict(zip(layout.by, values, strict=True))
            timings.caveats += reader.caveats
            yield rows, timings


def _refuse_gaps_and_failures(rows: Sheet, layout: ColumnLayout) -> None:
    for n in layout.unfiltered:
        if n in (layout.machine, layout.block, *layout.by.values()):
            rows.refuse(n, operator.not_, f"has no {rows.header[n]}. Fill it in on every row.")
        may_be_oom = layout.by and (layout.variant is None or n == layout.value)
        is_failure = _is_failure_but_oom if may_be_oom else _FAILED.fullmatch
        rows.refuse(n, is_failure, "is marked '{}', so its time is not a sample. Delete it.")


def _is_failure_but_oom(text: str) -> bool:
    return bool(_FAILED.fullmatch(text)) and text.lower() != "oom"


def _by_machine(rows: Sheet, column: int | None) -> dict[str, Sheet]:
    if column is None:
        return {"": rows} if rows.lines else {}
    spellings = defaultdict(list)  # A no-break space, or two spaces, must not make another machine.
    for text in rows.distinct(column):
        spellings[" ".join(text.split())].append(text)
    return {name: rows.only(column, texts) for name, texts in spellings.items()}


def _no_result(rows: Sheet, layout: ColumnLayout) -> Timings | None:
    """Return `Timings` marked as skipped, if a case's cells all say something like "n/a" or "OOM".

    Return None if any cell says something else, or if the table is not split into cases.
    """
    if not layout.by or rows.texts(layout.value)[0][:1].isdigit():
        return None
    texts = set(map(plain, rows.texts(layout.value)))
    if not texts <= NO_VALUE | _OUT_OF_MEMORY:
        return None
    if texts & _OUT_OF_MEMORY:
        return Timings(status="skipped", reason="it ran out of memory", out_of_memory=True)
    return Timings(status="skipped", reason="its file has no value for this case")


def _timings(rows: Sheet, layout: ColumnLayout, reader: AmountReader) -> Timings:
    """Read the rows of one case on one machine."""
    if layout.by and layout.variant is None:
        rows = _without_padding(rows, layout.value)
    values, unit = reader.read(rows)
    blocks, rounds = _labels(rows, layout.block), _labels(rows, layout.round)
    seen: dict[str, dict[str, int]] = defaultdict(dict)
    for line, block, round_ in zip(rows.lines, blocks, rounds, strict=False):
        if round_ and (first := seen[block].setdefault(round_, line)) != line:
            raise LineError(line, f"repeats the block and round of line {first}. Delete one.")
    caveats = list(row_checks.pooling(rows, values, layout))
    return Timings(values, blocks, rounds, unit=unit, has_blocks=bool(blocks), caveats=caveats)


def _labels(rows: Sheet, column: int | None) -> list[str]:
    """Return the label of each row's block or round from `column`, or [] if `column` is None.

    The labels 01 and 1.0 become 1, since a spreadsheet may write one number in several ways.
    """
    texts = [] if column is None else rows.texts(column)
    labels = {text: re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", plain(text)) for text in set(texts)}
    return list(map(labels.__getitem__, texts))
