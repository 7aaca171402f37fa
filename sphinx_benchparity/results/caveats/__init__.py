"""Find a row's caveats. Each module's `caveats` function lists its checks."""

from ...model.caveats import Caveat
from ..rows import Row
from . import imported, machine, statistics, work


def caveats_of(row: Row) -> list[Caveat]:
    record, origin, case = row.result.record, row.result.origin, row.case
    if not case or not row.measured:
        return []
    found = list(statistics.caveats(row))
    if origin:
        found = [*imported.caveats(row, origin), *found]
    elif record:
        found += [*work.caveats(row, case, record), *machine.caveats(row, case, record)]
    accepted = row.benchmark.accept + row.variant.accept
    found = [c._replace(harmless=True) if c.kind in accepted else c for c in found]
    return list(dict.fromkeys(found))  # The variant and the baseline may share a caveat.
