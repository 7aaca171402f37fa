"""Measuring during a build, as far as `benchparity_mode` allows."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import sphinx
from sphinx.config import Config
from sphinx.util import logging

from ..declaration.keys import Benchmark
from ..model.errors import Problem, UserError, unknown
from ..model.masking import for_a_log
from ..project import Project
from ..results.query import Query
from ..runner.events import LineListener

MODES = ("auto", "cache", "refresh")

logger = logging.getLogger(__name__)


def warn(problem: Problem, location: str | None = None) -> None:
    message = for_a_log(problem.message)
    if sphinx.version_info < (7, 3):  # It cannot show the name that `suppress_warnings` takes.
        message += f" [benchparity.{problem.subtype}]"
    logger.warning("%s", message, type="benchparity", subtype=problem.subtype, location=location)


def mode(config: Config) -> str:
    default = "cache" if os.environ.get("READTHEDOCS") == "True" else "auto"
    overriding = os.environ.get("BENCHPARITY_MODE")
    chosen = str(overriding or config.benchparity_mode or default)
    if getattr(
        config, "smv_current_version", ""
    ):  # Its records could not be kept, nor its code run.
        return "cache"
    if chosen in MODES:
        return chosen
    where = "BENCHPARITY_MODE" if overriding else "benchparity_mode"
    warn(Problem("usage", f"{where}: {unknown('mode', chosen, MODES)} Nothing is measured."))
    return "cache"


def measure(project: Project, mode: str, shown: Iterable[tuple[Benchmark, Sequence[str]]]) -> None:
    """`shown` has each benchmark that a page asks for, with the machines that it names."""
    lacking = defaultdict(list)
    for benchmark, machines in shown:
        if not benchmark.imported and not project.status(benchmark).only(machines).fresh:
            lacking[benchmark.name].append(machines)
    if mode == "auto" and not lacking:
        return
    from ..project.local import (  # Slow to import, and most builds measure nothing.
        Build,
        ThisMachine,
    )

    this_machine = cache(lambda: ThisMachine(project))
    for benchmark in project.declaration.select():
        try:
            here = this_machine()
            wanted = any(not named or here.label in named for named in lacking[benchmark.name])
            if mode == "auto" and not wanted:
                continue
            build: Build = "auto" if mode == "auto" else "refresh"
            for outcome in here.refresh(Query((benchmark.name,)), _Log(), build=build):
                if outcome.kind == "unavailable":
                    logger.info("%r cannot be measured here: %s.", benchmark.name, outcome.reason)
        except UserError as error:
            warn(Problem("failed", f"{benchmark.name!r} was not measured: {error}"))


class _Log(LineListener):
    def __init__(self) -> None:
        super().__init__(lambda line: logger.info("%s", for_a_log(line)))

    def failure(self, message: str, detail: str) -> None:
        warn(Problem("failed", self.with_detail(message, detail)))
