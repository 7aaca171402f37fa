"""Checkout inputs make a record stale everywhere. Machine inputs make a refresh measure again."""

import importlib
import json
import shutil
import subprocess
import sys

import pytest

from workspace import Workspace

QUICK = "blocks = 1\nrounds = 1"


def measure(project, source, keys=QUICK):
    project.code(f"{source}\nnew = old", keys)
    project.commit()
    project.refresh()


def clone_of(project):
    """A clean one, which must agree."""
    project.git("add", "--all")
    project.git("commit", "--quiet", "--allow-empty", "--message", "Change")
    clone = Workspace(project.folder.with_name("clone"))
    shutil.rmtree(clone.folder)
    project.git("clone", "--quiet", ".", str(clone.folder))
    return clone


def states(project):
    return project.row()["state"], clone_of(project).row()["state"]


def refresh_would(project):
    return project.run("cache", "status").err.partition("again on box: ")[2].strip()


def test_files_that_are_read_count_and_those_that_are_written_do_not(project):
    for name in ("config.json", "data/table.csv", "data/unread.csv", "benchmarks/log"):
        project.write(name, "1")
    source = """if True:
        import numpy, pathlib
        open("../config.json").read()
        def old(trial):
            numpy.loadtxt("../data/table.csv")
            for path in map(pathlib.Path, ["log", "new"]):
                path.write_text(str(trial.seed))
                path.read_text()
    """.rstrip()
    measure(project, source)
    assert sorted(project.record()["inputs"]["sources"]) == [
        "../config.json",
        "../data/table.csv",
        "bench.py",
    ]
    project.write("data/table.csv", "2")
    assert "data/table.csv changed" in project.row()["reason"]


def test_nothing_watches_a_timed_trial_open_files(project):
    measure(
        project, "import io\ndef old(t): t.note(plain=type(open) is type(io.open) is type(len))"
    )
    assert project.record()["cases"][0]["runs"]["new"]["notes"] == {"plain": "True"}


def test_a_module_that_shadows_another_or_was_looked_for_makes_it_stale(project):
    project.write("benchmarks/own/__init__.py", "")
    source = """if True:
        import colorsys, contextlib
        with contextlib.suppress(ImportError): import speedups
        with contextlib.suppress(ImportError): from own import fast
        def old(trial): pass
    """.rstrip()
    measure(project, source)
    project.write("benchmarks/unrelated.py", "")
    for file in ("colorsys.py", "speedups/__init__.py", "own/fast.py"):
        assert project.row()["state"] == "fresh"
        added = project.write(f"benchmarks/{file}", "")
        assert f"{file} appeared" in project.row()["reason"]
        added.unlink()


def test_an_optional_library_that_is_installed_later_is_measured_again(
    project, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(project.write("../site-packages/other.py", "").parent)
    measure(project, "try: import speedups\nexcept ImportError: pass\ndef old(trial): pass")
    project.write("../site-packages/speedups.py", "")
    importlib.invalidate_caches()
    assert refresh_would(project) == "speedups is now installed."


def test_a_git_ignored_file_counts_on_this_machine_alone(project):
    project.write(".gitignore", "_version.py\n*.bin\n__pycache__")
    project.write("benchmarks/_version.py", "V = 1")
    project.write("benchmarks/weights.bin", "1")
    measure(project, "import _version\ndef old(trial): open('weights.bin').close()")
    assert refresh_would(project) == ""
    project.write("benchmarks/_version.py", "V = 2")
    assert states(project) == ("fresh", "fresh")
    assert refresh_would(project) == "_version.py changed."
    project.write("benchmarks/weights.bin", "2")
    assert states(project) == ("stale", "fresh")
    assert "Measuring" in project.refresh()
    assert "is fresh" in project.refresh()


@pytest.mark.parametrize("by", ["PYTHONPATH", "sys.path"])
def test_a_library_outside_the_project_counts_on_this_machine(project, tmp_path, monkeypatch, by):
    library = project.write("../lib/mylib/__init__.py", "__version__ = '2.6.2'\nPAUSE = 1")
    if by == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
        monkeypatch.syspath_prepend(tmp_path / "lib")
    first = "import sys; sys.path.append('../../lib')" if by == "sys.path" else ""
    measure(project, f"{first}\nimport mylib\ndef old(trial): pass")
    assert "is fresh" in project.refresh()
    assert str(tmp_path) not in json.dumps(project.record())
    library.write_text("PAUSE = 2")
    assert "__init__.py changed" in project.refresh()


def test_the_page_names_the_version_of_the_copy_that_ran(project, tmp_path, monkeypatch):
    about = "../site-packages/my_lib-2.6.6.dist-info"
    project.write(f"{about}/METADATA", "Metadata-Version: 2.1\nName: my-lib\nVersion: 2.6.6\n")
    project.write(f"{about}/RECORD", "mylib/__init__.py,,\n")
    project.write("benchmarks/mylib/__init__.py", "__version__ = '2.6.2'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    measure(project, "import mylib\ndef old(trial): pass", f'{QUICK}\npackages = ["my-lib"]')
    assert "my-lib 2.6.2" in project.run("show").out
    assert "is fresh" in project.refresh()


@pytest.mark.parametrize("installed", [False, True])
def test_a_generated_copy_is_followed_to_its_tracked_original(project, monkeypatch, installed):
    target = project.folder.with_name("site-packages")

    def generate():
        for name in ("__init__.py", "loop.py"):
            text = (project / "src/suite/core" / name).read_text()
            project.write(f"src/core_suite/{name}", text.replace("suite.core", "core_suite"))
        if installed:
            pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index"]
            subprocess.run([*pip, "--upgrade", "--target", target, project.folder], check=True)

    project.write(
        "pyproject.toml",
        """
        build-system = { requires = [], build-backend = "hatchling.build" }
        project = { name = "core_suite", version = "1" }
        tool.hatch.build.ignore-vcs = true
        """,
    )
    project.write(".gitignore", "core_suite/\n__pycache__")
    project.write("src/suite/core/__init__.py", "from suite.core.loop import fit")
    project.write("src/suite/core/loop.py", "def fit(model, data, steps=1): return steps")
    project.write("README.md", "One")
    generate()
    monkeypatch.setenv("PYTHONPATH", str(target if installed else project / "src"))
    measure(project, "import core_suite\ndef old(trial): core_suite.fit(0, 0)")
    project.write("README.md", "Two")
    assert states(project) == ("fresh", "fresh")
    project.edit("src/suite/core/loop.py", "=1", "=2")
    assert states(project) == ("stale", "stale")
    assert "is a generated copy of ../src/suite/core/loop.py" in project.refresh(status=1)
    generate()
    project.refresh()
    assert states(project) == ("fresh", "fresh")


def test_a_formatter_makes_nothing_stale(project):
    source = """if True:
        def old( trial ):
            'Doc.'
            x = {'a':0XFF, 'b' : (1.), 'c': f'{trial.seed+1}' 'z',}; y = u'w'
            if (x): return (x ["a"] ,y)
    """.rstrip()
    measure(project, source)
    before = (project / "benchmarks/bench.py").read_text()
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", project.folder], check=True)
    assert (project / "benchmarks/bench.py").read_text() != before
    assert project.row()["state"] == "fresh"
    project.edit("benchmarks/bench.py", "1.0", "1")
    assert project.row()["state"] == "stale"


def test_a_benchmark_that_git_ignores_whole_still_goes_stale(project):
    project.write(".gitignore", "benchmarks/")
    measure(project, "def old(trial): pass")
    project.write("benchmarks/bench.py", "old = new = print")
    assert "bench.py changed" in project.row()["reason"]


def test_a_package_a_file_that_was_missing_and_source_read_as_data_count(project):
    project.write("benchmarks/sample.py", "x = 1")
    source = "import configparser\nconfigparser.ConfigParser().read('my settings.ini')\n"
    measure(project, source + "def old(trial): return open('sample.py').read()")
    changes = {"bench/__init__.py": "appeared", "my settings.ini": "appeared"}
    for file, change in (changes | {"sample.py": "changed"}).items():
        assert project.row()["state"] == "fresh"
        written = project.write(f"benchmarks/{file}", "x = 1  # One.")
        assert f"{file} {change}" in project.row()["reason"]
        written.unlink()
