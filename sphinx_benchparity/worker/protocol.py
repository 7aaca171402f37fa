"""What the runner asks of a launcher or a worker, and the replies. `reports` has those of trials.

Making `__eq__` and `__repr__` for all of these would slow every launcher's start.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from .signatures import Signature

# A "turn" is a warm-up that times its lead-in too. A "rehearsal" tells what a trial uses. A "held"
# trial waits inside `trial.repeat`, times one "batch" at each request, and ends at "release".
TrialKind = Literal[
    "warmup", "turn", "rehearsal", "timing", "held", "batch", "release",
    "memory", "leak", "functions", "operators", "lines",
]  # fmt: skip
# How a path was opened. "updated" is for reading and writing, "searched" is a listing that may
# only be looking for modules, "mapped" is for a compiled library, and "asked" is as by `exists()`.
Access = Literal["loaded", "read", "written", "updated", "listed", "searched", "mapped", "asked"]
FORK_PIPES = ("requests", "replies", "output")  # The names of a fork's named pipes.


class Request:
    pass


@dataclass(repr=False)  # Variants and cases may share a launcher if theirs are equal.
class Load(Request):
    """Import a module, or collect a test. The reply is `Loaded`."""

    kind: str  # Names a module in `kinds`, which reads the other fields.
    target: str = ""
    path: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    is_watched: bool = False  # Whether to watch all that this interpreter and its forks open.


@dataclass(eq=False, repr=False)
class Preload(Request):
    """Import these too, for the workers that will be forked. The reply is `Loaded`."""

    modules: tuple[str, ...]


class ListSuite(Request):
    """The reply is `Listed`."""


class CheckForking(Request):
    """The reply is `Forking`."""


@dataclass(eq=False, repr=False)
class Fork(Request):
    """The reply is `Forked`."""

    pipes: str  # The path of the fork's named pipes, without their names.
    maps_files: bool  # Whether the fork may have to map all that its launcher has mapped.


@dataclass(eq=False, repr=False)
class Reap(Request):
    """Kill a fork, if it is still alive. The reply is `Exited`, with the fork's status."""

    pid: int


class Prepare(Request):
    """Run a command's `prepare`."""


class OwnPages(Request):
    """Have a fork copy the memory that it shares with its launcher."""


class GoOn(Request):
    """Answers `RegionEnding`, and has no reply of its own."""


class LeaveCase(Request):
    """Get ready for another `SetUp`. The reply is `LeftCase`."""


class End(Request):
    """Clean up, before being killed. The reply is `Ended`."""


@dataclass(eq=False, repr=False)
class FindDevices(Request):
    """The reply is `Devices`."""

    libraries: list[str]


@dataclass(eq=False, repr=False)
class Job:
    """What a worker runs, of all that its launcher has loaded."""

    function: str = ""
    command: list[str] = field(default_factory=list)
    prepare: list[str] = field(default_factory=list)
    setup: str = ""  # Makes the arguments of a `function` variant.
    keywords: tuple[str, ...] = ()  # The params that go to that function, and not to its setup.
    file: str = ""  # Of a suite's benchmark, whose name there is `function`.
    place: tuple[int, int] = (0, 0)  # Of its case, as `suites.values.place_of` gives it.
    rival: str = ""  # The parameter that chooses the variant, and that not every case need have.
    owner: str = ""  # Workers with one owner run one after another, and may share a cache on disk.


@dataclass(eq=False, repr=False)
class SetUp(Request):
    """Become a worker. The reply is `WorkerReady`."""

    job: Job
    folder: str
    params: dict[str, Any]
    device: str
    threads: int | None
    ranks: int | None
    for_memory: bool
    cold_cache: bool
    sends_output: bool  # Otherwise it only looks at it.
    owns_pages: bool  # Whether a fork does at once what `OwnPages` asks.
    notes_imports: bool  # Those up to the end of its first warm-up, for preloading.
    makes_arguments: bool  # Whether a `function` does that at once, beside the other workers.
    may_be_kept: bool  # Whether `LeaveCase` may follow.
    seed: int  # Of its block.
    store: str = ""  # The file through which the ranks meet.


@dataclass(eq=False, repr=False)
class RunTrial(Request):
    """The reply is the report for that kind of trial."""

    kind: TrialKind
    seed: int
    lead_in: tuple[int, ...] = ()  # The seeds of warm-up trials to run just before it.
    wants_output: bool = True
    watches_copies: bool = False  # Whether to find what a fork's page copies cost it.
    core: int | None = None  # To start on.
    new_arguments: bool = False  # Whether each call of a `function` gets new ones.
    in_place: bool = False  # Whether one that returns None has its result in its first argument.
    calls: int = 1  # That `trial.repeat` makes in a "leak" trial.


@dataclass(eq=False, repr=False)
class Imports:
    """What a process has loaded since its last reply."""

    modules: dict[str, str]  # Each with its file.
    files: dict[str, Signature]  # Those that are not installed.
    path: list[str]
    opened: dict[Access, dict[str, Signature]]  # Other files and folders that are not installed.
    missing: dict[str, list[str]]  # Modules that were not found, with their package's folders.
    versions: dict[str, str]  # What packages that are not installed say of themselves.
    variables: list[str]  # Of the environment, which the project's code has read by name.


class Reply:
    pid: int = 0  # Of the sender. On Windows, that may be a child of the process that we started.
    is_at_rest: bool = False  # Whether it has no other thread and no child, and so needs no pause.
    imports: Imports | None = None
    variables: dict[str, str] | None = None  # Its environment, if that changed.


@dataclass(eq=False, repr=False)
class Loaded(Reply):
    import_time: float
    file: str
    python: str
    clock_resolution: float
    names: list[str]  # That the module defines.


@dataclass(eq=False, repr=False)
class Found:
    """One benchmark of a suite. With no name, a file that failed or was skipped as it loaded."""

    file: str
    name: str = ""  # Like "Class::function".
    cases: list[dict[str, Any]] = field(default_factory=list)
    metric: str = "time"
    remark: str = ""  # Why it cannot run, where that is known already.


@dataclass(eq=False, repr=False)
class Listed(Reply):
    benchmarks: list[Found]
    patterns: list[str]  # Of the names of files that may hold benchmarks.


@dataclass(eq=False, repr=False)
class Forking(Reply):
    obstacle: str  # What makes it unsafe, if anything.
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
    exact_memory: bool  # Otherwise the runner must sample it.


@dataclass(eq=False, repr=False)
class LeftCase(Reply):
    leftover: str  # What the case has changed that the next would see, if anything.


@dataclass(eq=False, repr=False)
class Ended(Reply):
    has_children: bool  # Also true if that is unknown, since searching for them is slow.


class RegionEnding(Reply):
    """Comes in the middle of a memory trial. The worker waits while the runner takes a sample."""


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
    runs_once: bool = False  # Then each trial needs a worker of its own.


@dataclass(eq=False, repr=False)
class Exited(Reply):
    status: int
