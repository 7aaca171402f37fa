"""Which device each variant runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...declaration.keys import Benchmark
from ...model.record import Gpu
from ...worker.protocol import Devices
from .nvml import Nvml


class UnavailableError(Exception):
    """This machine cannot measure the benchmark. That says nothing about it, so no record does."""


class LostGpuError(Exception):
    """The benchmark has run on a GPU under this machine's label, and would now run on the CPU."""


@dataclass(frozen=True)
class Placement:
    devices: dict[str, str] = field(default_factory=dict)  # By variant.
    gpus: list[Gpu] = field(default_factory=list)  # In CUDA's order.
    handles: list[Any] = field(default_factory=list)  # NVML's, or None where it has none.
    uuids: list[str] = field(default_factory=list)
    libraries: dict[str, dict[str, str]] = field(default_factory=dict)  # CUDA's, by variant.

    @property
    def device(self) -> str:
        """The one that the record names."""
        return next((kind for kind in self.devices.values() if kind != "cpu"), "cpu")


def place(
    benchmark: Benchmark, names: Sequence[str], found: Mapping[str, Devices], nvml: Nvml
) -> Placement:
    """`found` is what the variants' libraries see. For other variants there is only NVML."""
    sharing = [name for name in names if not benchmark.variant(name).device]
    devices = {}
    for name in names:
        group = sharing if name in sharing else [name]
        wanted = benchmark.device_for(benchmark.variant(name))
        has_ranks = bool(benchmark.ranks or "ranks" in benchmark.sweep)
        devices[name] = _chosen(wanted, [found[each] for each in group if each in found], has_ranks)
    libraries = {n: found[n].libraries for n in names if devices[n] != "cpu" and n in found}
    on_gpus = [name for name in names if devices[name] in ("cuda", "xpu")]
    if listed := next((found[name].gpus for name in on_gpus if name in found), None):
        handles = [nvml.by_uuid(uuid) for uuid, _, _ in listed]
        gpus = [
            Gpu(name, memory) if handle is None else nvml.describe(handle)
            for handle, (_, name, memory) in zip(handles, listed, strict=True)
        ]
        return Placement(devices, gpus, handles, [uuid for uuid, _, _ in listed], libraries)
    if "cuda" not in devices.values():
        return Placement(devices, libraries=libraries)
    if not (visible := nvml.visible()):
        raise UnavailableError('it needs device = "cuda", but there is no NVIDIA GPU here')
    return Placement(devices, list(map(nvml.describe, visible)), visible)


def _chosen(wanted: str, found: Sequence[Devices], has_ranks: bool) -> str:
    if wanted == "auto":
        shared = (k for each in found for k in each.kinds if all(k in d.kinds for d in found))
        return next((kind for kind in shared if kind != "mps" or not has_ranks), "cpu")
    for devices in found:
        if wanted not in devices.kinds:
            raise UnavailableError(
                f'it needs device = "{wanted}", but {devices.why_no_others} here'
            )
    return wanted
