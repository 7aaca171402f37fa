"""Ask a suite's own tool for its benchmarks, in an interpreter like those that will run them."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..checkouts.tree import Tree
from ..declaration.keys import Benchmark
from ..engine.processes.ranks import Ranks, StoppedError
from ..engine.processes.supervisor import Supervisor
from ..freshness import suite_files
from ..freshness.checkout import relative_name
from ..model import secrets
from ..model.errors import UserError
from ..model.listing import CollectedBenchmark, Listing
from ..worker.protocol import Listed, ListSuite, Loaded
from .launching import launch_for


def collect(
    model: Benchmark,
    folder: Path,
    tree: Tree | None = None,
    deadline: float = math.inf,
    **options: Any,
) -> Listing:
    """Return the listing of the suite that `model` declares. `options` are for its worker."""
    suite, here = model.suite, tree.path_in_checkout(folder) if tree else folder
    assert suite
    if not (here / suite.path).exists():
        raise UserError(
            f"the suite {suite.name!r} is in {suite.path}, which does not exist. "
            "Give its path from the declaration's folder."
        )
    launch, _ = launch_for(model, model.baseline, {}, folder, tree)
    load = replace(launch.load, options=launch.load.options | options)
    launch = replace(launch, load=load, folder=here)
    with Supervisor(deadline=deadline) as supervisor, closing(Ranks(launch, supervisor)) as ranks:
        try:
            ranks.start_interpreters(0, suite.name)
            ranks.send(load)
            ranks.collect(Loaded, "collecting")
            ranks.send(ListSuite())
            (listed,) = ranks.collect(Listed, "collecting")
            ranks.finish()
        except StoppedError as stop:
            message = f"the suite {suite.name!r} cannot be collected: it {stop.reason}"
            raise UserError(f"{message}\n{stop.detail}".strip()) from None
    found = [
        CollectedBenchmark(relative_name(b.file, here), b.name, b.cases, b.metric, b.remark)
        for b in listed.benchmarks
    ]
    secrets.remember([entry.cases for entry in found])
    files = suite_files.files_of(suite, here, listed.patterns)
    return Listing(suite_files.source_of(suite), list(listed.patterns), files, found)
