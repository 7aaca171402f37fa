"""Which column of a table holds what."""

from typing import NamedTuple

from ..declaration.keys import Variant
from ..model.errors import suggest
from . import cell_values
from .sheets import Cells, Sheet

_UNIT_COLUMNS = ("unit", "units", "time unit", "time units")
_UNITS_OF_VALUES = ("metric unit", "value unit")


class Layout(NamedTuple):
    value: int
    variant: int | None  # None in a wide table.
    unit: int | None
    machine: int | None
    block: int | None
    round: int | None
    by: dict[str, int]
    where: dict[str, int]

    @property
    def keys(self) -> set[int | None]:
        """The columns that say what a row belongs to."""
        named = (*self.by.values(), *self.where.values())
        return {self.variant, self.machine, self.block, self.round, *named}


def long_names(variant: Variant) -> tuple[str, str]:
    """What a long table calls the column of variants, and that of values."""
    return variant.columns.get("variant", "variant"), variant.columns.get("value", "time")


def has_column(row: Cells, name: str) -> bool:
    key = cell_values.name_key(name)
    return any(
        key in (cell_values.name_key(text), cell_values.split_header(text)[0]) for text in row
    )


def layout_of(sheet: Sheet, variant: Variant, value: str, who: str | None = None) -> Layout:
    """`value` and `who` name the columns of values and of variants."""
    by = {name: column_for(sheet, name, "by") for name in variant.by}
    where = {name: column_for(sheet, name, "where") for name in variant.where}
    own = {role: column_for(sheet, name, "columns") for role, name in variant.columns.items()}
    own["value"] = column_for(sheet, value, "name")
    own |= {"variant": column_for(sheet, who, "columns")} if who else {}
    uses: dict[int, str] = {}
    for use, column in (*own.items(), *((f"case's {name}", n) for name, n in by.items())):
        if uses.setdefault(column, use) != use:
            told = (
                f"the column {sheet.header[column]!r} would give the {uses[column]} and the {use}"
            )
            raise sheet.error(f"{told}. Name another one in by or columns.")

    def find(role: str, *names: str) -> int | None:
        if role in own:
            return own[role]
        return None if (found := sheet.column(role, *names)) in uses else found

    units = _UNIT_COLUMNS + (_UNITS_OF_VALUES if "value" in variant.columns else ())
    unit, machine, block, round_ = find(*units), find("machine"), find("block"), find("round")
    return Layout(own["value"], own.get("variant"), unit, machine, block, round_, by, where)


def column_for(sheet: Sheet, name: str, key: str) -> int:
    """The column that the variant names in this key."""
    if (column := sheet.column(name)) is None:
        advice = suggest(name, filter(None, sheet.header))
        raise sheet.error(f"has no column {name!r}, which the variant names in {key}. {advice}")
    return column
