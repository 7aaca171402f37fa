"""CSV and TSV: long, with columns `variant` and `time`, or wide, with a column per variant."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from ..model.declaration import Variant
from ..model.errors import UserError
from ..model.units import in_base_unit
from . import cells, sheets
from .sheets import Line, LineError, Sheet
from .timings import Timings, Value, absent

TOOL = "CSV"

_LAYOUT = ("block", "round", "machine")
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_AGGREGATE = re.compile(r"(grand |sub)?(total|sum|mean|average|avg|median|std|stdev|min|max)s?:?")


def read(text: str, variant: Variant) -> list[Timings]:
    """One for each machine."""
    name = variant.entry or variant.name
    if sheet := sheets.find(text, _is_long_header):
        return _long(sheet, variant, name)
    if sheet := sheets.find(text, lambda line, following: _heads(name, line, following)):
        return _wide(sheet, variant, name)
    if sheet := sheets.find(
        text, lambda _, following: any(map(cells.looks_numeric, following.cells))
    ):
        error = absent(name, filter(None, map(str.strip, sheet.header.cells)))
        raise LineError(sheet.header.number, f"{error} Or name two columns 'variant' and 'time'.")
    raise UserError(
        "holds no timings that we recognise. We read CSV, TSV, and the JSON of pytest-benchmark, "
        "pyperf, hyperfine, Google Benchmark and asv."
    )


def _is_long_header(line: Line, _: Line) -> bool:
    return {"variant", "time"} <= {cells.split_header(text)[0] for text in line.cells}


def _heads(name: str, line: Line, following: Line) -> bool:
    key = cells.name_key(name)
    named = any(key in (cells.name_key(text), cells.split_header(text)[0]) for text in line.cells)
    return named and any(cells.looks_numeric(t) or cells.unit_named(t) for t in following.cells)


def _long(sheet: Sheet, variant: Variant, name: str) -> list[Timings]:
    who, column = sheet.column("variant"), sheet.column("time")
    assert column is not None
    for row in sheet.rows:
        if _is_long_header(row, row):
            raise LineError(
                row.number,
                f"is a header that differs from line {sheet.header.number}. "
                "Give each table a file of its own.",
            )
        labelled = any(_AGGREGATE.fullmatch(cells.plain(text)) for text in row.cells)
        if not row.cell(who) and cells.looks_numeric(row.cell(column)) and not labelled:
            raise LineError(row.number, "has a time but no variant. Fill it in, or delete the row.")
    rows = [row for row in sheet.rows if cells.name_key(row.cell(who)) == cells.name_key(name)]
    if not rows:
        raise absent(name, dict.fromkeys(filter(None, (row.cell(who) for row in sheet.rows))))
    found = _timings(sheet, rows, column, [column], variant)
    doubts = [*_pooled(sheet, rows), *_strays(sheet, name, len(rows))]
    for timings in found:
        timings.doubts += doubts
    return found


def _pooled(sheet: Sheet, rows: list[Line]) -> Iterator[str]:
    known = {sheet.unit_column, *map(sheet.column, ("variant", "time", *_LAYOUT))}
    for other in (column for column in range(len(sheet.header.cells)) if column not in known):
        # An index or a timestamp differs in every row. A few repeated values mean groups.
        if 1 < len({row.cell(other) for row in rows}) <= len(rows) / 2:
            yield (
                f"Rows that differ in the column {sheet.header.cell(other)!r} are pooled. "
                "If they are different jobs, give each a file of its own."
            )


def _strays(sheet: Sheet, name: str, count: int) -> Iterator[str]:
    """A rare name that resembles this one is more likely a slip than another variant."""
    who, key = sheet.column("variant"), cells.name_key(name)
    lines = defaultdict(list)
    for row in sheet.rows:
        lines[cells.name_key(row.cell(who))].append(row)
    rare = (other for other, rows in lines.items() if len(rows) <= count / 2)
    alike = (other for other in rare if key in other or get_close_matches(key, [other]))
    for row in (lines[other][0] for other in islice(alike, 3)):
        yield (
            f"Line {row.number} names {row.cell(who)!r:.60}, so it does not count for {name!r}. "
            "If that is a slip, correct it."
        )


def _wide(sheet: Sheet, variant: Variant, name: str) -> list[Timings]:
    column = sheet.column(name)
    assert column is not None
    rows = [row for row in sheet.rows if row.cell(column)]
    while rows and cells.plain(rows[-1].cell(column)) in _NO_VALUE:  # It pads a shorter column.
        rows.pop()
    layout = set(map(sheet.column, _LAYOUT))
    columns = [n for n, text in enumerate(sheet.header.cells) if text.strip() and n not in layout]
    return _timings(sheet, rows, column, columns, variant)


def _timings(
    sheet: Sheet, rows: list[Line], column: int, numeric: list[int], variant: Variant
) -> list[Timings]:
    sheet.check_widths()
    block, round_, machine = map(sheet.column, _LAYOUT)
    unit_column, mark = sheet.unit_column, _decimal_mark(sheet, column, numeric, variant)
    default = _unit(sheet, column, variant)
    found: dict[str, Timings] = defaultdict(lambda: Timings(has_blocks=block is not None))
    seen: dict[tuple[str, ...], int] = {}
    spelled: set[str | None] = set()
    for row in (row for row in rows if not cells.unit_named(row.cell(column))):
        with row.blamed():
            _check_is_sample(row, sheet, [block, machine])
            number, unit = cells.quantity(row.cell(column), mark)
            if stated := row.cell(unit_column):
                unit = unit or cells.quantity(f"1 {stated}", mark)[1]
            if not unit and not default:
                _check_no_unit_is_hinted(sheet, row)
            spelled.add(unit)
            if not default and None in spelled and not spelled <= {None, "s"}:
                raise UserError(
                    "some times have a unit and some have none. Give every one its own."
                )
            place = tuple(_label(row.cell(each)) for each in (machine, block, round_))
            if all(place[1:]) and seen.setdefault(place, row.number) != row.number:
                raise UserError(f"repeats the block and round of line {seen[place]}. Delete one.")
            timings = found[row.cell(machine)]
            amount, base = in_base_unit(number, unit or default or "s")
            if timings.values and timings.unit != base:
                raise UserError("mixes times and sizes. Give each a file of its own.")
            timings.machine, timings.unit = row.cell(machine), base
            timings.values.append(Value(amount, *place[1:]))
    return list(found.values()) or [Timings()]


def _check_is_sample(row: Line, sheet: Sheet, required: list[int | None]) -> None:
    who = sheet.column("variant")
    for column, text in enumerate(row.cells):
        if column != who and _AGGREGATE.fullmatch(cells.plain(text)):
            raise UserError(f"is a {text.strip()!r} row, not a sample. Delete it.")
    for each in required:
        if each is not None and not row.cell(each):
            raise UserError(f"has no {sheet.header.cell(each)}. Fill it in on every row.")


def _check_no_unit_is_hinted(sheet: Sheet, row: Line) -> None:
    """Before we take a bare number for seconds."""
    hints = [
        (f"line {number}", word)
        for number, title in enumerate(sheet.titles, 1)
        for word in re.findall(r"(?:\bin |[(\[]|units?\W+)(\w+)", cells.plain(title))
    ]
    hints += [
        (f"the column {name.strip()!r}", row.cell(column))
        for column, name in enumerate(sheet.header.cells)
        if "unit" in cells.plain(name)
    ]
    for place, word in hints:
        if (unit := cells.unit_named(word)) and in_base_unit(1, unit) != (1, "s"):
            raise UserError(
                f"has no unit, and {place} speaks of {word}. "
                f'Give the variant unit = "{unit}", or unit = "s".'
            )


def _unit(sheet: Sheet, column: int, variant: Variant) -> str | None:
    """From the header, from a row of units under it, or from the declaration."""
    under = cells.unit_named(sheet.rows[0].cell(column)) if sheet.rows else None
    stated = cells.split_header(sheet.header.cell(column))[1] or under
    if stated and variant.unit and in_base_unit(1, stated) != in_base_unit(1, variant.unit):
        raise LineError(
            sheet.header.number,
            f"gives the unit {stated}, but the variant has unit = {variant.unit!r}. Remove one.",
        )
    unit = stated or variant.unit or None
    for row in sheet.rows:
        later = cells.unit_named(row.cell(column))
        if later and in_base_unit(1, later) != in_base_unit(1, unit or "s"):
            raise LineError(
                row.number, f"changes the unit to {later}. Give each table a file of its own."
            )
    return unit


def _decimal_mark(sheet: Sheet, column: int, numeric: list[int], variant: Variant) -> str | None:
    if variant.decimal:
        return variant.decimal
    for columns in ([column], numeric):
        marks = cells.decimal_marks(row.cell(each) for row in sheet.rows for each in columns)
        if marks:  # With both, each number must be clear by itself.
            return marks.pop() if len(marks) == 1 else None
    has_commas = any("," in row.cell(column) for row in sheet.rows)
    decimal_comma_country = sheet.delimiter == ";"
    return None if has_commas or decimal_comma_country else "."


def _label(text: str) -> str:
    """A spreadsheet may write block 1 as 01 or 1.0."""
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", cells.plain(text))
