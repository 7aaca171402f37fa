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
from .samples import Measured

_SHARE_OF_CHANGE = 0.1
_PRECISE_MEMORY = 0.05  # Of the baseline's, where no budget depends on it.


@dataclass(frozen=True)
class Stopping:
    precise: float = 0.02  # The half-width of an interval, as a share of its figure.

    def may_stop_early(self, so_far: Measured) -> bool:
        """Return whether each time ratio is precise, or known to a tenth of the change.

        A change is the logarithm of its ratio. With no ratio, each time must be precise.
        """
        confidence = after_early_stop(CONFIDENCE)
        if ratios := _time_ratios(so_far, confidence):
            changes = (abs(math.log(each.value)) for each in ratios)
            wanted = (max(self.precise, _SHARE_OF_CHANGE * change) for change in changes)
            return all(_relative_width(r) <= most for r, most in zip(ratios, wanted, strict=True))
        blocks = [block_figures(observe(so_far.case, n, BUILT_IN["time"])) for n in so_far.active]
        levels = (level_interval(each[0], each, confidence) for each in blocks)
        return all(_relative_width(each) <= self.precise for each in levels)

    def has_enough_blocks(self, so_far: Measured) -> bool:
        """Return whether to stop, now that the declared blocks have run."""
        precision = so_far.benchmark.precision or math.inf
        return all(each.half_width <= precision for each in _time_ratios(so_far, CONFIDENCE))

    def has_enough_peaks(self, so_far: Measured) -> bool:
        """Return whether each is known to 5%, or to the meter's resolution if it has a budget."""
        benchmark = so_far.benchmark
        for name in so_far.active:
            budgets = {k.partition("/")[0] for k in benchmark.budgets_for(benchmark.variant(name))}
            for metric in (each for each in BUILT_IN.values() if each.measured_in == "memory"):
                share = 0 if metric.name in budgets else _PRECISE_MEMORY
                if not _is_precise(so_far.case, benchmark.baseline.name, name, metric, share):
                    return False
        return True


def _is_precise(case: Case, baseline: str, name: str, metric: Metric, share: float) -> bool:
    own = observe(case, name, metric)
    if not (values := [each.value for each in own]):
        return True
    if name == baseline or not (found := compare(observe(case, baseline, metric), own, metric)):
        return max(values) - min(values) <= max(metric.resolution, share * max(values))
    allowed = max(1.01 * metric.resolution, share * max(found.baseline, *values))
    return found.typical.difference.half_width <= allowed


def _time_ratios(so_far: Measured, confidence: float) -> list[Estimate]:
    metric, baseline, case = BUILT_IN["time"], so_far.benchmark.baseline.name, so_far.case
    reference = observe(case, baseline, metric) if baseline in so_far.active else []
    others = (observe(case, name, metric) for name in so_far.active if name != baseline)
    found = (compare(reference, each, metric, confidence=confidence) for each in others)
    return [each.typical.ratio for each in found if each and each.typical.ratio]


def _relative_width(estimate: Estimate) -> float:
    return estimate.half_width / estimate.value if estimate.value else math.inf
