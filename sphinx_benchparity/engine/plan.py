"""What a caller gives the engine, and the samples that it gets back."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec import Struct

from ..analysis.comparison import compare
from ..analysis.intervals import CONFIDENCE, Estimate, after_early_stop, level_interval
from ..analysis.series import block_figures, observe
from ..declaration.keys import Benchmark, CaseValues, Variant
from ..model.metrics import BUILT_IN, Metric
from ..model.record import Case, Gpu, OwnMetric
from ..worker.protocol import Imports, Loaded, WorkerJob
from ..worker.reports import LinesReport
from .host.placement import Placement
from .parity.checking import OutputsSeen
from .processes.ranks import Launch, StoppedError

if TYPE_CHECKING:
    from .passes.rehearsal import Rehearsal


class Impressions(Struct):
    """Collects what one variant's trials showed besides their metrics, like background work.

    When the case ends, the typical value of each list is stored in the variant's `Run`.
    """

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
    """Holds the samples of one case, which may be finished or still under way."""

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


_SHARE_OF_CHANGE = 0.1
_PRECISE_MEMORY = 0.05  # As a share of the baseline's memory, where there is no budget.


@dataclass(frozen=True)
class Stopping:
    """Decides when a case has been measured precisely enough, from the width of its intervals.

    It ignores verdicts, since stopping as soon as there is a verdict would bias the result.
    """

    precise: float = 0.02  # The half-width of an interval, as a share of its figure.

    def may_stop_early(self, so_far: CaseSamples) -> bool:
        """Return whether the times are precise enough to stop before all declared blocks have run.

        Each variant's ratio to the baseline needs a relative half-width of at most `precise`, or of
        a tenth of the ratio's logarithm. So a large change needs less precision. If there is no
        ratio, each variant's own time must be within `precise`.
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
        """Return whether the ratios of times are as precise as the benchmark's `precision` asks.

        This is called once the declared blocks have run, to decide whether to add another. With no
        `precision`, it returns True.
        """
        precision = so_far.benchmark.precision or math.inf
        return all(ratio.half_width <= precision for ratio in _time_ratios(so_far, CONFIDENCE))

    def has_enough_peaks(self, so_far: CaseSamples) -> bool:
        """Return whether the memory pass has measured every peak precisely enough.

        A peak must be known to within 5%, or to the metric's resolution if the metric has a budget.
        """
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


class Observer:
    """Receives the engine's calls about one case, between trials. Callers subclass it.

    Any method may raise an exception to end the run.
    """

    def note_imports(self, variant: str, imports: Imports) -> str | None:
        """Receive what a process has imported and read. Return why to stop the variant, or None."""
        return None

    def check_trial(self, variant: str) -> str | None:
        """Check a variant after one of its trials. Return why to stop the variant, or None."""
        return None

    def device_libraries(self, variant: str, entry: str) -> list[str]:
        """Return which libraries to ask for a variant's devices. `entry` is the variant's file."""
        return []

    def note_placement(self, placement: Placement) -> None:
        pass

    def rehearse(self, rehearsal: "Rehearsal") -> bool:
        """Run the case's untimed first trials, and return whether to go on and time it."""
        rehearsal.run()
        return True

    def earlier_tally(self) -> Tally | None:
        """Return the finished blocks of an interrupted run, if they are still valid."""
        return None

    def note_tally(self, tally: Tally) -> None:
        """Receive the case's results so far, after each finished block or extra pass."""

    def note_stop(self, variant: str, stop: StoppedError) -> None:
        pass

    def passes_to_explain(self, so_far: CaseSamples) -> set[str]:
        """Return which extra passes to run after timing, to show why the variants differ.

        The choices are "profile", which times each function, and "lines", which finds the source
        lines that allocate memory.
        """
        return set()


@dataclass(frozen=True)
class Plan:
    benchmark: Benchmark  # It has the variants, the passes, and the numbers of blocks and rounds.
    cases: Sequence[CaseValues]
    launch: Callable[[Variant, CaseValues], tuple[Launch, WorkerJob]]
    observer_for: Callable[[CaseValues], Observer]  # Is called just before the case's first import.
    stopping: Stopping = field(default_factory=Stopping)
    block_seconds: float = 0.1  # Unless `rounds` is declared, short trials get more, to fill this.
    most_blocks: int = sys.maxsize  # A case that needs more is paused, for a later plan to resume.
    leak_seconds: float = 0  # How long a trial of the leak pass may repeat a short call.
    screens_for_leaks: bool = False  # Whether to end that pass early if no short call leaks.
    leaves_out_waits: bool = False  # Whether times leave out waits for a core, where known.
    rehearses: bool = True
    unstartable: Mapping[str, StoppedError] = field(default_factory=dict)  # By variant.
    needs_new_imports: Callable[[], bool] = bool  # Is called before each group of cases.
