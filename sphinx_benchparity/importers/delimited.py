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
from . import cells, sheets
from .amounts import UNIT_COLUMNS, amounts_in
from .pooling import pooling
from .sheets import Cells, LineError, Sheet
from .timings import Timings, Value, absent

TOOL = "CSV"

_LAYOUT = ("machine", "block", "round")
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
        for column, title in enumerate(sheet.header):
            if cells.name_key(name) in map(cells.name_key, set(sheet.texts(column))):
                raise sheet.error(
                    f"has {name!r} in the column {title!r}, and no columns 'variant' and 'time'. "
                    "Name that column 'variant', and the one with the timings 'time'."
                )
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
    named = [
        n
        for n, text in enumerate(row)
        if key in (cells.name_key(text), cells.split_header(text)[0])
    ]
    if not named or not any(
        cells.looks_numeric(t) or cells.unit_named(t) or cells.rate_in(t) for t in below
    ):
        return False
    # A row of data may hold the name too, but beside numbers and above another name.
    under = "".join(below[named[0] : named[0] + 1])
    is_value = (
        cells.looks_numeric(under) or cells.unit_named(under) or cells.plain(under) in _NO_VALUE
    )
    return bool(is_value) or not any(map(cells.looks_numeric, row))


def _long(sheet: Sheet, variant: Variant, name: str) -> list[Timings]:
    who, column, key = sheet.column("variant"), sheet.column("time"), cells.name_key(name)
    assert column is not None
    wordy = sheet.where(column, lambda text: not text[:1].isdigit())
    for line, row in zip(wordy.lines, wordy.rows, strict=True):
        if _is_long_header(row, []):
            differs = f"is a header that differs from line {sheet.header_line}."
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
        timings.caveats += _similar_names(sheet, name, len(own.rows))
    return found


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
    amounts, unit = amounts_in(sheet, own, column, numeric, variant)
    label = cache(_label)
    places = list(zip(*(map(label, own.texts(n)) for n in (machine, block, round_)), strict=True))
    seen: dict[tuple[str, ...], int] = {}
    found: dict[str, Timings] = {}
    # A no-break space, or two spaces, must not make another machine.
    machines = list(map(cache(lambda text: " ".join(text.split())), own.texts(machine)))
    for line, name, place, amount in zip(own.lines, machines, places, amounts, strict=True):
        if place[1] and place[2] and seen.setdefault(place, line) != line:
            raise LineError(line, f"repeats the block and round of line {seen[place]}. Delete one.")
        if name not in found:
            found[name] = Timings(unit=unit, has_blocks=block is not None, machine=name)
        found[name].values.append(Value(amount, place[1], place[2]))
    known = {column, machine, block, round_, own.column("variant"), own.column(*UNIT_COLUMNS)}
    others = [each for each in range(len(own.header)) if each not in known]
    for name, timings in found.items():
        rows = own.only([each == name for each in machines])
        values = [value.amount for value in timings.values]
        timings.caveats += pooling(rows, values, others, wide=own.column("variant") is None)
    return list(found.values()) or [Timings()]


def _label(text: str) -> str:
    """A spreadsheet may write block 1 as 01 or 1.0."""
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", cells.plain(text))
