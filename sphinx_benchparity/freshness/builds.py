"""Detect a compiled library that was not rebuilt after its source changed."""

from ..model.record import Inputs
from ..model.text import some
from . import outside
from .checkout import is_ignored
from .tracker import Tracker


def why_outdated(tracker: Tracker, earlier: Inputs | None) -> str:
    """Say which of a case's built files are older than which sources, or return nothing.

    Git resets files' times, so a source that is unchanged since the `earlier` record is left out.
    """
    built = {name: path for name, path in tracker.built.items() if path.exists()}
    if not built or not tracker.compiled_sources:
        return ""
    now, known = tracker.inputs().sources, earlier.sources if earlier else {}
    last_build = max(path.stat().st_mtime for path in built.values())
    sources = some(
        name
        for name, path in tracker.compiled_sources.items()
        if path.exists() and path.stat().st_mtime > last_build
        if known.get(name) != now.get(name) and not is_ignored(name, tracker.benchmark)
    )
    libraries = some(map(outside.shown, built))
    return f"{libraries} was built before {sources} last changed" if sources else ""
