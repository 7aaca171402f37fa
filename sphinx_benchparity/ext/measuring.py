"""Measure during a build, as far as `benchparity_mode` allows."""

import os
import sys
from collections import defaultdict
from types import ModuleType

import sphinx
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util import logging

from ..engine.events import LineListener
from ..model.errors import Problem, UserError, unknown
from ..model.masking import for_a_log
from ..results.query import Query
from .content import ContentMaker, open_project
from .requests import Request

_MODES = ("auto", "cache", "preview", "refresh")
_NEEDED_LIBRARIES = ("matplotlib", "numpy", "scipy")

logger = logging.getLogger(__name__)


def warn(problem: Problem, location: str | None = None) -> None:
    message = for_a_log(problem.message)
    if sphinx.version_info < (7, 3):  # It does not show the name for `suppress_warnings`.
        message += f" [benchparity.{problem.subtype}]"
    logger.warning("%s", message, type="benchparity", subtype=problem.subtype, location=location)


def mode_of(config: Config) -> str:
    """Return the build's mode, or "cache" if the chosen one is unknown or cannot work."""
    default = "cache" if os.environ.get("READTHEDOCS") == "True" else "auto"
    chosen = str(os.environ.get("BENCHPARITY_MODE") or config.benchparity_mode or default)
    is_old_version = getattr(config, "smv_current_version", "")  # Its code cannot be run.
    if is_old_version and chosen != "preview":
        return "cache"
    if chosen in _MODES:
        return chosen
    where = "BENCHPARITY_MODE" if os.environ.get("BENCHPARITY_MODE") else "benchparity_mode"
    warn(Problem("usage", f"{where}: {unknown('mode', chosen, _MODES)} Nothing is measured."))
    return "cache"


def set_mocks_aside() -> dict[str, ModuleType]:
    """Remove the mock modules that conf.py has put in `sys.modules`, and return them.

    The mocks are meant for autodoc, which has finished its imports by now. This extension needs the
    real libraries, and even a mock of torch can mislead scipy and matplotlib.
    """
    return {
        name: sys.modules.pop(name)
        for name, module in list(sys.modules.items())
        if "mock" in type(module).__name__.lower()
        or (name in _NEEDED_LIBRARIES and not hasattr(module, "__file__"))
    }


def _check_replaceable(mocks: dict[str, ModuleType]) -> None:
    """Raise if conf.py mocked matplotlib, numpy or scipy after the real library was imported.

    This extension needs those libraries, and they cannot be imported a second time.
    """
    for name in (name for name in mocks if name.partition(".")[0] in _NEEDED_LIBRARIES):
        if any(loaded.startswith(f"{name}.") for loaded in list(sys.modules)):
            raise UserError(
                f"{name} was replaced by a mock in sys.modules, and cannot be imported twice. "
                "Remove that mock from conf.py, or list it in autodoc_mock_imports instead."
            )


def open_and_measure(
    app: Sphinx, mode: str, requests: list[Request], mocks: dict[str, ModuleType]
) -> ContentMaker:
    may_measure = mode in ("auto", "refresh")
    try:
        _check_replaceable(mocks)
        content = open_project(app, may_write=may_measure)
    except UserError as error:
        if not requests:
            warn(Problem("usage", str(error)))
        return ContentMaker(error, {})
    if may_measure and app.builder.format:
        _measure(content, requests, is_auto=mode == "auto")
    return content


def _measure(content: ContentMaker, requests: list[Request], is_auto: bool) -> None:
    """Measure the benchmarks that need it during a build.

    In the mode "auto", these are the benchmarks that pages show and that have no fresh result. In
    the mode "refresh", they are all the declared benchmarks that are not fresh on this machine.
    """
    project, lacking = content.project, _lacking(content, requests)
    if is_auto and not lacking:
        return
    from ..project import collection  # These are slow to import, and most builds measure nothing.
    from ..project.local import ThisMachine

    try:
        here = ThisMachine(project, listener=_Log(), build="auto" if is_auto else "refresh")
        for error in collection.collect(project, list(lacking) if is_auto else ()):
            warn(Problem("failed", error))
    except UserError as error:
        warn(Problem("failed", f"nothing was measured: {error}"))
        return
    lacking = _lacking(content, requests)
    groups = defaultdict(list)  # A suite's benchmarks are measured together.
    for b in project.declaration.select():
        if not is_auto or any(not named or here.label in named for named in lacking[b.name]):
            groups[b.suite.name if b.suite else b.name].append(b.name)
    for group, names in groups.items():
        try:
            for outcome in here.refresh(Query(tuple(names))):
                if outcome.kind == "unavailable":
                    name = outcome.benchmark.name
                    logger.info("%r cannot be measured here: %s.", name, outcome.reason)
        except UserError as error:
            warn(Problem("failed", f"{group!r} was not measured: {error}"))


def _lacking(content: ContentMaker, requests: list[Request]) -> dict[str, list[tuple[str, ...]]]:
    """Return the benchmarks that directives or roles ask for and that have no fresh result.

    Each benchmark's name maps to a list with a tuple for each such request. The tuple holds the
    machines that the request names, and is empty if it names none.
    """
    lacking = defaultdict(list)
    for request in requests:
        machines = request.asked.machines()
        for b in content.benchmarks(request):
            if not b.imported and not content.project.status(b).only(machines).fresh:
                lacking[b.name].append(machines)
    return lacking


class _Log(LineListener):
    def __init__(self) -> None:
        super().__init__(lambda line: logger.info("%s", for_a_log(line)))

    def failure(self, message: str, detail: str) -> None:
        warn(Problem("failed", self.with_detail(message, detail)))
