"""The metrics that can be measured, and the budgets that limit them."""

import re
from functools import partial
from typing import Literal

from msgspec import Struct, structs

from .errors import UserError, unknown
from .text import plural
from .units import convertible_to, split_quantity

HOST_RESOLUTION = 2**18  # The kernel counts resident pages in batches.
SHORTEST_REGION = 1e-4  # Seconds. A shorter timed region raises a doubt, even on a CPU.
PHASE = "time."  # The prefix of the metric of a `trial.phase`.
CPU_TIMES = ("user_time", "system_time")
HOST_PEAKS = ("host_memory", "host_footprint")  # Equal for a command, which starts from zero.

RELATIVE_ERROR, ABSOLUTE_ERROR = "output.relative_error", "output.max_absolute_error"

# The title and unit of a rate, by the plural of its count.
_RATES = {"bytes": ("bandwidth", "B/s"), "flops": ("compute throughput", "FLOP/s")}

Pass = Literal["timing", "first_call", "memory", "leak", "profile", "outputs"]


class Metric(Struct, frozen=True):
    name: str
    title: str
    unit: str = ""
    better: Literal["lower", "higher"] = "lower"
    measured_in: Pass = "timing"
    resolution: float = 0
    per: str = ""  # The count that divides it, as in time/epoch.
    rate_of: str = ""  # For a rate, the count above the line, as in token/time.
    built_in: bool = False
    minor: bool = False  # If set, `show` leaves it out unless it is asked for or has a budget.
    # Whether the timing pass sums the ranks' values. Otherwise it takes the largest.
    adds_over_ranks: bool = False
    by_mean: bool = False  # Whether its figure is a mean. A median would hide a few wrong answers.
    observed: str = ""  # The name in `trial.observe` that it is a statistic of.
    shown_in: str = ""  # The unit that a page asks for. Otherwise one is chosen to suit the values.

    @property
    def is_error(self) -> bool:
        return self.measured_in == "outputs"

    @property
    def statistic(self) -> str:
        """Return the statistic, like p99 or mean, of a metric from `trial.observe`, or else ""."""
        return self.name.removeprefix(f"{self.observed}.") if self.observed else ""

    @property
    def share(self) -> float | None:
        """Return a percentile's level, like 0.99 for p99, or None for any other metric."""
        return float(self.statistic[1:]) / 100 if self.statistic.startswith("p") else None

    @property
    def base(self) -> str:
        """Return the name without its divisor: `time` for time/step. A rate keeps its name."""
        return self.name if self.rate_of else self.meter

    @property
    def meter(self) -> str:
        """Return the sampled value behind this metric: `time` for time/step and token/time."""
        return self.name.rpartition("/")[2] if self.rate_of else self.name.partition("/")[0]

    @property
    def count(self) -> str:
        """Return the count behind this metric, like `step` for time/step, or "" if none."""
        return self.per or self.rate_of

    @property
    def from_clock(self) -> bool:
        """Return whether the metric comes from a trial's wall time, a phase's time or CPU time.

        Rates count too. Errors in timing affect all of these metrics.
        """
        return self.meter in ("time", *CPU_TIMES) or self.meter.startswith(PHASE)

    @property
    def is_time(self) -> bool:
        """Return whether this is the wall time of the timed region, a phase or a first call."""
        is_region = self.base == "time" or self.base.startswith(PHASE)
        return not self.rate_of and (is_region or self.measured_in == "first_call")

    @property
    def is_speed(self) -> bool:
        return self.is_time or bool(self.rate_of)

    @property
    def on_gpu(self) -> bool:
        return self.built_in and self.base.startswith("gpu_")

    @property
    def is_host_memory(self) -> bool:
        return self.built_in and self.base.startswith("host_")

    def divided_by(self, count: str) -> "Metric":
        title = f"{self.title} per {count}"
        if self.name.startswith(PHASE):
            phase, unit = self.name.removeprefix(PHASE).replace("_", " "), count.replace("_", " ")
            is_implied = phase in (unit, plural(unit))  # As in time.steps/step.
            title = f"time per {unit}" if is_implied else f"{phase} time per {unit}"
        return structs.replace(self, name=f"{self.name}/{count}", title=title, per=count)

    def as_rate(self, count: str) -> "Metric":
        """Return the rate that corresponds to this time metric, like token/time for "token"."""
        usual = f"{count} throughput".replace("_", " "), f"{plural(count)}/s"
        title, unit = _RATES.get(plural(count.lower()), usual)
        during = f" in {self.name.removeprefix(PHASE)}" if self.name.startswith(PHASE) else ""
        return Metric(f"{count}/{self.name}", title + during, unit, "higher", rate_of=count)


_size = partial(Metric, unit="B", measured_in="memory")
_leak = partial(Metric, unit="B", measured_in="leak")

BUILT_IN = {
    metric.name: structs.replace(metric, built_in=True)
    for metric in (
        Metric("time", "time", "s"),
        Metric("user_time", "user CPU time", "s", minor=True, adds_over_ranks=True),
        Metric("system_time", "system CPU time", "s", minor=True, adds_over_ranks=True),
        Metric("first_call", "time of the first call", "s", measured_in="first_call", minor=True),
        _size("host_memory", "peak host memory", resolution=HOST_RESOLUTION),
        _size("host_footprint", "host memory footprint", resolution=HOST_RESOLUTION, minor=True),
        _size("gpu_memory", "peak GPU memory"),
        _size("gpu_reserved", "peak reserved GPU memory", minor=True),
        _size("gpu_footprint", "GPU memory footprint", resolution=2**21, minor=True),
        _leak("host_leak", "host memory growth per trial", resolution=HOST_RESOLUTION),
        _leak("gpu_leak", "GPU memory growth per trial"),
        Metric(RELATIVE_ERROR, "relative output error", measured_in="outputs"),
        Metric(ABSOLUTE_ERROR, "largest output difference", measured_in="outputs"),
    )
}
# A variant may not report metrics with these names. Never add a name here, since a user's metric
# may have it already, and must keep its meaning.
RESERVED = (
    "time",
    "user_time",
    "system_time",
    "host_memory",
    "gpu_memory",
    "gpu_reserved",
    "host_leak",
    "gpu_leak",
)


def statistic_named(
    name: str, observed: str, unit: str, better: Literal["lower", "higher"]
) -> Metric | None:
    """Return the `Metric` for a name like latency.p99, where `observed` is "latency".

    Return None unless `name` is `observed` followed by .mean, .max or a percentile.
    """
    found = re.fullmatch(rf"{re.escape(observed)}\.(mean|max|p(\d\d?(?:\.\d+)?))", name)
    if not found or (found[2] and not float(found[2])):
        return None
    title = f"{'maximum' if found[1] == 'max' else found[1]} {observed.replace('_', ' ')}"
    return Metric(name, title, unit, better, observed=observed)


class Budget(Struct, frozen=True):
    text: str
    amount: float
    unit: str
    place: str = ""  # Where it was written: some mistakes show only once there is a record.
    factor: bool = False  # As in "2x": at least that many times as good as the baseline.

    @classmethod
    def parse(cls, text: str, place: str = "") -> "Budget":
        amount, unit = split_quantity(text)
        return cls(text.strip(), amount, unit, place, factor=unit in ("x", "X", "×"))

    def on(self, metric: Metric) -> "Budget":
        """Return this budget as it must be read for `metric`.

        On the relative output error, "1%" becomes the plain amount 0.01. On a metric whose own unit
        is "x", "2x" is an amount in that unit, and not a factor.
        """
        if metric.is_error and metric.name == RELATIVE_ERROR and self.unit == "%":
            # The metric is itself a fraction, so 1% means 0.01.
            return structs.replace(self, amount=self.amount / 100, unit="")
        return structs.replace(self, factor=False) if self.unit == metric.unit else self

    @property
    def relative(self) -> bool:
        return self.unit == "%" or self.factor

    def limit(self, metric: Metric) -> float:
        """Return how much worse than the baseline a variant may be.

        The result is a fraction if the budget is relative, and otherwise is in the metric's unit.
        """
        adapted = self.on(metric)
        if metric.is_error:
            if adapted.unit:
                raise UserError(f"a budget on {metric.name} is a plain number, like '1e-3'.")
            return adapted.amount
        if adapted.relative:
            if metric.measured_in == "leak":
                raise UserError("a leak has no ratio. Give its budget in bytes, like '0.1 MiB'.")
            return self._loss_of_factor(metric) if self.factor else self.amount / 100
        if not self.unit and not metric.built_in and not metric.rate_of:
            return self.amount
        if not self.unit:
            example = f"{self.text} {metric.unit}"
            raise UserError(f"{self.text!r} has no unit. Write '{self.text}%' or {example!r}.")
        units = convertible_to(metric.unit)
        if self.unit not in units:
            accepted = ["%", "x", *filter(None, units)]
            raise UserError(f"for {metric.name}, {unknown('unit', self.unit, accepted)}")
        return self.amount * units[self.unit]

    def _loss_of_factor(self, metric: Metric) -> float:
        if self.amount <= 0:
            raise UserError(f"{self.text!r} must be above zero. '2x' means at least twice as good.")
        return 1 / self.amount - 1 if metric.better == "lower" else 1 - self.amount


def needs_new_worker(metric: str) -> bool:
    """Return whether the metric cannot be measured in a worker that has served an earlier case."""
    return metric.partition("/")[0] in ("first_call", "host_footprint", "gpu_footprint")
