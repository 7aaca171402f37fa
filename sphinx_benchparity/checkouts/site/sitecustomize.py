"""Make a Python process import the project from a checkout, and not from the working tree.

Python runs this module at start-up, since `Tree.environment` puts its folder on PYTHONPATH.
"""

import json
import os
import sys
from contextlib import suppress
from importlib import import_module


def _holds_packages(entry: str) -> bool:
    """Return whether `entry`, a folder on `sys.path`, is in site-packages or dist-packages.

    `worker.paths` has the same rule. It is repeated here to spare every process that import.
    """
    return not {"site-packages", "dist-packages"}.isdisjoint(entry.split(os.sep))  # noqa: PTH206


def _is_installed(entry: str) -> bool:
    return _holds_packages(entry) or entry.startswith(f"{sys.base_prefix}{os.sep}lib")


def _use_checkout(root: str, copy: str, homes: list[str]) -> None:
    for index, entry in enumerate(sys.path):
        real = os.path.realpath(entry) + os.sep
        if (
            real.startswith(root + os.sep)
            and not real.startswith(copy)
            and not _is_installed(entry)
        ):
            sys.path[index] = os.path.normpath(copy + real.removeprefix(root))
    packages = (index for index, entry in enumerate(sys.path) if _holds_packages(entry))
    first = next(packages, len(sys.path))
    sys.path[first:first] = homes
    # The finders of some editable installs come first, and would build in the working tree.
    sys.meta_path.sort(key=lambda finder: "editable" in f"{finder} {finder.__module__}".lower())


def _run_the_users_own() -> None:
    ours = sys.modules.pop(__name__)
    with suppress(ImportError):
        import_module(__name__)
    sys.modules.setdefault(__name__, ours)


sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]  # noqa: PTH120
if _settings := os.environ.get("BENCHPARITY_CHECKOUT"):
    _use_checkout(*json.loads(_settings))
_run_the_users_own()
