"""Whether a case has been measured precisely enough.

These rules look at the width of intervals. Stopping at a verdict would bias the result.
"""

import math

from ...analysis.comparison import compare
from ...analysis.intervals import CONFIDENCE, Estimate, after_early_stop, level_interval
from ...analysis.series import block_figures, observe
from ...model.metrics import BUILT_IN, Metric
from ...model.record import Case
from .schedule import Schedule

_PRECISE, _SHARE_OF_CHANGE = 0.02, 0.1
_PRECISE_FOR_MEASURE = 0.05  # Its caller is waiting, and no page quotes it.
_PRECISE_MEMORY = 0.05  # Of the baseline's, where no budget depends on it.


def may_stop_early(schedule: Schedule, case: Case) -> bool:
    """Whether each time ratio is known to 2%, or to a tenth of the change. With none, each time."""
    if schedule.benchmark.suite and schedule.benchmark.has_one_variant:
        return True  # Nothing is judged by its figure, and a suite may have thousands.
    confidence = after_early_stop(CONFIDENCE)
    if ratios := _time_ratios(schedule, case, confidence):
        changes = (1 - min(each.value, 1 / each.value) for each in ratios)
        least = _PRECISE_FOR_MEASURE if schedule.benchmark.pickled else _PRECISE
        wanted = (max(least, _SHARE_OF_CHANGE * change) for change in changes)
        return all(_relative_width(each) <= most for each, most in zip(ratios, wanted, strict=True))
    blocks = [block_figures(observe(case, name, BUILT_IN["time"])) for name in schedule.active]
    levels = (level_interval(each[0], each, confidence) for each in blocks)
    return all(_relative_width(each) <= _PRECISE for each in levels)


def has_declared_precision(schedule: Schedule, case: Case) -> bool:
    precision = schedule.benchmark.precision or math.inf
    return all(each.half_width <= precision for each in _time_ratios(schedule, case, CONFIDENCE))


def has_precise_peaks(schedule: Schedule, case: Case) -> bool:
    """To the meter's resolution for a metric with a budget, and otherwise to 5%."""
    benchmark = schedule.benchmark
    for name in schedule.active:
        budgets = {key.partition("/")[0] for key in benchmark.budgets_for(benchmark.variant(name))}
        for metric in (each for each in BUILT_IN.values() if each.measured_in == "memory"):
            share = 0 if metric.name in budgets else _PRECISE_MEMORY
            if not _is_precise(case, benchmark.baseline.name, name, metric, share):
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


def _time_ratios(schedule: Schedule, case: Case, confidence: float) -> list[Estimate]:
    metric, baseline = BUILT_IN["time"], schedule.benchmark.baseline.name
    reference = observe(case, baseline, metric) if baseline in schedule.active else []
    others = (observe(case, name, metric) for name in schedule.active if name != baseline)
    found = (compare(reference, each, metric, confidence=confidence) for each in others)
    return [each.typical.ratio for each in found if each and each.typical.ratio]


def _relative_width(estimate: Estimate) -> float:
    return estimate.half_width / estimate.value if estimate.value else math.inf
