"""What the real torch shows only on the CUDA stub, which has two cards and counts launches."""

import json
import os
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

from gpus import names_a_stand_in
from workspace import REPOSITORY

pytestmark = pytest.mark.stub
MIB = 2**20
CONTEXT = 520 * MIB
QUICK = 'device = "cuda"\nblocks = 1\n'
SPINNING = """
    import torch
    def spin(seconds, device=0):
        with torch.cuda.device(device):
            torch.empty(1, device=device), torch.cuda._sleep(int(seconds * 1.98e9))
    def old(trial): spin(1)
"""
LARGE, SMALL = "Large Stub (not a GPU)", "Small Stub (not a GPU)"


@pytest.mark.parametrize(
    ("variables", "card"),
    [
        ({}, LARGE),  # NVML puts the small one first.
        ({"CUDA_VISIBLE_DEVICES": "1"}, SMALL),
        ({"CUDA_VISIBLE_DEVICES": "GPU-1111"}, SMALL),
        ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, SMALL),
    ],
)
def test_the_record_names_the_card_that_did_the_work(project, monkeypatch, variables, card):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    project.write("benchmarks/bench.py", SPINNING)
    command = '{ command = ["{python}", "-c", "pass"] }'
    project.declare(QUICK, old="bench:old", new="bench:old")
    project.declare(QUICK, name="program", add=True, old=command, new=command)
    project.refresh()
    for record in (json.loads(path.read_text()) for path in project.records()):
        assert [gpu["name"] for gpu in record["gpus_used"]] == [card]
        visible = [card] if "CUDA_VISIBLE_DEVICES" in variables else [SMALL, LARGE]
        assert [gpu["name"] for gpu in record["hardware"]["gpus"]] == visible
        assert names_a_stand_in(record)


def test_a_second_gpu_is_waited_for_from_the_trial_that_wakes_it(project):
    project.code(SPINNING + "    def new(trial): spin(7, 1)", QUICK + "warmups = 0\nrounds = 1")
    assert project.measured()["median"] == pytest.approx(7, abs=0.05)


def test_a_worker_on_another_gpu_than_the_records_fails(project):
    lazy = """
        import os
        def old(trial):
            import torch
            torch.ones(1, device="cuda")
        def new(trial):
            os.environ["CUDA_VISIBLE_DEVICES"] = "1"
            old(trial)
    """
    project.code(lazy, QUICK)
    assert "'new' ran on another GPU" in project.refresh(status=1)


def test_a_call_of_five_microseconds(project):
    source = "    def old(trial): spin(0), trial.repeat(torch.cuda._sleep, 9900)\n    new = old"
    project.code(SPINNING + source, QUICK)
    assert project.measured()["median"] == pytest.approx(5e-6, rel=0.01)


def test_a_first_call_is_slow_only_beyond_loading_kernels(project):
    source = """
    def old(trial): spin(0.002)
    def new(trial): spin(2 if trial.warmup else 0.002)
    """
    project.code(SPINNING + source, QUICK)
    told = [each for each in project.measured()["caveats"] if "The first call" in each]
    assert [each.split()[4] for each in told] == ["new"]


def test_the_helpers_of_torch_compile_are_no_background_work(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "compiled"))
    source = """
        import torch
        def wave(x): return x.sin() + 1
        def old(trial, wave=wave): trial.repeat(wave, torch.ones(2**24, device="cuda"))
        def new(trial, compiled=torch.compile(wave)): old(trial, compiled)
    """
    project.code(source, QUICK + "rounds = 3")
    row = project.measured()
    assert row["doubts"] == []
    assert row["ratio"] < 0.9  # One kernel in place of two.


def test_workers_are_forked_beside_transformers_and_pyarrow(project):
    project.code(SPINNING + "    import pytorch_lightning, transformers, pyarrow\n    new = old")
    assert "repeats its imports" not in project.refresh()


def test_the_doctor_finds_nothing_wrong(project):
    finished = project.run("doctor", "--device", "cuda", "--format", "json")
    checks = json.loads(finished.out)["checks"]
    assert [check["name"] for check in checks if check["ok"]] == [
        *("no difference", "a time ratio", "queued work", "a short call", "a memory peak", "a leak")
    ]
    assert finished.status == 0


def test_a_visit_that_is_cut_short_leaves_its_archive(tmp_path):
    script = REPOSITORY / "benchmarks/on-gpu.sh"
    # A stand-in for Python, in which every step hangs.
    (python := tmp_path / "python").write_text('#!/bin/sh\n[ "$2" != pytest ] || exec sleep 600')
    python.chmod(0o755)
    variables = {"PYTHON": str(python), "STEP_SECONDS": "25"}
    done = subprocess.run([script, tmp_path, "tests", "doctor"], env=os.environ | variables)
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as archive:
        (name,) = (each for each in archive.getnames() if each.endswith("summary.txt"))
        summary = archive.extractfile(name).read().decode().splitlines()
    assert [line.partition(" (")[0] for line in summary] == [
        "tests: cut short; run it again to go on",
        "doctor: passed",
    ]
    assert done.returncode == 1


RAW_MEMORY = """
    import ctypes, sys
    cuda = ctypes.CDLL("libcuda.so.1")
    def take(mib):
        start = ctypes.c_void_p()
        assert not cuda.cudaMalloc(ctypes.byref(start), ctypes.c_size_t(mib * 2**20))
        return start
    def old(trial, mib=2):
        cuda.cudaFree(take(4096))  # A temporary of the set-up.
        held = take(mib)
        with trial.timed():  # Far shorter than the time between two samples.
            pass
        cuda.cudaFree(held)
    def new(trial): old(trial, 258)
"""


def test_the_footprint_covers_a_library_that_we_do_not_know_and_a_command(project):
    project.write("benchmarks/bench.py", RAW_MEMORY)
    command = (
        '{ command = ["{python}", "-c", "import bench, time; bench.take(64); time.sleep(1)"] }'
    )
    keys = QUICK + 'rounds = 1\npasses = ["memory"]'
    project.declare(keys, old="bench:old", new="bench:new", program=command)
    project.refresh()
    footprints = [row["median"] - CONTEXT for row in project.rows(metric="gpu_footprint")]
    assert footprints == [2 * MIB, 258 * MIB, 64 * MIB]
    assert "GPU memory footprint" in project.run("show").out


def test_the_footprint_is_skipped_where_nvml_has_other_process_ids(project, monkeypatch):
    monkeypatch.setenv("STUB_CONTAINER", "1")
    project.code(RAW_MEMORY, QUICK + 'passes = ["memory"]')
    row = project.measured("gpu_footprint")
    assert (row["state"], row["median"]) == ("skipped", None)
    assert "in many containers" in row["reason"]


def test_the_footprint_holds_a_peak_that_falls_between_two_samples(project):
    source = """
        import torch
        def old(trial): torch.empty(2**28, device="cuda")
        def new(trial): old(trial), torch.cuda.empty_cache()
    """
    project.code(source, QUICK + 'passes = ["memory"]')
    assert project.measured("gpu_footprint")["median"] == CONTEXT + 1024 * MIB


def test_equal_peaks_are_not_called_the_same_memory_beside_a_cached_model(project):
    source = """
        import functools, torch
        model = functools.cache(lambda: torch.empty(2**28, device="cuda"))
        def old(trial): torch.ones(2**20, device="cuda")
        def new(trial): model(), old(trial)
    """
    project.code(source, QUICK + 'passes = ["memory"]')
    assert project.measured("gpu_memory")["difference"] == 0
    told = " ".join(project.run("show", "--metrics=gpu_memory").out.split())
    assert "which includes CUDA's context and cached data, is 1024 MiB larger" in told


COUNTING = """
    import contextlib, ctypes, importlib, torch
    stub = ctypes.CDLL("libcuda.so.1")

    def counts():
        return torch.cuda.memory_stats()["num_device_alloc"], stub.stub_launches()

    def run(trial):
        home, _, name = trial.params.pop("loop").partition(":")
        timed = trial.timed

        @contextlib.contextmanager
        def counted():
            before = counts()
            with timed():
                yield
            for metric, old, new in zip(("allocations", "launches"), before, counts()):
                trial.metric(metric, new - old)

        trial.timed = counted
        getattr(importlib.import_module(home), name)(trial)
"""
# It asks for nothing that we do, so whatever our loops add to a step shows.
BY_HAND = """
    import tasks
    def train(trial):
        task = tasks.build(**trial.params)
        with trial.timed():
            network, optimizer = task.network.cuda(), task.optimizer()
            for inputs, targets in task.loader():
                loss = task.loss(network(inputs.cuda()), targets.cuda())
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
"""


@pytest.fixture
def counted(project, monkeypatch):
    """Measures these loops on one of our own jobs, and gives each trial's count by loop."""
    benchmarks = REPOSITORY / "benchmarks"
    monkeypatch.setenv("PYTHONPATH", str(benchmarks), prepend=":")
    project.write("benchmarks/counting.py", COUNTING)
    project.write("benchmarks/hand.py", BY_HAND)

    def measure(metric, keys, **loops):
        def variant(loop):
            ready = ', params.module = "supervised:Supervised"' * ("loops:" in loop)
            bare = ", params.trainer.barebones = true" * bool(ready or "lightning" in loop)
            return f'{{ call = "counting:run", params.loop = "{loop}"{ready}{bare} }}'

        variants = {name: variant(loop) for name, loop in loops.items()}
        project.declare(QUICK + keys, **variants)
        project.refresh()
        trials = [trial for case in project.cases() for trial in case["timing"]]
        return {
            name: [trial["values"][metric] for trial in trials if trial["variant"] == name]
            for name in loops
        }

    return measure


@pytest.mark.parametrize(
    "calls",
    [
        [f"sphinx_benchparity.loops:{name}" for name in ("pytorch", "fabric", "lightning")],
        [f"frameworks.with_{name}:train" for name in ("pytorch", "fabric", "lightning")],
    ],
    ids=["loops", "frameworks"],
)
def test_all_loops_allocate_equally_often_in_a_timed_fit(counted, calls):
    loops = dict(zip(("plain", "fabric", "trainer"), calls, strict=True))
    counts = counted("allocations", 'params = { model = "gpt", steps = 3 }', **loops)
    assert counts["plain"] == counts["fabric"] == counts["trainer"]
    assert min(counts["plain"]) > 100


def test_the_plain_loops_launch_as_many_kernels_as_one_written_by_hand(counted):
    loops = {
        "hand": "hand:train",
        "ready": "sphinx_benchparity.loops:pytorch",
        "flagship": "frameworks.with_pytorch:train",
    }
    keys = 'rounds = 1\nparams.model = "mlp"\nsweep.images = [1280, 2560]'
    counts = counted("launches", keys, **loops)
    per_step = {name: (twenty - ten) / 10 for name, (ten, twenty) in counts.items()}
    assert per_step["ready"] == per_step["flagship"] == per_step["hand"] > 20


def test_a_sweep_of_twelve_sizes_starts_few_contexts_and_each_size_has_its_own_peak(project):
    source = """
        import torch
        def old(trial, temporaries=1):
            x = torch.ones(trial.params["mib"] * 2**18, device=trial.device)
            trial.repeat(lambda: len([x + 1 for _ in range(temporaries)]) * 0)
        def new(trial): old(trial, 2)
    """
    project.write("benchmarks/bench.py", source)
    sizes = list(range(48, 0, -4))
    variants = 'variants = { old = "bench:old", new = "bench:new" }'
    declaration = f"[benchmarks.job]\nblocks = 10\nsweep.mib = {sizes}\n{variants}"
    project.write("benchmarks/benchparity.toml", declaration)
    project.refresh()
    (contexts,) = struct.unpack_from("l", Path(os.environ["STUB_LEDGER"]).read_bytes())
    assert 20 <= contexts <= 30
    peaks = [row["median"] for row in project.rows(metric="gpu_memory", variant="new")]
    assert peaks == pytest.approx([3 * size * MIB for size in sizes], abs=2 * MIB)
