"""Read and write the list of a suite's benchmarks: results/<suite>.suite.json."""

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
    """Write a suite's list of benchmarks, with secrets and paths hidden by `mask`.

    An unchanged file is not rewritten, since that could trigger another build.
    """
    benchmarks = [
        structs.replace(found, cases=masked_case(found.cases, mask), remark=mask(found.remark))
        for found in listing.benchmarks
    ]
    path = _path(results, suite)
    text = records.encode(structs.replace(listing, benchmarks=benchmarks))
    if not path.is_file() or path.read_bytes() != text.encode():
        records.write_text(results, path, text)


def _path(results: Path, suite: str) -> Path:
    return results / f"{suite}.suite.json"
