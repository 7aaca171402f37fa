"""Probes keep out of timed trials, and what they see becomes a caveat."""

import json
import shutil
import time

import pytest

from sphinx_benchparity.engine.host import nvml, probes
from workspace import costing

WITNESS = """
    import json, os, sys, threading, time, tracemalloc
    from sphinx_benchparity.worker.meters import memory

    def spy(name, original):
        def spying(*arguments):
            probed.append(name)
            return original(*arguments)
        return spying

    probed = []
    for name in ("return_freed_blocks_at_once", "reset_peak", "_status", "settle"):
        setattr(memory, name, spy(name, getattr(memory, name)))

    def old(trial):
        monitoring = hasattr(sys, "monitoring") and sys.monitoring.get_tool(2)
        active = [sys.getprofile(), sys.gettrace(), monitoring, tracemalloc.is_tracing(), probed]
        active.append(threading.active_count() - 1)
        trial.metric("disturbed", any(active))
        trial.metric("began", time.monotonic())
        time.sleep(0.02)
        trial.metric("ended", time.monotonic())
        with open("seen", "a") as seen:
            seen.write(str(int(any(active))))
    new = old
"""


@pytest.fixture(scope="module")
def original(new_project):
    project = new_project()
    project.declare("blocks = 3")
    project.refresh()
    return project.folder


@pytest.fixture
def measured(project, original):
    shutil.copytree(original, project.folder, dirs_exist_ok=True)
    return project


def test_no_probe_or_profiler_is_active_during_a_timed_trial(project, monkeypatch):
    moments = []

    def spy_on(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a: moments.append(time.monotonic()) or original(*a)
        )

    for name in ("_busy_seconds", "_with_descendants"):
        spy_on(probes, name)
    spy_on(probes.MemorySampler, "sample")
    spy_on(nvml.GpuProbe, "throttling")
    project.code(WITNESS, 'passes = ["memory", "leak", "profile"]')
    project.refresh()
    timed = [sample["values"] for sample in project.record()["cases"][0]["timing"]]
    assert len(moments) > len(timed) == 12
    assert "1" in (project / "benchmarks/seen").read_text()  # The witness does see the passes.
    assert not any(trial["disturbed"] for trial in timed)
    assert not any(t["began"] <= moment <= t["ended"] for t in timed for moment in moments)


@pytest.mark.parametrize(
    ("conditions", "told"),
    [
        ({"other_load": [999], "seconds": [5]}, "Other programs kept"),
        ({"gpu_processes": 2}, "shared with 2 other processes"),
        ({"throttling": ["heat"]}, "throttled by heat"),
    ],
)
def test_what_the_probes_saw_is_a_caveat(measured, conditions, told):
    record = measured.record()
    record["cases"][0]["conditions"] = conditions
    measured.records()[0].write_text(json.dumps(record))
    assert any(told in each for each in measured.row()["caveats"])


def test_the_load_of_other_programs_is_told_from_ours(project, monkeypatch):
    monkeypatch.setattr(probes, "_busy_seconds", lambda: 3 * time.monotonic())
    monkeypatch.setattr(probes, "_our_seconds", time.monotonic)
    project.code("import time\ndef old(trial): time.sleep(0.1)\nnew = old", "blocks = 2")
    project.refresh()
    assert project.cases()[0]["conditions"]["other_load"] == pytest.approx([2] * 2, abs=0.6)


def test_our_workers_cpu_time_is_never_taken_for_other_load(project):
    source = "import time\ndef old(t):\n    while time.process_time() < 0.5: pass\nnew = old"
    project.code(source, "blocks = 1")
    before = probes._our_seconds()
    project.refresh()
    assert probes._our_seconds() - before > 4 * 0.5  # Two workers rehearse, and two are timed.


def test_a_region_too_short_for_the_clock(project):
    project.declare("blocks = 1", old=costing(1e-6), new=costing(1e-6))
    assert any("too short for the clock" in each for each in project.measured()["caveats"])


def test_drift_across_blocks(project):
    source = """
        import os
        from clock import spend
        def old(trial):
            with open("pile", "a") as pile:
                pile.write("x")
            spend(10 + os.path.getsize("pile"))
        new = old
    """
    project.code(source, "blocks = 6")
    assert any("drifted by +" in each for each in project.measured()["caveats"])
    (project / "benchmarks/pile").unlink()
    project.declare("blocks = 6", new="bench:new")
    (drift,) = (each for each in project.measured()["caveats"] if "drifted by +" in each)
    assert "Pairing" not in drift  # With one variant, nothing cancels it.


def test_a_difference_spent_in_the_kernel(measured):
    assert "in the operating system" not in str(measured.row()["caveats"])
    record = measured.record()
    for sample in record["cases"][0]["timing"]:
        sample["values"]["system_time"] = 0.8 * sample["values"]["time"]
    measured.records()[0].write_text(json.dumps(record))
    assert "is time in the operating system" in str(measured.row()["caveats"])


def test_differing_notes_are_flagged(project):
    project.code("def old(t): t.note(amp=False)\ndef new(t): t.note(amp=True)", "blocks = 1")
    assert any("amp True against False" in each for each in project.measured()["caveats"])
