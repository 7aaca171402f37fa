"""Open a variant's file, and hand it to the reader of its format."""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..declaration.keys import Variant
from ..model.errors import UserError
from ..model.files import decode, read_bytes, shown
from ..model.units import in_base_unit
from . import asv, delimited, google_benchmark, hyperfine, pyperf, pytest_benchmark
from .sheets import LineError
from .timings import Timings

MOST_BYTES = 128 * 2**20

_JSON_FORMATS = (google_benchmark, pyperf, hyperfine)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class ImportedTimings:
    tool: str
    digest: str
    timings: list[Timings]  # One for each machine and case, in a base unit.


def read(path: Path, variant: Variant, rivals: Sequence[str] = ()) -> ImportedTimings:
    content = _unpacked(read_bytes(path, MOST_BYTES), path)
    if content.startswith(_WORKBOOKS):
        raise UserError(f"{shown(path)}: is a workbook or an archive. Save it as CSV.")
    text = decode(content, path)
    try:
        if re.match(r'\s*(\{|\[\s*[{\[\]"\d])', text):
            tool, timings = _from_json(text, variant, path)
        else:
            tool, timings = delimited.TOOL, delimited.read(text, variant, rivals)
        for timing in timings:
            if timing.status == "measured" and not timing.values and not timing.summary:
                raise UserError(f"has no values for {variant.entry or variant.name!r}.")
    except UserError as error:
        line = f":{error.line}" if isinstance(error, LineError) else ""
        raise UserError(f"{shown(path)}{line}: {error}") from None
    return ImportedTimings(tool, hashlib.sha256(content).hexdigest(), timings)


def _unpacked(content: bytes, path: Path) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{shown(path)}: is a damaged gzip file: {error}.") from None
    if len(content) > MOST_BYTES:
        raise UserError(f"{shown(path)}: unpacks to over the limit of {MOST_BYTES >> 20} MiB.")
    return content


def _from_json(text: str, variant: Variant, path: Path) -> tuple[str, list[Timings]]:
    data, name = _parsed(text), variant.entry or variant.name
    has_params = pytest_benchmark.recognises(data) or asv.recognises(data)
    for key in ("columns",) if has_params else ("by", "columns", "where"):
        if getattr(variant, key):
            others = "" if key == "columns" else " and the params of pytest-benchmark and asv"
            raise UserError(
                f"is JSON, and {key} is for tables{others}. Remove it from the variant."
            )
    if pytest_benchmark.recognises(data):
        found = pytest_benchmark.read(data, variant)
        return pytest_benchmark.TOOL, [_with_unit(timings, variant) for timings in found]
    if asv.recognises(data):
        return asv.TOOL, [_with_unit(timings, variant) for timings in asv.read(data, variant, path)]
    for form in _JSON_FORMATS:
        if form.recognises(data):
            return form.TOOL, [_with_unit(form.read(data, name), variant)]
    raise UserError(
        "is JSON, but not the results of pytest-benchmark, pyperf, hyperfine, Google Benchmark "
        "or asv. Name the file that holds the timings."
    )


def _parsed(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text)  # Unlike msgspec, it takes the bare NaN that some tools write.
    except json.JSONDecodeError as error:
        cause = "it is truncated" if error.pos >= len(text.rstrip()) else error.msg
        raise LineError(error.lineno, f"is not valid JSON: {cause}. Export it again.") from None
    except (RecursionError, ValueError):
        raise UserError("is nested too deeply, or holds too long a number, to read.") from None
    return data if isinstance(data, dict) else {}


def _with_unit(timings: Timings, variant: Variant) -> Timings:
    if timings.unit:
        if variant.unit and in_base_unit(1, variant.unit) != (1, timings.unit):
            raise UserError(
                f"states its own unit. Remove unit = {variant.unit!r} from the variant."
            )
        return timings
    if not variant.unit:
        raise UserError('does not say what its numbers are. Give the variant a unit, like "ms".')
    size, timings.unit = in_base_unit(1, variant.unit)
    timings.values = [value * size for value in timings.values]
    timings.summary = timings.summary and timings.summary.scaled(size)
    return timings
