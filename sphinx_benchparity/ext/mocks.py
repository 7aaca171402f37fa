"""Set aside the mocks that a conf.py has put in `sys.modules`, since we need the real libraries.

They are there for autodoc, which has imported everything by the time that we measure and draw.
"""

import sys
from types import ModuleType

from ..model.errors import UserError

_NEEDED = ("matplotlib", "numpy", "scipy")


def set_aside() -> dict[str, ModuleType]:
    """Remove every mock and return them. Even a mocked torch misleads scipy and matplotlib."""
    names = [name for name, module in list(sys.modules.items()) if _is_mock(name, module)]
    return {name: sys.modules.pop(name) for name in names}


def check_replaceable(mocks: dict[str, ModuleType]) -> None:
    """Raise if a mock has replaced a library that we need, after it was imported."""
    for name in (name for name in mocks if name.partition(".")[0] in _NEEDED):
        if any(loaded.startswith(f"{name}.") for loaded in list(sys.modules)):
            raise UserError(
                f"{name} was replaced by a mock in sys.modules, and cannot be imported twice. "
                "Remove that mock from conf.py, or list it in autodoc_mock_imports instead."
            )


def _is_mock(name: str, module: object) -> bool:
    is_stub = name in _NEEDED and not hasattr(module, "__file__")
    return is_stub or "mock" in type(module).__name__.lower()
