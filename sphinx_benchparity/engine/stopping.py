"""The rule for when a case has been measured precisely enough.

It looks at the width of intervals. Stopping at a verdict would bias the result.
"""

import math
from dataclasses import dataclass

from ..analysis.comparison import compare
from ..analysis.intervals import CONFIDENCE, Estimate, after_early_stop, level_interval
from ..analysis.series import block_figures, observe
from ..model.metrics import BUILT_IN, Metric
from ..model.record import Case
from .samples import CaseSamples

_SHARE_OF_CHANGE = 0.1
_PRECISE_MEMORY = 0.05  # As a share of the baseline's memory, where there is no budget.


@dataclass(frozen=True)
class Stopping:
    precise: float = 0.02  # The half-width of an interval, as a share of its figure.

    def may_stop_early(self, so_far: CaseSamples) -> bool:
        """Return whether each time ratio is precise, or known to a tenth of the change.

        A change is the logarithm of its ratio. With no ratio, each time must be precise.
        """
        confidence = after_early_stop(CONFIDENCE)
        if ratios := _time_ratios(so_far, confidence):
            changes = (abs(math.log(ratio.value)) for ratio in ratios)
            wanted = (max(self.precise, _SHARE_OF_CHANGE * change) for change in changes)
            return all(_relative_width(r) <= most for r, most in zip(ratios, wanted, strict=True))
        blocks = [block_figures(observe(so_far.case, n, BUILT_IN["time"])) for n in so_far.active]
        levels = (level_interval(figures[0], figures, confidence) for figures in blocks)
        return all(_relative_width(level) <= self.precise for level in levels)

    def has_enough_blocks(self, so_far: CaseSamples) -> bool:
        """Return whether to stop, now that the declared blocks have run."""
        precision = so_far.benchmark.precision or math.inf
        return all(ratio.half_width <= precision for ratio in _time_ratios(so_far, CONFIDENCE))

    def has_enough_peaks(self, so_far: CaseSamples) -> bool:
        """Return whether each memory peak is known to 5%, or with a budget to its resolution."""
        benchmark = so_far.benchmark
        for name in so_far.active:
            budgets = {k.partition("/")[0] for k in benchmark.budgets_for(benchmark.variant(name))}
            for metric in (m for m in BUILT_IN.values() if m.measured_in == "memory"):
                share = 0 if metric.name in budgets else _PRECISE_MEMORY
                if not _is_precise(so_far.case, benchmark.baseline.name, name, metric, share):
                    return False
        return True


def _is_precise(case: Case, baseline: str, name: str, metric: Metric, share: float) -> bool:
    observations = observe(case, name, metric)
    if not (values := [observation.value for observation in observations]):
        return True
    found = name != baseline and compare(observe(case, baseline, metric), observations, metric)
    if not found:
        return max(values) - min(values) <= max(metric.resolution, share * max(values))
    allowed = max(1.01 * metric.resolution, share * max(found.baseline, *values))
    return found.typical.difference.half_width <= allowed


def _time_ratios(so_far: CaseSamples, confidence: float) -> list[Estimate]:
    metric, baseline, case = BUILT_IN["time"], so_far.benchmark.baseline.name, so_far.case
    reference = observe(case, baseline, metric) if baseline in so_far.active else []
    others = (observe(case, name, metric) for name in so_far.active if name != baseline)
    found = (compare(reference, series, metric, confidence=confidence) for series in others)
    return [result.typical.ratio for result in found if result and result.typical.ratio]


def _relative_width(estimate: Estimate) -> float:
    return estimate.half_width / estimate.value if estimate.value else math.inf
