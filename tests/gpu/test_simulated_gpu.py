"""What only a simulated GPU can show: other kinds of device, faults, and NVML's answers."""

import itertools
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gpus import names_a_stand_in
from sphinx_benchparity.engine.host import nvml
from sphinx_benchparity.project import examining
from sphinx_benchparity.worker.meters.profilers import activity
from workspace import REPOSITORY, processes_in

KERNELS = """
    import torch
    def old(trial, seconds=1):
        torch.ones(1), torch.cuda._sleep(50e9)
        with trial.timed():
            torch.cuda._sleep(seconds * 1e9)
        trial.note(device=trial.device)
    def new(trial): old(trial, 2)
"""
MIXED = """
    import simulator, sys
    def plain(trial):
        simulator.spend(0.002)
        trial.note(device=trial.device, torch="torch" in sys.modules)
    def on_gpu(trial):
        import torch
        torch.ones(1), torch.cuda._sleep(1e9)
"""


@pytest.fixture
def project(project):
    """Each block starts an interpreter, so a test that needs an interval asks for more."""
    project.blocks = 1
    return project


@pytest.mark.parametrize(
    ("kind", "device", "software"),
    [
        ("cuda", "cuda", "CUDA 12.4, cuDNN 9.1.0"),
        ("rocm", "cuda", "HIP 6.2, MIOpen 3.2.0"),
        ("xpu", "xpu", "oneAPI 20250101"),
        ("mps", "mps", "device=mps"),
    ],
)
def test_each_kind_is_found_waited_for_and_named(
    project, simulated, monkeypatch, kind, device, software
):
    monkeypatch.setenv("FAKE_DEVICE", kind)
    project.code(KERNELS)
    assert project.measured()["median"] == pytest.approx(2, abs=1e-4)
    assert project.record()["device"] == device
    assert software in project.run("show").out


def test_the_record_names_the_gpu(project, simulated, monkeypatch):
    monkeypatch.delenv("BENCHPARITY_MACHINE")
    project.code(KERNELS)
    assert project.measured()["machine"].startswith("1x-fake-9000-")
    assert "Fake 9000 (not a GPU) (80 GiB, PCIe 4 ×16), driver 550.1" in project.run("show").out


def test_cuda_never_falls_back_to_the_cpu(project, simulated, monkeypatch):
    monkeypatch.setenv("FAKE_DEVICE", "none")
    project.code(KERNELS, 'device = "cuda"')
    assert 'needs device = "cuda", but torch 0.0 finds no such' in project.refresh(status=1)
    assert project.records() == []


@pytest.mark.parametrize(
    ("keys", "told"),
    [("", "give another label"), ('device = "cuda"\nmachines = ["box"]', "finds no such device")],
)
def test_a_runner_that_has_lost_its_gpu_fails(project, simulated, monkeypatch, keys, told):
    project.code(MIXED + "    old = new = on_gpu", keys)
    project.refresh()
    monkeypatch.setenv("FAKE_DEVICE", "none")
    assert told in project.refresh("--force", status=1)
    assert len(project.records()) == 1


def test_another_label_may_measure_on_the_cpu(project, simulated, monkeypatch):
    project.code("import torch\ndef old(t): t.device == 'cpu' or torch.ones(1)\nnew = old")
    project.refresh()
    monkeypatch.setenv("FAKE_DEVICE", "none")
    project.refresh("--machine", "laptop")
    assert [json.loads(path.read_text())["device"] for path in project.records()] == ["cuda", "cpu"]


def test_a_mismatched_cudnn_stops_no_benchmark(project, simulated, monkeypatch):
    monkeypatch.setenv("FAKE_FAULT", "cudnn")
    project.code(KERNELS)
    assert project.measured()["state"] == "fresh"
    assert project.record()["stacks"]["new"]["libraries"] == {"CUDA": "12.4"}


def test_blocking_launches_are_shown(project, simulated, monkeypatch):
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    project.code(KERNELS)
    project.refresh()
    assert "CUDA_LAUNCH_BLOCKING=1" in project.run("show").out


def test_the_doctor_lists_a_library_that_finds_no_gpu(project, simulated, monkeypatch, tmp_path):
    (tmp_path / "site-packages/jax.py").unlink()  # The real one has only the CPU.
    monkeypatch.setitem(examining._GPU_LIBRARIES, "cuda", ["torch", "jax"])
    monkeypatch.setattr(examining, "_FOR_TIMES", {"blocks": 1, "rounds": 1, "passes": []})
    assert "not checked on one: JAX." in project.run("doctor", "--device", "cuda").out


def test_the_doctor_finds_nothing_wrong_with_any_library(project, simulated, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.setattr(examining, "_FOR_TIMES", {"blocks": 1, "rounds": 1, "passes": []})
    checks = json.loads(project.run("doctor", "--device", "cuda", "--format", "json").out)["checks"]
    assert [check for check in checks if not check["ok"]] == []
    assert {check["library"] for check in checks} == {"torch", "JAX", "CuPy"}


def test_a_benchmark_for_the_cpu_sees_no_gpu_and_may_use_none(project, simulated):
    source = (
        "import torch\ndef old(t): assert not torch.cuda.is_available()\ndef new(t): torch.ones(1)"
    )
    project.code(source, 'device = "cpu"')
    assert "'new' used the GPU in a benchmark that runs on the CPU" in project.refresh(status=1)
    assert project.row(variant="old")["n"] == 2


def test_a_variant_without_torch_never_gets_it_and_may_have_its_own_device(project, simulated):
    project.write("benchmarks/bench.py", MIXED)
    project.declare(old="bench:plain", new="bench:on_gpu")
    assert project.measured()["doubts"] == ["idle-gpu"]
    assert project.cases()[-1]["runs"]["old"]["notes"] == {"device": "cuda", "torch": "False"}
    project.declare(old='{ call = "bench:plain", device = "cpu" }', new="bench:on_gpu")
    row = project.measured()
    assert (row["doubts"], row["median"]) == ([], pytest.approx(1, abs=1e-4))
    assert project.cases()[-1]["runs"]["old"]["notes"] == {"device": "cpu", "torch": "False"}
    assert "ran on the CPU" in project.rows("--metrics=gpu_memory", variant="old")[0]["reason"]


def test_an_idle_gpu_is_a_doubt_also_when_we_overwrite_its_cache(project, simulated):
    source = "import simulator, cupy\ndef old(t): t.repeat(simulator.spend, 0.01)\nnew = old"
    project.code(source, 'blocks = 2\ngpu_cache = "cold"\nbudget.time = "5%"')
    row = project.measured()
    assert (row["doubts"], row["verdict"]) == (["idle-gpu"], "inconclusive")


def test_a_device_that_is_reset_for_the_next_case_keeps_no_memory_hook(simulated):
    script = """if True:
        import cupy
        from sphinx_benchparity.worker.devices.device import Device
        device = Device("cuda")
        cupy.ones(1024, "uint8")
        device.reset()
        print(len(cupy._hooks), device.left_idle())
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0 True\n"


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_peak_leaves_out_earlier_memory_and_tells_what_was_given_back(simulated, library):
    script = f"""if True:
        import json, {library}
        from sphinx_benchparity.worker.devices.device import Device
        from sphinx_benchparity.worker.meters.memory import PeakMeter
        earlier = {library}.ones(2**23, "uint8")
        meter = PeakMeter(device := Device("cuda"), exact=False, our_memory=0, at_end=bool)
        meter.start()
        {library}.ones(2**22, "uint8")
        device.release()
        meter.stop()
        print(json.dumps([meter.values, meter.basis.given_back]))
    """
    found = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert found == [{"gpu_memory": 2**22, "gpu_reserved": 2**22}, [2**22]]


def test_jax_has_no_events_for_a_cold_cache(project, simulated):
    project.code(
        "import jax\ndef old(t): t.repeat(jax.numpy.ones, 9)\nnew = old", 'gpu_cache = "cold"'
    )
    assert "needs the events of torch or CuPy, and it uses JAX" in project.refresh(status=1)


def test_no_committed_record_is_from_the_stub_or_a_fake(project, simulated):
    project.code(KERNELS)
    project.refresh()
    assert names_a_stand_in(project.record())
    benchmarks = REPOSITORY / "benchmarks"
    records = list(benchmarks.glob("results/*/*/*.json"))
    assert records
    assert not [path for path in records if names_a_stand_in(json.loads(path.read_bytes()))]
    figures = benchmarks.glob("harness/figures/*.md")
    assert not [path for path in figures if "not a GPU" in path.read_text(encoding="utf-8")]


def test_auto_leaves_code_without_a_device_library_on_the_cpu(project, simulated):
    project.declare()
    project.refresh()
    assert project.record()["device"] == "cpu"


def test_only_records_from_a_gpu_are_stale_by_the_warm_allocator(project, simulated):
    project.code(KERNELS)
    project.declare(name="on-cpu", add=True)
    project.refresh()
    for path in project.records():  # As the first release wrote them.
        record = json.loads(path.read_text())
        record["inputs"]["method"] = 1
        path.write_text(json.dumps(record | {"schema": 1, "written_by": "0.1"}))
    assert project.row(benchmark="on-cpu")["state"] == "fresh"
    assert "our method changed" in project.row(benchmark="job")["reason"]


def test_neighbours_and_throttling_are_caveats(project, simulated):
    nanoseconds = itertools.count(step=10**9)
    simulated["DeviceGetComputeRunningProcesses"] = ["someone"]
    simulated["DeviceGetCurrentClocksThrottleReasons"] = 0x1 | 0x4
    simulated["DeviceGetViolationStatus"] = lambda _, is_heat: SimpleNamespace(
        violationTime=next(nanoseconds) if is_heat else 5 * 10**12
    )
    project.code(KERNELS, "blocks = 2")
    caveats = " ".join(project.measured()["caveats"])
    assert "shared with 1 other process" in caveats
    assert "throttled by heat and power cap." in caveats


def test_launchers_that_use_the_gpu_on_import_are_no_neighbours(project, simulated, monkeypatch):
    monkeypatch.setenv("BENCHPARITY_FORK", "0")
    simulated["DeviceGetComputeRunningProcesses"] = lambda _: processes_in(project / "benchmarks")
    project.code(KERNELS, "sweep.n = [1, 2]")
    project.refresh()
    assert [case["conditions"].get("gpu_processes", 0) for case in project.cases()] == [0, 0]


def test_exclusive_mode_keeps_one_worker_alive_at_a_time(project, simulated):
    simulated["DeviceGetComputeMode"] = 3
    project.code(KERNELS)
    project.refresh()
    assert project.record()["cases"][0]["conditions"]["resident"] is False


def test_more_ranks_than_gpus_is_skipped(project, simulated):
    project.code(KERNELS, "ranks = 2")
    row = project.measured()
    assert (row["state"], row["reason"]) == ("skipped", "needs 2 GPUs, and this machine has 1")


@pytest.mark.parametrize(
    ("variable", "value", "failing"),
    [
        ("FAKE_FAULT", "wait", "queued work"),
        ("FAKE_FAULT", "peak", "a memory peak"),
        ("FAKE_DEVICE", "none", "the device"),
    ],
)
def test_the_doctor_finds_a_fault(project, simulated, monkeypatch, variable, value, failing):
    monkeypatch.setenv(variable, value)
    monkeypatch.setitem(examining._GPU_LIBRARIES, "cuda", ["torch"])
    monkeypatch.setattr(examining, "_FOR_TIMES", {"blocks": 1, "rounds": 1, "passes": []})
    finished = project.run("doctor", "--device", "cuda")
    assert finished.status == 1
    assert any(failing in line and "FAILED" in line for line in finished.out.splitlines())


@pytest.mark.parametrize(
    ("event", "on_device", "kind"),
    [
        ("aten::mm", False, "host compute"),
        ("cudaLaunchKernel", False, "kernel launch"),
        ("hipModuleLaunchKernel", False, "kernel launch"),
        ("ampere_sgemm", True, "device compute"),
        ("Memcpy HtoD", True, "copies"),
        ("ncclDevKernel_AllReduce", True, "communication"),
        ("cudaDeviceSynchronize", False, None),
        ("Activity Buffer Request", False, None),
        ("Lazy Function Loading", False, None),
    ],
)
def test_profiler_events_are_sorted_by_what_they_spend_time_on(event, on_device, kind):
    assert activity(event, on_device) == kind


def test_auto_uses_the_cpu_where_the_driver_is_too_old(project, simulated, monkeypatch):
    monkeypatch.setenv("FAKE_FAULT", "old driver")
    source = """
        import torch
        ON_IMPORT = torch.cuda.is_available()
        def old(trial): trial.note(available=ON_IMPORT or torch.cuda.is_available())
        new = old
    """
    project.code(source)
    project.refresh()
    assert project.record()["device"] == "cpu"
    assert project.cases()[0]["runs"]["new"]["notes"] == {"available": "False"}


def test_a_gpu_is_found_by_the_start_of_its_uuid_and_as_a_mig_instance(simulated, monkeypatch):
    simulated["DeviceGetUUID"] = "GPU-abc"
    simulated["DeviceGetHandleByUUID"] = {"GPU-abc": "handle", "MIG-def": "instance"}.get
    with nvml.connect() as library:
        assert library.by_uuid("def") == "instance"
        for name, handles in {"GPU-a": ["handle"], "MIG-def": ["instance"], "GPU-b": []}.items():
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", name)
            assert library.visible() == handles
