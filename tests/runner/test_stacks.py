"""Variants in other interpreters, revisions and programs."""

import json
import os
import sys
import venv

import pytest

from workspace import Workspace, processes_in, text_of


@pytest.fixture(autouse=True)
def _one_block(monkeypatch):
    monkeypatch.setattr(Workspace, "blocks", 1)


def environment_with(folder, version):
    """One without this package, and with a `numpy` that is only its version."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "numpy.py").write_text(f"import random\ncost = {version[0]}")
    (about := packages / f"numpy-{version}.dist-info").mkdir()
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: numpy\nVersion: {version}\n")
    (about / "RECORD").write_text("numpy.py,,\n")


def test_two_environments_are_compared_and_the_page_names_both(project):
    environment_with(project / "one", "1.26.4")
    environment_with(project / "two", "2.1.0")
    project.write("benchmarks/b.py", "import numpy, clock\ndef run(t): clock.spend(numpy.cost)")
    source = '{{ call = "b:run", python = "../{}/bin/python" }}'
    project.declare(old=source.format("one"), new=source.format("two"))
    assert project.measured()["ratio"] == pytest.approx(2)
    assert "is fresh" in project.refresh()
    project.page()
    assert "numpy 1.26.4 (old) and 2.1.0 (new)" in text_of(project.built())


@pytest.mark.skipif("OLDEST_PYTHON" not in os.environ, reason="set OLDEST_PYTHON to a Python 3.9")
def test_workers_run_on_the_oldest_python(project):
    old = f'{{ call = "work:run", python = {json.dumps(os.environ["OLDEST_PYTHON"])} }}'
    project.declare('passes = ["memory", "leak", "profile"]', old=old, new="work:run")
    assert project.measured()["outputs"] == "match"
    assert project.record()["stacks"]["old"]["python"].startswith("3.9")


def test_a_missing_interpreter_is_explained(project):
    project.declare(old="work:run", new='{ call = "work:run", python = "absent/python" }')
    assert "cannot start the interpreter" in project.refresh(status=1)


def test_env_sets_variables_and_shows_them(project):
    project.write(
        "benchmarks/b.py", "import os, clock\ndef f(t): clock.spend(int(os.getenv('N', 1)))"
    )
    project.declare(old="b:f", new='{ call = "b:f", env = { N = "3" } }')
    assert project.measured()["ratio"] == pytest.approx(3)
    assert "new has N=3" in project.run("show").out


def test_a_revision_gives_before_and_after(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project / "src"))
    project.write("src/lib.py", "COST = 1")
    project.write("benchmarks/b.py", "import lib, clock\ndef run(t): clock.spend(lib.COST)")
    project.declare(old='{ call = "b:run", revision = "HEAD" }', new="b:run")
    project.commit()
    project.write("src/lib.py", "COST = 2")
    assert project.measured()["ratio"] == pytest.approx(2)
    assert project.git("diff", "--name-only") == "src/lib.py"
    assert f"old has commit {project.git('rev-parse', 'HEAD')[:8]}" in project.run("show").out
    project.commit()
    assert "the revision HEAD is no longer" in project.refresh()
    assert project.row()["ratio"] == pytest.approx(1)


def test_an_unknown_revision_fails(project):
    project.declare(old='{ call = "work:run", revision = "v9" }', new="work:run")
    project.commit()
    assert "which git cannot find" in project.refresh(status=1)


@pytest.mark.skipif(sys.platform != "linux", reason="exact only on Linux")
def test_a_command_is_measured_with_its_whole_tree(project):
    script = """
        import os, sys, time
        if os.fork():
            os.wait()
        else:
            held = b"x" * (int(sys.argv[1]) * 2**20)
            while time.process_time() < int(sys.argv[1]) / 500:
                pass
    """
    project.write("benchmarks/script.py", script)
    source = '{{ command = ["{{python}}", "script.py", "{{size}}"], params = {{ size = {} }} }}'
    keys = 'blocks = 2\nrounds = 1\npasses = ["memory"]'
    project.declare(keys, old=source.format(50), new=source.format(150))
    assert project.measured("host_memory")["difference"] == pytest.approx(100 * 2**20, rel=0.1)
    assert project.row("user_time")["median"] + project.row("system_time")["median"] > 0.29
    assert project.row()["median"] > 0.29
    project.edit("benchmarks/script.py", "500", "400")
    assert "script.py changed" in project.row()["reason"]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (["sh", "-c", "sleep 600 & echo broken >&2; exit 3"], "exited with status 3\n    broken"),
        (["no-such-program"], "cannot start 'no-such-program'"),
    ],
)
def test_a_failing_command(project, command, told):
    project.declare(old='{ command = ["true"] }', new=f"{{ command = {json.dumps(command)} }}")
    assert told in project.refresh(status=1)
    assert processes_in(project / "benchmarks") == []


@pytest.mark.parametrize("folder", ["benchmarks", "src"])
def test_a_revision_never_runs_a_renamed_module_from_the_working_tree(project, monkeypatch, folder):
    monkeypatch.setenv("PYTHONPATH", str(project / "src"))
    project.write("benchmarks/b.py", "def run(trial): import renamed")
    project.commit()
    project.write(f"{folder}/renamed.py", "def run(trial): pass")
    call = "renamed:run" if folder == "benchmarks" else "b:run"
    project.declare(old=f'{{ call = "{call}", revision = "HEAD" }}', new=call)
    told = project.refresh(status=1)
    assert "'old' would not measure its revision" in told or "No module named 'renamed'" in told
    assert project.row()["ratio"] is None


def test_an_environment_around_the_project_hides_none_of_its_files(project):
    project.write("pyvenv.cfg", "")
    project.write("benchmarks/in.txt", "1")
    project.declare(old='{ command = ["cat", "in.txt"] }')
    project.refresh()
    assert list(project.record()["inputs"]["sources"]) == ["in.txt"]


def test_a_revision_finds_shared_data_from_its_own_file(project):
    source = """
        from pathlib import Path
        here = Path(__file__).resolve()
        places = [here.with_name("a.bin"), here.parents[1] / "data/b", here.parents[2] / "c"]
        def run(trial): return [path.read_text() for path in places]
    """
    project.write("benchmarks/b.py", source)
    project.declare(old='{ call = "b:run", revision = "HEAD" }', new="b:run")
    project.commit()
    for name in ("benchmarks/a.bin", "data/b", "../c"):
        project.write(name, name)
    assert 'Add share = ["a.bin"] under [compare]' in project.refresh(status=1)
    share = '[compare]\nshare = ["a.bin", "../data/", "../../c"]\n[defaults]'
    project.edit("benchmarks/benchparity.toml", "[defaults]", share)
    assert project.measured()["outputs"] == "match"
    assert (project / "data/b").exists()


def test_packages_takes_a_modules_name_or_its_distributions(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    module = project.write("../site-packages/spark.py", "")
    about = "../site-packages/py_spark-3.1.dist-info"
    project.write(f"{about}/METADATA", "Metadata-Version: 2.1\nName: py-spark\nVersion: 3.1\n")
    project.write(f"{about}/RECORD", "spark.py,,\n")
    source = "import spark\ndef old(trial): pass\nnew = old"
    project.code(source)
    project.refresh()
    for name in ("spark", "Py_Spark"):
        project.code(source, f'packages = ["{name}"]')
        assert ", py-spark 3.1\n" in project.run("show").out
    module.unlink()
    project.code(f"{source}\nchanged = True")
    project.page()
    assert "it needs spark, which is not installed here" in project.build(mode="auto").out
    assert len(project.records()) == 1


def test_prepare_runs_before_each_trial_of_a_command_and_is_not_timed(project):
    keys = 'command = ["mkdir", "{name}"], prepare = ["sh", "-c", "sleep 1; rm -rf {name}"]'
    project.declare(
        'blocks = 1\nwarmups = 0\nparams.name = "out"',
        old='{ command = ["true"] }',
        new=f"{{ {keys} }}",
    )
    row = project.measured()
    assert (row["state"], row["n"]) == ("fresh", 2)
    assert row["median"] < 1


def test_a_failing_prepare_is_named_with_what_it_printed(project):
    keys = 'command = ["true"], prepare = ["sh", "-c", "echo no rule; exit 3"]'
    project.declare(old='{ command = ["true"] }', new=f"{{ {keys} }}")
    told = project.refresh(status=1)
    assert "has a prepare command that exited with status 3" in told
    assert "no rule" in told
