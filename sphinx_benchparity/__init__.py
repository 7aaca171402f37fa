"""Keep the performance claims in Sphinx documentation true.

Workers import this file too, in any interpreter, so it loads nothing heavy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .worker.trial import Trial

if TYPE_CHECKING:
    from os import PathLike

    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata

    from .api import Results

__version__ = "0.3.0.dev0"
__all__ = ["Trial", "load", "setup"]


def load(config: str | PathLike[str] | None = None) -> Results:
    """The results of this declaration, or of the one at or above the working directory."""
    from .api import Results

    return Results(config)


def setup(app: Sphinx) -> ExtensionMetadata:
    """Sphinx's entry point."""
    from .ext import register

    register(app)
    return {
        "version": __version__,
        "env_version": 1,
        "parallel_read_safe": True,
        "parallel_write_safe": True,
    }
