"""What can be measured, and how much worse than the baseline it may be."""

from typing import Literal

from msgspec import Struct, structs

from .errors import UserError, unknown
from .units import convertible_to, split_quantity

HOST_RESOLUTION = 2**18  # The kernel counts resident pages in batches.
PHASE = "time."  # What the metric of a `trial.phase` begins with.

Pass = Literal["timing", "memory", "leak", "profile"]


class Metric(Struct, frozen=True):
    name: str
    title: str
    unit: str = ""
    better: Literal["lower", "higher"] = "lower"
    measured_in: Pass = "timing"
    resolution: float = 0
    per: str = ""  # The count that divides it, as in time/epoch.

    @property
    def base(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_time(self) -> bool:
        """The wall time of the whole region, or of one of its phases."""
        return self.base == "time" or self.base.startswith(PHASE)

    @property
    def on_gpu(self) -> bool:
        return self.base in BUILT_IN and self.base.startswith("gpu_")

    def divided_by(self, count: str) -> "Metric":
        return structs.replace(
            self, name=f"{self.name}/{count}", title=f"{self.title} per {count}", per=count
        )


BUILT_IN = {
    metric.name: metric
    for metric in (
        Metric("time", "time", "s"),
        Metric("user_time", "user CPU time", "s"),
        Metric("system_time", "system CPU time", "s"),
        Metric("host_memory", "peak host memory", "B", "lower", "memory", HOST_RESOLUTION),
        Metric("gpu_memory", "peak GPU memory", "B", "lower", "memory"),
        Metric("gpu_reserved", "peak reserved GPU memory", "B", "lower", "memory"),
        Metric("host_leak", "host memory growth per trial", "B", "lower", "leak", HOST_RESOLUTION),
        Metric("gpu_leak", "GPU memory growth per trial", "B", "lower", "leak"),
    )
}


class Budget(Struct, frozen=True):
    text: str
    amount: float
    unit: str
    place: str = ""  # Where it was written: some mistakes show only once there is a record.

    @classmethod
    def parse(cls, text: str, place: str = "") -> "Budget":
        return cls(text.strip(), *split_quantity(text), place)

    @property
    def relative(self) -> bool:
        return self.unit == "%"

    def limit(self, metric: Metric) -> float:
        """The accepted loss: a fraction if relative, else in the metric's unit."""
        if self.relative:
            if metric.measured_in == "leak":
                raise UserError("a leak has no ratio. Give its budget in bytes, like '0.1 MiB'.")
            return self.amount / 100
        if not self.unit and metric.base not in BUILT_IN:
            return self.amount
        if not self.unit:
            example = f"{self.text} {metric.unit}"
            raise UserError(f"{self.text!r} has no unit. Write '{self.text}%' or {example!r}.")
        units = convertible_to(metric.unit)
        if self.unit not in units:
            accepted = ["%", *filter(None, units)]
            raise UserError(f"for {metric.name}, {unknown('unit', self.unit, accepted)}")
        return self.amount * units[self.unit]
