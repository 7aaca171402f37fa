"""Run benchmarks briefly and store nothing, to debug them or to estimate how long they take."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

from ..declaration.keys import Declaration
from ..engine.events import Listener
from ..engine.host import hardware
from ..engine.host.lock import machine_lock
from ..engine.host.placement import UnavailableError
from ..engine.processes.supervisor import Console
from ..model.errors import OutOfTimeError, UserError
from ..model.metrics import BUILT_IN
from ..results.comparing import make_row
from ..results.query import Query
from ..results.result import Dataset, judged
from ..results.rows import Row
from ..runner.following import Runner
from ..runner.measurement import Measurement, measure
from ..worker.stops import WrongTestError

FORECAST_SECONDS = 30
_SAMPLED_CASES = 3
_ONE_TRIAL: dict[str, Any] = {
    "blocks": 1,
    "rounds": 1,
    "adds_rounds": False,
    "warmups": 0,
    "precision": None,
    "passes": (),
}
_A_WEEK = 7 * 86400.0


def try_out(
    declaration: Declaration, query: Query, listener: Listener, console: Console
) -> list[Row]:
    """Run the baseline and the selected variants once each, for `benchparity run`.

    Only the first case that `query` selects is run. Return a row of results for each variant.
    """
    benchmark, *others = declaration.select(query.names)
    if others:
        raise UserError(f"{query.names[0]!r} matches several benchmarks. Name one.")
    if benchmark.imported:
        raise UserError(f"{benchmark.name!r} is read from files, so there is nothing to run.")
    named = {benchmark.baseline.name, *query.variants}
    variants = tuple(v for v in benchmark.variants if not query.variants or v.name in named)
    timeout = _A_WEEK if console.debug else benchmark.timeout
    # One after another, so that their prints and debuggers do not mix.
    brief = replace(benchmark, variants=variants, timeout=timeout, resident=False, **_ONE_TRIAL)
    case = query.cases_of(benchmark)[0]
    with machine_lock(listener.note):
        try:
            runner = Runner(declaration, listener, console=console)
            (record,) = measure(runner, brief, [case], hardware.hardware(), rehearses=False)
        except UnavailableError as error:
            raise UserError(f"{benchmark.name!r} cannot run here: {error}.") from None
        except WrongTestError as error:
            raise UserError(f"in {benchmark.name!r}, {error}") from None
    result = judged(None, Dataset(record.baseline, record.cases, record), [])
    return [make_row(brief, result, case, variant, BUILT_IN["time"]) for variant in variants]


def forecast(declaration: Declaration) -> tuple[float, int] | None:
    """Estimate how long a refresh would take, by measuring a few cases spread across the suite.

    Return the estimate in seconds and the number of cases measured, or None if too few cases
    finished within `FORECAST_SECONDS`.
    """
    cases = [(benchmark, case) for benchmark in declaration.select() for case in benchmark.cases()]
    sample = cases[:: max(len(cases) // _SAMPLED_CASES, 1)][:_SAMPLED_CASES]
    runner = Runner(declaration, Listener(), deadline=time.monotonic() + FORECAST_SECONDS)
    measurement, durations = Measurement(runner, hardware.hardware()), []
    with (
        suppress(OutOfTimeError, UnavailableError),
        machine_lock(runner.listener.note, runner.deadline),
        closing(runner),
    ):
        for benchmark, case in sample:
            started = time.monotonic()
            list(measurement.records(benchmark, [case], None))
            durations.append(time.monotonic() - started)
    if len(durations) < min(len(cases), 2) or not cases:
        return None
    first, *later = durations  # Only the first has paid for the suite's imports.
    return first + fmean(later or [0]) * (len(cases) - 1), len(durations)
