"""Defines the runner's requests to a launcher or a worker, and the replies.

The replies to trials are in `reports`. The dataclasses do without `__eq__` and `__repr__`, since
generating those would slow every launcher's start.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from .signatures import Signature

# A "turn" times several warm-up trials in a row. A "rehearsal" reports what a trial uses. A "held"
# trial waits inside `trial.repeat`, times calls at each "batch" request, and ends at "release".
TrialKind = Literal[
    "warmup", "turn", "rehearsal", "timing", "held", "batch", "release",
    "memory", "leak", "functions", "operators", "lines",
]  # fmt: skip
# How a path was used. "updated" is for reading and writing, "searched" is a listing that may only
# be looking for modules, "mapped" is for a compiled library, and "asked" is for `exists()` or such.
Access = Literal["loaded", "read", "written", "updated", "listed", "searched", "mapped", "asked"]
FORK_PIPES = ("requests", "replies", "output")  # The names of a fork's named pipes.


class RunnerRequest:
    pass


@dataclass(repr=False)  # Variants and cases with equal `Load` requests may share a launcher.
class Load(RunnerRequest):
    """Asks a launcher to import a variant's module, or collect its tests. The reply is `Loaded`."""

    kind: str  # Names a module in `kinds`, which reads the other fields.
    target: str = ""
    path: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    is_watched: bool = False  # Whether to watch all that this interpreter and its forks open.


@dataclass(eq=False, repr=False)
class Preload(RunnerRequest):
    """Asks a launcher to import more modules before it forks workers. The reply is `Loaded`."""

    modules: tuple[str, ...]


class ListSuite(RunnerRequest):
    """List the benchmarks of the loaded suite. The reply is `Listed`."""


class CheckForking(RunnerRequest):
    """Check whether the launcher can be forked safely. The reply is `Forking`."""


@dataclass(eq=False, repr=False)
class Fork(RunnerRequest):
    """Fork the launcher. The reply is `Forked`."""

    pipes: str  # The path of the fork's named pipes, without the suffixes in `FORK_PIPES`.
    maps_files: bool  # Whether the fork may have to map every file page that its launcher has.


@dataclass(eq=False, repr=False)
class Reap(RunnerRequest):
    """Kill a fork, if it is still alive. The reply is `Exited`, with the fork's status."""

    pid: int


class Prepare(RunnerRequest):
    """Asks a `command` variant's worker to run its untimed `prepare` command, before a trial."""


class OwnPages(RunnerRequest):
    """Asks a forked worker to copy now all the memory pages that it shares with its launcher.

    Otherwise each page would be copied on its first write, which could slow a timed trial.
    """


class GoOn(RunnerRequest):
    """Tells a worker that the runner has sampled its memory, as `RegionEnding` asked.

    The worker then goes on with its trial, and sends no reply to this.
    """


class LeaveCase(RunnerRequest):
    """Clean up after a case, so that another `SetUp` can follow. The reply is `LeftCase`."""


class End(RunnerRequest):
    """Asks a launcher or worker to clean up, before the runner kills it. The reply is `Ended`."""


@dataclass(eq=False, repr=False)
class FindDevices(RunnerRequest):
    """Find the devices that these libraries can use. The reply is `Devices`."""

    libraries: list[str]


@dataclass(eq=False, repr=False)
class WorkerJob:
    """Says which function, command or test a worker runs, since a launcher may load many."""

    function: str = ""
    command: list[str] = field(default_factory=list)
    prepare: list[str] = field(default_factory=list)
    setup: str = ""  # Makes the arguments of a `function` variant.
    keywords: tuple[str, ...] = ()  # The params that go to `function`, and not to `setup`.
    file: str = ""  # The file of a suite's benchmark. `function` is its name in that file.
    place: tuple[int, int] = (0, 0)  # Where the case is in the suite. See `suites.values.place_of`.
    rival: str = ""  # The suite's parameter that selects the variant. Some cases may lack it.
    owner: str = ""  # Workers with one owner run one after another, and may share a cache on disk.


@dataclass(eq=False, repr=False)
class SetUp(RunnerRequest):
    """Asks a launcher or its fork to become a worker for one case. The reply is `WorkerReady`."""

    job: WorkerJob
    folder: str
    params: dict[str, Any]
    device: str
    threads: int | None
    ranks: int | None
    for_memory: bool
    cold_cache: bool
    sends_output: bool  # If not, the worker only checks that the output has no work left.
    owns_pages: bool  # Whether a fork does at once what `OwnPages` asks.
    notes_imports: bool  # Whether to note imports until the first warm-up ends, for preloading.
    makes_arguments: bool  # Whether a `function` variant makes its arguments now, concurrently.
    may_be_kept: bool  # Whether `LeaveCase` may follow.
    seed: int  # The block's seed.
    store: str = ""  # The file through which the ranks meet.


@dataclass(eq=False, repr=False)
class RunTrial(RunnerRequest):
    """Run one trial. The reply is the report for that kind of trial."""

    kind: TrialKind
    seed: int
    lead_in: tuple[int, ...] = ()  # The seeds of warm-up trials to run just before it.
    wants_output: bool = True
    watches_copies: bool = False  # Whether to measure the time that a fork loses to copying pages.
    core: int | None = None  # The CPU core to start on.
    new_arguments: bool = False  # Whether each call of a `function` variant gets new arguments.
    in_place: bool = False  # Whether a `function` that returns None outputs its only argument.
    calls: int = 1  # How many calls `trial.repeat` makes in a "leak" trial.


@dataclass(eq=False, repr=False)
class Imports:
    """The modules, files and environment variables that a process has used since its last reply."""

    modules: dict[str, str]  # The file of each module, by name.
    files: dict[str, Signature]  # The source files that are not installed.
    path: list[str]
    opened: dict[Access, dict[str, Signature]]  # Other files and folders that are not installed.
    missing: dict[str, list[str]]  # Modules that were not found, with their package's folders.
    versions: dict[str, str]  # The `__version__` of each package that is not installed.
    variables: list[str]  # The environment variables that the project's code has read by name.


class Reply:
    pid: int = 0  # The sender's. On Windows, that may be a child of the process that we started.
    is_at_rest: bool = False  # True with no other thread and no child, so it need not be paused.
    imports: Imports | None = None
    variables: dict[str, str] | None = None  # The sender's environment, if that has changed.


@dataclass(eq=False, repr=False)
class Loaded(Reply):
    import_time: float
    file: str
    python: str
    clock_resolution: float
    names: list[str]  # The names that the module defines.


@dataclass(eq=False, repr=False)
class Found:
    """A benchmark that was found in a pytest or asv suite.

    If `name` is empty, this stands for a file that failed to load or was skipped.
    """

    file: str
    name: str = ""  # Like "Class::function".
    cases: list[dict[str, Any]] = field(default_factory=list)
    metric: str = "time"
    remark: str = ""  # Why it cannot run, where that is known already.


@dataclass(eq=False, repr=False)
class Listed(Reply):
    benchmarks: list[Found]
    patterns: list[str]  # Globs for the names of files that may hold benchmarks.


@dataclass(eq=False, repr=False)
class Forking(Reply):
    obstacle: str  # What makes forking unsafe, if anything.
    memory: int = 0  # The bytes that the launcher holds, without its libraries' files.


@dataclass(eq=False, repr=False)
class Forked(Reply):
    child: int


@dataclass(eq=False, repr=False)
class Devices(Reply):
    kinds: list[str]  # The best first.
    why_no_others: str = "there is no such device"
    gpus: list[tuple[str, str, int | None]] = field(default_factory=list)  # UUID, name and memory.
    libraries: dict[str, str] = field(default_factory=dict)
    has_unusable_gpu: bool = False  # NVML counts one that CUDA cannot start, as on an old driver.


@dataclass(eq=False, repr=False)
class WorkerReady(Reply):
    exact_memory: bool  # Whether the worker can read its peak. If not, the runner must sample it.


@dataclass(eq=False, repr=False)
class LeftCase(Reply):
    leftover: str  # What the case has changed that the next would see, if anything.


@dataclass(eq=False, repr=False)
class Ended(Reply):
    has_children: bool  # Also true if that is unknown, since searching for them is slow.


class RegionEnding(Reply):
    """Asks the runner for a memory sample in the middle of a trial. The worker waits for `GoOn`."""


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
    wrong_test: bool = False  # Whether a test is declared wrongly, which ends the benchmark.
    runs_once: bool = False  # Whether each trial needs a new worker.


@dataclass(eq=False, repr=False)
class Exited(Reply):
    status: int
