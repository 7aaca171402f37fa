"""This machine: its hardware, its label, and how it differs from a record's."""

import json
import os
import platform
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from ..model.declaration import Benchmark, Variant
from ..model.errors import UserError, some
from ..model.keys import check_name
from ..model.record import Hardware, Record
from . import git, jobs, nvml
from .packages import Packages
from .tracker import project_root

_TRADE_WORDS = r"\((r|tm)\)|\b(nvidia|geforce|tesla|cpu|processor|\d+-core)\b|@.*"
_DESCRIBE_PYTHON = "import json, sys; print(json.dumps([sys.version.split()[0], sys.path]))"


def hardware() -> Hardware:
    with nvml.connect() as library:
        gpus = [library.describe(handle) for handle in library.visible()]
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


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def label(given: str | None, found: Hardware) -> str:
    if chosen := given or os.environ.get("BENCHPARITY_MACHINE"):
        try:
            return check_name(chosen)
        except UserError as error:
            raise UserError(f"{'--machine' if given else 'BENCHPARITY_MACHINE'}: {error}") from None
    gpus = Counter(gpu.name for gpu in found.gpus)
    names = [f"{count}x {name}" for name, count in gpus.items()] + [found.cpu]
    words = re.findall(r"[a-z0-9]+", re.sub(_TRADE_WORDS, " ", " ".join(names).lower()))
    return "-".join(words)[:100] or "machine"


def differences(benchmark: Benchmark, record: Record, found: Hardware, folder: Path) -> list[str]:
    """What only the measuring machine can know has changed since the record."""
    recorded = record.hardware
    changes = [
        f"{what} changed from {old} to {new}"
        for what, old, new in (
            ("the CPU", recorded.cpu, found.cpu),
            ("the number of cores", recorded.cores, found.cores),
            ("the system", recorded.system, found.system),
            ("the driver", recorded.driver, found.driver),
        )
        if old != new
    ]
    if recorded.gpus != found.gpus:
        changes.append("the GPUs or their settings changed")
    if abs(found.memory - recorded.memory) > 0.1 * recorded.memory:  # It varies between boots.
        changes.append("the amount of memory changed")
    software = (
        change for variant in benchmark.variants for change in _software(variant, record, folder)
    )
    if listed := some(dict.fromkeys(software)):
        changes.append(listed)
    return changes


def revision_moved(variant: Variant, record: Record, folder: Path) -> bool:
    stack = record.stacks.get(variant.name)
    if not stack or not variant.revision:
        return False
    return git.commit(folder, variant.revision) != stack.revision


def _software(variant: Variant, record: Record, folder: Path) -> list[str]:
    stack = record.stacks.get(variant.name)
    if not stack or not stack.python:
        return []
    if revision_moved(variant, record, folder):
        return [f"the revision {variant.revision} is no longer {stack.revision[:8]}"]
    python, path = sys.version.split()[0], [str(folder), *sys.path]
    if variant.python or "PYTHONPATH" in variant.env:
        try:
            command = [jobs.interpreter(variant, folder), "-c", _DESCRIBE_PYTHON]
            printed = subprocess.check_output(command, env=os.environ | variant.env, cwd=folder)
            python, path = json.loads(printed.splitlines()[-1])
        except (OSError, ValueError, IndexError, subprocess.CalledProcessError):
            return [f"the interpreter of {variant.name!r} is gone"]
        path = [str(folder / entry) for entry in path]
    packages = Packages.on(tuple(path), project_root(folder))
    versions = [(name, old, packages.version(name)) for name, old in stack.packages.items()]
    return [
        f"{name} changed from {old} to {new}" if new else f"{name} is no longer installed"
        for name, old, new in [("Python", stack.python, python), *versions]
        if old != new
    ]


def _cpu_model() -> str:
    with suppress(OSError, IndexError, subprocess.CalledProcessError):
        if sys.platform == "darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        listing = Path("/proc/cpuinfo").read_text()
        return " ".join(re.findall(r"^model name\s*:(.+)", listing, re.MULTILINE)[0].split())
    return platform.processor() or platform.machine()
