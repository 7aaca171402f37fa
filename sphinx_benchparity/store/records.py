"""Read and write record files: results/<benchmark>/<machine>/<time>-<key>.json."""

import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import msgspec

from ..model.errors import UserError
from ..model.files import names_in, read_bytes, shown
from ..model.metrics import BUILT_IN
from ..model.record import SCHEMA, Record
from .migration import migrated
from .record_masking import mask_record

MOST_BYTES = 256 * 2**20
_LINE_WIDTH = 200
_USUAL_START = f'{{\n "schema": {SCHEMA},\n'
_CLOCKS_DIFFER_BY = timedelta(minutes=5)


class _Header(msgspec.Struct):
    schema: int


def machines(results: Path, benchmark: str) -> list[str]:
    folder = results / benchmark
    return [label for label in names_in(folder) if _record_names(folder / label)]


def newest_first(results: Path, benchmark: str, machine: str) -> list[Path]:
    """List the record files of a benchmark on one machine, the newest first.

    Files dated in the future come last. They are from a clock that ran ahead, and would otherwise
    hide records that are really newer.
    """
    folder = results / benchmark / machine
    names = reversed(_record_names(folder))
    now = f"{datetime.now(timezone.utc) + _CLOCKS_DIFFER_BY:%Y%m%dT%H%M%S}"
    return [folder / name for name in sorted(names, key=lambda name: name > now)]


def _record_names(folder: Path) -> list[str]:
    return [name for name in names_in(folder) if name.endswith(".json")]


def key_in_name(path: Path) -> str:
    return path.stem.rpartition("-")[2]


def read(path: Path) -> Record:
    record = _unmasked(path)
    mask_record(record)  # We may know of secrets that its writer did not.
    return record


def _text(path: Path) -> str:
    content = read_bytes(path, MOST_BYTES)
    return content.decode(json.detect_encoding(content))


def _unmasked(path: Path) -> Record:
    text = ""
    try:
        text = _text(path)
        if not text.startswith(_USUAL_START):  # Parsing just for the schema takes an extra pass.
            text = _in_todays_schema(text, path)
        record = msgspec.json.decode(text, type=Record)
        _check(record)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        cause = "it has merge markers" if re.search(r"(?m)^<{7} ", text) else error
        raise UserError(
            f"{shown(path)}: is not a valid record: {cause}. Restore it from git, or delete it."
        ) from None
    return record


def _in_todays_schema(text: str, path: Path) -> str:
    if (schema := msgspec.json.decode(text, type=_Header).schema) > SCHEMA:
        raise UserError(
            f"{shown(path)}: has schema {schema}, and this version reads up to {SCHEMA}. "
            "Upgrade sphinx-benchparity."
        )
    try:
        return json.dumps(migrated(json.loads(text))) if schema == 1 else text
    except (KeyError, TypeError, AttributeError):
        raise ValueError("a field is missing, or of the wrong type") from None


def readable(paths: list[Path], damaged: list[str]) -> Iterator[tuple[Path, Record]]:
    """Yield each readable record with its path, and add the others' errors to `damaged`."""
    for path in paths:
        try:
            yield path, read(path)
        except UserError as error:
            damaged.append(str(error))


def damage(paths: list[Path]) -> Iterator[str]:
    """Yield an error message for each record file that cannot be read.

    This is quicker than `read`, since it does not search the records for secrets.
    """
    for path in paths:
        try:
            _unmasked(path)
        except UserError as error:
            yield str(error)


def containing(word: str, paths: list[Path]) -> Iterator[Record]:
    """Yield the readable records whose text contains `word`, without parsing the others."""
    for path in paths:
        with suppress(UserError, UnicodeError):
            if word in _text(path):
                yield read(path)


def write(results: Path, benchmark: str, machine: str, record: Record) -> Path:
    path = results / benchmark / machine / f"{record.created:%Y%m%dT%H%M%S.%f}Z-{record.key}.json"
    write_text(results, path, encode(record))
    return path


def write_text(results: Path, path: Path, text: str) -> None:
    """Write a file atomically: it is either complete, or left as it was."""
    partial = path.with_name(f".{path.stem}.partial")
    with _explained(results):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w", encoding="utf-8", newline="\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def check_writable(wanted: Path) -> None:
    """Raise UserError if records could not be written in the folder `wanted`.

    The check writes nothing, since a write could trigger a rebuild of the docs.
    """
    folder = next(path for path in (wanted, *wanted.parents) if os.path.exists(path))  # noqa: PTH110 - never raises
    with _explained(folder):
        for wrong, number in (
            (not folder.is_dir(), errno.ENOTDIR),
            (not os.access(folder, os.W_OK | os.X_OK), errno.EACCES),
            (not shutil.disk_usage(folder).free, errno.ENOSPC),
        ):
            if wrong:
                raise OSError(number, os.strerror(number))


def write_or_rescue(results: Path, benchmark: str, machine: str, record: Record) -> Path:
    """Write a record, and return its path.

    If that fails, save the record in a temporary folder, and raise a UserError that says where.
    """
    try:
        return write(results, benchmark, machine, record)
    except UserError as error:
        with suppress(OSError, UserError):
            spare = write(Path(tempfile.mkdtemp(prefix="benchparity-")), benchmark, machine, record)
            home = shown(results / benchmark / machine)
            error = UserError(f"{error} The measurement is safe in {spare}: move it to {home}.")
        raise error from None


def check_label(results: Path, benchmark: str, machine: str) -> None:
    """Raise UserError if the label `machine` differs from a stored label only in letter case.

    On a disk that ignores case, the two machines' records would share one folder.
    """
    for other in machines(results, benchmark):
        if other != machine and other.lower() == machine.lower():
            raise UserError(
                f"the machine label {machine!r} differs from {other!r} only in letter case, "
                f"which some disks ignore. Use {other!r}, or another label."
            )


def encode(record: msgspec.Struct) -> str:
    return _layout(msgspec.to_builtins(record), "") + "\n"


@contextmanager
def _explained(results: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{shown(results)}: cannot write a record there: {error.strerror}. "
            "Free disk space, fix the permissions, or set 'results' to another folder."
        ) from None


def _layout(value: Any, indent: str) -> str:
    """Format JSON with about one sample per line, so that a reviewer can read the diff."""
    line = json.dumps(value, allow_nan=False)
    if len(line) <= _LINE_WIDTH or not isinstance(value, dict | list):
        return line
    inner = indent + " "
    if isinstance(value, dict):
        items = (f"{inner}{json.dumps(key)}: {_layout(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if all(isinstance(item, int | float) for item in value):
        return line
    return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"


def _check(record: Record) -> None:
    if record.schema < 1 or not record.cases:
        raise ValueError("it has no schema or no cases")
    for case in record.cases:
        if record.baseline not in case.runs:
            raise ValueError("a case lacks the baseline")
        for observed in case.observed:
            rising = observed.ranks == sorted(set(observed.ranks)) and observed.ranks[0] == 0
            if not rising or len(observed.ranks) != len(observed.values):
                raise ValueError(f"the ranks of {observed.name!r} do not fit its values")
        samples = (*case.timing, *case.memory, *case.leak, *case.first_call)
        for variant in sorted({sample.variant for sample in samples} - case.runs.keys()):
            raise ValueError(f"it holds a sample of the unknown variant {variant!r}")
        values = [sample.values for sample in samples]
        negative = {name for table in values for name, value in table.items() if value < 0}
        for name in sorted(negative - record.metrics.keys()):
            raise ValueError(f"it holds a negative {name}")
        for name in sorted(set().union(*values) - BUILT_IN.keys() - record.metrics.keys()):
            raise ValueError(f"it holds the undeclared metric {name!r}")
