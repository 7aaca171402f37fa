"""`pytest -m gpu`, on real hardware."""

import functools
import subprocess
import sys

import pytest

from lightning_modules import declare_loops
from sphinx_benchparity.runner.host import hardware

pytestmark = pytest.mark.gpu
MIB = 2**20
MATMULS = """
    import torch
    def old(trial, times=10):
        x = torch.randn(4096, 4096, device=trial.device)
        with trial.timed():
            for _ in range(times):
                x @ x
    def new(trial): old(trial, 40)
"""
GREEDY = """
    import torch
    def old(trial):
        size = torch.cuda.mem_get_info()[1] * 6 // 10
        old.held = None
        tensor = torch.empty(size, dtype=torch.uint8, device=trial.device)
        old.held = tensor if trial.params["hold"] else None
    new = old
"""


@functools.cache
def count(device):
    """In another process, so that this one holds no context on the GPU."""
    code = f"import torch; print(torch.{device}.device_count())"
    return int(subprocess.check_output([sys.executable, "-c", code]))


def needs(device, least=1):
    if (device == "mps" and sys.platform != "darwin") or count(device) < least:
        pytest.skip(f"needs {least} {device} device(s)")


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_queued_work_is_timed(project, device):
    needs(device)
    project.code(MATMULS)
    row = project.measured()
    assert project.record()["device"] == device
    assert 2.5 < row["ratio"] < 6
    assert project.row(variant="old")["median"] > 0.002  # Launching alone takes far less.


def test_the_record_and_the_profile_describe_the_gpu(project):
    needs("cuda")
    project.code(MATMULS, 'passes = ["profile"]')
    project.refresh()
    record = project.record()
    assert record["gpus_used"][0]["name"]
    assert record["hardware"]["driver"]
    assert record["stacks"]["new"]["libraries"].keys() == {"CUDA", "cuDNN"}
    assert "device compute" in project.run("explain", "job").out


def test_peak_and_leak_are_exact(project):
    needs("cuda")
    source = """
        import torch
        kept = []
        def mib(size): return torch.ones(size * 2**20, dtype=torch.uint8, device="cuda")
        def old(trial): mib(2)
        def new(trial): mib(52); kept.append(mib(1))
    """
    project.code(source, 'passes = ["memory", "leak"]')
    assert project.measured("gpu_memory")["difference"] == 50 * MIB
    assert project.row("gpu_leak")["difference"] == MIB


def test_an_idle_workers_cache_starves_nobody(project):
    needs("cuda")
    project.code(GREEDY, "params = { hold = false }")
    assert project.measured()["state"] == "fresh"


def test_models_that_fill_the_gpu_take_turns(project):
    needs("cuda")
    project.code(GREEDY, "params = { hold = true }")
    assert "try resident = false" in project.refresh(status=1)
    project.code(GREEDY, "params = { hold = true }\nresident = false")
    assert project.measured()["state"] == "fresh"


def test_exclusive_mode_is_noticed(project):
    if not any(gpu.compute_mode == "exclusive" for gpu in hardware.hardware().gpus):
        pytest.skip("needs a GPU in exclusive-process mode")
    project.code(MATMULS)
    project.refresh()
    assert project.record()["cases"][0]["conditions"]["resident"] is False


def test_a_module_that_uses_cuda_on_import(project):
    needs("cuda")
    project.code(f"{MATMULS}    torch.ones(1, device='cuda')\n")
    assert project.measured()["state"] == "fresh"


@pytest.mark.parametrize("ranks", [None, 2])
def test_the_loops_match(project, ranks):
    needs("cuda", ranks or 1)
    declare_loops(project, keys='device = "cuda"' + (f"\nranks = {ranks}" if ranks else ""))
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", "match"]
