"""What only real hardware can show. `test_gpu_readings.py` has the rest of `pytest -m gpu`."""

import pytest

from gpus import needs
from lightning_modules import declare_loops
from sphinx_benchparity.runner.host import hardware

pytestmark = pytest.mark.gpu
MATMULS = """
    import torch
    def old(trial, times=10):
        x = torch.randn(4096, 4096, device=trial.device)
        with trial.timed():
            for _ in range(times):
                x @ x
    def new(trial): old(trial, 40)
"""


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
