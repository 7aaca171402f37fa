"""Read the declaration of a pytest or asv suite, and turn the suite's tests into benchmarks."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from msgspec import structs

from ..model.errors import UserError, unknown
from ..model.files import decode, read_bytes
from ..model.listing import CollectedBenchmark
from ..model.masking import masked, masked_case
from ..model.text import joined, value_text
from ..worker.suites.values import HIGHER_IS_BETTER, key_for
from .benchmarks import benchmark_from
from .cases import values_of
from .checks import safe_names
from .keys import Benchmark, Declaration, Suite, Variant
from .tables import Place, Table, keys_of, read_table

_FROM_THE_SUITE = ("extends", "paired", "params")


def suite_from(name: str, defaults: Table, table: object, place: Place, folder: Path) -> Benchmark:
    """Read a [suites.NAME] table, and return a placeholder `Benchmark` with the table's settings.

    The suite's real benchmarks are made from the placeholder, once its tests have been collected.
    """
    fields = read_table(table, {**keys_of(Benchmark), **keys_of(Suite)}, place)
    keys = {key: fields.pop(key) for key in keys_of(Suite) if key in fields}
    if ("pytest" in keys) == ("asv" in keys):
        raise place.error("needs either pytest or asv, like pytest = 'tests/benchmarks'.")
    if "asv" in keys and "args" in keys:
        raise (place / "args").error("is only for pytest. Remove it.")
    if "pytest" in keys and "higher_is_better" in keys:
        raise (place / "higher_is_better").error("is only for asv. Remove it.")
    if "baseline" in keys and "variants" not in keys:
        raise (place / "baseline").error("needs variants, the parameter that it is a value of.")
    for key in (field for field in _FROM_THE_SUITE if field in fields):
        written = keys_of(Benchmark)[key].name or key
        raise (place / written).error("does not apply to a suite, which has its own. Remove it.")
    if "asv" in keys:
        with (place / "asv").blamed():
            keys |= _asv_keys(keys["asv"], folder)
    names = "ab" if "variants" in keys else "a"  # With one variant, a budget is refused.
    inherited = {k: v for k, v in defaults.items() if k not in (*_FROM_THE_SUITE, "variants")}
    variants = {letter: {"test": "::"} for letter in names}
    benchmark = benchmark_from(name, inherited, fields | {"variants": variants}, place)
    suite = Suite(name, **keys, declared=tuple(inherited | fields))
    variant = Variant(suite.tool, suite.tool, collected="::", python=suite.python, env=suite.env)
    return replace(
        benchmark, suite=suite, variants=(variant,), uncollected="it was never collected"
    )


def _asv_keys(path: str, folder: Path) -> Table:
    """Locate an asv suite, and return its benchmark folder, config folder and project name.

    `path` may name the folder of benchmarks, the file asv.conf.json, or the folder that holds that
    file. If it is ".", the file must be there or in exactly one subfolder. For any other path, it
    may be in a parent folder, and if there is none, only `path` is returned.
    """
    start = folder / path
    is_package = (start / "__init__.py").exists() and path != "."
    configs = [start] if start.is_file() else [] if is_package else [*start.glob("asv.conf.json*")]
    if not configs and path == ".":
        configs = sorted(start.glob("*/asv.conf.json*"))
        if len(configs) != 1:
            found = "several files" if configs else "no file"
            raise UserError(f"finds {found} named asv.conf.json. Name the folder of benchmarks.")
    above = (file for parent in start.parents for file in parent.glob("asv.conf.json*"))
    if not (config := next(iter(configs or above), None)):
        return {"asv": path}
    text = decode(read_bytes(config, 2**20), config)
    text = re.sub(r'("(?:[^"\\]|\\.)*")|//.*|/\*(?s:.*?)\*/', r"\1", text)  # It may have comments.
    settings = dict(re.findall(r'"(benchmark_dir|project)"\s*:\s*"([^"]*)"', text))
    home = PurePosixPath(Path(os.path.relpath(config.parent, folder)).as_posix())
    return {
        "asv": str(home / settings.get("benchmark_dir", "benchmarks")) if configs else path,
        "asv_home": str(home),
        "asv_project": settings.get("project", ""),
    }


def with_benchmarks(
    declaration: Declaration, name: str, found: Sequence[CollectedBenchmark], outdated: str = ""
) -> Declaration:
    """Return a copy of the declaration in which the suite `name` has the benchmarks in `found`.

    If `found` may be out of date, `outdated` gives the reason, and the suite's placeholder stays
    among the benchmarks to report that reason.
    """
    template = declaration.suites[name]
    benchmarks = {benchmark.name: benchmark for benchmark in _benchmarks(template, found)}
    benchmarks |= {name: replace(template, uncollected=outdated)} if outdated else {}
    others = {
        key: benchmark
        for key, benchmark in declaration.benchmarks.items()
        if not benchmark.suite or benchmark.suite.name != name
    }
    for taken in benchmarks.keys() & others.keys():
        raise UserError(f"the suite {name!r} has a benchmark {taken!r} too. Rename the other.")
    return structs.replace(declaration, benchmarks=others | benchmarks)


def mistaken_key(suite: Suite, found: Sequence[CollectedBenchmark]) -> str:
    """Return an error message if `baseline` or `higher_is_better` matches nothing in the suite.

    `found` lists the suite's collected benchmarks. Return "" if both keys are right.
    """
    rivals = _rivals_in_order(suite, found)
    if suite.baseline is not None and rivals and value_text(suite.baseline) not in rivals:
        mistake = unknown(suite.variants, value_text(suite.baseline), rivals)
        return f"in the baseline of the suite {suite.name!r}, {mistake}"
    is_complete = all(collected.name for collected in found)  # A broken file may hide a match.
    for glob in suite.higher_is_better if is_complete else ():
        if not any(_is_tracked_as(glob, collected, suite) for collected in found):
            tracked = (c.name.replace("::", ".") for c in found if c.metric == "value")
            mistake = unknown("track_ benchmark", glob, tracked)
            return f"in higher_is_better of the suite {suite.name!r}, {mistake}"
    return ""


def _is_tracked_as(glob: str, found: CollectedBenchmark, suite: Suite) -> bool:
    """Return whether `found` is an asv `track_` benchmark whose name matches `glob`.

    The glob may leave out the name's module and class.
    """
    parts = [*_module(found.file, suite.path), *found.name.split("::")]
    names = (".".join(parts[start:]) for start in range(len(parts)))
    return found.metric == "value" and any(fnmatchcase(name, glob) for name in names)


def _rivals_in_order(suite: Suite, found: Sequence[CollectedBenchmark]) -> list[str]:
    """Return the values of the test parameter from which the suite's variants are made.

    The baseline's value comes first. One order is chosen for the whole suite, since pytest may
    order the values differently for each test, to reuse fixtures.
    """
    key, baseline = key_for(suite.variants), value_text(suite.baseline)
    values = (case[key] for collected in found for case in collected.cases if key in case)
    rivals = list(dict.fromkeys(map(value_text, values)))
    return rivals if suite.baseline is None else sorted(rivals, key=lambda name: name != baseline)


def _benchmarks(template: Benchmark, found: Sequence[CollectedBenchmark]) -> Iterator[Benchmark]:
    assert template.suite
    suite = replace(template.suite, files=tuple(dict.fromkeys(e.file for e in found if e.name)))
    modules = [_module(collected.file, suite.path) for collected in found]
    paths = ([*module, *c.name.split("::")] for module, c in zip(modules, found, strict=True))
    names = safe_names(["-".join(filter(None, [suite.name, *parts])) for parts in paths])
    titles, order = Counter(collected.name for collected in found), _rivals_in_order(suite, found)
    for collected, module, name in zip(found, modules, names, strict=True):
        *classes, _ = name_parts = collected.name.split("::")
        title = ".".join(
            name_parts if collected.name and titles[collected.name] == 1 else [*module, *name_parts]
        )
        variants, cases = _rivals(template.baseline, collected, key_for(suite.variants), order)
        is_score = any(_is_tracked_as(glob, collected, suite) for glob in suite.higher_is_better)
        benchmark = replace(
            template,
            name=name,
            title=masked(title.strip(".")),
            group=joined(
                *[template.title] * ("title" in suite.declared), ".".join(module + classes)
            ),
            suite=suite,
            variants=variants,
            params={HIGHER_IS_BETTER: True} if is_score else {},  # A change makes it stale.
            paired=cases,
            sweep=values_of(cases) | template.sweep,
            metric=collected.metric,
            uncollected="",
        )
        yield _with_usual_keys(benchmark, suite)


def _with_usual_keys(benchmark: Benchmark, suite: Suite) -> Benchmark:
    """Return a suite's benchmark with the default settings for suites, where none are declared.

    These defaults measure less than those of other benchmarks. A suite may have thousands of cases,
    so each case should take about as long as it does under pytest or asv.
    """
    usual: Table = {"rounds": 1, "passes": ()}
    if suite.asv or not benchmark.has_one_variant:
        usual["outputs"] = "ignore"
    keys = {key: value for key, value in usual.items() if key not in suite.declared}
    if "outputs" not in suite.declared:
        keys["accept"] = (*benchmark.accept, "unchecked-outputs")
    if benchmark.metric == "host_footprint":
        keys |= {"blocks": 1, "passes": ("memory",), "precision": None}
    benchmark = replace(benchmark, **keys)
    return benchmark if benchmark.metric == "time" else benchmark.run_once()


def _module(file: str, suite_path: str) -> list[str]:
    path = PurePosixPath(file)
    is_inside = path.is_relative_to(suite_path) and file != suite_path
    inner = path.relative_to(suite_path) if is_inside else PurePosixPath(path.name or "suite")
    return [*inner.parts[:-1], inner.name.removesuffix(".py")]


def _rivals(
    template: Variant, found: CollectedBenchmark, key: str, order: list[str]
) -> tuple[tuple[Variant, ...], tuple[Table, ...]]:
    """Return the variants and the cases of a parametrized benchmark from a suite.

    Each value of the parameter `key` becomes a variant, sorted as in `order`. The other parameters
    make the cases. A benchmark without that parameter gets a single variant.
    """
    variant = replace(template, collected=f"{found.file}::{found.name}")
    cases = [{k: v for k, v in case.items() if k != key} for case in found.cases]
    cases = list({repr(case): case for case in cases if case}.values())
    if not (values := values_of(found.cases).get(key)):
        return (variant,), tuple(cases)
    labels = [value_text(masked_case(value)) for value in values]
    variants = (
        replace(variant, name=name, label=label, params={key: value})
        for name, label, value in zip(safe_names(labels), labels, values, strict=True)
    )
    ordered = sorted(variants, key=lambda rival: order.index(value_text(rival.params[key])))
    return tuple(ordered), tuple(cases)
