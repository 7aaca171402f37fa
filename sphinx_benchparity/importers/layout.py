"""Match a variant's keys `columns`, `by` and `where` to the columns of a CSV or TSV table."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from ..declaration.cases import MOST_CASES
from ..declaration.keys import Variant
from ..model.errors import UserError, suggest
from ..model.text import case_text, value_text
from .cell_values import name_key, plain, quantity, split_header
from .sheets import Cells, Sheet

Values = tuple[Any, ...]  # Of one case, in the order of `by`.

_LIKE_A_VERSION = re.compile(r"[1-9]\d?\.[1-9]0")  # As a number, 3.10 would be 3.1.
_EXACT = 2**53  # Up to here, a float holds every whole number.
_UNIT_COLUMNS = ("unit", "units", "time unit", "time units")
_UNITS_OF_VALUES = ("metric unit", "value unit")


class ColumnLayout:
    """Knows the role of each column in a table, like value or block, and groups rows into cases."""

    def __init__(
        self, sheet: Sheet, variant: Variant, titles: dict[str, str], rivals: Sequence[str] = ()
    ) -> None:
        """Find the column for each role.

        `titles` maps each required role, like "value", to its column's title. For a table with a
        column per variant, `rivals` holds the names of all the variants.
        """
        self.sheet, self.declared = sheet, variant
        self.by = {name: column_for(sheet, name, "by") for name in variant.by}
        self.where = {name: column_for(sheet, name, "where") for name in variant.where}
        roles = {role: column_for(sheet, name, "columns") for role, name in variant.columns.items()}
        roles |= {role: column_for(sheet, title, "name") for role, title in titles.items()}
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
        self._values = {n: self._values_in(n) for n in (*self.by.values(), *self.where.values())}
        keys = {self.variant, self.machine, self.block, self.round, *self.by.values()}
        columns, filtered = range(len(sheet.header)), {self.variant, *self.where.values()}
        known = {*keys, self.value, self.unit, *map(sheet.column, rivals)}
        # The columns that do not pick the variant's rows, and so may hold anything.
        self.unfiltered = [n for n in columns if n not in filtered]
        # The columns with no known role, like those of undeclared variants. A column of `where`
        # is among them, since it may be given several values, and then still tells jobs apart.
        self.others = [n for n in columns if n not in known]
        # The columns that may hold figures.
        wide = [n for n in self.unfiltered if sheet.header[n] and n not in keys]
        self.numeric = wide if self.variant is None else [self.value]

    def _values_in(self, column: int) -> dict[str, Any]:
        """Map each distinct text in a column to its value, which is a number where possible.

        For example, Triton writes the size 1024 as "1024.000000". Version numbers stay as text.
        """
        texts = self.sheet.distinct(column)
        if _are_versions(texts):
            return {text: text for text in texts}
        mark = self.declared.decimal or self.sheet.decimal_mark(column, [self.value])
        return {text: _value(text, mark) for text in texts}

    def picked(self, rows: Sheet, needed_by: str = "") -> Sheet:
        """Return the rows that match the variant's `where` filter.

        If `needed_by` is given and no row matches, raise an error that names that variant.
        """
        for name, column in self.where.items():
            wanted = self.declared.where[name]
            kept = rows.only(column, _matching(self._values[column], wanted))
            if needed_by and not kept.lines:
                present = filter(None, rows.distinct(column))
                advice = suggest(value_text(wanted[0]), present) or "That column is empty."
                condition = case_text({name: " or ".join(map(value_text, wanted))})
                raise UserError(f"has no row for {needed_by!r} where {condition}. {advice}")
            rows = kept
        return rows

    def cases(self, rows: Sheet) -> dict[Values, Sheet]:
        """Group the rows into cases, using the columns that the variant's key `by` lists."""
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


def long_titles(variant: Variant) -> dict[str, str]:
    """Return the titles of the "variant" and "value" columns, for a table with a row per sample.

    They are "variant" and "time", unless the variant's `columns` names other titles.
    """
    usual = {"value": "time", "variant": "variant"}
    return {role: variant.columns.get(role, title) for role, title in usual.items()}


def has_column(row: Cells, name: str) -> bool:
    return any(name_key(name) in (name_key(text), split_header(text)[0]) for text in row)


def column_for(sheet: Sheet, name: str, key: str) -> int:
    """Return the index of the column `name`, or raise if the table has no such column.

    The error mentions `key`, which is the key in the declaration that asked for the column.
    """
    if (column := sheet.column(name)) is None:
        advice = suggest(name, filter(None, sheet.header))
        raise sheet.error(f"has no column {name!r}, which the variant names in {key}. {advice}")
    return column


def _matching(values: dict[str, Any], wanted: Collection[Any]) -> list[str]:
    """Return the cell texts that equal one of the `wanted` values, as a number or as text.

    `values` maps each text in a column to its parsed value.
    """
    texts = {plain(value_text(item)) for item in wanted}
    numbers = {item for item in wanted if type(item) in (int, float)}
    return [text for text, value in values.items() if value in numbers or plain(text) in texts]


def _are_versions(texts: Collection[str]) -> bool:
    """Return whether `texts` look like version numbers that must not be parsed as floats.

    As a float, 3.10 would equal 3.1, and would sort before 3.9.
    """
    dotted = [text for text in texts if re.fullmatch(r"\d+\.[1-9]\d?", text)]
    numbers, parts = list(map(float, dotted)), [list(map(int, text.split("."))) for text in dotted]
    is_ambiguous = any(text.endswith("0") for text in dotted) and (
        len(set(numbers)) < len(numbers) or (parts == sorted(parts) and numbers != sorted(numbers))
    )
    return is_ambiguous or any(map(_LIKE_A_VERSION.fullmatch, texts))


def _value(text: str, mark: str | None) -> Any:
    words = " ".join(text.split())
    try:
        number, unit = quantity(words.removeprefix("-"), mark)
    except UserError:
        return words
    if unit or number >= _EXACT:
        return words
    number *= -1 if words.startswith("-") else 1
    return int(number) if number.is_integer() else number
