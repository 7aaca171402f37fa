"""The pass that finds which lines allocate a variant's memory."""

from ...worker.protocol import RunTrial
from ...worker.reports import LinesReport
from .workers import Workers


def lines(workers: Workers) -> dict[str, LinesReport]:
    schedule, found = workers.schedule, {}
    for _, name in workers.turns(0, schedule.in_workers, lambda: 1):
        with schedule.guard(name):
            request = RunTrial("lines", schedule.seed("memory", 0, 0))
            found[name] = schedule.run(schedule.processes[name], request, LinesReport)[0]
    return found
