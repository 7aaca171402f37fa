"""The samples and other results of measuring a case."""

from dataclasses import dataclass, field

from msgspec import Struct

from ..declaration.keys import Benchmark
from ..model.record import Case, Gpu, OwnMetric
from ..worker.protocol import Loaded
from ..worker.reports import LinesReport
from .host.placement import Placement
from .parity.checking import OutputsSeen


class Impressions(Struct):
    """What one variant's trials showed besides their figures. Its `Run` gets the typical values."""

    calls: list[int] = []
    untimed_calls: list[float] = []
    background_work: list[str] = []
    deferred_work: list[str] = []
    first_times: list[float] = []  # The time of each block's first call, unless it compiled.


class Tally(Struct):
    """The results of a case's finished blocks, from which a later run can resume."""

    case: Case
    impressions: dict[str, Impressions]
    outputs: OutputsSeen
    warmups: int  # For each worker. The first block may show a need for more than are declared.
    metrics: dict[str, OwnMetric] = {}
    memory_blocks: int = 0
    passes_done: list[str] = []
    seconds: float = 0  # The time used so far, which counts towards `max_time`.

    @property
    def blocks(self) -> int:
        return len(self.case.conditions.seconds)


@dataclass
class CaseSamples:
    """One case's samples, finished or so far."""

    benchmark: Benchmark
    case: Case
    active: list[str]  # The variants that have not failed or skipped.
    metrics: dict[str, OwnMetric] = field(default_factory=dict)
    placement: Placement = field(default_factory=Placement)
    loaded: dict[str, Loaded | None] = field(default_factory=dict)
    lines: list[LinesReport] = field(default_factory=list)  # By variant, if they were asked for.
    paused: Tally | None = None  # Where to resume, if the case was paused at `Plan.most_blocks`.

    @property
    def gpus_used(self) -> list[Gpu]:
        return self.placement.gpus[: self.case.values.get("ranks", self.benchmark.ranks or 1)]
