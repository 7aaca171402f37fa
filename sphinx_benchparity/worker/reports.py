"""Defines what a worker reports about a trial, with one class for each kind of trial."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .protocol import Reply

SLOW_IMPORT = 0.1  # Seconds. A quicker import is not worth a launcher of its own.
Line = tuple[str, int, str]  # A line of code: its file, its number and its text.


class TrialReport(Reply):
    core: int | None = None  # The CPU core on which the trial ended.


@dataclass(eq=False, repr=False)
class LateImport:
    """A module that a worker imported, which its launcher could import before forking instead."""

    module: str
    seconds: float


@dataclass(eq=False, repr=False)
class WarmUpReport(TrialReport):
    time: float  # The seconds of the timed region.
    # The seconds that a plain script's first call would take. None if the worker cannot tell.
    first_call: float | None = None
    compiled: bool = False  # Whether a compiler has run in this trial, timed or not.
    changes_arguments: bool = False  # This and the next are for a `function` variant.
    returns_none: bool = False
    late_imports: list[LateImport] = field(default_factory=list)
    import_time: float = 0  # The seconds spent on the late imports that were not preloaded.


@dataclass(eq=False, repr=False)
class TurnReport(TrialReport):
    times: list[float]  # The seconds of each of several trials in a row.


@dataclass(eq=False, repr=False)
class RehearsalReport(WarmUpReport):
    children_share: float = 0  # Child processes' CPU time, divided by the whole call's length.
    has_children: bool = False
    repeats: bool = False  # Whether the variant repeats a call, and lets us choose how often.
    changes_input: bool = False  # Whether the repeated call changes its input.
    is_quicker_once_changed: bool = False
    uses_outside: bool = False  # Whether it wrote a file, or held a socket or a lock.
    gc_off: bool = False
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def has_imported(self) -> bool:
        return bool(self.imports and self.imports.modules)


@dataclass(eq=False, repr=False)
class RepeatedCalls:
    """How many calls `trial.repeat` made and timed in one trial, and how long the first took."""

    timed: int = 0
    made: int = 0  # All calls, timed or not.
    first_seconds: float = 0  # The length of the first call, which does not count as timed.
    cold_cache: bool = False


@dataclass(eq=False, repr=False)
class Stated:
    """The counts, metrics, observations and notes that the variant gave to its `Trial`."""

    counts: dict[str, float] = field(default_factory=dict)
    metrics: dict[str, tuple[float, str, Any]] = field(default_factory=dict)
    overwritten: list[str] = field(default_factory=list)  # Metrics that were reported again.
    observed: dict[str, tuple[bytes, str, Any]] = field(default_factory=dict)  # As doubles.
    notes: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class GpuUse:
    uuid: str = ""
    left_idle: bool = False
    ran_short: bool = False  # Whether the allocator had to free its cache and try again.


@dataclass(eq=False, repr=False)
class TimingReport(TrialReport):
    values: dict[str, float]
    stated: Stated = field(default_factory=Stated)
    repeats: RepeatedCalls = field(default_factory=RepeatedCalls)
    gpu: GpuUse = field(default_factory=GpuUse)
    settings: dict[str, str] = field(default_factory=dict)
    output: Any = None  # In the form that `outputs.plain` gives it.
    whole_call: float = 0  # The seconds of the whole trial, with its set-up.
    gc_off: bool = False
    compiled: bool = False
    gave_up_compiling: bool = False
    background_work: str = ""
    deferred_work: str = ""  # Describes a lazy object or coroutine whose work the timing missed.
    uncounted_children: bool = False  # Whether the CPU times leave out some child processes.
    copying_time: float = 0  # The most seconds that copying the launcher's pages may have added.
    time_on_core: float = 0  # The time less any waits for a core, or 0 if that is unknown.

    def as_plain(self) -> tuple[Any, ...]:
        """Return the fields that `Channel.send_batch` sends, as built-in types."""
        flags = self.gpu.ran_short, self.gc_off, self.compiled, self.copying_time
        rest = self.core, self.is_at_rest, self.time_on_core
        return self.values, tuple(vars(self.repeats).values()), flags, *rest

    @classmethod
    def from_plain(cls, values: Any, repeats: Any, flags: Any, *rest: Any) -> TimingReport:
        report = cls(values, repeats=RepeatedCalls(*repeats))
        report.gpu.ran_short, report.gc_off, report.compiled, report.copying_time = flags
        report.core, report.is_at_rest, report.time_on_core = rest
        return report

    @property
    def region(self) -> float:
        """The seconds that all the timed calls took together."""
        return self.values["time"] * (self.repeats.timed or 1)


@dataclass(eq=False, repr=False)
class MemoryBasis:
    """The times and memory levels from which a worker's peaks of memory were measured.

    The runner needs them to add the memory of child processes, or of other ranks, to the worker's.
    """

    regions: list[tuple[float, float]]  # When each part of the timed region began and ended.
    level: int | None = None  # The resident size at the trial's start, if the worker can read it.
    ours: int = 0  # The bytes of `level` that a plain script would not have.
    mapped_files: int = 0  # The bytes of `level` that other ranks share.
    given_back: list[int] = field(default_factory=list)  # GPU bytes released during each part.


@dataclass(eq=False, repr=False)
class MemoryReport(TrialReport):
    """The peaks of memory in a trial or, in the leak pass, the memory in use after it."""

    values: dict[str, float]
    counts: dict[str, float] = field(default_factory=dict)
    basis: MemoryBasis | None = None
    children_share: float = 0
    peak_covers_warm_up: bool = False
    repeated_for: float | None = None  # The seconds of the repeated calls, if we choose how many.


@dataclass(eq=False, repr=False)
class FunctionsReport(TrialReport):
    time: float
    entry: str = ""  # The variant's own function, as `times` names it.
    times: dict[str, float] = field(default_factory=dict)  # Self time, by function.
    totals: dict[str, float] = field(default_factory=dict)  # Cumulative time, by function.
    callers: dict[str, dict[str, float]] = field(default_factory=dict)  # Time by callee and caller.
    project_functions: list[str] = field(default_factory=list)  # Those that are not installed.


@dataclass(eq=False, repr=False)
class OperatorsReport(TrialReport):
    counts: dict[str, int] = field(default_factory=dict)
    activities: dict[str, float] = field(default_factory=dict)  # Seconds, by kind of work.


@dataclass(eq=False, repr=False)
class LinesReport(TrialReport):
    """The bytes that each line of the project's code holds, at a trial's peak and after it."""

    at_peak: dict[Line, int] = field(default_factory=dict)
    left: dict[Line, int] = field(default_factory=dict)  # What is still allocated after the trial.
