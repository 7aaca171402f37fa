"""Inputs that only the measuring machine has, and inputs that are only asked about."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sphinx_benchparity.worker import paths
from workspace import Workspace, text_of


@pytest.fixture(autouse=True)
def _one_block(monkeypatch):
    monkeypatch.setattr(Workspace, "blocks", 1)


def measure(project, body, keys="", ignored=""):
    project.write(".gitignore", f"__pycache__\n{ignored}")
    top = "import ctypes, glob, os, sqlite3\nfrom pathlib import Path\nfrom clock import spend\n"
    project.write("benchmarks/bench.py", f"{top}def run(trial):\n    spend(1)\n    {body}\n")
    project.declare(keys, new="bench:run")
    project.commit()
    project.refresh()
    assert reason(project) == ""


def reason(project):
    row = project.row()
    assert (project.run("check").status == 0) == (row["state"] == "fresh")
    return row["reason"] or ""


@pytest.fixture
def far_away(tmp_path_factory):
    """A folder that is neither in the project nor beside it."""
    return tmp_path_factory.mktemp("alices-client")


def test_changed_data_is_stale_where_it_was_measured(project, far_away, monkeypatch):
    places = project / "corpus/ignored.txt", project / "../corpus/beside.txt", far_away / "far.txt"
    files = [project.write(place, "few") for place in places]
    measure(project, f"[open(name).read() for name in {[*map(str, files)]}]", ignored="corpus/")
    assert "alices" not in project.records()[0].read_text()
    assert "Measuring" not in project.refresh()
    for file in files:
        file.write_text("many more")
        assert f"{file.name} changed" in reason(project)
        with monkeypatch.context() as patch:
            patch.setenv("BENCHPARITY_MACHINE", "docs-host")
            assert reason(project) == ""
        file.unlink()
        assert reason(project) == ""
    for file in files:
        file.write_text("many more")
    project.page()
    project.built(mode="auto")
    assert len(project.records()) == 2
    for file in files:
        file.write_text("few")  # Other hosts show the newer record, so the older one is no answer.
    told = reason(project)
    assert all(name in told for name in ("ignored.txt", "beside.txt", "far.txt", ".txt changed"))


def test_a_listed_folder_outside_the_project_counts(project, far_away):
    project.write(far_away / "a.csv", "1")
    measure(project, f"[open(each).read() for each in glob.glob('{far_away}/*.csv')]")
    project.write(far_away / "b.csv", "2")
    assert "changed" in reason(project)


@pytest.mark.parametrize("ask", ["os.path.exists('{}/b.csv')", "os.listdir('{}')"])
def test_a_file_that_appears_outside_the_project_counts(project, far_away, ask):
    measure(project, ask.format(far_away))
    assert "Measuring" not in project.refresh()
    project.write(far_away / "b.csv", "2")
    assert "changed" in reason(project)


def test_an_output_outside_the_project_is_no_input(project, far_away):
    file = project.write(far_away / "out.bin", "old")
    remove = f"os.path.exists('{file}') and os.remove('{file}')"
    measure(project, f"{remove}; open('{file}', 'wb').write(os.urandom(8))")
    assert "machine" not in project.record()["inputs"]


def test_a_label_from_the_command_line_is_still_this_machine(project, far_away, monkeypatch):
    monkeypatch.delenv("BENCHPARITY_MACHINE")
    file = project.write(far_away / "words.txt", "few")
    project.write("benchmarks/bench.py", f"def run(trial): open('{file}').read()")
    project.declare(new="bench:run")
    project.refresh("--machine", "lab")
    file.write_text("many more")
    assert "…/words.txt changed" in reason(project)
    project.declare('ignore = ["…/words.txt"]', new="bench:run")
    assert reason(project) == ""


def test_compare_asks_to_share_an_ignored_file_whose_existence_is_checked(project):
    project.write("benchmarks/flag.bin", "")
    measure(project, "os.path.exists('flag.bin'), Path('old.bin').resolve()", ignored="*.bin")
    project.write("benchmarks/old.bin", "")
    project.edit("benchmarks/bench.py", "spend(1)", "spend(1.0)")
    assert 'Add share = ["flag.bin"]' in " ".join(project.run("compare", "HEAD").out.split())


def test_a_file_outside_that_a_command_is_given_counts(project, far_away):
    file = project.write(far_away / "words.txt", "few")
    project.declare(new=f'{{ command = ["wc", "{file}"] }}')
    project.refresh()
    assert list(project.record()["inputs"]["machine"])[-1].endswith("/words.txt")
    file.write_text("many more")
    assert "…/words.txt changed" in reason(project)


def test_caches_outputs_and_system_files_make_nothing_stale(project, far_away, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(far_away / "models"))
    names = ".cache/kernel.bin", "models/refs/main", "env/share/table.txt", ".netrc", "log.txt"
    files = [project.write(far_away / name, "old") for name in names]
    files.append(project.write(".hub/etag", "old"))
    project.write(far_away / "env/conda-meta/history", "")
    read = f"[open(each).read() for each in {[*map(str, files), '/etc/passwd']}]"
    measure(project, f"{read}; open('{far_away}/log.txt', 'a').write('x')", ignored=".hub")
    assert list(project.record()["inputs"]["machine"]) == ["../.hub/etag"]
    for file in files:
        file.write_text("new")
    assert reason(project) == ""


def test_a_variable_that_is_read_by_name_counts(project, monkeypatch):
    monkeypatch.setenv("QUICK", "a-plain-value")
    monkeypatch.setenv("SMALL", "a-plain-value")
    reads = "os.getenv('QUICK'), 'SMALL' in os.environ, os.environ.setdefault('LEVEL', '1')"
    measure(project, reads)
    project.page()
    assert "QUICK, SMALL were set" in text_of(project.built())
    assert "a-plain-value" not in project.records()[0].read_text()
    monkeypatch.delenv("QUICK")
    monkeypatch.delenv("SMALL")
    monkeypatch.setenv("LEVEL", "2")
    assert reason(project) == (
        "the variable LEVEL is now set; the variable QUICK is no longer set; "
        "the variable SMALL is no longer set"
    )
    project.declare('ignore = ["$LEVEL", "$QUICK", "$SMALL"]', new="bench:run")
    assert reason(project) == ""


def test_other_variables_do_not_count(project, monkeypatch):
    given = {"MY_TOKEN": "abc", "DB": "pg://me:hunter2hunter2@db", "SLURM_JOB_ID": "1", "OWN": "1"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    names = [*given, "PYTHONHASHSEED", "XLA_PYTHON_CLIENT_PREALLOCATE"]
    copies = "dict(os.environ), os.environ.copy(), os.path.expanduser('~')"
    measure(project, f"os.environ['OWN'] = '2'; [os.getenv(each) for each in {names}], {copies}")
    assert project.record()["inputs"]["variables"] == {"DB": "", "MY_TOKEN": ""}
    monkeypatch.setenv("MY_TOKEN", "another")
    assert reason(project) == ""


def test_a_path_that_is_only_asked_for_counts(project):
    asks = {
        "index.bin": "Path('index.bin').exists()",
        "sized.bin": "os.path.getsize('sized.bin')",
        "readable.bin": "os.access('readable.bin', os.R_OK)",
        "shards": "os.path.isdir('shards')",
    }
    for name in asks:
        project.write(f"benchmarks/{name}" + "/0.bin" * (name == "shards"), "x")
    questions = ", ".join(asks.values())
    measure(project, f"{questions}, Path('faster').exists(), Path(__file__).resolve()")
    project.write("benchmarks/notes.txt", "Nobody asks for this.")
    project.edit("benchmarks/bench.py", "def run", "# A comment.\ndef run")
    assert reason(project) == ""
    project.write("benchmarks/faster/table.bin", "x")
    assert "faster appeared" in reason(project)
    for name in asks:
        project.git("rm", "-r", "--quiet", f"benchmarks/{name}")
        assert f"{name} disappeared" in reason(project)
        project.git("checkout", "--quiet", "HEAD", f"benchmarks/{name}")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_library_that_is_older_than_its_changed_source_is_refused(project):
    def build():
        subprocess.run(["cc", "-shared", "-fPIC", "-o", "k.so", "k.c"], cwd=folder, check=True)
        os.utime(folder / "k.so", (made := (folder / "k.inl").stat().st_mtime + 0.001, made))

    def edit(old, new):
        project.edit("benchmarks/k.inl", old, new)
        os.utime(folder / "k.inl", (later := (folder / "k.so").stat().st_mtime + 1, later))

    folder = project.write("benchmarks/k.c", '#include "k.inl"\n').parent
    project.write("benchmarks/k.inl", "int work(void) { return 1; }\n")
    build()
    measure(project, "ctypes.CDLL('./k.so').work()", ignored="*.so")
    edit("1", "2")
    told = project.refresh(status=1)
    assert "k.so was built before k.inl last changed. Build it again." in told
    assert len(project.records()) == 1
    build()
    edit("2", "3")
    project.refresh(status=1)
    build()
    project.refresh()
    edit("3;", "3; /* A comment. */")
    project.refresh("--force")
    assert reason(project) == ""


def test_a_conda_environment_in_the_project_is_no_part_of_it(project):
    project.write("env/conda-meta/history", ""), project.write("env/share/table.txt", "x")
    measure(project, "open('../env/share/table.txt').read()", ignored="env")
    assert "machine" not in project.record()["inputs"]


def test_paths_are_told_apart():
    sources = "k.hh", "k.hxx", "k.inl", "k.S", "k.F90", "k.hip", "k.mm", "k.c++", "k.pyx.in"
    assert all(map(paths.is_compiled_source, sources))
    assert not any(
        map(paths.is_compiled_source, ["k.py", "k.md", "k.css", "k.html", "MANIFEST.in"])
    )
    documents = "README.md", "docs/changelog.rst", "NEWS.txt", "LICENSE"
    assert all(map(paths.is_about_the_project, documents))
    assert not any(map(paths.is_about_the_project, ["data/news.txt", "data/NEWS", "history.txt"]))
    assert not paths.is_system("/librispeech/a.flac")
    assert not paths.is_installed("/home/me/python-packages/mine/mine.py")
    assert paths.is_outside_data(Path("/home/me/.work/data/x.csv"), Path("/home/me/.work/mine"))


def test_compare_sees_data_named_like_a_changelog_in_a_folder_named_like_packages(tmp_path):
    project = Workspace(tmp_path / "python-packages" / "mine")
    project.write("data/news.txt", "1")
    project.write("benchmarks/table.flag", "")
    body = "spend(int(open('../data/news.txt').read()) * (2 - os.path.exists('table.flag')))"
    project.write(
        "benchmarks/bench.py", f"import os\nfrom clock import spend\nrun = lambda _: {body}"
    )
    project.declare("blocks = 2", new="bench:run")
    project.commit()
    project.write("data/news.txt", "3")
    assert "Failed against" in project.run("compare", "HEAD").out
    project.write("data/news.txt", "1")
    (project / "benchmarks/table.flag").unlink()
    assert "Failed against" in project.run("compare", "HEAD").out
