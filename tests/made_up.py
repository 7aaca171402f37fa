"""Records that no worker measured, for generated tests that need thousands of them."""

from datetime import datetime, timezone

from sphinx_benchparity import __version__
from sphinx_benchparity.declaration import loading
from sphinx_benchparity.freshness import digests
from sphinx_benchparity.model import record as model
from sphinx_benchparity.store import records

TODAY = datetime.now(timezone.utc)
HARDWARE = model.Hardware("Made-up CPU", 2, 2**30, "Linux x86_64")


def record(project, created, case, blocks, *, runs=None, version="1", metric="time", own=None):
    """`blocks` has each variant's values, as a list for each block. It is of today's work.py."""
    benchmark = loading.load(project / "benchmarks/benchparity.toml").benchmarks["job"]
    sources = {"work.py": digests.of_file(project / "benchmarks/work.py")}
    inputs = model.Inputs(model.METHOD, digests.of_declaration(benchmark), sources, {})
    samples = [
        model.Sample(variant, block, round_, {"time": 1.0, metric: value})
        for variant in blocks
        for block, values in enumerate(blocks[variant])
        for round_, value in enumerate(values)
    ]
    matching = {name: model.Run("measured", outputs="match") for name in blocks}
    runs = matching | {"old": model.Run("measured")} | (runs or {})
    return model.Record(
        written_by=__version__,
        key=digests.of_data([inputs.declaration, sources, case], sort_keys=True)[:12],
        created=created,
        commit=None,
        dirty=False,
        device="cpu",
        hardware=HARDWARE,
        baseline="old",
        params={},
        stacks={name: model.Stack("3", {"library": version}) for name in runs},
        metrics={metric: own} if own else {},
        inputs=inputs,
        cases=[model.Case(case, runs, model.Conditions(), samples)],
    )


def store(project, made):
    return records.write(project / "benchmarks/results", "job", "box", made)
