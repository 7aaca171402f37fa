"""Notice a compiled library that nobody has built again since its source changed."""

from ..model.record import Inputs
from ..model.text import some
from . import outside
from .checkout import is_ignored
from .tracker import Tracker


def why_outdated(tracker: Tracker, earlier: Inputs | None) -> str:
    """Say which of a case's built files are older than which sources, or return nothing.

    File times alone prove little, since git resets them. So with the inputs of an `earlier` record,
    a source must also differ from that record's, and no built file may.
    """
    if not tracker.built or not tracker.compiled_sources:
        return ""
    now, built = tracker.inputs(), {n: p for n, p in tracker.built.items() if p.exists()}
    last_build = max((path.stat().st_mtime for path in built.values()), default=0)
    sources = [
        name
        for name, path in tracker.compiled_sources.items()
        if path.exists() and path.stat().st_mtime > last_build
        if not is_ignored(name, tracker.benchmark)
        if not earlier or earlier.sources.get(name) not in (None, now.sources.get(name))
    ]
    is_rebuilt = earlier and any(earlier.machine.get(n) != now.machine.get(n) for n in built)
    if not built or not sources or is_rebuilt:
        return ""
    return f"{some(map(outside.shown, built))} was built before {some(sources)} last changed"
