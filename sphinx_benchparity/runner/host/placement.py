"""Which device a benchmark runs on."""

from dataclasses import dataclass, field
from typing import Any

from ...model.record import Gpu
from ...worker.protocol import Devices
from .nvml import Nvml


class UnavailableError(Exception):
    """This machine cannot measure the benchmark. That says nothing about it, so no record does."""


@dataclass(frozen=True)
class Placement:
    device: str = "cpu"
    gpus: list[Gpu] = field(default_factory=list)  # In CUDA's order.
    handles: list[Any] = field(default_factory=list)  # NVML's, or None where it has none.


def place(wanted: str, found: list[Devices], nvml: Nvml, has_commands: bool) -> Placement:
    """From what torch sees in each variant's environment; commands have only NVML to go by."""
    if not found and has_commands and wanted == "cuda":
        if not (visible := nvml.visible()):
            raise UnavailableError('it needs device = "cuda", but there is no NVIDIA GPU here')
        return Placement(wanted, list(map(nvml.describe, visible)), visible)
    if not found:
        return Placement("cpu" if wanted == "auto" else wanted)
    if wanted == "auto":
        shared = (kind for kind in found[0].kinds if all(kind in each.kinds for each in found))
        wanted = next(shared)
    for devices in found:
        if wanted not in devices.kinds:
            why = devices.why_no_others
            raise UnavailableError(f'it needs device = "{wanted}", but {why} here')
    if wanted != "cuda":
        return Placement(wanted)
    handles = [nvml.by_uuid(uuid) for uuid, _, _ in found[0].gpus]
    gpus = [
        Gpu(name, memory) if handle is None else nvml.describe(handle)
        for handle, (_, name, memory) in zip(handles, found[0].gpus, strict=True)
    ]
    return Placement(wanted, gpus, handles)
