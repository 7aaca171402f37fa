"""Tell whether two compiled files differ only in what a debugger reads."""

import struct
from pathlib import Path

_ELF_64 = b"\x7fELF\x02\x01"  # Little-endian.
_TABLE = struct.Struct("<40xQ12xHH")  # The section table's offset, length and names' index.
_SECTION = struct.Struct("<II16xQQ24x")  # A section's name, type, offset and size.
_NO_CONTENT = 8  # The type of a section of zeros, which the file does not hold.
_FOR_DEBUGGERS = (b".debug", b".zdebug", b".gnu_debuglink", b".note.gnu.build-id")


def have_the_same_code(old: Path, new: Path) -> bool:
    """Return whether two ELF files match, but for debug sections, which name the build folder."""
    try:
        return _running_parts(old) == _running_parts(new)
    except (ValueError, IndexError, struct.error):
        return False


def _running_parts(path: Path) -> list[object]:
    """Return an ELF file's non-debug sections and trailing data. Raise for any other file."""
    with path.open("rb") as file:
        if file.read(len(_ELF_64)) != _ELF_64:
            raise ValueError(path)
    content = path.read_bytes()
    start, count, index_of_names = _TABLE.unpack_from(content)
    end = start + count * _SECTION.size
    sections = list(_SECTION.iter_unpack(content[start:end]))
    _, _, names, _ = sections[index_of_names]
    running = [
        (kind, size, kind == _NO_CONTENT or content[offset : offset + size])
        for name, kind, offset, size in sections
        if not content.startswith(_FOR_DEBUGGERS, names + name)
    ]
    return [*running, content[end:]]
