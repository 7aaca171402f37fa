"""Work out how each variant's processes are started, and start one to list a suite's benchmarks."""

import math
import os
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..checkouts.tree import Tree
from ..declaration.keys import Benchmark, CaseValues, Variant
from ..declaration.kinds import Location, load_and_job
from ..engine.host import readings
from ..engine.host.limits import usable_cores
from ..engine.processes.ranks import COUNTS_GPUS, Launch, Ranks, StoppedError
from ..engine.processes.supervisor import Supervisor
from ..freshness import suite_files
from ..freshness.checkout import relative_name
from ..freshness.packages import interpreter
from ..model import secrets
from ..model.errors import UserError
from ..model.listing import CollectedBenchmark, Listing
from ..model.record import PAGE_FAULTS
from ..worker.meters.settings import THREAD_VARIABLES
from ..worker.paths import in_environment
from ..worker.protocol import Listed, ListSuite, Loaded, WorkerJob

# Merely looking at a GPU starts CUDA, as torch.compile does, and that would be timed.
_NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}


def launch_for(
    benchmark: Benchmark, variant: Variant, case: CaseValues, folder: Path, tree: Tree | None
) -> tuple[Launch, WorkerJob]:
    threads = case.get("threads", benchmark.threads)
    ranks = case.get("ranks", benchmark.ranks)
    defaults = {
        "ORT_DISABLE_TELEMETRY": "1",  # ONNX Runtime's telemetry thread would prevent forking.
        COUNTS_GPUS: "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # JAX would reserve most of the GPU.
    }
    if ranks and sys.platform != "win32":
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        defaults |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    if ranks:
        # Left unset, Lightning would share out the cores for its own variants alone.
        defaults["OMP_NUM_THREADS"] = str(max(usable_cores() // ranks, 1))
    location = Location(folder, tree.path_in_checkout if tree else None)
    if (suite := benchmark.suite) and suite.asv:  # As asv does, in an environment that exists.
        defaults |= {"ASV": "true", "ASV_ENV_NAME": "existing", "ASV_ENV_TYPE": "existing"}
        defaults |= {"ASV_CONF_DIR": location.of(suite.asv_home), "ASV_PROJECT": suite.asv_project}
    limits = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
    limits |= _NO_GPUS if benchmark.device_for(variant) == "cpu" else {}
    environment = defaults | dict(os.environ) | limits | variant.env
    if inherited := os.environ.get("PYTHONPATH"):  # Workers run in another directory.
        entries = (str(Path(entry).absolute()) for entry in inherited.split(os.pathsep))
        environment["PYTHONPATH"] = variant.env.get("PYTHONPATH", os.pathsep.join(entries))
    environment = tree.environment(environment) if tree else environment
    load, job = load_and_job(benchmark, variant, case, location)
    launch = Launch(
        python=interpreter(variant, folder),
        environment=environment,
        folder=folder,
        load=load,
        in_worker=variant.in_worker,
        threads=None if variant.env.keys() & set(THREAD_VARIABLES) else threads,
        ranks=ranks,
        timeout=benchmark.timeout,
        counts_faults=PAGE_FAULTS not in readings.unreadable(),
    )
    return launch, job


def moved_into(tree: Tree, launch: Launch, job: WorkerJob) -> tuple[Launch, WorkerJob]:
    """Return the launch and the job, changed to run in the checkout `tree`.

    Absolute paths in the job's commands are redirected to the checkout's copies. Paths into a
    virtual environment, which is not copied, are made absolute.
    """

    def in_checkout(argument: str) -> str:
        path = Path(os.path.normpath(launch.folder / argument))
        with suppress(OSError, ValueError):  # Not every argument can be a path.
            if os.sep in argument and path.exists() and in_environment(path, tree.root):
                return str(path)
            if Path(argument).is_absolute() and tree.path_in_checkout(path).exists():
                return str(tree.path_in_checkout(path))
        return argument

    job.command, job.prepare = (list(map(in_checkout, c)) for c in (job.command, job.prepare))
    return replace(launch, folder=tree.path_in_checkout(launch.folder), tree=str(tree.copy)), job


def collect(
    model: Benchmark,
    folder: Path,
    tree: Tree | None = None,
    deadline: float = math.inf,
    **options: Any,
) -> Listing:
    """Start a process that lists a suite's benchmarks and their cases, and return that list.

    `model` holds the keys that were declared for the whole suite. `options` are added to the
    options with which the process loads the suite.
    """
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
