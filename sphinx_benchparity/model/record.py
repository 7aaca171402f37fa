"""The raw result of measuring one case on one machine: the stored format.

Released records must stay readable. Add fields with defaults; anything else needs a new
`SCHEMA`, and a step in `store/migration.py`.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from .masking import digest_of, with_each_text

SCHEMA = 2
METHOD = 4  # The version of how we measure. A refresh replaces a record by an earlier one.
OLDEST_METHOD = 1  # A record by a method before this one has wrong numbers, and is stale.

EDITED = "edited while measured"  # In place of a digest, so that no file can match it.
FROM_SOURCE = "(from source)"  # In place of a version, for code that ran outside site-packages.

# The readings that a system may be unable to give.
CPU_TIME, RESIDENT_MEMORY = "cpu_time", "resident_memory"
PAGE_FAULTS, OTHER_LOAD = "page_faults", "other_load"

Outputs = Literal["match", "mismatch", "unchecked", "reported", "ignored"]
Count = Annotated[float, Meta(gt=0)]


class Digest(Struct, frozen=True, array_like=True):
    meaning: str  # Decides freshness. For Python, it leaves out comments and docstrings.
    text: str  # Quick to compute, and spares working out the meaning of an untouched file.
    tree: str = ""  # Of Python's syntax tree, which no formatter changes. Empty if it has none.

    def means_the_same(self, other: "Digest") -> bool:
        return self.meaning == other.meaning or bool(self.tree and self.tree == other.tree)


class Inputs(Struct, omit_defaults=True):
    """What the result depends on. Paths are relative to the declaration's folder."""

    method: int
    declaration: dict[str, str]
    sources: dict[str, Digest]
    watched: dict[str, Digest]
    # By folder, what a worker would have found there, with spaces between: "module", "package/"
    # or "./file", the last quoted as in a URL.
    absent: dict[str, str] = {}
    # Files that only this machine has. Outside the project, one may be named "module:path in it",
    # or start with "…/" and have a digest in place of each folder's name.
    machine: dict[str, str] = {}
    # By a pattern like "data/*", the names that a listing found, quoted and with spaces between.
    # One that only some hosts have starts with "?".
    listed: dict[str, str] = {}
    # By a suite's file, the parts of it that count, with spaces between. It may gain others.
    parts: dict[str, str] = {}
    # Digests of the environment variables that the project's code read. Empty for an unset one.
    variables: dict[str, str] = {}


class Gpu(Struct, frozen=True, omit_defaults=True):
    name: str
    memory: int | None = None
    link: str | None = None
    power_limit: float | None = None
    max_clock: int | None = None
    compute_mode: str | None = None
    mig: bool | None = None


class Hardware(Struct, omit_defaults=True):
    cpu: str
    cores: int
    memory: int
    system: str
    gpus: list[Gpu] = []
    driver: str | None = None
    driver_cuda: str | None = None


class Stack(Struct, omit_defaults=True):
    """The software that one variant ran on."""

    python: str = ""
    packages: dict[str, str] = {}
    direct: list[str] = []  # Those of `packages` that the variant's own modules import.
    libraries: dict[str, str] = {}  # CUDA and cuDNN.
    revision: str = ""  # The commit, if the variant named one.
    env: dict[str, str] = {}  # Only what the variant declared.
    modules: dict[str, str] = {}  # The package behind a module, where their names differ.
    versions: dict[str, str] = {}  # Of packages that were loaded from a copy that is not installed.
    not_found: str = ""  # Modules that an import looked for in vain, with spaces between.
    other_copies: list[str] = []  # The project's own modules that came from somewhere else.


class OwnMetric(Struct, frozen=True):
    unit: str
    better: Literal["lower", "higher"]


class Sample(Struct, omit_defaults=True, gc=False):
    """One trial. A build reads so many that tracking them would set off the garbage collector."""

    variant: str
    block: int
    round: int
    values: dict[str, float]
    counts: dict[str, Count] = {}


class Observed(Struct):
    """What one variant gave to `trial.observe` under one name, in one block."""

    variant: str
    block: int
    name: str
    kind: OwnMetric
    mean: float
    ranks: Annotated[list[int], Meta(min_length=1)]  # Of those that are kept, from 0 for the least.
    values: list[float]

    @property
    def count(self) -> int:
        return self.ranks[-1] + 1


class Profile(Struct, omit_defaults=True):
    """Where a trial's time went under the profilers, in seconds."""

    trials: int
    slowdown: float  # A profiled trial's time over that of a plain one just before it.
    entry: str
    functions: dict[str, float]
    packages: dict[str, float]
    operators: dict[str, int] = {}
    activities: dict[str, float] = {}
    modules: dict[str, float] = {}
    # For a library's function, its time by the function of the project that led to it.
    callers: dict[str, dict[str, float]] = {}
    totals: dict[str, float] = {}  # Of public functions, with all that they call.


class Flaw(Struct, frozen=True):
    """What an earlier method may have misread. It is shown as a caveat of that kind."""

    kind: str
    touches: list[str]  # Meters, or whole passes. "time" stands for whatever a clock gives.
    sentence: str  # It may hold "{variant}".
    of_command: bool = False  # Otherwise it holds for a variant that runs in a worker.


class Run(Struct, omit_defaults=True):
    """How one variant fared in one case."""

    status: Literal["measured", "failed", "skipped"]
    reason: str = ""
    outputs: Outputs | None = None
    outputs_reason: str = ""
    compared: list[str] = []  # The keys of the output.
    settings: dict[str, str] = {}
    notes: dict[str, str] = {}
    left_gpu_idle: bool = False
    profile: Profile | None = None
    outputs_remedy: str = ""
    baseline_variation: str = ""  # Between its own runs, if that excused the outputs.
    first_call: float = 0  # The time of a block's first warm-up.
    quickest_first_call: float = 0  # The least of any block, which load disturbs least.
    gc_off: bool = False
    compiling_trials: int = 0
    background_work: str = ""  # What was still at work after most trials.
    without_children: list[str] = []  # The metrics that leave out work that children did.
    device: str = ""  # Only if it is not the record's.
    calls: int = 0  # How often `trial.repeat` called its function in a typical trial.
    cold_cache: bool = False  # Whether the L2 cache was overwritten before each of those calls.
    untimed_call: float = 0  # The time of the call before those.
    out_of_memory: bool = False  # Then it is skipped, since its variant expects that.
    peak_covers_warm_up: bool = False  # Its library cannot reset the peak of GPU memory.
    deferred_work: str = ""  # What most timed regions gave that does its work later.
    # Between its outputs and the baseline's, under a widened tolerance. 0 if the default would do.
    largest_difference: float | None = None
    errors: dict[str, float] = {}  # Of its outputs, by metric: the largest in any round.
    overwritten: list[str] = []  # Its own metrics that got several values in one trial.
    changed_input: bool = False  # Whether its repeated call did, and had less to do after that.
    had_kept_worker: bool = False  # Whether one had served another case before this one.
    gave_up_compiling: bool = False  # Whether torch.compile ran some calls eagerly, at its limit.
    still_warming: bool = False  # Whether its trials still got quicker after the most warm-ups.
    flaws: list[Flaw] = []


class Conditions(Struct, omit_defaults=True):
    """What the probes saw between trials."""

    other_load: list[float] = []  # Cores that other programs kept busy, per block.
    seconds: list[float] = []  # Wall time, per block.
    gpu_processes: int = 0
    throttling: list[str] = []
    clock_resolution: float = 0
    sampled_memory: bool = False
    resident: bool = True
    fixed_hash_seed: bool = False  # Otherwise each block had its own.
    stopped_early: bool = False  # Since the times were precise. Its intervals are widened for that.
    unreadable: tuple[str, ...] = ()  # The readings that the system could not give.


class Case(Struct, omit_defaults=True):
    values: dict[str, Any]
    runs: dict[str, Run]
    conditions: Conditions
    timing: list[Sample] = []
    memory: list[Sample] = []
    leak: list[Sample] = []  # Levels after each trial, not growth.
    observed: list[Observed] = []
    first_call: list[Sample] = []


class Record(Struct, kw_only=True):
    schema: int = SCHEMA
    written_by: str = ""  # Our version, for whoever reads the file.
    key: str
    created: Annotated[datetime, Meta(tz=True)]
    commit: str | None
    dirty: bool
    device: str
    gpus_used: list[Gpu] = []
    hardware: Hardware
    baseline: str
    params: dict[str, str]
    stacks: dict[str, Stack]
    metrics: dict[str, OwnMetric]
    inputs: Inputs
    cases: list[Case]  # We write one to each record, but a file may hold several.

    @property
    def by_earlier_method(self) -> bool:
        """Such a record stays fresh and on show, with a caveat, until a refresh replaces it."""
        return self.inputs.method < METHOD

    def device_of(self, run: Run) -> str:
        return run.device or self.device


def package_of(function: str) -> str:
    """For a function as a profile names it, like "torch.nn.functional:linear"."""
    return function.partition(":")[0].partition(".")[0]


def module_of(function: str) -> str:
    return function.partition(":")[0]


def case_key(values: Mapping[str, Any]) -> bytes:
    """The same for a declared case and a stored one. Unlike `==`, it tells 1 from 1.0 and true."""
    plain = msgspec.to_builtins(dict(sorted(values.items())))
    return msgspec.json.encode(with_each_text(plain, digest_of))
