"""CSV and TSV: long, with columns `variant` and `time`, or wide, with a column per variant."""

import itertools
import operator
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, partial

from ..declaration.keys import Variant
from ..model.caveats import Caveat
from ..model.errors import UserError
from ..model.units import in_base_unit
from . import cells, sheets
from .sheets import Cells, LineError, Sheet
from .timings import Timings, Value, absent

TOOL = "CSV"

_LAYOUT = ("machine", "block", "round")
_UNIT_COLUMNS = ("unit", "units", "time unit", "time units")
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_AGGREGATE = re.compile(
    r"(?i)(grand\s+|sub)?(total|sum|mean|average|avg|median|std|stdev|min|max)s?:?"
)


def read(text: str, variant: Variant) -> list[Timings]:
    """One for each machine."""
    name = variant.entry or variant.name
    if sheet := sheets.find(text, _is_long_header):
        return _long(sheet, variant, name)
    if sheet := sheets.find(text, partial(_heads, name)):
        return _wide(sheet, variant, name)
    if sheet := sheets.find(text, lambda _, below: any(map(cells.looks_numeric, below))):
        error = absent(name, filter(None, sheet.header))
        raise sheet.error(f"{error} Or name two columns 'variant' and 'time'.")
    raise UserError(
        "holds no timings that we recognise. We read CSV, TSV, and the JSON of pytest-benchmark, "
        "pyperf, hyperfine, Google Benchmark and asv."
    )


def _is_long_header(row: Cells, _below: Cells) -> bool:
    return {"variant", "time"} <= {cells.split_header(text)[0] for text in row}


def _heads(name: str, row: Cells, below: Cells) -> bool:
    key = cells.name_key(name)
    named = any(key in (cells.name_key(text), cells.split_header(text)[0]) for text in row)
    return named and any(cells.looks_numeric(text) or cells.unit_named(text) for text in below)


def _long(sheet: Sheet, variant: Variant, name: str) -> list[Timings]:
    who, column, key = sheet.column("variant"), sheet.column("time"), cells.name_key(name)
    assert column is not None
    wordy = sheet.where(column, lambda text: not text[:1].isdigit())
    for line, row in zip(wordy.lines, wordy.rows, strict=True):
        if _is_long_header(row, []):
            differs = f"is a header that differs from line {len(sheet.titles) + 1}."
            raise LineError(line, f"{differs} Give each table a file of its own.")
    nameless = sheet.where(who, lambda text: not text).where(column, cells.looks_numeric)
    for line, row in zip(nameless.lines, nameless.rows, strict=True):
        if not any(map(_AGGREGATE.fullmatch, row)):
            raise LineError(line, "has a time but no variant. Fill it in, or delete the row.")
    own = sheet.where(who, lambda text: cells.name_key(text) == key)
    if not own.rows:
        raise absent(name, filter(None, dict.fromkeys(sheet.texts(who))))
    found = _timings(sheet, own, column, [column], variant)
    for timings in found:
        timings.caveats += [*_pooled(own), *_similar_names(sheet, name, len(own.rows))]
    return found


def _pooled(own: Sheet) -> Iterator[Caveat]:
    known = {own.column(*_UNIT_COLUMNS), *map(own.column, ("variant", "time", *_LAYOUT))}
    for column, name in enumerate(own.header):
        # An index or a timestamp differs in every row. A few repeated values mean groups.
        if column not in known and 1 < len(set(own.texts(column))) <= len(own.rows) / 2:
            yield Caveat("pooled-rows", f"Rows that differ in the column {name!r} are pooled.")


def _similar_names(sheet: Sheet, name: str, count: int) -> Iterator[Caveat]:
    """A rare name that resembles this one is more likely a slip than another variant."""
    texts, key = sheet.texts(sheet.column("variant")), cells.name_key(name)
    rare = {cells.name_key(text): text for text, n in Counter(texts).items() if n <= count / 2}
    alike = (each for each in rare if key in each or get_close_matches(key, [each]))
    for text in itertools.islice((rare[each] for each in alike if each != key), 3):
        told = f"Line {sheet.lines[texts.index(text)]} names {text!r:.60}"
        yield Caveat("similar-name", f"{told}, so it does not count for {name!r}.")


def _wide(sheet: Sheet, variant: Variant, name: str) -> list[Timings]:
    column = sheet.column(name)
    assert column is not None
    own = sheet.where(column, bool)
    while own.rows and cells.plain(own.rows[-1][column]) in _NO_VALUE:  # A shorter column.
        del own.rows[-1], own.lines[-1]
    layout = set(map(sheet.column, _LAYOUT))
    numeric = [n for n, text in enumerate(sheet.header) if text and n not in layout]
    return _timings(sheet, own, column, numeric, variant)


def _timings(
    sheet: Sheet, own: Sheet, column: int, numeric: list[int], variant: Variant
) -> list[Timings]:
    own = own.where(column, lambda text: not cells.unit_named(text))
    machine, block, round_ = map(sheet.column, _LAYOUT)
    for each in set(range(len(sheet.header))) - {sheet.column("variant")}:
        own.refuse(each, _AGGREGATE.fullmatch, "is a '{}' row, not a sample. Delete it.")
        if each in (machine, block):
            own.refuse(each, operator.not_, f"has no {own.header[each]}. Fill it in on every row.")
    mark = variant.decimal or _decimal_mark(sheet, column, numeric)
    amounts, unit = _amounts(own, column, mark, _column_unit(sheet, column, variant))
    label = cache(_label)
    places = list(zip(*(map(label, own.texts(n)) for n in (machine, block, round_)), strict=True))
    seen: dict[tuple[str, ...], int] = {}
    found: dict[str, Timings] = {}
    for line, name, place, amount in zip(
        own.lines, own.texts(machine), places, amounts, strict=True
    ):
        if place[1] and place[2] and seen.setdefault(place, line) != line:
            raise LineError(line, f"repeats the block and round of line {seen[place]}. Delete one.")
        if name not in found:
            found[name] = Timings(unit=unit, has_blocks=block is not None, machine=name)
        found[name].values.append(Value(amount, place[1], place[2]))
    return list(found.values()) or [Timings()]


def _amounts(
    own: Sheet, column: int, mark: str | None, default: str | None
) -> tuple[list[float], str]:
    """In seconds or in bytes, and which of the two."""
    amounts, units = [], own.texts(own.column(*_UNIT_COLUMNS))
    lines: dict[str | None, int] = {}  # Where each unit is first used.
    for line, text, beside in zip(own.lines, own.texts(column), units, strict=True):
        try:
            number, unit = cells.quantity(text, mark)
            unit = unit or (_unit_in(beside) if beside else default)
        except UserError as error:
            raise LineError(line, str(error)) from None
        lines.setdefault(unit, line)
        amounts.append(in_base_unit(number, unit or "s")[0])
    if None in lines:
        _check_no_unit_is_hinted(own, lines[None])
    if None in lines and (other := [lines[unit] for unit in lines if unit not in (None, "s")]):
        message = "some times have a unit and some have none. Give every one its own."
        raise LineError(max(other[0], lines[None]), message)
    bases = {in_base_unit(1, unit or "s")[1]: line for unit, line in reversed(lines.items())}
    if len(bases) > 1:
        raise LineError(max(bases.values()), "mixes times and sizes. Give each a file of its own.")
    return amounts, next(iter(bases), "s")


@cache
def _unit_in(text: str) -> str | None:
    return cells.quantity(f"1 {text}", ".")[1]


def _check_no_unit_is_hinted(own: Sheet, line: int) -> None:
    """Before we take a bare number for seconds."""

    def is_hint(word: str) -> bool:
        return in_base_unit(1, cells.unit_named(word) or "s") != (1, "s")

    advice = 'speaks of {}. Give the variant unit = "{}", or unit = "s".'
    for number, title in enumerate(own.titles, 1):
        for word in filter(
            is_hint, re.findall(r"(?:\bin |[(\[]|units?\W+)(\w+)", cells.plain(title))
        ):
            raise LineError(line, f"has no unit, and line {number} {advice.replace('{}', word)}")
    for column, name in enumerate(own.header):
        if "unit" in cells.plain(name) and column != own.column(*_UNIT_COLUMNS):
            own.refuse(column, is_hint, f"has no unit, and the column {name!r} {advice}")


def _column_unit(sheet: Sheet, column: int, variant: Variant) -> str | None:
    """From the header, from a row of units under it, or from the declaration."""
    under = cells.unit_named(sheet.rows[0][column]) if sheet.rows else None
    stated = cells.split_header(sheet.header[column])[1] or under
    if stated and variant.unit and in_base_unit(1, stated) != in_base_unit(1, variant.unit):
        declared = f"the variant has unit = {variant.unit!r}"
        raise sheet.error(f"gives the unit {stated}, but {declared}. Remove one.")
    unit = stated or variant.unit or None

    def is_another(text: str) -> bool:
        later = cells.unit_named(text)
        return bool(later and in_base_unit(1, later) != in_base_unit(1, unit or "s"))

    sheet.refuse(column, is_another, "changes the unit to {}. Give each table a file of its own.")
    return unit


def _decimal_mark(sheet: Sheet, column: int, numeric: list[int]) -> str | None:
    """None where each number must be clear by itself."""
    for columns in ([column], numeric):
        texts = [text for each in columns for text in sheet.texts(each)]
        if marks := [m for m in ".," if any(cells.needs_mark(t, m) for t in texts)]:
            return marks[0] if len(marks) == 1 else None
    has_commas = "," in "".join(sheet.texts(column))
    return None if has_commas or sheet.delimiter == ";" else "."


def _label(text: str) -> str:
    """A spreadsheet may write block 1 as 01 or 1.0."""
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", cells.plain(text))
