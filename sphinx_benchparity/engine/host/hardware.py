"""This machine's hardware, and its label."""

import os
import platform
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from ...declaration.checks import check_name
from ...model.errors import UserError
from ...model.record import Hardware
from . import nvml
from .limits import usable_cores

_CPU_INFO = Path("/proc/cpuinfo")
_TRADE_WORDS = r"\((r|tm)\)|\b(nvidia|geforce|tesla|cpu|processor|\d+-core)\b|@.*"


def hardware() -> Hardware:
    with nvml.connect() as library:
        gpus = list(map(library.describe, sorted(library.visible(), key=library.index_of)))
        driver, driver_cuda = library.driver() if gpus else (None, None)
    return Hardware(
        cpu=_cpu_model(),
        cores=usable_cores(),
        memory=psutil.virtual_memory().total,
        system=f"{platform.system()} {platform.machine()}",
        gpus=gpus,
        driver=driver,
        driver_cuda=driver_cuda,
    )


def label(given: str | None, hardware: Hardware) -> str:
    """Return the machine's label: `given`, or BENCHPARITY_MACHINE, or one made from `hardware`."""
    if chosen := given or os.environ.get("BENCHPARITY_MACHINE"):
        try:
            return check_name(chosen)
        except UserError as error:
            raise UserError(f"{'--machine' if given else 'BENCHPARITY_MACHINE'}: {error}") from None
    gpus = Counter(gpu.name for gpu in hardware.gpus)
    names = [f"{count}x {name}" for name, count in gpus.items()] + [hardware.cpu]
    words = re.findall(r"[a-z0-9]+", re.sub(_TRADE_WORDS, " ", " ".join(names).lower()))
    return "-".join(words)[:100] or "machine"


def _cpu_model() -> str:
    with suppress(OSError, KeyError, subprocess.CalledProcessError):
        if sys.platform == "darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        fields = re.findall(r"^(.+?)\s*:(.+)", _CPU_INFO.read_text(), re.MULTILINE)
        first = {key: " ".join(value.split()) for key, value in reversed(fields)}
        if first["model name"] != "unknown":
            return first["model name"]
        return f"{first['vendor_id']} model {first['model']}"
    return platform.processor() or platform.machine()
