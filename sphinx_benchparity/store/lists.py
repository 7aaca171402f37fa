"""Reading and writing what was collected from a suite: results/<suite>.suite.json."""

from pathlib import Path

import msgspec
from msgspec import structs

from ..model.errors import UserError
from ..model.files import decode, read_bytes, shown
from ..model.listing import Listing
from ..model.masking import Mask, masked_case
from . import records


def read(results: Path, suite: str) -> Listing | None:
    if not (path := _path(results, suite)).exists():
        return None
    try:
        return msgspec.json.decode(decode(read_bytes(path, records.MOST_BYTES), path), type=Listing)
    except msgspec.MsgspecError as error:
        raise UserError(f"{shown(path)} is damaged: {error}") from None


def write(results: Path, suite: str, listing: Listing, mask: Mask) -> None:
    """Store the list, masked. An unchanged file is left alone, or it could start another build."""
    benchmarks = [
        structs.replace(each, cases=masked_case(each.cases, mask), remark=mask(each.remark))
        for each in listing.benchmarks
    ]
    path = _path(results, suite)
    text = records.encode(structs.replace(listing, benchmarks=benchmarks))
    if not path.is_file() or path.read_bytes() != text.encode():
        records.write_text(results, path, text)


def _path(results: Path, suite: str) -> Path:
    return results / f"{suite}.suite.json"
