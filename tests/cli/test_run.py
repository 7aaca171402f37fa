"""`benchparity run`, for writing a benchmark."""

import subprocess

import pytest

from sphinx_benchparity.cli import running
from workspace import Finished

JOB = """
    import warnings
    from clock import spend
    def old(trial):
        print("size", trial.params["n"])
        spend(2)
        trial.count(step=3)
        return {"loss": 1.0}
    def new(trial):
        warnings.warn("careful")
        secret = 6 * 7
        return {"loss": 1.0 / trial.params["n"]}
"""


def run(project, *arguments, typed=""):
    project.code(JOB, "sweep.n = [1, 2, 0]")
    if typed:
        process = project.start("run", "job", *arguments, stdin=subprocess.PIPE)
        out, err = process.communicate(typed, timeout=120)
        finished = Finished(process.returncode, out, err)
    else:
        finished = project.run("run", "job", *arguments)
    assert project.records() == []
    return finished.status, " ".join(finished.out.split()), finished.err


def test_it_shows_prints_warnings_and_matching_outputs(project):
    status, out, err = run(project)
    assert status == 0
    assert "job, n=1" in out
    assert "old 2.00 s step=3 baseline" in out
    assert "match (loss)" in out
    assert err.count("--- old prints:\nsize 1\n") == 1
    assert "UserWarning: careful" in err


def test_it_fails_on_different_outputs_in_the_case_that_is_named(project):
    status, out, _ = run(project, "--case", "n=2")
    assert status == 1
    assert "differ: loss is 0.5, and the baseline's is 1.0." in out


def test_it_runs_only_the_variant_that_is_named(project):
    status, out, err = run(project, "--case", "n=0", "--variant", "old")
    assert (status, "new" in out, "careful" in err) == (0, False, False)


def test_pdb_opens_where_a_variant_raised(project):
    status, out, err = run(project, "--case", "n=0", "--pdb", typed="p secret + 1\nq\n")
    assert status == 1
    assert "(Pdb) 43" in err
    assert "failed: raised ZeroDivisionError" in out


@pytest.mark.parametrize("has_prompts", [False, True])
def test_a_secret_that_arrives_in_two_pieces_is_masked(has_prompts, capsys):
    log = running._Log(has_prompts)
    for piece in ("curl --token abcd", "1234efgh\n(Pdb) "):
        log.echo("new", piece)
    assert capsys.readouterr().err.endswith("curl --token ***\n" + "(Pdb) " * has_prompts)
