"""What a refresh on Slurm says when there is nothing to send, or no answer. Slurm is faked."""

import subprocess
from types import SimpleNamespace
from unittest import mock

import pytest

from sphinx_benchparity.runner import slurm


@pytest.fixture
def refresh(project, monkeypatch):
    monkeypatch.setattr(slurm, "check_available", lambda: None)
    monkeypatch.setattr(slurm, "_POLL_INTERVAL", 0)

    def run(status):
        project.edit("benchmarks/benchparity.toml", "[defaults]", "[slurm.a100]\n[defaults]")
        return project.refresh("--slurm", status=status)

    return run


def test_an_imported_benchmark_is_not_sent(project, refresh):
    project.write("benchmarks/t.csv", "old,new\n1,2")
    project.declare(old='{ file = "t.csv" }', new='{ file = "t.csv" }')
    assert "'job' is read from files, so there is nothing to measure" in refresh(status=0)


def test_a_failing_squeue_is_reported_once_and_asked_again(project, refresh, monkeypatch):
    failure = subprocess.CalledProcessError(1, "squeue", stderr="Socket timed out")
    monkeypatch.setattr(slurm, "_queue", mock.Mock(side_effect=[failure, failure, {}]))
    monkeypatch.setattr(slurm, "_submit", lambda *_: SimpleNamespace(job_id="7"))
    monkeypatch.setattr(slurm, "_ended", lambda task, *_: slurm.EndedTask(task, "it ended"))
    project.declare()
    printed = refresh(status=1)
    assert printed.count("squeue failed. Retrying until you press Ctrl-C: Socket timed") == 1
    assert "it ended" in printed


@pytest.mark.parametrize(
    ("options", "memory"), [("", "--mem=0"), ('options.mem = "8G"', "--mem=8G")]
)
def test_the_declared_partition_wins_and_the_job_gets_memory(project, monkeypatch, options, memory):
    sbatch = project.write(
        "bin/sbatch",
        '#!/bin/sh\necho "$SBATCH_PARTITION$SBATCH_ACCOUNT" | cat - "$1" > sent\nexit 1',
    )
    sbatch.chmod(0o755)
    for name in ("srun", "squeue", "scancel"):
        sbatch.with_name(name).symlink_to(sbatch)
    monkeypatch.setenv("PATH", str(sbatch.parent), prepend=":")
    monkeypatch.setenv("SBATCH_PARTITION", "other")
    monkeypatch.setenv("SBATCH_ACCOUNT", "mine")
    project.declare()
    project.edit(
        "benchmarks/benchparity.toml", "[defaults]", f"[slurm.a100]\n{options}\n[defaults]"
    )
    assert "Slurm refused" in project.refresh("--slurm", status=1)
    variables, *script = (project / "sent").read_text().splitlines()
    assert variables == "mine"
    assert {"#SBATCH --partition=a100", f"#SBATCH {memory}"} <= set(script)
