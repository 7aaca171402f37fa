"""Against a real Slurm: `make test-slurm`."""

import json
import os
import signal
import subprocess
import sys

import pytest

from workspace import text_of, wait_for

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("ONE_NODE_SLURM" not in os.environ, reason="run `make test-slurm`"),
]


def with_partitions(project, text):
    path = project / "benchmarks/benchparity.toml"
    path.write_text(path.read_text() + text)


def test_each_machines_record_arrives_and_renders(project):
    project.declare('machines = ["fast", "other"]')
    with_partitions(project, '[slurm.fast]\n[slurm.other]\npartition = "slow"')
    assert project.refresh("--slurm").count("Sent 'job'") == 2
    assert [path.parent.name for path in project.records()] == ["fast", "other"]
    assert "'job' is fresh" in project.refresh("--slurm")
    project.page()
    assert "On other, new takes 25.0% longer" in text_of(project.built())


def test_what_finished_is_kept_when_a_job_fails_or_is_refused(project):
    project.declare()
    project.declare(name="broken", add=True, old="work:run", new="work:absent")
    with_partitions(project, "[slurm.fast]\n[slurm.nowhere]")
    printed = project.refresh("--slurm", status=1)
    assert "has no function 'absent'" in printed
    assert "Slurm refused the job for nowhere" in printed
    assert project.row(benchmark="job")["state"] == "fresh"


def test_ctrl_c_cancels_the_jobs(project):
    project.code("import time\ndef old(trial): open('began', 'w'); time.sleep(600)\nnew = old")
    with_partitions(project, "[slurm.fast]\n[slurm.slow]")
    process = project.start("cache", "refresh", "--slurm")
    wait_for((project / "benchmarks/began").exists)
    process.send_signal(signal.SIGINT)
    assert "Cancelled Slurm jobs" in process.communicate()[1]
    wait_for(lambda: not subprocess.check_output(["squeue", "--noheader"]), seconds=120)


def test_a_moved_revision_is_measured_again_whatever_squeue_is_told_to_hide(project, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "slow")
    project.write("benchmarks/job.py", "def run(trial): pass")
    project.declare(old='{ call = "job:run", revision = "HEAD" }', new="job:run")
    with_partitions(project, f"[slurm.fast]\npython = {json.dumps(sys.executable)}")
    for _ in range(2):
        project.commit()
        assert "Sent 'job'" in project.refresh("--slurm")
    assert "'job' is fresh" in project.refresh("--slurm")
