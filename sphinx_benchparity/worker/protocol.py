"""What the runner asks of a launcher or its worker, and the replies. Each request gets one.

Making `__eq__` and `__repr__` for all of these would slow every launcher's start.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from .signatures import Signature

# A probe is a whole trial that is not timed, and tells which files it uses.
TrialKind = Literal["warmup", "probe", "timing", "memory", "leak", "functions", "operators"]


class Request:
    pass


@dataclass(repr=False)  # A launcher serves the next case too if the two are equal.
class Load(Request):
    """Import a function, collect a test, or prepare to run a command. The reply is `Loaded`."""

    call: str = ""
    path: list[str] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    command: list[str] = field(default_factory=list)
    prepare: list[str] = field(default_factory=list)
    test: str = ""  # A node id, with an absolute path.
    test_parameters: list[str] = field(default_factory=list)  # Those that it must have.
    every_case: list[dict[str, Any]] = field(default_factory=list)  # Each must choose one test.


@dataclass(eq=False, repr=False)
class Preload(Request):
    """Import these in a fork, which acts as the launcher until `End`. The reply is `Loaded`."""

    modules: list[str]


@dataclass(eq=False, repr=False)
class Begin(Request):
    """Start a worker, which takes the requests until `End`. The reply is `Begun`."""

    fork: bool  # Otherwise the launcher itself becomes the worker.


class Prepare(Request):
    """Run a command's `prepare`."""


class GoOn(Request):
    """Answers `RegionEnding`, and has no reply of its own."""


class End(Request):
    """The reply is `Exited`, from the parent of the process that ended."""


@dataclass(eq=False, repr=False)
class FindDevices(Request):
    """The reply is `Devices`."""

    libraries: list[str]


@dataclass(eq=False, repr=False)
class SetUp(Request):
    """The reply is `WorkerReady`."""

    folder: str
    params: dict[str, Any]
    device: str
    threads: int | None
    ranks: int | None
    for_memory: bool
    cold_cache: bool
    release_cache: bool  # After each trial, to make room for the other variants' workers.
    sends_output: bool  # Otherwise it only looks at it.
    store: str = ""  # The file through which the ranks meet.


@dataclass(eq=False, repr=False)
class RunTrial(Request):
    """The reply is `TrialReport`."""

    kind: TrialKind
    seed: int
    core: int | None  # To start on.
    find_preloads: bool
    wants_output: bool
    watch_copies: bool  # In a warm-up: whether later trials tell what page copies cost them.


@dataclass(eq=False, repr=False)
class Imports:
    """What a process has loaded since its last reply."""

    modules: dict[str, str]  # Each with its file.
    files: dict[str, Signature]  # Those that are not installed.
    path: list[str]
    read: dict[str, Signature]  # Files that were opened, and are not installed.
    written: list[str]
    missing: dict[str, list[str]]  # Modules that were not found, with their package's folders.
    versions: dict[str, str]  # What packages that are not installed say of themselves.


class Reply:
    pid: int = 0  # Of the process that now takes the requests.
    imports: Imports | None = None


@dataclass(eq=False, repr=False)
class Loaded(Reply):
    import_time: float
    file: str
    python: str
    clock_resolution: float
    obstacle: str = ""  # After preloading: what now makes forking unsafe.


@dataclass(eq=False, repr=False)
class Begun(Reply):
    obstacle: str  # What made forking unsafe, so that the launcher became the worker.


@dataclass(eq=False, repr=False)
class Devices(Reply):
    kinds: list[str]  # The best first.
    why_no_others: str = "there is no such device"
    gpus: list[tuple[str, str, int | None]] = field(default_factory=list)  # UUID, name and memory.
    libraries: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class WorkerReady(Reply):
    exact_memory: bool  # Otherwise the runner must sample it.


class RegionEnding(Reply):
    """Comes in the middle of a memory trial. The worker waits while the runner takes a sample."""


@dataclass(eq=False, repr=False)
class MemoryBasis:
    """What the runner needs to add a worker's children, or other ranks, to its host memory."""

    regions: list[tuple[float, float]]  # When each part of the timed region began and ended.
    level: int | None = None  # The resident size at the trial's start, if the worker can read it.
    ours: int = 0  # The bytes of it that a plain script would not have.
    mapped_files: int = 0  # The bytes of it that other ranks share.
    given_back: list[int] = field(default_factory=list)  # GPU memory, before each part ended.


@dataclass(eq=False, repr=False)
class TrialReport(Reply):
    """Each kind of trial fills in its own part."""

    values: dict[str, float] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)
    metrics: dict[str, tuple[float, str, Any]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    left_gpu_idle: bool = False
    output: Any = None  # In the form that `outputs.plain` gives it.
    observed: dict[str, tuple[bytes, str, Any]] = field(default_factory=dict)  # As doubles.
    overwritten: list[str] = field(default_factory=list)  # Metrics that were reported again.
    gpu_uuid: str = ""
    calls: int = 0  # That `trial.repeat` timed.
    calls_made: int = 0  # With those that it did not time.
    untimed_call: float = 0  # The seconds of the first.
    cold_cache: bool = False
    ran_short: bool = False  # Whether the GPU's allocator had to free its cache and try again.
    peak_covers_warm_up: bool = False
    gc_off: bool = False
    compiled: bool = False
    background_work: str = ""
    deferred_work: str = ""  # What the timed region gave that does its work later.
    uncounted_children: bool = False  # Whether the CPU times leave some out.
    children_share: float = 0  # Their CPU time, over the whole call's length.
    memory: MemoryBasis | None = None
    copying_time: float = 0  # At most what the timed region lost to copying the launcher's pages.
    core: int | None = None  # Where the trial ended.
    preloadable: list[str] = field(default_factory=list)
    entry: str = ""  # The variant's own function, as `times` names it.
    times: dict[str, float] = field(default_factory=dict)  # By function, or by activity.
    totals: dict[str, float] = field(default_factory=dict)  # By function, with all that it calls.
    operators: dict[str, int] = field(default_factory=dict)
    callers: dict[str, dict[str, float]] = field(default_factory=dict)  # With their time in it.
    project_functions: list[str] = field(default_factory=list)  # Those that are not installed.


@dataclass(eq=False, repr=False)
class Stopped(Reply):
    """The variant failed or skipped itself. This may answer any request."""

    reason: str
    traceback: str = ""
    skipped: bool = False
    show_output: bool = False
    missing: str | None = None  # The module that could not be imported.
    out_of_memory: bool = False
    not_found: bool = False  # Whether the variant names a function or a test that is not there.
    wrong_test: bool = False  # Then nothing of the benchmark is worth measuring.


@dataclass(eq=False, repr=False)
class Exited(Reply):
    status: int
