"""Picking a table's rows with `where`, and sorting them into cases with `by`."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from ..declaration.cases import MOST_CASES
from ..declaration.keys import Variant
from ..model.errors import UserError, suggest
from ..model.text import case_text, value_text
from . import cell_values
from .amounts import decimal_mark
from .layout import Layout
from .sheets import Sheet

Values = tuple[Any, ...]  # Of one case, in the order of `by`.

_LIKE_A_VERSION = re.compile(r"[1-9]\d?\.[1-9]0")  # As a number, 3.10 would be 3.1.
_EXACT = 2**53  # Up to here, a float holds every whole number.


class Sweep:
    """What a variant's `where` and `by` mean in one table."""

    def __init__(self, sheet: Sheet, layout: Layout, variant: Variant) -> None:
        self._layout, self._where = layout, variant.where
        self._values = {
            column: _values(sheet, column, layout, variant)
            for column in (*layout.by.values(), *layout.where.values())
        }

    def picked(self, rows: Sheet) -> Sheet:
        for name, column in self._layout.where.items():
            rows = rows.only(column, self._matching(name, column))
        return rows

    def check_picks(self, rows: Sheet, variant: str) -> None:
        """A filter that leaves no row is a mistake."""
        for name, column in self._layout.where.items():
            kept = rows.only(column, self._matching(name, column))
            if not kept.lines:
                wanted = self._where[name]
                present = filter(None, rows.distinct(column))
                advice = suggest(value_text(wanted[0]), present) or "That column is empty."
                told = case_text({name: " or ".join(map(value_text, wanted))})
                raise UserError(f"has no row for {variant!r} where {told}. {advice}")
            rows = kept

    def cases(self, rows: Sheet) -> dict[Values, Sheet]:
        columns = self._layout.by.values()
        if not columns:
            return {(): rows}
        found = defaultdict(list)
        each_column = (map(self._values[each].__getitem__, rows.texts(each)) for each in columns)
        for index, case in enumerate(zip(*each_column, strict=True)):
            found[case].append(index)
        if len(found) > MOST_CASES:
            raise UserError(
                f"has {len(found)} cases, over the limit of {MOST_CASES}. "
                "Name fewer columns in by, or pick rows with where."
            )
        return {case: rows.taking(indices) for case, indices in found.items()}

    def _matching(self, name: str, column: int) -> list[str]:
        wanted = {cell_values.plain(value_text(each)) for each in self._where[name]}
        numbers = {each for each in self._where[name] if type(each) in (int, float)}
        values = self._values[column].items()
        return [
            text for text, value in values if value in numbers or cell_values.plain(text) in wanted
        ]


def _values(sheet: Sheet, column: int, layout: Layout, variant: Variant) -> Mapping[str, Any]:
    """What each of the column's texts stands for. Triton writes the size 1024 as 1024.000000."""
    texts = dict.fromkeys(sheet.texts(column))
    if _are_versions(texts):
        return {text: text for text in texts}
    mark = variant.decimal or decimal_mark(sheet, column, [layout.value])
    return {text: _value(text, mark) for text in texts}


def _are_versions(texts: Collection[str]) -> bool:
    """Whether reading them as numbers would merge two, or put 0.10 before 0.9."""
    dotted = [text for text in texts if re.fullmatch(r"\d+\.[1-9]\d?", text)]
    numbers, parts = list(map(float, dotted)), [list(map(int, each.split("."))) for each in dotted]
    is_ambiguous = any(each.endswith("0") for each in dotted) and (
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
