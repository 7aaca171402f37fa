"""What variants gave to `trial.observe`, summarised for each block."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...analysis.percentiles import ranks_to_keep
from ...model.metrics import PHASE
from ...model.record import Observed, OwnMetric
from ...worker.reports import TimingReport
from ..processes.ranks import StoppedError


class Observations:
    def __init__(self, blocks: list[Observed]) -> None:
        """Start from `blocks`, the summaries so far, to which `end_block` adds."""
        self.blocks = blocks
        self._kinds = {summary.name: summary.kind for summary in blocks}
        self._pending: dict[tuple[str, str], list[bytes]] = defaultdict(list)

    def add(self, variant: str, reports: Iterable[TimingReport]) -> None:
        """Collect the values that all ranks observed in one trial."""
        observed = (item for report in reports for item in report.stated.observed.items())
        for name, (content, unit, better) in observed:
            if f"{name}.".startswith(PHASE):
                raise StoppedError(f"observes {name!r}, a name that is kept for phases. Rename it.")
            if (known := self._kinds.setdefault(name, OwnMetric(unit, better))) != OwnMetric(
                unit, better
            ):
                raise StoppedError(
                    f"observes {name!r} with unit={unit!r}, better={better!r}, but it was observed "
                    f"with unit={known.unit!r}, better={known.better!r}. Make them agree."
                )
            self._pending[variant, name].append(content)

    def end_block(self, block: int) -> None:
        for (variant, name), parts in self._pending.items():
            self.blocks.append(summarised(variant, block, name, self._kinds[name], b"".join(parts)))


def summarised(variant: str, block: int, name: str, kind: OwnMetric, content: bytes) -> Observed:
    values = np.sort(np.frombuffer(content, float))
    ranks = ranks_to_keep(len(values))
    mean, *kept = (float(f"{value:.7g}") for value in (values.mean(), *values[ranks]))
    return Observed(variant, block, name, kind, mean, ranks, kept)
