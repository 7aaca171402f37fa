"""A column's cells as seconds or bytes. A unit is honoured or refused, and never guessed."""

import re
from collections.abc import Callable
from functools import cache

from ..declaration.keys import Variant
from ..model.errors import UserError
from ..model.units import BYTES, SECONDS, in_base_unit
from . import cells
from .sheets import LineError, Sheet

UNIT_COLUMNS = ("unit", "units", "time unit", "time units")

_SIZES = {**SECONDS, **BYTES}
_NOT_A_TIME = "which is no time or size. Export the time that each run took."


def amounts_reader(
    sheet: Sheet, own: Sheet, column: int, numeric: list[int], variant: Variant
) -> Callable[[Sheet], tuple[list[float], str]]:
    """It gives some of the variant's rows in seconds or in bytes, and says which of the two."""
    _refuse_rates(sheet, own, column, variant)
    mark = variant.decimal or _decimal_mark(sheet, column, numeric)
    unit = _column_unit(sheet, column, variant)
    return lambda rows: _amounts(rows, column, numeric, mark, unit)


def _amounts(
    own: Sheet, column: int, numeric: list[int], mark: str | None, default: str | None
) -> tuple[list[float], str]:
    numbers = cells.plain_numbers(own.texts(column), mark)
    units = [default] * len(numbers)
    if not numbers or own.column(*UNIT_COLUMNS) is not None:
        numbers, units = _one_by_one(own, column, mark, default)
    lines = {unit: own.lines[units.index(unit)] for unit in dict.fromkeys(units)}  # Its first use.
    if None in lines:
        _check_no_unit_is_hinted(own, column, numeric, lines[None])
    if None in lines and (other := [lines[unit] for unit in lines if unit not in (None, "s")]):
        message = "some times have a unit and some have none. Give every one its own."
        raise LineError(max(other[0], lines[None]), message)
    bases = {in_base_unit(1, unit or "s")[1]: line for unit, line in reversed(lines.items())}
    if len(bases) > 1:
        raise LineError(max(bases.values()), "mixes times and sizes. Give each a file of its own.")
    amounts = [number * _SIZES[unit or "s"] for number, unit in zip(numbers, units, strict=True)]
    return amounts, next(iter(bases), "s")


def _one_by_one(
    own: Sheet, column: int, mark: str | None, default: str | None
) -> tuple[list[float], list[str | None]]:
    numbers, units, besides = [], [], own.texts(own.column(*UNIT_COLUMNS))
    for line, text, beside in zip(own.lines, own.texts(column), besides, strict=True):
        try:
            number, unit = cells.quantity(text, mark)
            units.append(unit or (_unit_in(beside) if beside else default))
        except UserError as error:
            raise LineError(line, str(error)) from None
        numbers.append(number)
    return numbers, units


@cache
def _unit_in(text: str) -> str | None:
    return cells.quantity(f"1 {text}", ".")[1]


def _column_unit(sheet: Sheet, column: int, variant: Variant) -> str | None:
    """From the header, from a row of units under it, or from the declaration."""
    under = cells.unit_named(sheet.texts(column)[0]) if sheet.lines else None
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
        if marks := set().union(*(cells.needed_marks(sheet.texts(each)) for each in columns)):
            return marks.pop() if len(marks) == 1 else None
    has_commas = "," in "".join(sheet.texts(column))
    return None if has_commas or sheet.delimiter == ";" else "."


def _refuse_rates(sheet: Sheet, own: Sheet, column: int, variant: Variant) -> None:
    """A rate that was read as a time would make the slower variant win."""
    header = sheet.header[column]
    # In "new/s", the slash may just lead to the unit, if the variant is named "new".
    name, unit = cells.split_header(header)
    leads_to_unit = unit and name in ("time", cells.name_key(variant.entry or variant.name))
    if (rate := cells.rate_in(header)) and _is_explicit(rate) and not leads_to_unit:
        raise sheet.error(f"the column {header!r} is in {rate}, {_NOT_A_TIME}")
    for each in (column, own.column(*UNIT_COLUMNS)):
        own.refuse(
            each, lambda text: "/" in text and cells.rate_in(text), f"gives {{}}, {_NOT_A_TIME}"
        )


def _check_no_unit_is_hinted(own: Sheet, column: int, numeric: list[int], line: int) -> None:
    """Before we take a bare number for seconds."""
    places = {f"line {number}": text for number, text in own.remarks.items()}
    places |= {f"the column {own.header[each]!r}": own.header[each] for each in numeric}
    for place, text in places.items():
        # Another column may well hold a size or a rate. And "time" is no rate, whatever the title.
        of_this = text == own.header[column] or place.startswith("line")
        unit, rate = cells.unit_in(text), cells.rate_in(text) if of_this else None
        if rate and (_is_explicit(rate) or own.column("time") != column):
            advice = (
                'If these are times, give the variant a unit, like "s". A rate cannot be shown.'
            )
            raise LineError(line, f"has no unit, and {place} speaks of {rate}. {advice}")
        if unit and (of_this or unit in SECONDS):
            advice = f'Give the variant unit = "{unit}", or unit = "s".'
            raise LineError(line, f"has no unit, and {place} speaks of {unit}. {advice}")
    for each in set(range(len(own.header))) - set(map(own.column, ("variant", "machine"))):
        name, words = own.header[each], own.words(each)
        is_for_units = "unit" in cells.plain(name) or all(map(_is_measure, words))
        if is_for_units and each != own.column(*UNIT_COLUMNS):
            advice = "If that is its unit, name that column 'unit'. Or give the variant a unit."
            told = f"has no unit, and the column {name!r} speaks of {{}}. {advice}"
            own.refuse(each, lambda text: cells.rate_in(text) or cells.unit_in(f"({text})"), told)


def _is_measure(text: str) -> bool:
    return bool(cells.unit_named(text) or cells.rate_in(text))


def _is_explicit(rate: str) -> bool:
    """A word like "throughput" may be a mere name, which the variant's `unit` can settle."""
    return bool(re.search("(?i)/|[ _]per[ _]", rate))
