"""Text files as people save them, and paths as people read them."""

import codecs
import os
from pathlib import Path

from .errors import UserError

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16, whose mark it starts with.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def shown(path: Path) -> str:
    """The path from the working directory, unless that is the longer way."""
    try:
        return min(os.path.relpath(path), str(path), key=len)
    except ValueError:  # Another drive.
        return str(path)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(min(limit, os.fstat(file.fileno()).st_size) + 1)
    except OSError as error:
        raise UserError(f"{shown(path)}: cannot be read: {error.strerror}.") from None
    if len(content) > limit:
        raise UserError(f"{shown(path)}: is larger than the limit of {limit // 2**20} MiB.")
    return content


def decode(content: bytes, path: Path, legacy: bool = False) -> str:
    """The text with plain line ends, from UTF-8, UTF-16 or UTF-32, or if `legacy` from Excel's."""
    try:
        text = content.decode(_encoding(content))
    except UnicodeDecodeError as error:
        if not legacy:
            line = content.count(b"\n", 0, error.start) + 1
            raise UserError(f"{shown(path)}:{line}: is not UTF-8. Save it as UTF-8.") from None
        text = content.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding(content: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    if 0 in content[:2]:  # UTF-16 with no mark: the first character is ASCII in our formats.
        return "utf-16-be" if content[0] == 0 else "utf-16-le"
    return "utf-8-sig"
