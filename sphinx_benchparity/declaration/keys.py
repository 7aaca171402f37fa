"""Define every key of a declaration, with its type, default, check and description.

To add a key, add a field to a class here. The manual's tables, the error messages, and the test of
whether a record is fresh are all derived from these fields.
"""

import datetime
import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from ..model.caveats import DOUBTS
from ..model.errors import UserError, unknown
from ..model.metrics import Budget, needs_new_worker
from ..model.text import some
from ..model.units import FRACTIONS, SECONDS
from . import cases, checks
from .tables import (
    KINDS,
    Amount,
    Margin,
    Natural,
    Place,
    Positive,
    Table,
    key,
    keys_of,
    merge,
    read_table,
)

CaseValues = dict[str, Any]

_unmeasured = partial(key, measured=False)
_for_all = partial(_unmeasured, kinds=KINDS)
_for_files = partial(_unmeasured, kinds=("file",))
_in_worker = partial(key, kinds=("call", "function", "test"))

_duration = checks.quantity(SECONDS, "10 min")
_percentage = checks.quantity(FRACTIONS, "1%")
_passes = checks.list_of(checks.one_of("pass", "memory", "leak", "profile", "start"))
_doubts = checks.list_of(checks.one_of("doubt", *DOUBTS))
_patterns = checks.list_of(checks.pattern)
_device = checks.one_of("device", "auto", "cpu", "cuda", "mps", "xpu")
_outputs = checks.one_of("outputs", "match", "report", "ignore")
_endings = checks.list_of(checks.one_of("ending", "oom"))


@dataclass(frozen=True)
class Tolerance:
    rtol: float = key(Margin, 1e-5, "The accepted difference, relative to the value")
    atol: float = key(Margin, 1e-8, "The accepted absolute difference, which is added to `rtol`'s")
    equal_nan: bool = key(bool, False, "Whether NaN matches a NaN in the same place")


def widened(tolerances: dict[str, Tolerance]) -> dict[str, Tolerance]:
    """Return the tolerances that are looser than the default.

    A tolerance for a named output key is always included, however small it is. It also applies to
    integers, which otherwise must be equal.
    """
    default = Tolerance()
    return {
        name: tolerance
        for name, tolerance in tolerances.items()
        if name or tolerance.rtol > default.rtol or tolerance.atol > default.atol
    }


def _tolerances(table: Table, place: Place) -> dict[str, Table]:
    """Split a `tolerance` table into one table for each output key that it names.

    The settings that apply to all outputs are returned under the key "".
    """
    by_key = {name: item for name, item in table.items() if isinstance(item, dict)}
    overall = {name: item for name, item in table.items() if name not in by_key}
    return {"": read_table(overall, keys_of(Tolerance), place)} | {
        name: read_table(item, keys_of(Tolerance), place / name) for name, item in by_key.items()
    }


class VariantCode(NamedTuple):
    """Where a variant's Python code is."""

    files: tuple[str, ...]  # Relative paths. The code is in the first one that exists.
    name: str  # The function or class in that file.
    on_import_path: bool  # If false, the paths are relative to the declaration's folder.


@dataclass(frozen=True, repr=False)  # Making its repr would slow every build.
class Variant:
    name: str
    label: str = _for_all(str, "", "What the page calls it. By default, its name")
    call: str = key(
        str, "", 'The function to call, as `"module:function"`', checks.call, kinds=("call",)
    )
    function: str = key(
        str,
        "",
        'A plain function to time, as `"module:name"`. It gets what `setup` returns',
        checks.call,
        kinds=("function",),
    )
    test: str = key(
        str, "", 'The pytest test to run, as `"file.py::test_name"`', checks.test, kinds=("test",)
    )
    python: str = _in_worker(str, "", "Another interpreter to run it in", checks.filled)
    revision: str = _in_worker(str, "", "The git revision to take its code from", checks.filled)
    command: tuple[str, ...] = key(
        Any, (), "A whole process to run, as a list", checks.command, kinds=("command",)
    )
    prepare: tuple[str, ...] = key(
        Any, (), "A command to run before each trial, untimed", checks.command, kinds=("command",)
    )
    env: dict[str, str] = key(dict[str, str], {}, "Environment variables", checks.variables)
    device: str = key(str, "", "Overrides the benchmark's `device`", _device)
    expect: tuple[str, ...] = _in_worker(
        list[str], (), 'With `["oom"]`, running out of memory is a result, not a failure', _endings
    )
    params: Table = key(dict, {}, "Overrides the benchmark's `params`, key by key", checks.params)
    budget: dict[str, Budget] = _for_all(
        dict, {}, "Overrides the benchmark's `budget`, metric by metric", checks.budgets
    )
    tolerance: dict[str, Tolerance] = _in_worker(
        dict, {}, "Overrides the benchmark's `tolerance`, key by key", _tolerances
    )
    outputs: str = _in_worker(str, "", "Overrides the benchmark's `outputs`", _outputs)
    accept: tuple[str, ...] = _for_all(list[str], (), "Adds to the benchmark's `accept`", _doubts)
    file: str = _for_files(str, "", "A file of timings that were made elsewhere", checks.filled)
    entry: str = _for_files(
        str, "", "The variant's name in that file, if it differs", checks.filled, name="name"
    )
    unit: str = _for_files(str, "", "The numbers' unit: a time, a size or a rate", checks.unit)
    by: tuple[str, ...] = _for_files(list[str], (), "Columns whose values make cases", checks.by)
    columns: dict[str, str] = _for_files(
        dict, {}, "Which of the table's columns holds what", checks.columns
    )
    where: dict[str, tuple[Any, ...]] = _for_files(
        dict, {}, "Only the rows with these values in these columns", checks.where
    )
    decimal: str = _for_files(str, "", "The decimal mark", checks.one_of("decimal mark", ".", ","))
    collected: str = ""  # For a suite's benchmark, "file::name".

    @property
    def kind(self) -> str:
        return next(kind for kind in (*KINDS, "collected") if getattr(self, kind))

    @property
    def target(self) -> str:
        """Return what the variant runs or reads, as one line."""
        target = getattr(self, self.kind)
        return target if isinstance(target, str) else shlex.join(target)

    @property
    def in_worker(self) -> bool:
        """Return whether the variant runs in a worker, which sees its outputs, memory and calls."""
        return self.kind not in ("command", "file")

    @property
    def is_test(self) -> bool:
        """Return whether the variant is a pytest test or a benchmark of a suite.

        The file that defines such a variant is not part of the code under test.
        """
        return self.kind in ("test", "collected")

    @property
    def code(self) -> VariantCode | None:
        if not self.in_worker:
            return None
        if self.is_test:
            file, name, *_ = self.target.split("::")
            return VariantCode((file,), name.partition("[")[0], False)
        folder, slash, target = self.target.rpartition("/")
        module, _colon, name = target.partition(":")
        stem = folder + slash + module.replace(".", "/")
        return VariantCode((f"{stem}/__init__.py", f"{stem}.py"), name.partition(".")[0], True)

    @property
    def name_in_file(self) -> str:
        return self.entry or self.name


def _variants(table: Table, place: Place) -> dict[str, Table]:
    full = {name: {"call": item} if isinstance(item, str) else item for name, item in table.items()}
    return checks.named_tables(full, Variant, place)


@dataclass(frozen=True)
class Suite:
    """The keys that declare a pytest or asv suite, in a [suites.NAME] table.

    That table may also set the keys of `Benchmark`.
    """

    name: str
    pytest: str = key(str, "", "A folder or a file of pytest benchmarks", checks.suite_path)
    asv: str = key(
        str, "", "An asv suite's folder, or one that has its `asv.conf.json`", checks.suite_path
    )
    args: tuple[str, ...] = key(list[str], (), "More arguments for pytest")
    variants: str = key(str, "", "The parameter that chooses between rivals", checks.filled)
    baseline: Any = key(
        Any, None, "The value of that parameter to compare with. By default, the first"
    )
    higher_is_better: tuple[str, ...] = key(
        list[str], (), "Globs of asv's `track_` benchmarks for which a higher value is better"
    )
    python: str = key(str, "", "Another interpreter to run it in", checks.filled)
    env: dict[str, str] = key(dict[str, str], {}, "Environment variables", checks.variables)
    declared: tuple[str, ...] = ()  # The benchmark keys that its table or [defaults] sets.
    files: tuple[str, ...] = ()  # The files that hold its benchmarks, once it is collected.
    asv_home: str = "."  # The folder of its asv.conf.json.
    asv_project: str = ""  # The project's name in that file.

    @property
    def tool(self) -> str:
        return "pytest" if self.pytest else "asv"

    @property
    def path(self) -> str:
        return self.pytest or self.asv


@dataclass(frozen=True, repr=False)
class Benchmark:
    name: str
    title: str = _for_all(str, "", "What the page calls it. By default, its name")
    extends: str = _for_all(str, "", "A benchmark whose keys and variants this one starts from")
    variants: tuple[Variant, ...] = _for_all(dict, (), "One or more, the baseline first", _variants)
    params: Table = key(dict, {}, "Parameters passed unchanged to each trial", checks.params)
    setup: str = key(
        str, "", 'Makes the arguments of `function` variants, as `"module:name"`', checks.call
    )
    # After reading, this has every key that makes cases, including those of `paired`.
    sweep: dict[str, list[Any]] = _unmeasured(
        dict[str, list[Any]],
        {},
        "Lists of values. Each combination is a case, measured once",
        cases.sweep,
    )
    paired: tuple[CaseValues, ...] = _unmeasured(
        list[dict[str, Any]],
        (),
        "Tables of values that belong together. Each combines with `sweep`",
        cases.paired,
        name="cases",
    )
    labels: dict[str, dict[str, str]] = _for_all(
        dict[str, dict[str, str]],
        {},
        "For each swept key, what the page calls its values",
        cases.labels,
    )
    budget: dict[str, Budget] = _for_all(
        dict, {}, "For each metric, how much worse than the baseline is accepted", checks.budgets
    )
    device: str = key(str, "auto", "The device to run on", _device)
    gpu_cache: str = key(
        str,
        "warm",
        'With `"cold"`, `trial.repeat` overwrites the L2 cache before each call',
        checks.one_of("gpu_cache", "warm", "cold"),
    )
    blocks: int = key(
        Positive,
        10,
        "How many blocks to run. If you leave it out, a precise result stops after 5 or 7",
    )
    rounds: int = key(
        Positive,
        5,
        "Trials of each variant per block. If you leave it out, short trials get up to 15",
    )
    warmups: int = key(
        Natural, 1, "Warm-up trials per block, which are discarded. A job that needs more gets more"
    )
    precision: float | None = key(
        Any, None, "Add blocks until the time ratio's interval has this half-width", _percentage
    )
    max_time: float = key(
        Any,
        600.0,
        "The time for one case. A slow case gets fewer rounds, and then as few as 5 blocks",
        _duration,
    )
    timeout: float = _unmeasured(Any, 1800.0, "The time limit for one trial or build", _duration)
    threads: int | None = key(Positive, None, "Thread count for torch, OpenMP, MKL and OpenBLAS")
    seed: int = key(int, 0, "The seed from which each round's seed is derived")
    ranks: int | None = key(Positive, None, "Processes per variant, in a `torch.distributed` group")
    resident: bool = key(bool, True, "If false, only one variant's worker is alive at a time")
    passes: tuple[str, ...] = key(
        list[str],
        ("memory",),
        "Extra passes, out of `memory`, `leak`, `profile` and `start`",
        _passes,
    )
    outputs: str = key(
        str, "match", "How to treat outputs that differ from the baseline's", _outputs
    )
    tolerance: dict[str, Tolerance] = key(dict, {}, "How far outputs may differ", _tolerances)
    accept: tuple[str, ...] = _for_all(
        list[str], (), "Kinds of doubt to treat as ordinary caveats", _doubts
    )
    watch: tuple[str, ...] = _unmeasured(
        list[str], (), "Globs of more files whose changes make a result stale", _patterns
    )
    ignore: tuple[str, ...] = _unmeasured(
        list[str], (), "Globs of files whose changes leave a result fresh", _patterns
    )
    max_age: float | None = _for_all(Any, None, "The age at which a result is stale", _duration)
    machines: tuple[str, ...] = _for_all(
        list[str], (), "Publish results only from machines with these labels", checks.labels
    )
    dated: tuple[str, ...] = _unmeasured(
        list[str],
        (),
        "Machines whose results stay on show after a code change, with their date, until `max_age`",
        checks.labels,
    )
    packages: tuple[str, ...] | None = _unmeasured(
        list[str],
        None,
        "Packages whose versions the page lists. By default, those the variants' modules import",
    )
    machine: str = _for_files(str, "", "Where the timings were made", checks.filled)
    date: datetime.date | None = _for_files(Any, None, "When the timings were made", checks.date)
    source: str = _for_files(str, "", "Who made or published the timings")
    counts: dict[str, float] = _for_files(
        dict[str, Amount], {}, "The work that each timing covers, like `{ epoch = 15 }`"
    )
    memory: str = _for_files(
        str,
        "host",
        "Whether imported sizes are host or GPU memory",
        checks.one_of("memory", "host", "gpu"),
    )
    stops_early: bool = False  # Whether neither `blocks` nor `precision` is declared.
    adds_rounds: bool = False  # Whether `rounds` is not declared.
    runs_once: bool = False  # Whether each trial is the only one in a fork of its own.
    suite: Suite | None = None  # The suite that it was found in.
    group: str = ""  # Its file or class in that suite.
    metric: str = "time"  # Its main metric.
    pickled: str = ""  # The file that holds its functions, if they come from `measure`.
    unsent: tuple[str, ...] = ()  # What those functions may use, and `measure` could not send.
    uncollected: str = ""  # For a placeholder of a suite's benchmarks: why they are unknown.
    unbuilt: bool = False  # Whether its page's code or keys changed since a build copied them.

    def run_once(self) -> "Benchmark":
        return replace(self, runs_once=True, warmups=0, rounds=1, adds_rounds=False)

    @property
    def imported(self) -> bool:
        return self.baseline.kind == "file"

    @property
    def starts_each_case(self) -> bool:
        """Return whether each case must be measured in newly started workers.

        That is so if the "start" pass or a budget asks for a metric that only a new worker can
        give, like the time of the first call or the footprint.
        """
        budgets = {name for variant in self.variants for name in self.budgets_for(variant)}
        return "start" in self.passes or any(map(needs_new_worker, budgets))

    @property
    def has_one_variant(self) -> bool:
        return len(self.variants) == 1

    @property
    def baseline(self) -> Variant:
        return self.variants[0]

    @property
    def needs_gpu(self) -> bool:
        return any(self.device_for(variant) not in ("auto", "cpu") for variant in self.variants)

    def publishes(self, machine: str) -> bool:
        return not self.machines or machine in self.machines

    def variant(self, name: str) -> Variant:
        for variant in self.variants:
            if variant.name == name:
                return variant
        known = (variant.name for variant in self.variants)
        raise UserError(f"in {self.name!r}, {unknown('variant', name, known)}")

    def cases(self) -> list[CaseValues]:
        if self.uncollected:
            return []
        paired = self.paired or ({},)
        free = {key: values for key, values in self.sweep.items() if key not in paired[0]}
        return [
            case | dict(zip(free, values, strict=True))
            for case in paired
            for values in itertools.product(*free.values())
        ]

    def device_for(self, variant: Variant) -> str:
        return variant.device or self.device

    def tolerance_for(self, variant: Variant, case: CaseValues) -> dict[str, Tolerance]:
        """Return how far the variant's outputs may differ from the baseline's, by output key.

        If the case has a parameter named `tolerance` whose value is a valid tolerance table, that
        table overrides the declared tolerances.
        """
        declared, table = variant.tolerance or self.tolerance, case.get("tolerance")
        if not isinstance(table, dict):
            return declared
        try:
            overrides = _tolerances(table, Place("", ""))
        except UserError:  # Then it is a parameter like any other.
            return declared
        overall, merged = declared.get("", Tolerance()), {}
        for name in {"": overall} | declared | overrides:
            old = declared.get(name, overall)
            inherited = {k: v for k, v in overrides[""].items() if vars(old)[k] == vars(overall)[k]}
            merged[name] = replace(old, **inherited | overrides.get(name, {}))
        return merged

    def outputs_for(self, variant: Variant) -> str:
        return variant.outputs or self.outputs

    def needs_output_of(self, name: str) -> bool:
        compared = self.variants[1:] if name == self.baseline.name else [self.variant(name)]
        return any(self.outputs_for(variant) != "ignore" for variant in compared)

    def params_for(self, variant: Variant, case: CaseValues) -> dict[str, Any]:
        return merge(self.params, variant.params) | case

    def budgets_for(self, variant: Variant) -> dict[str, Budget]:
        return {} if variant.name == self.baseline.name else self.budget | variant.budget


@dataclass(frozen=True)
class Partition:
    """The keys of a `[slurm.LABEL]` table, which say how to request a Slurm job on that machine."""

    partition: str = key(
        str, "", "The Slurm partition. By default, the machine's label", checks.filled
    )
    gpus: int = key(Natural, 0, "GPUs per node")
    time: float = key(Any, 7200.0, "The time limit for one job", _duration)
    python: str = key(
        str, "", "Another interpreter, with this tool and `submitit` installed", checks.filled
    )
    setup: tuple[str, ...] = key(
        list[str], (), 'Shell lines to run first, like `"module load cuda"`'
    )
    options: Table = key(dict, {}, 'More options for `sbatch`, like `{ account = "ml" }`')


@dataclass(frozen=True)
class Comparing:
    """The keys of the `[compare]` table, which configures comparisons with another commit.

    The table also applies to variants that take their code from a git `revision`.
    """

    build: tuple[str, ...] = key(
        Any, (), "A command that builds the project in place, run at its root", checks.command
    )
    share: tuple[str, ...] = key(
        list[str], (), "Globs of untracked files that a checkout may read", _patterns
    )
    budget: dict[str, Budget] = key(
        dict,
        {},
        "For each metric, how much worse than the other commit is accepted",
        checks.budgets,
    )


class Declaration(Struct, frozen=True):
    path: Path
    results: Path
    benchmarks: dict[str, Benchmark]
    slurm: dict[str, Partition] = {}
    compare: Comparing = Comparing()
    suites: dict[str, Benchmark] = {}  # Each suite's placeholder, with the keys for its benchmarks.

    @property
    def folder(self) -> Path:
        return self.path.parent

    def select(self, patterns: Sequence[str] = ()) -> list[Benchmark]:
        """Return the benchmarks that these names or globs match, or all if none is given."""
        chosen: dict[str, Benchmark] = {}
        for pattern in patterns:
            found = self._matching(pattern)
            # A suite that is not collected yet may turn out to hold a match.
            suites = (self.benchmarks.get(name) for name in self.suites_for([pattern]))
            if not found or set(pattern) & set("*?["):
                found += filter(None, suites)
            if not found:
                raise UserError(unknown("benchmark", pattern, self.benchmarks))
            chosen |= {benchmark.name: benchmark for benchmark in found}
        return list((chosen if patterns else self.benchmarks).values())

    def suites_for(self, patterns: Sequence[str]) -> list[str]:
        """Return the names of the suites that may contain a benchmark matching one of `patterns`.

        A pattern is a name or a glob. With no patterns, every suite is returned.
        """
        return [s for s in self.suites if any(self._may_match(p, s) for p in patterns or ["*"])]

    def _may_match(self, pattern: str, suite: str) -> bool:
        if pattern in self.benchmarks and not self.benchmarks[pattern].suite:
            return False
        start, *after_wildcard = re.split(r"[*?[]", pattern)
        if f"{start}-".startswith(f"{suite}-"):  # Its benchmarks are named like suite-file-test.
            return True
        if after_wildcard:
            return suite.startswith(start)
        return pattern not in self.suites and "-" not in pattern  # It may be a function's name.

    def _matching(self, pattern: str) -> list[Benchmark]:
        if pattern in self.suites:
            return [b for b in self.benchmarks.values() if b.suite and b.suite.name == pattern]
        if pattern in self.benchmarks:
            return [self.benchmarks[pattern]]
        functions = [
            benchmark
            for name, benchmark in self.benchmarks.items()
            if benchmark.suite and re.search(rf"-(test_|time_)?{re.escape(pattern)}$", name)
        ]
        if functions[1:]:
            names = some(repr(benchmark.name) for benchmark in functions)
            raise UserError(f"several benchmarks are named {pattern!r}. Choose from: {names}.")
        return functions or [b for name, b in self.benchmarks.items() if fnmatchcase(name, pattern)]
