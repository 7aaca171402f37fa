"""The three GPUs of the tests: a real one, the stub in `cuda_stub`, and the fakes in `fakes`."""

import functools
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest

ON_STUB = "STUB_LEDGER" in os.environ
BEYOND_THE_STUB = {  # Tests that must fail there, and what they need.
    "test_the_profile_sees_the_gpu": "CUPTI",
    "test_the_loops_train_alike": "arithmetic",
    "test_ranks_train_alike": "NCCL",
}


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """NVML's answers, which a test may change. Any other question is refused, as under MIG."""
    answers = {
        "Init": None,
        "Shutdown": None,
        "DeviceGetCount": 1,
        "DeviceGetHandleByIndex": "handle",
        "DeviceGetHandleByUUID": lambda uuid: {"GPU-abc": "handle"}.get(uuid),
        "DeviceGetName": "Fake 9000 (not a GPU)",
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
    monkeypatch.setenv("PYTHONPATH", str(libraries))
    monkeypatch.setenv("FAKE_DEVICE", "cuda")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return answers


@pytest.fixture(autouse=True)
def marked_gpu(request, tmp_path, monkeypatch):
    """Heeds the marks `gpu` and `stub`."""
    if request.node.get_closest_marker("gpu"):
        needs(*request.node.get_closest_marker("gpu").args)
    if request.node.get_closest_marker("stub") and not ON_STUB:
        pytest.skip("needs the CUDA stub, which `make test-cuda` builds")
    if ON_STUB and "PYTEST_XDIST_WORKER" in os.environ:  # So that parallel tests share no card.
        monkeypatch.setenv("STUB_LEDGER", str(tmp_path / "ledger"))
    if ON_STUB and (lacking := BEYOND_THE_STUB.get(request.node.originalname)):
        expected = pytest.mark.xfail(reason=f"the stub has no {lacking}", strict=True)
        request.applymarker(expected)


@pytest.fixture
def library(request):
    """The name of a library, for an indirect parameter. Without a mark, it is the fake one."""
    if not any(map(request.node.get_closest_marker, ("gpu", "stub"))):
        request.getfixturevalue("simulated")
    elif not find_spec(request.param):
        pytest.skip(f"needs {request.param}")
    return request.param


def names_a_stand_in(record):
    """Whether it was measured on the stub or on a fake."""
    names = [
        gpu["name"] for gpu in record.get("gpus_used", []) + record["hardware"].get("gpus", [])
    ]
    return any("not a GPU" in name for name in names)


def needs(device="cuda", least=1):
    if (device == "mps" and sys.platform != "darwin") or _count(device) < least:
        pytest.skip(f"needs {least} {device} device(s)")


@functools.cache
def _count(device):
    """In another process, so that this one holds no context on the GPU."""
    code = f"import torch; print(torch.{device}.device_count())"
    return int(subprocess.check_output([sys.executable, "-c", code]))
