"""Estimate how long a suite takes to measure, from a few of its cases."""

import time
from contextlib import closing, suppress
from statistics import fmean
from typing import NamedTuple

from ..declaration.keys import Declaration
from ..engine.events import Listener
from ..engine.host import hardware
from ..engine.host.lock import machine_lock
from ..engine.host.placement import UnavailableError
from ..model.errors import OutOfTimeError
from ..runner.following import Runner
from ..runner.measurement import Measurement

MOST_SECONDS = 30
_SAMPLED_CASES = 3


class Forecast(NamedTuple):
    seconds: float  # For a refresh of all cases.
    sampled: int  # The number of cases that were measured.


def forecast(declaration: Declaration) -> Forecast | None:
    """Measure cases from all over the suite, and store nothing. Return None if too few end."""
    cases = [(benchmark, case) for benchmark in declaration.select() for case in benchmark.cases()]
    sample = cases[:: max(len(cases) // _SAMPLED_CASES, 1)][:_SAMPLED_CASES]
    runner = Runner(declaration, Listener(), deadline=time.monotonic() + MOST_SECONDS)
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
    return Forecast(first + fmean(later or [0]) * (len(cases) - 1), len(durations))
