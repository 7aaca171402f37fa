"""What a variant's `columns`, `by` and `where` mean in one table."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from ..declaration.cases import MOST_CASES
from ..declaration.keys import Variant
from ..model.errors import UserError, suggest
from ..model.text import case_text, value_text
from . import cell_values
from .sheets import Cells, Sheet

Values = tuple[Any, ...]  # Of one case, in the order of `by`.

_LIKE_A_VERSION = re.compile(r"[1-9]\d?\.[1-9]0")  # As a number, 3.10 would be 3.1.
_EXACT = 2**53  # Up to here, a float holds every whole number.
_UNIT_COLUMNS = ("unit", "units", "time unit", "time units")
_UNITS_OF_VALUES = ("metric unit", "value unit")


class ColumnLayout:
    """Says which column holds what, and which case each row belongs to."""

    def __init__(
        self, sheet: Sheet, variant: Variant, value_title: str, variant_title: str | None = None
    ) -> None:
        """Find the columns, given the titles of the value column and the variant column."""
        self.by = {name: column_for(sheet, name, "by") for name in variant.by}
        self.where = {name: column_for(sheet, name, "where") for name in variant.where}
        roles = {role: column_for(sheet, name, "columns") for role, name in variant.columns.items()}
        roles["value"] = column_for(sheet, value_title, "name")
        roles |= {"variant": column_for(sheet, variant_title, "columns")} if variant_title else {}
        uses: dict[int, str] = {}
        for use, column in (*roles.items(), *((f"case's {k}", n) for k, n in self.by.items())):
            if uses.setdefault(column, use) != use:
                raise sheet.error(
                    f"the column {sheet.header[column]!r} would give the {uses[column]} "
                    f"and the {use}. Name another one in by or columns."
                )

        def find(role: str, *names: str) -> int | None:
            if role in roles:
                return roles[role]
            return None if (found := sheet.column(role, *names)) in uses else found

        units = _UNIT_COLUMNS + (_UNITS_OF_VALUES if "value" in variant.columns else ())
        self.value, self.unit = roles["value"], find(*units)
        self.variant = roles.get("variant")  # None in a wide table.
        self.machine, self.block, self.round = find("machine"), find("block"), find("round")
        self._wanted = variant.where
        self._values = {
            column: _values(sheet, column, self.value, variant)
            for column in (*self.by.values(), *self.where.values())
        }
        # The columns that say what a row belongs to.
        self.keys = {self.variant, self.machine, self.block, self.round, *self._values}

    def picked(self, rows: Sheet, needed_by: str = "") -> Sheet:
        """Return the rows that `where` picks. Raise if the variant `needed_by` would get none."""
        for name, column in self.where.items():
            wanted = self._wanted[name]
            kept = rows.only(column, _matching(self._values[column], wanted))
            if needed_by and not kept.lines:
                present = filter(None, rows.distinct(column))
                advice = suggest(value_text(wanted[0]), present) or "That column is empty."
                condition = case_text({name: " or ".join(map(value_text, wanted))})
                raise UserError(f"has no row for {needed_by!r} where {condition}. {advice}")
            rows = kept
        return rows

    def cases(self, rows: Sheet) -> dict[Values, Sheet]:
        """Sort the rows into cases, by their values in the columns of `by`."""
        columns = self.by.values()
        if not columns:
            return {(): rows}
        found = defaultdict(list)
        by_column = (map(self._values[n].__getitem__, rows.texts(n)) for n in columns)
        for index, case in enumerate(zip(*by_column, strict=True)):
            found[case].append(index)
        if len(found) > MOST_CASES:
            raise UserError(
                f"has {len(found)} cases, over the limit of {MOST_CASES}. "
                "Name fewer columns in by, or pick rows with where."
            )
        return {case: rows.taking(indices) for case, indices in found.items()}


def long_names(variant: Variant) -> tuple[str, str]:
    """Return a long table's titles for its column of variants and its column of values."""
    return variant.columns.get("variant", "variant"), variant.columns.get("value", "time")


def has_column(row: Cells, name: str) -> bool:
    key = cell_values.name_key(name)
    return any(
        key in (cell_values.name_key(text), cell_values.split_header(text)[0]) for text in row
    )


def column_for(sheet: Sheet, name: str, key: str) -> int:
    """Return the index of the column `name`, or raise an error that blames the variant's `key`."""
    if (column := sheet.column(name)) is None:
        advice = suggest(name, filter(None, sheet.header))
        raise sheet.error(f"has no column {name!r}, which the variant names in {key}. {advice}")
    return column


def _matching(values: dict[str, Any], wanted: Collection[Any]) -> list[str]:
    """Return those of a column's texts that equal a wanted value, as a number or as text."""
    texts = {cell_values.plain(value_text(item)) for item in wanted}
    numbers = {item for item in wanted if type(item) in (int, float)}
    return [
        text
        for text, value in values.items()
        if value in numbers or cell_values.plain(text) in texts
    ]


def _values(sheet: Sheet, column: int, value_column: int, variant: Variant) -> dict[str, Any]:
    """Return what each text of a column stands for. Triton writes the size 1024 as 1024.000000."""
    texts = dict.fromkeys(sheet.texts(column))
    if _are_versions(texts):
        return {text: text for text in texts}
    mark = variant.decimal or sheet.decimal_mark(column, [value_column])
    return {text: _value(text, mark) for text in texts}


def _are_versions(texts: Collection[str]) -> bool:
    """Return whether `texts` are versions, which as numbers would merge or be out of order."""
    dotted = [text for text in texts if re.fullmatch(r"\d+\.[1-9]\d?", text)]
    numbers, parts = list(map(float, dotted)), [list(map(int, text.split("."))) for text in dotted]
    is_ambiguous = any(text.endswith("0") for text in dotted) and (
        len(set(numbers)) < len(numbers) or (parts == sorted(parts) and numbers != sorted(numbers))
    )
    return is_ambiguous or any(map(_LIKE_A_VERSION.fullmatch, texts))


def _value(text: str, mark: str | None) -> Any:
    words = " ".join(text.split())
    try:
        number, unit = cell_values.quantity(words.removeprefix("-"), mark)
    except UserError:
        return words
    if unit or number >= _EXACT:
        return words
    number *= -1 if words.startswith("-") else 1
    return int(number) if number.is_integer() else number
