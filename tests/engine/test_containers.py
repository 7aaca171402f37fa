"""A container's limits count, and a reading that its system cannot give is skipped."""

import itertools
import json
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from sphinx_benchparity.declaration import loading
from sphinx_benchparity.engine.events import LineListener
from sphinx_benchparity.engine.host import hardware, limits, probes, readings
from sphinx_benchparity.engine.passes import peaks_and_leaks
from sphinx_benchparity.project import examining
from sphinx_benchparity.results import planted
from sphinx_benchparity.runner.launching import launch_for
from sphinx_benchparity.worker.meters import children, stopwatch
from sphinx_benchparity.worker.trial import cores

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux's"),
    pytest.mark.usefixtures("two_blocks"),
]
ALL = ("cpu_time", "resident_memory", "page_faults", "other_load")
V1, V2 = "4:memory:/pod/box\n3:cpu,cpuacct:/pod/box\n2:cpuset:/other\n", "0::/pod/box\n"


@pytest.fixture
def sandbox(monkeypatch):
    monkeypatch.setattr(readings, "unreadable", lambda: ALL)


@pytest.fixture
def container(monkeypatch, tmp_path):
    """Gives a function that puts us into control groups, on a machine with 128 cores."""

    def enter(memberships, files):
        for name, text in {"memberships": memberships, **files}.items():
            (path := tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        monkeypatch.setattr(limits, "_GROUPS", tmp_path / "groups")
        monkeypatch.setattr(limits, "_MEMBERSHIPS", tmp_path / "groups/memberships")
        monkeypatch.setattr(cores, "allowed", lambda: 128)

    return enter


def quota_v1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": "50000\n"}


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        (V2, {}, 128),
        (V2, {"pod/box/cpu.max": "max 100000\n", "other/cpu.max": "100000 100000\n"}, 128),
        (V2, {"pod/box/cpu.max": "800000 100000\n", "pod/cpu.max": "250000 100000\n"}, 3),
        (V2, {"cpu.max": "10000 100000\n"}, 1),
        (V2, {"cpu.max": "20000000 100000\n"}, 128),
        (V1, quota_v1("pod/box", "-1\n") | quota_v1("other", "50000\n"), 128),
        (V1, quota_v1("pod/box", "-1\n") | quota_v1("pod", "200000\n"), 4),
        ("", quota_v1(".", "100000\n"), 2),
    ],
)
def test_the_tightest_quota_limits_the_cores(container, memberships, files, expected):
    container(memberships, files)
    assert hardware.hardware().cores == expected


def test_ranks_share_the_quota(container, project, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    container(V2, {"cpu.max": "600000 100000\n"})
    project.declare("ranks = 2")
    job = loading.load(project / "benchmarks/benchparity.toml").benchmarks["job"]
    launch, _ = launch_for(job, job.baseline, {}, project / "benchmarks", None)
    assert launch.environment["OMP_NUM_THREADS"] == "3"


def test_load_on_the_hosts_other_cores_counts_by_our_share(container, monkeypatch):
    container(V2, {"cpu.max": "400000 100000\n"})
    monkeypatch.setattr(probes, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    monkeypatch.setattr(probes, "_busy_seconds", itertools.count(0, 16).__next__)
    monkeypatch.setattr(probes, "_our_seconds", float)
    assert probes.LoadProbe().read() == (1, 0.5)


@pytest.mark.parametrize(
    ("memberships", "name"), [(V1, "memory/pod/memory.limit_in_bytes"), (V2, "pod/memory.max")]
)
def test_a_memory_limit_bounds_the_room_for_launchers(container, memberships, name):
    container(memberships, {name: "4000\n", "pod/box/memory.max": "max\n"})
    assert limits.room_for_launchers() == 1000


@pytest.mark.parametrize(
    ("name", "label"), [("unknown", "genuineintel-model-143"), ("Xeon(R)  8480+", "xeon-8480")]
)
def test_unknown_is_no_name_for_a_cpu(monkeypatch, tmp_path, name, label):
    listing = f"vendor_id\t: GenuineIntel\nmodel\t\t: 143\nmodel name\t: {name}\nflags\t:\n\n"
    (tmp_path / "cpuinfo").write_text(listing + listing.replace(name, "Another"))
    monkeypatch.setattr(hardware, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.delenv("BENCHPARITY_MACHINE")
    assert hardware.label(None, hardware.hardware()).endswith(label)


@pytest.mark.parametrize(
    ("lacking", "owner", "name", "fake"),
    [
        ("cpu_time", time, "process_time", lambda: 0.25),
        ("cpu_time", time, "process_time", itertools.count(0, 0.01).__next__),
        ("resident_memory", psutil.Process, "memory_info", lambda _: SimpleNamespace(shared=0)),
        ("page_faults", stopwatch, "page_faults", int),
        ("other_load", psutil, "cpu_times", lambda: (0.0,) * 10),
    ],
)
def test_each_lack_is_found_by_trying(monkeypatch, lacking, owner, name, fake):
    monkeypatch.setattr(children, "has_coarse_clock", children.has_coarse_clock.__wrapped__)
    assert readings.unreadable.__wrapped__() == ()
    monkeypatch.setattr(owner, name, fake)
    assert readings.unreadable.__wrapped__() == (lacking,)


def test_what_cannot_be_read_is_skipped_and_passes_no_budget(project, sandbox):
    budget = 'budget = { host_memory = "50%", "user_time/epoch" = "50%" }'
    project.declare(f'blocks = 1\npasses = ["memory", "leak"]\n{budget}')
    project.refresh()
    (case,) = project.cases()
    assert {name for sample in case["timing"] for name in sample["values"]} == {"time"}
    assert "memory" not in case
    assert "other_load" not in case["conditions"]
    reasons = {
        "user_time/epoch": "too coarsely",
        "host_memory": "only mapped",
        "host_footprint": "only mapped",
    }
    for row in project.rows("--metrics", ",".join(reasons), variant="new"):
        assert (row["state"], row["verdict"]) == ("skipped", None)
        assert reasons.pop(row["metric"]) in row["reason"]
    assert not reasons
    assert project.row("host_leak")["state"] == "fresh"
    checked = project.run("check", "--strict")
    assert checked.status == 1
    assert "2 problems" in checked.out


def test_a_gpus_peaks_are_kept_without_the_hosts(project, sandbox, monkeypatch):
    monkeypatch.setattr(peaks_and_leaks, "can_read_peaks", bool)  # As with a GPU.
    project.declare('passes = ["memory"]\nblocks = 1')
    project.refresh()
    assert [sample["values"] for sample in project.cases()[0]["memory"]] == [{}] * 4


def test_compare_says_that_memory_was_not_checked(project, sandbox):
    project.declare('passes = ["memory"]', only="work:run")
    project.commit()
    project.edit("benchmarks/work.py", "epoch=2", "epoch=1 + 1")
    finished = project.run("compare", "HEAD")
    assert finished.status == 0, finished.err
    assert "not fully checked" in finished.out.lower()
    assert "only mapped" in finished.out


def test_no_worker_is_a_fork_where_its_faults_cannot_be_seen(project, sandbox):
    source = """
        import os
        importer = os.getpid()
        def old(trial): trial.metric("forked", importer != os.getpid())
        new = old
    """
    project.code(source)
    assert project.measured("forked")["median"] == 0
    assert project.row("first_call")["state"] == "fresh"


def test_the_doctor_says_what_cannot_be_read(project, sandbox, monkeypatch):
    monkeypatch.setattr(examining, "_LIBRARIES", {"python": "Python"})
    monkeypatch.setattr(examining, "_FOR_TIMES", {"blocks": 1, "rounds": 1, "passes": []})
    monkeypatch.setitem(planted.MEMORY, "more", planted.MEMORY["base"])
    examination = examining.examine("cpu", LineListener(print))
    monkeypatch.setattr(examining, "examine", lambda *_: examination)
    found = json.loads(project.run("doctor", "--format", "json").out)
    assert "only mapped" in found["not_measured"]["host_footprint"]
    assert [check["name"] for check in found["checks"]][-2:] == ["a short call", "a leak"]
    told = project.run("doctor").out
    assert "Not measured here: user_time and system_time" in told
    assert "Other load" not in told
