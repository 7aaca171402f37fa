"""Keep the performance claims in Sphinx documentation true.

Workers import this file too, in any interpreter, so it loads nothing heavy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .worker.trial import Trial

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from os import PathLike
    from typing import Any

    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata

    from .api import Results
    from .api.measured import Measured

__version__ = "0.4.0"
__all__ = ["Trial", "load", "measure", "setup"]


def load(config: str | PathLike[str] | None = None) -> Results:
    """Return the results of the declaration `config`.

    By default it is searched for at and above the working directory.
    """
    from .api import Results

    return Results(config)


def measure(
    functions: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]],
    setup: Callable[..., Any] | None = None,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    **keys: Any,
) -> Measured:
    """Find which function is faster, in worker processes. The first is the baseline.

    `setup` gets each case's values from `sweep`, and returns the functions' arguments.
    `keys` are those of a benchmark, like `threads=1`. Nothing is stored.
    """
    from .api.measured import Measured

    return Measured(functions, setup, {"sweep": sweep, **keys})


def setup(app: Sphinx) -> ExtensionMetadata:
    """Register the extension. Sphinx calls this."""
    from .ext import register

    register(app)
    return {
        "version": __version__,
        "env_version": 2,
        "parallel_read_safe": True,
        "parallel_write_safe": True,
    }
