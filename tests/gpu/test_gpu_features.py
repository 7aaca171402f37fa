"""Whole features, on a real GPU or on the CUDA stub. `test_gpu_readings.py` has the numbers."""

import pytest

from lightning_modules import declare_loops
from sphinx_benchparity.engine.host import hardware

MATMULS = """
    import torch
    def old(trial, times=10):
        x = torch.randn(4096, 4096, device=trial.device)
        with trial.timed():
            for _ in range(times):
                x @ x
    def new(trial): old(trial, 40)
"""


@pytest.mark.parametrize(
    "device", [pytest.param(each, marks=pytest.mark.gpu(each)) for each in ("cuda", "mps")]
)
def test_a_gpu_is_found_and_its_queued_work_is_timed(project, device):
    project.code(MATMULS, "blocks = 1")
    row = project.measured()
    assert project.record()["device"] == device
    assert 2.5 < row["ratio"] < 6
    assert project.row(variant="old")["median"] > 0.002  # Launching alone takes far less.


@pytest.mark.gpu
def test_a_module_may_use_cuda_on_import_and_the_record_describes_the_gpu(project):
    project.code(f"{MATMULS}    torch.ones(1, device='cuda')\n", "blocks = 1")
    assert project.measured()["state"] == "fresh"
    record = project.record()
    assert record["gpus_used"][0]["name"]
    assert record["hardware"]["driver"]
    assert record["stacks"]["new"]["libraries"].keys() == {"CUDA", "cuDNN"}


@pytest.mark.gpu
def test_the_profile_sees_the_gpu(project):
    project.code(MATMULS, 'blocks = 1\npasses = ["profile"]')
    project.refresh()
    assert "device compute" in project.run("explain", "job").out


@pytest.mark.gpu
def test_exclusive_mode_is_noticed(project):
    if not any(gpu.compute_mode == "exclusive" for gpu in hardware.hardware().gpus):
        pytest.skip("needs a GPU in exclusive-process mode")
    project.code(MATMULS)
    project.refresh()
    assert project.record()["cases"][0]["conditions"]["resident"] is False


@pytest.mark.gpu
def test_the_loops_train_alike(project):
    declare_loops(project, keys='device = "cuda"', blocks=1)
    project.refresh()
    rows = project.rows(metric="time")
    assert [row["outputs"] for row in rows] == [None, "match", "match"]


@pytest.mark.gpu("cuda", 2)
def test_ranks_train_alike(project):
    declare_loops(project, keys='device = "cuda"\nranks = 2', blocks=1)
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", "match"]
