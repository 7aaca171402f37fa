"""The GPU path against fakes of torch and NVML. `test_real_gpu.py` has the same on hardware."""

from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest

from sphinx_benchparity.worker.meters.profilers import activity

KERNELS = """
    import torch
    def old(trial, seconds=1, size=1000):
        torch.launch(50)
        with trial.timed():
            torch.launch(seconds, size)
        trial.note(device=trial.device)
    def new(trial):
        old(trial, 2, 3000)
        torch.keep(64)
"""


@pytest.fixture
def gpu(project, monkeypatch):
    """NVML's answers, which a test may change. Any other question is refused, as under MIG."""
    answers = {
        "Init": None,
        "Shutdown": None,
        "DeviceGetCount": 1,
        "DeviceGetHandleByIndex": "handle",
        "DeviceGetName": "NVIDIA Fake 9000",
        "DeviceGetMemoryInfo": SimpleNamespace(total=80 * 2**30),
        "DeviceGetMaxPcieLinkGeneration": 4,
        "DeviceGetMaxPcieLinkWidth": 16,
        "SystemGetDriverVersion": "550.1",
        "SystemGetCudaDriverVersion": 12040,
    }

    def answering(question):
        def answer(*_):
            if question not in answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return answers[question]

        return answer

    for name in dir(pynvml):
        if name.startswith(("nvmlInit", "nvmlShutdown", "nvmlDeviceGet", "nvmlSystemGet")):
            monkeypatch.setattr(pynvml, name, answering(name.removeprefix("nvml")))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", {"GPU-abc": "handle"}.__getitem__)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("FAKE_DEVICE", "cuda")
    project.write("benchmarks/torch.py", (Path(__file__).parent / "fakes/torch.py").read_text())
    return answers


def calls_by_worker(project):
    calls = defaultdict(list)
    for line in (project / "benchmarks/calls").read_text().splitlines():
        calls[line.split()[0]].append(line.split()[1])
    return [" ".join(each) for each in calls.values()]


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_the_clock_is_read_only_after_the_device_is_idle(project, gpu, monkeypatch, device):
    monkeypatch.setenv("FAKE_DEVICE", device)
    project.code(KERNELS)
    row = project.measured()
    assert (row["median"], row["ratio"]) == pytest.approx((2, 2))
    assert project.record()["device"] == device
    for calls in calls_by_worker(project):
        assert calls.count("synchronize clock launch synchronize clock") >= 3
        assert calls.endswith("empty_cache")  # So that an idle worker starves no other.
        assert "reset_peak" not in calls


def test_gpu_memory_has_passes_of_its_own(project, gpu):
    project.code(KERNELS, 'passes = ["memory", "leak"]')
    assert project.measured("gpu_memory")["median"] == 3000
    assert project.row("gpu_reserved")["difference"] == 4000
    assert project.row("gpu_leak")["difference"] == 64
    settled = "synchronize clear_workspaces empty_cache reset_peak"
    assert sum(settled in calls for calls in calls_by_worker(project)) >= 6


def test_the_record_names_the_gpu_and_its_software(project, gpu, monkeypatch):
    monkeypatch.delenv("BENCHPARITY_MACHINE")
    project.code(KERNELS)
    assert project.measured()["machine"].startswith("1x-fake-9000-")
    shown = project.run("show").out
    assert "NVIDIA Fake 9000 (80 GiB, PCIe 4 ×16), driver 550.1" in shown
    assert "CUDA 12.4, cuDNN 9.1.0" in shown
    assert "device=cuda" in shown


def test_cuda_never_falls_back_to_the_cpu(project, gpu, monkeypatch):
    monkeypatch.setenv("FAKE_DEVICE", "none")
    project.code(KERNELS, 'device = "cuda"')
    assert 'needs device = "cuda"' in project.refresh(status=1)
    assert project.records() == []


def test_work_on_the_gpu_in_a_benchmark_for_the_cpu_is_refused(project, gpu):
    project.code(KERNELS, 'device = "cpu"')
    assert "used the GPU in a benchmark that runs on the CPU" in project.refresh(status=1)


def test_a_second_gpu_is_waited_for_from_the_trial_that_wakes_it(project, gpu, monkeypatch):
    monkeypatch.setenv("FAKE_GPUS", "2")
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda _: "handle")
    source = "import torch\ndef old(t): torch.launch(1)\ndef new(t): torch.launch_on_second_gpu(7)"
    project.code(source, "warmups = 0\nrounds = 1")
    assert project.measured()["median"] == 7


def test_auto_leaves_code_without_torch_on_the_cpu(project, gpu):
    project.declare()
    project.refresh()
    assert project.record()["device"] == "cpu"


def test_neighbours_throttling_and_an_idle_gpu_are_caveats(project, gpu):
    gpu["DeviceGetComputeRunningProcesses"] = ["someone"]
    gpu["DeviceGetCurrentClocksThrottleReasons"] = 0x1 | 0x4
    project.code("import torch\ndef old(trial): pass\nnew = old")
    caveats = " ".join(project.measured()["caveats"])
    assert "shared with 1 other process" in caveats
    assert "throttled by power cap." in caveats
    assert "put nothing on the GPU" in caveats


def test_exclusive_mode_keeps_one_worker_alive_at_a_time(project, gpu):
    gpu["DeviceGetComputeMode"] = 3
    project.code(KERNELS)
    project.refresh()
    assert project.record()["cases"][0]["conditions"]["resident"] is False


def test_running_out_of_memory_suggests_a_remedy(project, gpu):
    project.code("import torch\ndef old(trial): pass\ndef new(trial): torch.launch(1, 2**31)")
    assert "try resident = false" in project.refresh(status=1)


def test_more_ranks_than_gpus_is_skipped(project, gpu):
    project.code(KERNELS, "ranks = 2")
    row = project.measured()
    assert (row["state"], row["reason"]) == ("skipped", "needs 2 GPUs, and this machine has 1")


@pytest.mark.parametrize(
    ("event", "on_device", "kind"),
    [
        ("aten::mm", False, "host compute"),
        ("cudaLaunchKernel", False, "kernel launch"),
        ("ampere_sgemm", True, "device compute"),
        ("Memcpy HtoD", True, "copies"),
        ("ncclDevKernel_AllReduce", True, "communication"),
        ("cudaDeviceSynchronize", False, None),
    ],
)
def test_profiler_events_are_sorted_by_what_they_spend_time_on(event, on_device, kind):
    assert activity(event, on_device) == kind
