"""Measuring during a build, as far as `benchparity_mode` allows."""

import os
from collections import defaultdict

import sphinx
from sphinx.config import Config
from sphinx.util import logging

from ..engine.events import LineListener
from ..model.errors import Problem, UserError, unknown
from ..model.masking import for_a_log
from ..results.query import Query
from .filling import ContentMaker
from .requests import Request

MODES = ("auto", "cache", "preview", "refresh")

logger = logging.getLogger(__name__)


def warn(problem: Problem, location: str | None = None) -> None:
    message = for_a_log(problem.message)
    if sphinx.version_info < (7, 3):  # It does not show the name for `suppress_warnings`.
        message += f" [benchparity.{problem.subtype}]"
    logger.warning("%s", message, type="benchparity", subtype=problem.subtype, location=location)


def mode(config: Config) -> str:
    """Return how much the build measures: "auto", "refresh", or "cache" for nothing."""
    chosen = _chosen_mode(config)
    is_old_version = getattr(config, "smv_current_version", "")  # Its code cannot be run.
    if chosen == "preview" or is_old_version:
        return "cache"
    if chosen in MODES:
        return chosen
    where = "BENCHPARITY_MODE" if os.environ.get("BENCHPARITY_MODE") else "benchparity_mode"
    warn(Problem("usage", f"{where}: {unknown('mode', chosen, MODES)} Nothing is measured."))
    return "cache"


def silenced_warnings(config: Config) -> tuple[str, ...]:
    """Return the warning subtypes that a preview hides, since only measuring would fix them."""
    return ("stale", "missing", "claim") if _chosen_mode(config) == "preview" else ()


def _chosen_mode(config: Config) -> str:
    default = "cache" if os.environ.get("READTHEDOCS") == "True" else "auto"
    return str(os.environ.get("BENCHPARITY_MODE") or config.benchparity_mode or default)


def measure(content: ContentMaker, mode: str, requests: list[Request]) -> None:
    """Measure what the requests lack or, in the mode "refresh", all that is not fresh."""
    project, lacking = content.project, _lacking(content, requests)
    if mode == "auto" and not lacking:
        return
    from ..project import collection  # These are slow to import, and most builds measure nothing.
    from ..project.local import Build, ThisMachine

    build: Build = "auto" if mode == "auto" else "refresh"
    try:
        here = ThisMachine(project)
        for error in collection.collect(project, list(lacking) if mode == "auto" else ()):
            warn(Problem("failed", error))
    except UserError as error:
        warn(Problem("failed", f"nothing was measured: {error}"))
        return
    lacking = _lacking(content, requests)
    groups = defaultdict(list)  # A suite's benchmarks are measured together.
    for b in project.declaration.select():
        if mode != "auto" or any(not named or here.label in named for named in lacking[b.name]):
            groups[b.suite.name if b.suite else b.name].append(b.name)
    for group, names in groups.items():
        try:
            for outcome in here.refresh(Query(tuple(names)), _Log(), build=build):
                if outcome.kind == "unavailable":
                    name = outcome.benchmark.name
                    logger.info("%r cannot be measured here: %s.", name, outcome.reason)
        except UserError as error:
            warn(Problem("failed", f"{group!r} was not measured: {error}"))


def _lacking(content: ContentMaker, requests: list[Request]) -> dict[str, list[tuple[str, ...]]]:
    """Return the benchmarks that are not fresh, with the machines that each request names."""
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
