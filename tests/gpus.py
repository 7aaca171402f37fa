"""Fixtures for a GPU: the simulated one, and under `pytest -m gpu` a real one."""

import functools
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """NVML's answers, which a test may change. Any other question is refused, as under MIG."""
    answers = {
        "Init": None,
        "Shutdown": None,
        "DeviceGetCount": 1,
        "DeviceGetHandleByIndex": "handle",
        "DeviceGetHandleByUUID": lambda uuid: {"GPU-abc": "handle"}.get(uuid),
        "DeviceGetName": "NVIDIA Fake 9000",
        "DeviceGetMemoryInfo": SimpleNamespace(total=80 * 2**30),
        "DeviceGetMaxPcieLinkGeneration": 4,
        "DeviceGetMaxPcieLinkWidth": 16,
        "SystemGetDriverVersion": "550.1",
        "SystemGetCudaDriverVersion": 12040,
    }

    def answering(question):
        def answer(*arguments):
            if question not in answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return (
                answers[question](*arguments) if callable(answers[question]) else answers[question]
            )

        return answer

    for name in dir(pynvml):
        if name.startswith(("nvmlInit", "nvmlShutdown", "nvmlDeviceGet", "nvmlSystemGet")):
            monkeypatch.setattr(pynvml, name, answering(name.removeprefix("nvml")))
    libraries = shutil.copytree(Path(__file__).with_name("fakes"), tmp_path / "site-packages")
    (tmp_path / "memory").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(libraries))
    monkeypatch.setenv("FAKE_MEMORY", str(tmp_path / "memory"))
    monkeypatch.setenv("FAKE_DEVICE", "cuda")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return answers


@pytest.fixture(params=["simulated", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    """The same test on either. Call it with any library that the test needs besides torch."""
    if request.param == "simulated":
        request.getfixturevalue("simulated")
        return lambda library: None
    needs("cuda")
    return lambda library: find_spec(library) or pytest.skip(f"needs {library}")


def needs(device, least=1):
    if (device == "mps" and sys.platform != "darwin") or _count(device) < least:
        pytest.skip(f"needs {least} {device} device(s)")


@functools.cache
def _count(device):
    """In another process, so that this one holds no context on the GPU."""
    code = f"import torch; print(torch.{device}.device_count())"
    return int(subprocess.check_output([sys.executable, "-c", code]))
