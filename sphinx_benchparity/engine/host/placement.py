"""Which device each variant runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...declaration.keys import Benchmark
from ...model.record import Gpu
from ...worker.protocol import Devices
from .nvml import Nvml


class UnavailableError(Exception):
    """This machine lacks something that the benchmark needs, like a GPU. No record is written."""

    def __init__(self, need: str, lack: str = "") -> None:
        super().__init__(f"{need}, but {lack}" if lack else need)
        self.lack = lack or need


class LostGpuError(Exception):
    """This machine's earlier records of the benchmark are from a GPU, but no GPU is found now."""


@dataclass(frozen=True)
class Placement:
    devices: dict[str, str] = field(default_factory=dict)  # By variant.
    gpus: list[Gpu] = field(default_factory=list)  # In CUDA's order.
    handles: list[Any] = field(default_factory=list)  # NVML's handle for each GPU, or None.
    uuids: list[str] = field(default_factory=list)
    libraries: dict[str, dict[str, str]] = field(default_factory=dict)  # CUDA's, by variant.

    @property
    def device(self) -> str:
        """Return the device for the record: the first accelerator that a variant uses, or "cpu"."""
        return next((kind for kind in self.devices.values() if kind != "cpu"), "cpu")


def place(
    benchmark: Benchmark, names: Sequence[str], found: Mapping[str, Devices], nvml: Nvml
) -> Placement:
    """Choose the device of each variant in `names`, and describe the GPUs that they will use.

    `found` gives, by variant, the devices that its libraries can see. If no library lists the GPUs,
    they are taken from NVML. Raise UnavailableError if a required device is missing.
    """
    sharing = [name for name in names if not benchmark.variant(name).device]
    devices, has_ranks = {}, bool(benchmark.ranks or "ranks" in benchmark.sweep)
    for name in names:
        group = [found[n] for n in (sharing if name in sharing else [name]) if n in found]
        devices[name] = _chosen(benchmark.device_for(benchmark.variant(name)), group, has_ranks)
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
        raise UnavailableError('it needs device = "cuda"', "there is no NVIDIA GPU here")
    return Placement(devices, list(map(nvml.describe, visible)), visible)


def _chosen(wanted: str, found: Sequence[Devices], has_ranks: bool) -> str:
    if wanted == "auto":
        shared = (k for seen in found for k in seen.kinds if all(k in d.kinds for d in found))
        return next((kind for kind in shared if kind != "mps" or not has_ranks), "cpu")
    for seen in found:
        if wanted not in seen.kinds:
            raise UnavailableError(f'it needs device = "{wanted}"', f"{seen.why_no_others} here")
    return wanted
