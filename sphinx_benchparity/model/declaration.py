"""What a project declares, with defaults applied and units resolved."""

import datetime
import itertools
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from .errors import UserError, unknown
from .metrics import Budget, Pass

CaseValues = dict[str, Any]


class Tolerance(Struct, frozen=True):
    rtol: float = 1e-5
    atol: float = 1e-8


class Variant(Struct, frozen=True, kw_only=True):
    name: str
    label: str
    call: str = ""
    python: str = ""
    revision: str = ""
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    file: str = ""
    entry: str = ""  # The declaration's `name`, which picks from the file.
    unit: str = ""
    decimal: str = ""
    params: dict[str, Any] = {}
    budget: dict[str, Budget] = {}


class Benchmark(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    variants: tuple[Variant, ...]
    params: dict[str, Any] = {}
    sweep: dict[str, list[Any]] = {}
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    blocks: int = 10
    rounds: int = 5
    warmups: int = 1
    precision: float | None = None
    max_time: float = 600.0
    timeout: float = 1800.0
    threads: int | None = None
    seed: int = 0
    ranks: int | None = None
    resident: bool = True
    passes: tuple[Pass, ...] = ("memory",)
    tolerance: dict[str, Tolerance] = {}  # By output key; "" holds the overall one.
    budget: dict[str, Budget] = {}
    watch: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    max_age: float | None = None
    machines: tuple[str, ...] = ()
    packages: tuple[str, ...] | None = None
    machine: str = ""  # From here on, what is known of imported timings.
    date: datetime.date | None = None
    source: str = ""
    counts: dict[str, float] = {}

    @property
    def imported(self) -> bool:
        return bool(self.baseline.file)

    @property
    def baseline(self) -> Variant:
        return self.variants[0]

    def publishes(self, machine: str) -> bool:
        return not self.machines or machine in self.machines

    def variant(self, name: str) -> Variant:
        for variant in self.variants:
            if variant.name == name:
                return variant
        known = (variant.name for variant in self.variants)
        raise UserError(f"in {self.name!r}, {unknown('variant', name, known)}")

    def cases(self) -> list[CaseValues]:
        combinations = itertools.product(*self.sweep.values())
        return [dict(zip(self.sweep, values, strict=True)) for values in combinations]

    def params_for(self, variant: Variant, case: CaseValues) -> dict[str, Any]:
        return merge(self.params, variant.params) | case

    def budgets_for(self, variant: Variant) -> dict[str, Budget]:
        return {} if variant.name == self.baseline.name else self.budget | variant.budget


class Partition(Struct, frozen=True):
    """Where Slurm finds one machine."""

    partition: str
    gpus: int = 0
    time: float = 2 * 3600
    python: str = ""
    setup: tuple[str, ...] = ()
    options: dict[str, Any] = {}


class Declaration(Struct, frozen=True):
    path: Path
    results: Path
    benchmarks: dict[str, Benchmark]
    slurm: dict[str, Partition] = {}

    @property
    def folder(self) -> Path:
        return self.path.parent

    def select(self, patterns: Sequence[str] = ()) -> list[Benchmark]:
        """The benchmarks that these names or globs match; all of them for none."""
        chosen: dict[str, Benchmark] = {}
        for pattern in patterns or self.benchmarks:
            names = [name for name in self.benchmarks if fnmatchcase(name, pattern)]
            if not names:
                raise UserError(unknown("benchmark", pattern, self.benchmarks))
            chosen |= {name: self.benchmarks[name] for name in names}
        return list(chosen.values())


def merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` laid on `under`, with tables merged key by key."""
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def value_text(value: Any) -> str:
    """A parameter as it is typed in a filter: true, 64, relu, [128,64]."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{','.join(map(value_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={value_text(item)}" for key, item in value.items()) + "}"
    return str(value)


def case_text(case: Mapping[str, Any], separator: str = ", ") -> str:
    return separator.join(f"{key}={value_text(value)}" for key, value in case.items())
