"""How each variant's processes are started."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from ...declaration import commands
from ...declaration.keys import Benchmark, CaseValues, Variant
from ...freshness.packages import interpreter
from ...worker.meters.settings import THREAD_VARIABLES
from ...worker.protocol import Load
from ...worker.trial import cores
from .revisions import Export

# Merely looking at a GPU starts CUDA, as torch.compile does, and that would be timed.
_NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
_OUR_KEYS = {"threads", "tolerance"}  # A case may set these without its test knowing them.


@dataclass(frozen=True)
class Launch:
    variant: str
    python: str
    environment: dict[str, str]
    folder: Path
    load: Load
    threads: int | None
    ranks: int | None
    timeout: float


def launch_for(
    benchmark: Benchmark, variant: Variant, case: CaseValues, folder: Path, export: Export | None
) -> Launch:
    threads = case.get("threads", benchmark.threads)
    ranks = case.get("ranks", benchmark.ranks)
    defaults = {
        "ORT_DISABLE_TELEMETRY": "1",  # Or ONNX Runtime's import starts a thread, and bars forking.
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # So that is_available() leaves forking safe.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Or one JAX worker takes most of the GPU.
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
    revised = export.import_path(folder, environment.get("PYTHONPATH", "")) if export else []
    return Launch(
        variant=variant.name,
        python=interpreter(variant, folder),
        environment=environment,
        folder=folder,
        load=_load(benchmark, variant, case, folder, revised, export),
        threads=None if variant.env.keys() & set(THREAD_VARIABLES) else threads,
        ranks=ranks,
        timeout=benchmark.timeout,
    )


def _load(
    benchmark: Benchmark,
    variant: Variant,
    case: CaseValues,
    folder: Path,
    revised: list[str],
    export: Export | None,
) -> Load:
    path = [*revised, str(folder)]
    if variant.test:
        name, _, test = variant.test.partition("::")
        file = Path(os.path.normpath(folder / name))
        # Another commit may lack some cases, and the others can still be compared.
        cases = [] if export else benchmark.cases()
        return Load(
            path=path,
            test=f"{export.twin(file) if export else file}::{test}",
            test_parameters=sorted({*variant.params, *case} - _OUR_KEYS),
            every_case=[benchmark.params_for(variant, each) for each in cases],
        )
    if variant.command:
        values = {"python": sys.executable, **benchmark.params_for(variant, case)}
        command, prepare = (commands.filled(c, values) for c in (variant.command, variant.prepare))
        return Load(command=command, prepare=prepare)
    unswept = benchmark.params_for(variant, {})  # So that one launcher serves every case.
    return Load(variant.call, path, unswept)
