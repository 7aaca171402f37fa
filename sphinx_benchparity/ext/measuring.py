"""Measuring during a build, as far as `benchparity_mode` allows."""

import os
from collections.abc import Iterable

from sphinx.config import Config
from sphinx.util import logging

from ..model.declaration import Benchmark
from ..model.errors import Problem, UserError, unknown
from ..project import Project
from ..runner.events import LineListener

MODES = ("auto", "cache", "refresh")

logger = logging.getLogger(__name__)


def warn(problem: Problem, location: str | None = None) -> None:
    message = problem.message
    logger.warning("%s", message, type="benchparity", subtype=problem.subtype, location=location)


def mode(config: Config) -> str:
    default = "cache" if os.environ.get("READTHEDOCS") == "True" else "auto"
    overriding = os.environ.get("BENCHPARITY_MODE")
    chosen = str(overriding or config.benchparity_mode or default)
    if chosen in MODES:
        return chosen
    where = "BENCHPARITY_MODE" if overriding else "benchparity_mode"
    warn(Problem("usage", f"{where}: {unknown('mode', chosen, MODES)} Nothing is measured."))
    return "cache"


def measure(project: Project, mode: str, shown: Iterable[Benchmark]) -> None:
    for_page, names = mode == "auto", {benchmark.name for benchmark in shown}
    for benchmark in project.declaration.select():
        if benchmark.imported:
            continue
        if not for_page or (benchmark.name in names and not project.status(benchmark).fresh):
            _refresh(project, benchmark, for_page)


def _refresh(project: Project, benchmark: Benchmark, for_page: bool) -> None:
    from ..project.local import ThisMachine  # Slow to import, and most builds measure nothing.

    try:
        for outcome in ThisMachine(project).refresh([benchmark], _Log(), for_page=for_page):
            if outcome.kind == "unavailable":
                logger.info("%r cannot be measured here: %s.", benchmark.name, outcome.reason)
    except UserError as error:
        warn(Problem("failed", f"{benchmark.name!r} was not measured: {error}"))


class _Log(LineListener):
    def __init__(self) -> None:
        super().__init__(lambda line: logger.info("%s", line))

    def failure(self, message: str, detail: str) -> None:
        warn(Problem("failed", self.with_detail(message, detail)))
