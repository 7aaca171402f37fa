"""What we cost a project that is not measuring: builds, status, a large store, sweep and table."""

import itertools
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import tools
from harness.figure import Figure

MOST_FOR_NO_CHANGE = {1: 1.1, 200: 1.5}  # The target ratio, by the number of pages.
PROSE = "Some words about the result, with ``code`` and *stress*.\n\n" * 20


def figures() -> Iterator[Figure]:
    with tools.scratch() as folder:
        sample = _measured_once(folder / "sample")
        for pages in MOST_FOR_NO_CHANGE:
            yield _unchanged_build(folder / f"pages{pages}", sample, pages)
        yield _status(folder, sample)
        yield from _large_store(folder, sample)
        yield from _large_sweep(folder, sample)
        yield _large_table(folder)


def _unchanged_build(folder: Path, sample: Path, pages: int) -> Figure:
    folder.mkdir()
    _copies(sample, folder / "ours", pages)
    (theirs := folder / "benched").mkdir()
    (theirs / "pyproject.toml").write_text('[tool.benched]\nbenchmark_paths = ["test_job.py"]')
    (theirs / "test_job.py").write_text("def test_job(benchmark): benchmark(sum, range(9))")
    tools.python(theirs, "-m", "benched", "run", "--quick")
    sites = [
        _site(folder / "plain", [], "", pages),
        _site(folder / "ours", ["sphinx_benchparity"], ".. benchmark-parity:: job{}", pages),
        _site(theirs, ["benched.sphinx"], ".. benched:: ../.benched/results", pages),
    ]
    rows, _ = tools.ours(sites, "passes = []\nrounds = 2")
    ours, benched = tools.row(rows), tools.row(rows, 2)
    size, most = "one page" if pages == 1 else f"{pages} pages", MOST_FOR_NO_CHANGE[pages]
    name = f"A build of {size} with no change, against the same site without the extension"
    peer = f"benched: {_ratio(benched)}"
    return Figure(name, _ratio(ours), peer, f"{most:.2f}×", ours["ratio"] <= most)


def _status(folder: Path, sample: Path) -> Figure:
    config = _copies(sample, folder / "twenty", 20)
    status = tools.command("-m", "sphinx_benchparity", "cache", "status", f"--config={config}")
    row = tools.row(tools.ours([tools.command("-c", "import typer, msgspec"), status])[0])
    name = "`cache status` of 20 benchmarks, against importing typer and msgspec"
    return Figure(name, _ratio(row), "", "Under 3×", row["ratio"] < 3)


def _large_store(folder: Path, sample: Path) -> Iterator[Figure]:
    configs = [_copies(sample, folder / f"store{n}", n, machines=5, records=20) for n in (20, 200)]
    checks = [tools.command("-m", "sphinx_benchparity", "check", f"--config={c}") for c in configs]
    rows, _ = tools.ours(checks, "blocks = 5\nrounds = 1\nwarmups = 0")
    time, megabytes = tools.row(rows), tools.row(rows, metric="host_memory")["median"] / 1e6
    name = "`check` of 200 benchmarks × 5 machines × 20 records, against 20 benchmarks"
    told = f"{_ratio(time)}, in {time['median']:.1f} s"
    yield Figure(name, told, "", "At most 11×", time["ratio"] <= 11)
    yield Figure("Its peak memory", f"{megabytes:.0f} MB", "", "Under 500 MB", megabytes < 500)


def _large_sweep(folder: Path, sample: Path) -> Iterator[Figure]:
    builds = [_sweep_site(sample, folder / f"sweep{count}", count) for count in (100, 1000)]
    rows, _ = tools.ours(builds, "blocks = 3\nrounds = 1\nwarmups = 0")
    time, megabytes = tools.row(rows), tools.row(rows, metric="host_memory")["median"] / 1e6
    name = "A full build of a page of 1,000 cases"
    yield Figure(name, f"{time['median']:.1f} s", "", "Under 30 s", time["median"] < 30)
    yield Figure("Against 100 cases", _ratio(time), "", "At most 11×", time["ratio"] <= 11)
    yield Figure("Its peak memory", f"{megabytes:.0f} MB", "", "Under 500 MB", megabytes < 500)


def _large_table(folder: Path) -> Figure:
    shows, times = [], random.Random(0)
    for count in (10, 400_000):
        rows = (f"{'new' if n % 2 else 'old'},{times.gauss(1, 0.05):.6f}\n" for n in range(count))
        (folder / f"{count}.csv").write_text("variant,time\n" + "".join(rows))
        variants = "".join(f'{name}.file = "{count}.csv"\n' for name in ("old", "new"))
        (config := folder / f"{count}.toml").write_text(f"[benchmarks.job.variants]\n{variants}")
        shows.append(tools.command("-m", "sphinx_benchparity", "show", f"--config={config}"))
    row = tools.row(tools.ours(shows, "passes = []\nrounds = 1")[0])
    name = "`show` of an imported table of 400,000 timings, against one of 10"
    return Figure(
        name, f"{_ratio(row)}, in {row['median']:.1f} s", "", "At most 5×", row["ratio"] <= 5
    )


def _declaration(name: str) -> str:
    variants = 'variants = { old = "spin:variant", new = "spin:variant" }'
    return f'[benchmarks.{name}]\nparams.count = 9000\nbudget.time = "1 s"\n{variants}\n'


def _measured_once(folder: Path) -> Path:
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("spin.py"), folder)
    (folder / "benchparity.toml").write_text(_declaration("job"))
    tools.python(folder, "-m", "sphinx_benchparity", "cache", "refresh")
    return next(folder.glob("results/job/*/*.json"))


def _copies(record: Path, folder: Path, count: int, machines: int = 1, records: int = 1) -> Path:
    """A project of many benchmarks, each with copies of one record. Returns its declaration."""
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("spin.py"), folder)
    names = [f"job{index}" for index in range(count)]
    labels = [record.parent.name + "x" * index for index in range(machines)]
    for home in (folder / "results" / name / label for name in names for label in labels):
        home.mkdir(parents=True)
        for index in range(records):
            shutil.copy(record, home / f"{index:02}{record.name}")
    (folder / "benchparity.toml").write_text("".join(map(_declaration, names)))
    return folder / "benchparity.toml"


def _sweep_site(sample: Path, folder: Path, count: int) -> str:
    """One page with the default view of a sweep. Each case has a copy of one record."""
    (home := folder / "results" / "job" / sample.parent.name).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("spin.py"), folder)
    sweep = {"width": list(range(1, count // 20 + 1)), "depth": list(range(1, 21))}
    keys = "".join(f"sweep.{key} = {values}\n" for key, values in sweep.items())
    (folder / "benchparity.toml").write_text(_declaration("job") + keys)
    record = json.loads(sample.read_text())
    for index, values in enumerate(itertools.product(*sweep.values())):
        record["key"] = f"{index:012x}"
        record["cases"][0]["values"] = dict(zip(sweep, values, strict=True))
        (home / sample.name).with_stem(f"0-{record['key']}").write_text(json.dumps(record))
    (folder / "conf.py").write_text('extensions = ["sphinx_benchparity"]')
    (folder / "index.rst").write_text("Sweep\n=====\n\n.. benchmark-parity:: job")
    # Without its doctrees, Sphinx would keep the page, and we our digest of it.
    afresh = "import shutil, sys; shutil.rmtree(sys.argv[-1], True); import sphinx.__main__"
    only_cached = "-Dbenchparity_mode=cache"
    return tools.command("-c", afresh, "-q", "-W", only_cached, folder, folder / "html")


def _site(project: Path, extensions: list[str], directive: str, pages: int) -> str:
    (docs := project / "docs").mkdir(parents=True)
    (docs / "conf.py").write_text(f"extensions = {extensions}")
    (docs / "index.rst").write_text("Site\n====\n\n.. toctree::\n   :glob:\n\n   page*")
    for index in range(pages):
        (docs / f"page{index}.rst").write_text(f"Page\n====\n\n{PROSE}{directive.format(index)}")
    build = ["-m", "sphinx", "-q", "-W", str(docs), str(project / "html")]
    tools.python(project, *build)
    return tools.command(*build)


def _ratio(row: tools.Row) -> str:
    return "{ratio:.2f}× ({ratio_low:.2f} to {ratio_high:.2f})".format(**row)
