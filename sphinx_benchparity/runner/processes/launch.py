"""How each variant's processes are started."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ...checkouts.tree import Tree
from ...declaration.keys import Benchmark, CaseValues, Variant
from ...declaration.kinds import ALL_KINDS, Location
from ...freshness.packages import interpreter
from ...worker.meters.settings import THREAD_VARIABLES
from ...worker.protocol import Job, Load
from ...worker.trial import cores

COUNTS_GPUS = "PYTORCH_NVML_BASED_CUDA_CHECK"  # Has torch's is_available() leave forking safe.

# Merely looking at a GPU starts CUDA, as torch.compile does, and that would be timed.
_NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}


@dataclass(frozen=True)
class Launch:
    """Variants and cases whose launches are equal share their interpreters."""

    python: str
    environment: dict[str, str] = field(hash=False)
    folder: Path
    load: Load = field(hash=False)
    in_worker: bool
    threads: int | None
    ranks: int | None
    timeout: float
    tree: str = ""  # The root of its checkout, where its baseline has one too.
    wrapper: tuple[str, ...] = ()  # A command that starts the interpreter in its turn.


def launch_for(
    benchmark: Benchmark, variant: Variant, case: CaseValues, folder: Path, tree: Tree | None
) -> tuple[Launch, Job]:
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
        defaults["OMP_NUM_THREADS"] = str(max(cores.usable() // ranks, 1))
    limits = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
    limits |= _NO_GPUS if benchmark.device_for(variant) == "cpu" else {}
    environment = defaults | dict(os.environ) | limits | variant.env
    if inherited := os.environ.get("PYTHONPATH"):  # Workers run in another directory.
        entries = (str(Path(entry).absolute()) for entry in inherited.split(os.pathsep))
        environment["PYTHONPATH"] = variant.env.get("PYTHONPATH", os.pathsep.join(entries))
    environment = tree.environment(environment) if tree else environment
    location = Location(folder, tree.twin if tree else None)
    load, job = ALL_KINDS[variant.kind].plan(benchmark, variant, case, location)
    launch = Launch(
        python=interpreter(variant, folder),
        environment=environment,
        folder=folder,
        load=load,
        in_worker=variant.in_worker,
        threads=None if variant.env.keys() & set(THREAD_VARIABLES) else threads,
        ranks=ranks,
        timeout=benchmark.timeout,
    )
    return launch, job
