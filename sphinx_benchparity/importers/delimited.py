"""CSV and TSV: long, with columns `variant` and `time`, or wide, with a column per variant."""

import itertools
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from ..declaration.keys import Variant
from ..model.caveats import Caveat
from ..model.errors import UserError
from . import cells, sheets
from .amounts import UNIT_COLUMNS, amounts_reader
from .pooling import other_jobs, pooling
from .sheets import Cells, LineError, Sheet
from .timings import Timings, absent

TOOL = "CSV"

_LAYOUT = ("machine", "block", "round")
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_FAILED = re.compile(r"(?i)fail(ed|ure)?|error|crash(ed)?|time(d )?out|oom|aborted|skipped")
_AGGREGATE = re.compile(
    r"(?i)(grand\s+|sub)?(total|sum|mean|average|avg|median|std|stdev|min|max)s?:?"
)


def read(text: str, variant: Variant, rivals: Sequence[str]) -> list[Timings]:
    """One for each machine. `rivals` are the names of the other variants."""
    name = variant.entry or variant.name
    if sheet := sheets.find(text, _is_long_header):
        return _long(sheet, variant, name, rivals)
    if sheet := sheets.find(text, partial(_heads, name)):
        return _wide(sheet, variant, name, rivals)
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


def _long(sheet: Sheet, variant: Variant, name: str, rivals: Sequence[str]) -> list[Timings]:
    who, column, key = sheet.column("variant"), sheet.column("time"), cells.name_key(name)
    assert column is not None
    for line, row in sheet.rows(column, sheet.words(column)):
        if _is_long_header(row, []):
            differs = f"is a header that differs from line {sheet.header_line}."
            raise LineError(line, f"{differs} Give each table a file of its own.")
    for line, row in sheet.rows(who, filter(operator.not_, sheet.words(who))):
        if cells.looks_numeric(row[column]) and not any(map(_AGGREGATE.fullmatch, row)):
            raise LineError(line, "has a time but no variant. Fill it in, or delete the row.")
    own = sheet.only(who, (text for text in set(sheet.texts(who)) if cells.name_key(text) == key))
    if not own.lines:
        raise absent(name, filter(None, dict.fromkeys(sheet.texts(who))))
    found = _timings(sheet, own, column, [column], variant)
    others = [
        n for n in range(len(sheet.header)) if n not in {who, column, *map(sheet.column, _LAYOUT)}
    ]
    keys = set(map(cells.name_key, rivals)) - {key}
    theirs = sheet.only(
        who, (t for t in set(sheet.texts(who)) if others and cells.name_key(t) in keys)
    )
    for timings in found:
        timings.caveats += other_jobs(own, theirs, others, name)
        timings.caveats += _similar_names(sheet, name, len(own.lines))
    return found


def _similar_names(sheet: Sheet, name: str, count: int) -> Iterator[Caveat]:
    """A rare name that resembles this one is more likely a slip than another variant."""
    texts, key = sheet.texts(sheet.column("variant")), cells.name_key(name)
    rare = {cells.name_key(text): text for text, n in Counter(texts).items() if n <= count / 2}
    alike = (each for each in rare if key in each or get_close_matches(key, [each]))
    for text in itertools.islice((rare[each] for each in alike if each != key), 3):
        told = f"Line {sheet.lines[texts.index(text)]} names {text!r:.60}"
        yield Caveat("similar-name", f"{told}, so it does not count for {name!r}.")


def _wide(sheet: Sheet, variant: Variant, name: str, rivals: Sequence[str]) -> list[Timings]:
    column = sheet.column(name)
    assert column is not None
    texts, length = sheet.texts(column), len(sheet.lines)
    while length and cells.plain(texts[length - 1]) in _NO_VALUE:  # It pads a shorter column.
        length -= 1
    layout = set(map(sheet.column, _LAYOUT))
    numeric = [n for n, text in enumerate(sheet.header) if text and n not in layout]
    own = sheet.keeping(list(map(bool, texts[:length])))
    return _timings(sheet, own, column, numeric, variant, rivals)


def _timings(
    sheet: Sheet,
    own: Sheet,
    column: int,
    numeric: list[int],
    variant: Variant,
    rivals: Sequence[str] = (),
) -> list[Timings]:
    own = own.without(own.only(column, filter(cells.unit_named, own.words(column))).lines)
    who, machine, block, round_ = map(sheet.column, ("variant", *_LAYOUT))
    for each in set(range(len(sheet.header))) - {who}:
        own.refuse(each, _AGGREGATE.fullmatch, "is a '{}' row, not a sample. Delete it.")
        own.refuse(each, _FAILED.fullmatch, "is marked '{}', so its time is no sample. Delete it.")
        if each in (machine, block):
            own.refuse(each, operator.not_, f"has no {own.header[each]}. Fill it in on every row.")
    read_amounts = amounts_reader(sheet, own, column, numeric, variant)
    known = {
        column,
        who,
        machine,
        block,
        round_,
        own.column(*UNIT_COLUMNS),
        *map(own.column, rivals),
    }
    others = [each for each in range(len(own.header)) if each not in known]
    spellings = defaultdict(list)  # A no-break space, or two spaces, must not make another machine.
    for text in dict.fromkeys(own.texts(machine)):
        spellings[" ".join(text.split())].append(text)
    found = []
    for name, texts in spellings.items():
        rows = own.only(machine, texts) if len(spellings) > 1 else own
        values, unit = read_amounts(rows)
        blocks, rounds = (_labels(rows, each) for each in (block, round_))
        _refuse_repeats(rows, blocks, rounds)
        caveats = pooling(rows, values, others, wide=who is None)
        found.append(
            Timings(
                values,
                blocks,
                rounds,
                unit=unit,
                has_blocks=block is not None,
                machine=name,
                caveats=caveats,
            )
        )
    return found or [Timings()]


def _refuse_repeats(rows: Sheet, blocks: list[str], rounds: list[str]) -> None:
    seen: dict[str, dict[str, int]] = defaultdict(dict)
    for line, block, round_ in zip(rows.lines, blocks, rounds, strict=False):
        if round_ and (first := seen[block].setdefault(round_, line)) != line:
            raise LineError(line, f"repeats the block and round of line {first}. Delete one.")


def _labels(rows: Sheet, column: int | None) -> list[str]:
    """A spreadsheet may write block 1 as 01 or 1.0."""
    texts = [] if column is None else rows.texts(column)
    labels = {
        text: re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", cells.plain(text)) for text in set(texts)
    }
    return list(map(labels.__getitem__, texts))
