"""Made-up records in which each variant takes the same time in every trial."""

from datetime import datetime, timezone

from msgspec import structs

import made_up
from sphinx_benchparity.declaration import loading
from sphinx_benchparity.freshness import digests
from sphinx_benchparity.store import records


def record(project, seconds, case=None, runs=None):
    """`seconds` has each variant's time. The record is of the benchmark `job`, with two blocks."""
    blocks = {name: [[time] * 2] * 2 for name, time in seconds.items()}
    return made_up.record(project, datetime.now(timezone.utc), case or {}, blocks, runs=runs)


def store(project, seconds, case=None, *, runs=None, name="job", machine="box", **hardware):
    """Store a record for any benchmark and machine. A benchmark `job` must be declared too."""
    made = record(project, seconds, case, runs)
    benchmark = loading.load(project / "benchmarks/benchparity.toml").benchmarks[name]
    made.inputs.declaration = digests.of_declaration(benchmark)
    made.hardware = structs.replace(made.hardware, **hardware)
    records.write(project / "benchmarks/results", name, machine, made)
