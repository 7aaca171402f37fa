"""A record is stale when, and only when, it no longer describes the checkout."""

import json
import os
import py_compile
import shutil
import subprocess
import sys

import pytest

from sphinx_benchparity.declaration.keys import Benchmark
from sphinx_benchparity.freshness.checkout import is_ignored
from workspace import Workspace

DECLARATION = "benchmarks/benchparity.toml"


@pytest.fixture(autouse=True)
def _one_block(monkeypatch):
    monkeypatch.setattr(Workspace, "blocks", 1)


@pytest.fixture(scope="module")
def spare(tmp_path_factory):
    return tmp_path_factory.mktemp("spare") / "project"


@pytest.fixture
def measured(project, spare):
    """The first test that needs it measures, and later ones get a copy."""
    if spare.exists():
        shutil.copytree(spare, project.folder, dirs_exist_ok=True)
        return project
    project.write("benchmarks/first.py", "import second")
    project.write("benchmarks/second.py", 'def f():\n    """Doc."""\n    return 1  # One.\n')
    project.write("benchmarks/late.py", "X = 1")
    project.write("benchmarks/unused.py", "X = 1")
    project.write("benchmarks/data/a.txt", "1\n")
    source = "import first\ndef old(trial): pass\ndef new(trial):\n    import late\n"
    keys = 'title = "Job"\nwatch = ["data/*"]\nbudget = { time = "1 s" }\nseed = 1\nblocks = 2'
    project.code(source, keys)
    project.refresh()
    shutil.copytree(project.folder, spare)
    return project


def status(project):
    finished = project.run("cache", "status", "job")
    assert finished.status == ("fresh" not in finished.out)
    return finished.out


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        ("benchmarks/bench.py", "pass", "return 1", "bench.py changed"),
        ("benchmarks/second.py", "return 1", "return 2", "second.py changed"),
        ("benchmarks/late.py", "1", "2", "late.py changed"),
        ("benchmarks/data/a.txt", "1", "2", "data/a.txt changed"),
        (DECLARATION, "seed = 1", "seed = 2", "declaration's seed changed"),
        (DECLARATION, '"bench:new"', '"bench:old"', "variants.new changed"),
    ],
)
def test_a_change_that_matters_is_named(measured, file, old, new, told):
    measured.edit(file, old, new)
    assert "stale" in status(measured)
    assert told in status(measured)
    assert measured.run("check").status == 1


def test_changes_that_cannot_matter_cost_no_measurement(measured):
    measured.edit("benchmarks/second.py", "One.", "Uno.\n\n")
    measured.edit("benchmarks/second.py", '"""Doc."""', '"""Other\n    words."""')
    measured.edit("benchmarks/unused.py", "1", "2")
    measured.edit(DECLARATION, '"Job"', '"Other"')
    measured.edit(DECLARATION, '"1 s"', '"2 s"')
    measured.edit(DECLARATION, '"bench:new"', '{ call = "bench:new", label = "New" }')
    measured.declare(name="other", add=True)
    assert "'job' is fresh" in measured.refresh("job")


def test_files_that_appear_and_disappear(measured):
    measured.write("benchmarks/data/b.txt", "")
    (measured / "benchmarks/late.py").unlink()
    assert "data/b.txt appeared" in status(measured)
    assert "late.py disappeared" in status(measured)


def test_an_ignored_file_does_not_count(measured):
    measured.edit(DECLARATION, "seed = 1", 'seed = 1\nignore = ["late.py"]')
    measured.edit("benchmarks/late.py", "1", "2")
    assert "fresh" in status(measured)


def test_age_and_method_count(measured):
    record = measured.record() | {"created": "2020-01-01T00:00:00Z"}
    record["inputs"]["method"] = 0
    measured.records()[0].write_text(json.dumps(record))
    measured.edit(DECLARATION, "seed = 1", 'seed = 1\nmax_age = "90 days"')
    assert "older than max_age" in status(measured)
    assert "our method changed" in status(measured)


def test_judging_runs_no_user_code(measured):
    measured.write("benchmarks/bench.py", "open('ran', 'w')")
    measured.page(".. benchmark-parity:: job\n   :show: table, source")
    measured.run("check")
    assert "bench.py changed" in measured.build().err
    assert not list(measured.folder.rglob("ran"))


def test_a_shallow_crlf_clone_elsewhere_agrees_and_so_does_one_without_git(measured, tmp_path):
    measured.commit()
    clone = Workspace(tmp_path / "clone")
    shutil.rmtree(clone.folder)
    options = ["--quiet", "--depth=1", "--config", "core.autocrlf=true"]
    measured.git("clone", *options, measured.folder.as_uri(), str(clone.folder))
    assert b"\r\n" in (clone / "benchmarks/data/a.txt").read_bytes()
    assert "fresh" in status(clone)
    shutil.rmtree(clone / ".git")
    assert "fresh" in status(clone)


def test_switching_back_finds_the_old_record(measured):
    original = measured.row()["record"]
    measured.edit("benchmarks/late.py", "1", "2")
    assert measured.measured()["record"] != original
    measured.edit("benchmarks/late.py", "2", "1")
    assert "is fresh" in measured.refresh()
    assert measured.row()["record"] == original


def test_a_file_edited_while_it_is_measured_is_stale(project):
    project.write("benchmarks/helper.py", "X = 1")
    project.code("""
        import helper, pathlib
        def old(trial): pass
        def new(trial): pathlib.Path("helper.py").write_text("X = 2")
    """)
    project.refresh(status=1)
    assert "helper.py changed" in status(project)


@pytest.mark.parametrize("keys", ['watch = ["data"]', ""], ids=["watched", "opened"])
def test_a_file_that_was_edited_and_restored_while_it_was_measured_is_stale(project, keys):
    project.write("benchmarks/data", "1")
    source = """
        import os
        def old(trial): open("data").close()
        def new(trial): os.system("grep -q 2 data || echo 2 >> data")  # Once, as a person would.
    """
    project.code(source if not keys else source.replace('open("data").close()', "pass"), keys)
    project.refresh(status=1)
    project.write("benchmarks/data", "1")
    assert "data changed while being measured" in status(project)


def test_a_quick_edit_of_the_same_length_is_not_hidden_by_bytecode(project):
    path = project.write("benchmarks/cost.py", "COST = 1")
    project.code("import clock, cost\ndef old(t): clock.spend(cost.COST)\nnew = old")
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    path.write_text("COST = 2")
    os.utime(path, ns=times)
    assert project.measured()["median"] == 2


def test_a_library_installed_from_the_checkout_is_project_source(project, tmp_path, monkeypatch):
    backend = '[build-system]\nrequires = []\nbuild-backend = "hatchling.build"\n'
    project.write("pyproject.toml", backend + '[project]\nname = "mylib"\nversion = "1"')
    project.write("src/mylib/__init__.py", "X = 1")
    target = tmp_path / "site-packages"
    install = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index"]
    subprocess.run([*install, "--target", target, project.folder], check=True)
    monkeypatch.setenv("PYTHONPATH", str(target))
    project.code("import mylib\ndef old(trial): pass\nnew = old")
    project.refresh()
    project.edit("src/mylib/__init__.py", "1", "2")
    assert "src/mylib/__init__.py changed" in status(project)
    assert "would measure old code" in project.refresh(status=1)

    monkeypatch.setenv("PYTHONPATH", str(project / "src"), prepend=os.pathsep)  # As if editable.
    project.refresh()
    assert "mylib (from source)" in project.run("show").out


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda record: record["hardware"].update(cpu="Z80"), "the CPU changed from Z80"),
        (lambda record: record["hardware"].update(memory=1), "the amount of memory changed"),
        (lambda record: record["hardware"].update(driver="1.0"), "the driver changed"),
        (lambda record: record["stacks"]["new"].update(packages={"numpy": "0.1"}), "numpy changed"),
    ],
)
def test_the_measuring_machine_knows_more(measured, change, told):
    change(record := measured.record())
    measured.records()[0].write_text(json.dumps(record))
    finished = measured.run("cache", "status")
    assert finished.status == 0
    assert told in finished.err
    assert told in measured.refresh()
    assert len(measured.records()) == 2


def test_a_record_names_its_commit_and_says_if_it_was_dirty(measured):
    measured.commit()
    measured.refresh("--force")
    assert measured.record()["commit"] == measured.git("rev-parse", "HEAD")
    assert not measured.record()["dirty"]
    measured.edit("benchmarks/late.py", "1", "2")
    measured.refresh()
    assert "with uncommitted changes" in measured.run("show").out


def test_prune_keeps_the_newest_and_the_fresh(measured):
    for old, new in ("12", "23"):
        measured.edit("benchmarks/late.py", old, new)
        measured.refresh()
    measured.edit("benchmarks/late.py", "3", "1")
    fresh, old, newest = measured.records()
    assert old.name in measured.run("cache", "prune", "--dry-run").out
    assert old.exists()
    measured.run("cache", "prune")
    assert measured.records() == [fresh, newest]
    measured.run("cache", "prune", "--fresh")
    assert measured.records() == [newest]


@pytest.mark.parametrize(
    "body",
    ["runpy.run_path('helper.py')", "os.wait() if os.fork() else __import__('helper')"],
)
def test_code_that_is_run_by_path_or_in_a_forked_child_counts(project, body):
    project.write("benchmarks/helper.py", "X = 1")
    project.code(f"import os, runpy\ndef old(trial): pass\ndef new(trial): {body}")
    project.refresh()
    project.edit("benchmarks/helper.py", "1", "2")
    assert "helper.py changed" in status(project)


@pytest.mark.parametrize(
    ("pattern", "ignored"),
    [
        ("late.py", ["late.py"]),
        ("./lib", ["lib/a.py", "lib/deep/late.py"]),
        ("lib/*.py", ["lib/a.py", "lib/deep/late.py"]),
        ("**/late.py", ["late.py", "lib/deep/late.py"]),
        ("lib/**/a.py", ["lib/a.py"]),
        ("../src", ["../src/b.py"]),
    ],
)
def test_what_a_pattern_ignores(pattern, ignored):
    names = ["late.py", "lib/a.py", "lib/deep/late.py", "library.py", "../src/b.py"]
    benchmark = Benchmark("job", ignore=(pattern,))
    assert [name for name in names if is_ignored(name, benchmark)] == ignored
