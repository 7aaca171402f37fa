"""Read text files in the common encodings, and format paths for messages."""

import os
from pathlib import Path

from charset_normalizer import from_bytes

from .errors import UserError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def shown(path: Path) -> str:
    """Return the path relative to the working directory, or as given if that is shorter."""
    try:
        return min(os.path.relpath(path), str(path), key=len)
    except ValueError:  # Another drive.
        return str(path)


def names_in(folder: Path) -> list[str]:
    """Return the sorted names in a folder, without hidden ones, or `[]` if there is no folder.

    Unlike a glob, this raises UserError if the folder is unreadable.
    """
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208 - quicker
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UserError(
            f"{shown(folder)}: cannot be read: {error.strerror}. Fix its permissions."
        ) from None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(min(limit, os.fstat(file.fileno()).st_size) + 1)
    except OSError as error:
        raise UserError(f"{shown(path)}: cannot be read: {error.strerror}.") from None
    if len(content) > limit:
        raise UserError(f"{shown(path)}: is larger than the limit of {limit // 2**20} MiB.")
    return content


def decode(content: bytes, path: Path) -> str:
    """Decode a file's content in any common encoding, and normalise its line ends."""
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1)
    if not matches:
        raise UserError(
            f"{shown(path)}: is not text in an encoding that we read. Save it as UTF-8."
        )
    # The library's own ranking takes UTF-8 with a few symbols, like "π≈3", for another encoding.
    text = str(min(matches, key=lambda match: match.encoding != "utf_8"))
    return text.replace("\r\n", "\n").replace("\r", "\n")
