"""Read the cells of a table's column as times, sizes or rates, and find their unit.

An unknown or ambiguous unit is an error. Numbers with no unit are read as seconds, unless something
in the file hints at another unit.
"""

import itertools
import operator
import re
from array import array
from collections.abc import Sequence
from functools import cache, partial

from ..model.caveats import Caveat
from ..model.errors import UserError
from ..model.masking import masked
from ..model.units import SECONDS, in_base_unit, is_rate, kind_of
from . import cell_values
from .cell_values import measure_in_cell, measure_named, name_key, plain, rate_in, rate_named
from .layout import ColumnLayout, long_titles
from .sheets import LineError, Sheet

_STATE_IT = 'Give the variant a unit, like "ms", "GB/s" or "tokens/s".'
_NO_TIME = (
    'which is not a time or size. Give the variant a rate as unit, like "GB/s" or "tokens/s".'
)
_NAMES_A_TIME = re.compile(r"(?i)time|latency|duration|elapsed|wall")


class AmountReader:
    """Reads one variant's column of values."""

    def __init__(self, variant_rows: Sheet, layout: ColumnLayout) -> None:
        """Find the column's unit and decimal mark."""
        sheet, variant = layout.sheet, layout.declared
        variant_rows.refuse(layout.value, _holds_a_rate, "gives {}. Move the unit to the header.")
        is_unknown_rate = partial(_is_unknown_rate, variant.unit)
        variant_rows.refuse(layout.unit, is_unknown_rate, f"gives {{}}, {_NO_TIME}")
        self._layout, self._default_unit = layout, _column_unit(layout)
        self._mark = variant.decimal or sheet.decimal_mark(layout.value, layout.numeric)
        is_stated = layout.unit is not None or self._default_unit
        first_cells = sheet.texts(layout.value)[:100]
        has_units = any(text[:1].isdigit() and text[-1].isalpha() for text in first_cells)
        # A column named in `columns` comes from another tool, which may well write ms.
        is_assumed = "value" in variant.columns and not is_stated and not has_units
        title = masked(sheet.header[layout.value])
        sentence = f"The column {title!r} states no unit, and is read as seconds."
        self.caveats = [Caveat("assumed-unit", sentence)] if is_assumed else []

    def read(self, rows: Sheet) -> tuple[Sequence[float], str]:
        """Return the values of these rows in a base unit, like s, B or B/s, and that unit."""
        layout, default = self._layout, self._default_unit
        numbers = cell_values.plain_numbers(rows.texts(layout.value), self._mark)
        lines = {default: rows.lines[0]}
        units = None
        if not numbers or layout.unit is not None:
            numbers, units = self._one_by_one(rows)
            lines = {unit: rows.lines[units.index(unit)] for unit in dict.fromkeys(units)}
        if None in lines:
            _check_no_unit_is_hinted(rows, layout, lines[None])
        base = _base_unit(lines, default)
        sizes = {unit: in_base_unit(1, unit or "s")[0] for unit in lines}
        factors = map(sizes.__getitem__, units) if units else itertools.repeat(sizes[default])
        return array("d", map(operator.mul, numbers, factors)), base

    def _one_by_one(self, rows: Sheet) -> tuple[Sequence[float], list[str | None]]:
        """Parse the rows one at a time, and return their numbers and their units.

        This slower path is for cells that are not plain numbers, and for tables with a unit column.
        """
        numbers, units = array("d"), []
        declared, default = self._layout.declared.unit, self._default_unit
        cells = rows.texts(self._layout.value), rows.texts(self._layout.unit)
        for line, text, beside in zip(rows.lines, *cells, strict=True):
            try:
                number, unit = cell_values.quantity(text, self._mark)
                units.append(unit or (_unit_in(beside, declared) if beside else default))
            except UserError as error:
                raise LineError(line, str(error)) from None
            numbers.append(number)
        return numbers, units


def _base_unit(lines: dict[str | None, int], default: str | None) -> str:
    """Return the base unit, like s or B, that a column's units share, or raise if they conflict.

    `lines` maps each unit to the first line that uses it. The key None stands for bare numbers.
    """
    if None in lines and (other := [lines[unit] for unit in lines if unit not in (None, "s")]):
        message = "some times have a unit and some have none. Give every one its own."
        raise LineError(max(other[0], lines[None]), message)
    bases = {in_base_unit(1, unit or "s")[1]: line for unit, line in reversed(lines.items())}
    *others, base = bases
    if others:
        problem = f"mixes {kind_of(base)} and {kind_of(others[-1])}"
        advice = "Give each a file of its own, or pick rows with where."
        raise LineError(bases[others[-1]], f"{problem}. {advice}")
    if default and (is_rate(default) or is_rate(base)) and in_base_unit(1, default)[1] != base:
        problem = f"gives {kind_of(base)}, but the header or the variant gives the unit {default}"
        raise LineError(bases[base], f"{problem}. Correct one.")
    return base


@cache
def _unit_in(text: str, declared: str) -> str | None:
    if is_rate(declared) and plain(text) == plain(declared):
        return rate_named(text) or declared
    if not (unit := measure_in_cell(text)):
        raise UserError(f"{text!r:.60} is an unknown unit. Use one like s, ms, us, MiB or GB/s.")
    return declared if declared.replace("iB", "B") == unit else unit  # Many write MB for MiB.


def _holds_a_rate(text: str) -> bool:
    return "/" in text and bool(rate_in(text))


def _is_unknown_rate(declared: str, text: str) -> bool:
    is_known = is_rate(measure_in_cell(text) or "") or plain(text) == plain(declared)
    return bool(rate_in(text)) and not is_known


def _column_unit(layout: ColumnLayout) -> str | None:
    """Return the unit of the column of values, or None if no unit is stated.

    The unit may be in the column's header, in the row under the header, or in the declaration.
    Raise if the file and the declaration disagree.
    """
    sheet, column, variant = layout.sheet, layout.value, layout.declared
    under = measure_named(sheet.texts(column)[0]) if sheet.lines else None
    stated = _header_unit(layout) or under
    if stated and variant.unit and in_base_unit(1, stated) != in_base_unit(1, variant.unit):
        declared = f"the variant has unit = {variant.unit!r}"
        raise sheet.error(f"gives the unit {stated}, but {declared}. Remove one.")
    unit = stated or variant.unit or None

    def is_another(text: str) -> bool:
        later = measure_named(text)
        return bool(later and in_base_unit(1, later) != in_base_unit(1, unit or "s"))

    sheet.refuse(column, is_another, "changes the unit to {}. Give each table a file of its own.")
    if not is_rate(unit or ""):
        sheet.refuse(column, _holds_a_rate, f"gives {{}}, {_NO_TIME}")
    return unit


def _header_unit(layout: ColumnLayout) -> str | None:
    """Return the unit in the header of the column of values, or None if the header gives none.

    Raise if the unit is ambiguous, or is an unknown rate that the variant does not declare. Reading
    a rate as a time would make the slower variant look faster.
    """
    sheet, variant, header = layout.sheet, layout.declared, layout.sheet.header[layout.value]
    name, unit = cell_values.split_header(header)
    if siblings := cell_values.siblings_of_min(header, sheet.header):
        if name_key(variant.columns.get("value", variant.name_in_file)) == name_key(header):
            return None
        example = f'name = "{siblings[0]}"'
        if sheet.column(long_titles(variant)["variant"]) is not None:
            example = f'columns = {{ value = "{siblings[0]}" }}'
        raise sheet.error(
            f"has {header!r} beside {siblings[0]!r}, so it may be a minimum and not minutes. "
            f"Name the column that you mean, as in {example}, and give the variant a unit."
        )
    if known := rate_named(header) or (unit if is_rate(unit or "") else None):
        return known
    # In "new/s", the slash may only introduce the unit, if the variant is named "new".
    leads_to_unit = unit and name in ("time", name_key(variant.name_in_file))
    if (rate := rate_in(header)) and _is_explicit(rate) and not leads_to_unit:
        if is_rate(variant.unit):
            return None
        raise sheet.error(f"the column {header!r} is in {rate}, {_NO_TIME}")
    return unit or (cell_values.unit_named(header) if "value" in variant.columns else None)


def _check_no_unit_is_hinted(rows: Sheet, layout: ColumnLayout, line: int) -> None:
    """Raise if a title, a remark or a column hints that bare numbers are not in seconds."""
    header = rows.header[layout.value]
    places = {f"line {number}": text for number, text in rows.remarks.items()}
    places |= {f"the column {rows.header[n]!r}": rows.header[n] for n in layout.numeric}
    for place, text in places.items():
        # Another column may well hold a size or a rate. A column named "time" holds times, whatever
        # the table's title says.
        applies = text == header or place.startswith("line")
        unit, rate = cell_values.unit_in(text), rate_in(text) if applies else None
        if rate and (_is_explicit(rate) or rows.column("time") != layout.value):
            raise LineError(line, f"has no unit, and {place} mentions {rate}. {_STATE_IT}")
        if unit and (applies or unit in SECONDS):
            advice = f'Give the variant unit = "{unit}", or unit = "s".'
            raise LineError(line, f"has no unit, and {place} mentions {unit}. {advice}")
    for column in set(range(len(rows.header))) - {layout.variant, layout.machine}:
        name, words = rows.header[column], rows.words(column)
        is_for_units = "unit" in plain(name) or all(map(cell_values.mentions_a_unit, words))
        if is_for_units and column != layout.unit:
            advice = "If that is its unit, name that column 'unit'. Or give the variant a unit."
            message = f"has no unit, and the column {name!r} mentions {{}}. {advice}"
            rows.refuse(column, lambda t: rate_in(t) or cell_values.unit_in(f"({t})"), message)
    # Triton's older tables hold rates, and give no unit. They write a size like 1024.0.
    like_triton = any(re.fullmatch(r"\d+\.0+", rows.texts(n)[0]) for n in layout.by.values())
    if (like_triton or "value" in layout.declared.columns) and not _NAMES_A_TIME.search(header):
        raise LineError(line, f"has no unit, and {header!r} may hold times or rates. {_STATE_IT}")


def _is_explicit(rate: str) -> bool:
    """Return whether the text `rate` contains "/" or "per", and so surely means a rate.

    A single word like "throughput" is less sure, since it may only be the name of a benchmark.
    """
    return bool(re.search("(?i)/|[ _]per[ _]", rate))
