"""Check that measuring works on this machine, for `benchparity doctor`.

It measures benchmarks whose differences in time and memory are known in advance, and compares the
results with those known values. Nothing is stored.
"""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..declaration import loading
from ..declaration.tables import Table
from ..engine.events import Listener
from ..engine.host import hardware
from ..engine.host.lock import machine_lock
from ..engine.host.placement import UnavailableError
from ..model.record import Hardware, Record
from ..results import planted
from ..results.planted import Check
from ..runner.following import Runner
from ..runner.measurement import measure

_LIBRARIES = {"python": "Python", "torch": "torch", "jax": "JAX", "cupy": "CuPy"}  # By module.
_GPU_LIBRARIES = {"cuda": ("torch", "jax", "cupy"), "xpu": ("torch",), "mps": ("torch",)}
_FOR_TIMES = {"blocks": 3, "rounds": 8, "passes": [], "max_time": "10 s"}
_FOR_MEMORY = {"blocks": 1, "rounds": 1, "passes": ["memory", "leak"]}


class Examination(NamedTuple):
    hardware: Hardware
    checks: list[Check]
    records: list[Record]
    without_gpu: list[str]  # Libraries that are installed, but were not checked on the GPU.


def examine(device: str | None, listener: Listener) -> Examination:
    """Run the checks of `benchparity doctor` on `device`, and return their results.

    If `device` is None, check the CPU and any GPU that torch, JAX or CuPy finds.
    """
    with tempfile.TemporaryDirectory() as folder, machine_lock(listener.note):
        shutil.copytree(Path(__file__).with_name("templates"), folder, dirs_exist_ok=True)
        (Path(folder) / "pyproject.toml").touch()  # So that no folder above counts as the project.
        doctor = _Doctor(Path(folder), hardware.hardware(), listener)
        measured, absences = [], []
        for module in _GPU_LIBRARIES.get(device or "", _LIBRARIES):
            try:
                measured += [(module, record) for record in doctor.records(module, device)]
            except UnavailableError as error:
                absences.append(error.lack)
    checks: list[Check] = []
    for module, record in measured:
        checks += planted.checks_of(record, _LIBRARIES[module])
    if device and not checks:
        checks = [Check("the device", device, "present", "; ".join(absences), False, "")]
    on_gpu = {module for module, record in measured if record.device != "cpu"}
    kind = device or ("cuda" if doctor.hardware.gpus else "")
    without_gpu = [
        _LIBRARIES[module]
        for module in _GPU_LIBRARIES.get(kind, ())
        if module not in on_gpu and find_spec(module)
    ]
    return Examination(doctor.hardware, checks, [record for _, record in measured], without_gpu)


class _Doctor(NamedTuple):
    folder: Path
    hardware: Hardware
    listener: Listener

    def records(self, module: str, device: str | None) -> Iterator[Record]:
        """Measure the known effects with the library `module`, like "torch", and yield the records.

        If `device` is None, the library is measured on the GPU if it finds one, and on the CPU.
        """
        if module != "python" and not find_spec(module):
            raise UnavailableError(f"{_LIBRARIES[module]} is not installed")
        record = self._measure(module, device or "auto", _FOR_TIMES, planted.TIMES)
        if all(run.status == "skipped" for run in record.cases[0].runs.values()):
            return
        yield record
        if record.device != "cpu" or module == "python":  # Check host memory only once.
            yield self._measure(module, record.device, _FOR_MEMORY, planted.MEMORY)
        if record.device != "cpu" and not device:
            yield from self.records(module, "cpu")

    def _measure(
        self, module: str, device: str, keys: Table, variants: Mapping[str, Table]
    ) -> Record:
        what = "memory" if variants is planted.MEMORY else "times"
        self.listener.note(f"Checking {what} with {_LIBRARIES[module]}...")
        calls = {name: {"call": f"with_{module}:run", "params": p} for name, p in variants.items()}
        table = {"device": device, "threads": 1, "timeout": "30 s", **keys, "variants": calls}
        table["params"] = {"library": f"with_{module}"}
        path = self.folder / "benchparity.toml"
        path.write_bytes(msgspec.toml.encode({"benchmarks": {"doctor": table}}))
        declaration = loading.load(path)
        benchmark = declaration.benchmarks["doctor"]
        (record,) = measure(Runner(declaration, self.listener), benchmark, [{}], self.hardware)
        return record
