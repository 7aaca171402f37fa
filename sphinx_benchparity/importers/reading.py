"""Open a variant's file, and hand it to the reader of its format."""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..declaration.keys import Variant
from ..model.errors import UserError
from ..model.files import decode, read_bytes, shown
from ..model.units import in_base_unit
from . import delimited, json_by_name, json_by_params
from .sheets import LineError
from .timings import Timings

MOST_BYTES = 128 * 2**20

# After a comment or a code fence it is still meant as JSON, and gets an error that says so.
_JSON_START = re.compile(r'\s*((//|```).*\n\s*){0,9}(\{|\[\s*[{\[\]"\d])')
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class ImportedTimings(NamedTuple):
    tool: str
    digest: str
    timings: list[Timings]  # One for each machine and case, in a base unit.


def read(path: Path, variant: Variant, rivals: Sequence[str] = ()) -> ImportedTimings:
    content = _unpacked(read_bytes(path, MOST_BYTES), path)
    if content.startswith(_WORKBOOKS):
        raise UserError(f"{shown(path)}: is a workbook or an archive. Save it as CSV.")
    text = decode(content, path)
    try:
        if _JSON_START.match(text):
            tool, found = _from_json(_parsed(text), variant, path)
            timings = [_with_unit(of_case, variant) for of_case in found]
        else:
            tool, timings = "CSV", delimited.read(text, variant, rivals)
        if not timings or not all(t.values or t.summary for t in timings if t.status == "measured"):
            raise UserError(f"has no values for {variant.name_in_file!r}.")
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


def _from_json(data: dict[str, Any], variant: Variant, path: Path) -> tuple[str, Iterable[Timings]]:
    """Return the name of the tool that wrote `data`, and the variant's timings in each case."""
    if variant.columns:
        raise UserError("is JSON, and columns is for tables. Remove it from the variant.")
    if "machine_info" in data and "benchmarks" in data:
        return "pytest-benchmark", json_by_params.pytest_benchmark(data, variant)
    if "commit_hash" in data and isinstance(data.get("results"), dict):
        return "asv", json_by_params.asv(data, variant, path)
    if variant.by or variant.where:
        raise UserError(
            f"is JSON, and {'by' if variant.by else 'where'} is for tables and the params of "
            "pytest-benchmark and asv. Remove it from the variant."
        )
    if "context" in data and "benchmarks" in data:
        return "Google Benchmark", [json_by_name.google_benchmark(data, variant.name_in_file)]
    if "version" in data and "benchmarks" in data:
        return "pyperf", [json_by_name.pyperf(data, variant.name_in_file)]
    if isinstance(data.get("results"), list):
        return "hyperfine", [json_by_name.hyperfine(data, variant.name_in_file)]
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
