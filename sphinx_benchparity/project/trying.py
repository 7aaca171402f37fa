"""One trial of each variant, for whoever is writing a benchmark. Nothing is stored."""

from dataclasses import replace
from typing import Any

from ..engine.events import Listener
from ..engine.host import hardware
from ..engine.host.lock import machine_lock
from ..engine.host.placement import UnavailableError
from ..engine.processes.supervisor import Console
from ..model.errors import UserError
from ..model.metrics import BUILT_IN
from ..results.comparing import make_row
from ..results.dataset import Dataset
from ..results.query import Query
from ..results.result import judged
from ..results.rows import Row
from ..runner.following import Runner
from ..runner.measurement import measure
from ..worker.stops import WrongTestError
from . import Project

_ONE_TRIAL: dict[str, Any] = {
    "blocks": 1,
    "rounds": 1,
    "adds_rounds": False,
    "warmups": 0,
    "precision": None,
    "passes": (),
}
_A_WEEK = 7 * 86400.0


def try_out(project: Project, query: Query, listener: Listener, console: Console) -> list[Row]:
    """Run the baseline and the query's variants once, in its first case, and return their rows."""
    benchmark, *others = project.declaration.select(query.names)
    if others:
        raise UserError(f"{query.names[0]!r} matches several benchmarks. Name one.")
    if benchmark.imported:
        raise UserError(f"{benchmark.name!r} is read from files, so there is nothing to run.")
    named = {benchmark.baseline.name, *query.variants}
    variants = tuple(
        variant for variant in benchmark.variants if not query.variants or variant.name in named
    )
    timeout = _A_WEEK if console.debug else benchmark.timeout
    # One after another, so that their prints and debuggers do not mix.
    brief = replace(benchmark, variants=variants, timeout=timeout, resident=False, **_ONE_TRIAL)
    case = query.cases_of(benchmark)[0]
    with machine_lock(listener.note):
        try:
            runner = Runner(project.declaration, listener, console=console)
            (record,) = measure(runner, brief, [case], hardware.hardware(), rehearses=False)
        except UnavailableError as error:
            raise UserError(f"{benchmark.name!r} cannot run here: {error}.") from None
        except WrongTestError as error:
            raise UserError(f"in {benchmark.name!r}, {error}") from None
    result = judged(None, Dataset(record.baseline, record.cases, record), [])
    return [make_row(brief, result, case, variant, BUILT_IN["time"]) for variant in variants]
