"""Whether a module that came from elsewhere is a copy of one of the project's own."""

import re
import sys
from contextlib import suppress
from pathlib import Path

_HOMES = ("", "src", "python", "lib")


def has_own_copy(root: Path, module: str, loaded: Path) -> bool:
    """Return whether the project under `root` has its own copy of the module at `loaded`.

    The contents must be similar too, since many projects have a module named like `datasets`.
    """
    if module in sys.stdlib_module_names:
        return False
    file = Path(module, loaded.name) if loaded.name == "__init__.py" else Path(loaded.name)
    for candidate in (root / home / file for home in _HOMES):
        with suppress(OSError):
            ours, theirs = _names_in(candidate), _names_in(loaded)
            return len(ours & theirs) >= len(ours) / 2 if ours else not theirs
    return False


def _names_in(path: Path) -> set[str]:
    """Return the names that a module defines, and for a package also its submodules."""
    text = path.read_text(encoding="utf-8", errors="replace")
    names = set(re.findall(r"(?m)^(?:def |class |(?=\w+ *=))(\w+)", text))
    if path.name == "__init__.py":
        names |= {entry.stem for entry in path.parent.iterdir()}
    return {name for name in names if not name.startswith("__")}
