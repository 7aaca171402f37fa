"""Find the caveats of a result.

The module `work` checks what was timed, and `conditions` checks how it was timed.
"""

from ...model.caveats import Caveat
from ..rows import Row
from . import conditions, work


def caveats_of(row: Row) -> list[Caveat]:
    record, origin, case = row.result.record, row.result.origin, row.case
    if not case or not row.measured:
        return []
    found = list(conditions.of_samples(row))
    if origin:
        found = [*conditions.of_import(row, origin), *found]
    elif record:
        found += [*work.caveats(row, case, record), *conditions.of_machine(row, case, record)]
    accepted = row.benchmark.accept + row.variant.accept
    found = [c._replace(harmless=True) if c.kind in accepted else c for c in found]
    return list(dict.fromkeys(found))  # The variant and the baseline may share a caveat.
