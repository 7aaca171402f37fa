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
METHOD = 4  # The version of how we measure. A refresh replaces records of earlier methods.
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
    text: str  # Quick to compute. If it is unchanged, `meaning` need not be computed.
    tree: str = ""  # Of Python's syntax tree, which no formatter changes. Empty without a tree.

    def means_the_same(self, other: "Digest") -> bool:
        return self.meaning == other.meaning or bool(self.tree and self.tree == other.tree)


class Inputs(Struct, omit_defaults=True):
    """What a record depends on, which decides whether it is fresh.

    Paths are relative to the declaration's folder.
    """

    method: int
    declaration: dict[str, str]
    sources: dict[str, Digest]
    watched: dict[str, Digest]
    # For each folder, the missing names that a worker would have used had they been there,
    # separated by spaces: "module", "package/" or "./file". A file's name is quoted as in a URL.
    absent: dict[str, str] = {}
    # Digests of files that only this machine has. A file outside the project may be named
    # "module:path in it", or start with "…/" and have a digest in place of each folder's name.
    machine: dict[str, str] = {}
    # For each pattern like "data/*", the names that a listing found, quoted and separated by
    # spaces. A name that only some hosts have starts with "?".
    listed: dict[str, str] = {}
    # For each file of a suite, the parts that the result depends on, separated by spaces. Adding
    # other parts to the file leaves the record fresh.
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
    not_found: str = ""  # Modules that an import failed to find, separated by spaces.
    other_copies: list[str] = []  # The project's own modules that came from somewhere else.


class OwnMetric(Struct, frozen=True):
    unit: str
    better: Literal["lower", "higher"]


class Sample(Struct, omit_defaults=True, gc=False):
    """One trial's values and counts.

    `gc=False` hides samples from the garbage collector. A build reads so many of them that they
    would otherwise trigger collections.
    """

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
    # The position of each kept value among all the sorted observations, from 0 for the least.
    ranks: Annotated[list[int], Meta(min_length=1)]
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
    # For each library function, its time split by the project's function that led to the call.
    callers: dict[str, dict[str, float]] = {}
    totals: dict[str, float] = {}  # Public functions' times, including all that they call.


class Flaw(Struct, frozen=True):
    """A known weakness in how an earlier release measured a run. It is shown as a caveat."""

    kind: str
    touches: list[str]  # The affected meters or passes. "time" stands for every time and rate.
    sentence: str  # It may hold "{variant}".
    of_command: bool = False  # If false, the flaw applies to variants that run in a worker.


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
    # How the baseline's outputs vary between runs, if that excused a difference.
    baseline_variation: str = ""
    first_call: float = 0  # The time of a block's first warm-up.
    quickest_first_call: float = 0  # The least of any block, which load disturbs least.
    gc_off: bool = False
    compiling_trials: int = 0
    background_work: str = ""  # What was still running after most trials.
    without_children: list[str] = []  # The metrics that leave out work that children did.
    device: str = ""  # Set only if it differs from the record's device.
    calls: int = 0  # How often `trial.repeat` called its function in a typical trial.
    cold_cache: bool = False  # Whether the L2 cache was overwritten before each of those calls.
    untimed_call: float = 0  # The time of the untimed call that precedes the repeated ones.
    # If true, the run counts as skipped, since its variant expects this.
    out_of_memory: bool = False
    peak_covers_warm_up: bool = False  # Its library cannot reset the peak of GPU memory.
    deferred_work: str = ""  # The lazy result, like a generator, that most timed regions gave.
    # The largest difference from the baseline's outputs, under a widened tolerance. It is 0 if the
    # default tolerance would have been enough.
    largest_difference: float | None = None
    # For each metric of output error, its largest value in any round.
    errors: dict[str, float] = {}
    overwritten: list[str] = []  # The user's metrics that got several values in one trial.
    # Whether a repeated call changed its input, and then had less to do.
    changed_input: bool = False
    had_kept_worker: bool = False  # Whether one of its workers had served another case before.
    gave_up_compiling: bool = False  # Whether torch.compile ran some calls eagerly, at its limit.
    still_warming: bool = False  # Whether its trials still got quicker after the most warm-ups.
    flaws: list[Flaw] = []


class Conditions(Struct, omit_defaults=True):
    """The state of the machine, as seen between trials, and how the case was measured."""

    other_load: list[float] = []  # Cores that other programs kept busy, per block.
    seconds: list[float] = []  # Wall time, per block.
    gpu_processes: int = 0
    throttling: list[str] = []
    clock_resolution: float = 0
    sampled_memory: bool = False
    resident: bool = True
    fixed_hash_seed: bool = False  # Otherwise each block had its own.
    stopped_early: bool = False  # Whether precise times ended it early, which widens its intervals.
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
        """Return whether this record was measured by an older version of our method than `METHOD`.

        Unless it is older than `OLDEST_METHOD`, such a record stays fresh and is shown with a
        caveat, until a refresh replaces it.
        """
        return self.inputs.method < METHOD

    def device_of(self, run: Run) -> str:
        return run.device or self.device


def package_of(function: str) -> str:
    """Return the package of a profiled function: "torch" for "torch.nn.functional:linear"."""
    return function.partition(":")[0].partition(".")[0]


def module_of(function: str) -> str:
    return function.partition(":")[0]


def case_key(values: Mapping[str, Any]) -> bytes:
    """Return a key that identifies a case by its parameter values.

    The key is the same whether or not secrets and paths in the values are masked, so a declared
    case matches its record. The values 1, 1.0 and true give different keys.
    """
    plain = msgspec.to_builtins(dict(sorted(values.items())))
    return msgspec.json.encode(with_each_text(plain, digest_of))
