"""A result goes stale with whatever its variants read, whichever program or library reads it."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from sphinx_benchparity.engine.passes import rehearsal
from sphinx_benchparity.runner import reads
from workspace import Workspace

IMPORTS = "import ctypes, glob, multiprocessing, os, pathlib, sqlite3, subprocess, sys\n"
IN_C = "ctypes.CDLL(None).open(b'data/a.txt', 0)"


def declare(project, body, on_import="", keys=""):
    project.write("benchmarks/bench.py", f"{IMPORTS}{on_import}\ndef old(trial):\n    {body}\n")
    project.declare(keys, old="bench:old")


def run_sql(project, statement):
    with closing(sqlite3.connect(project / "benchmarks/data/d.db")) as connection:
        connection.executescript(statement)


def status(project):
    return project.run("cache", "status").out


@pytest.fixture(autouse=True)
def _files(project, monkeypatch):
    monkeypatch.setattr(Workspace, "blocks", 1)
    for name in ("data/a.txt", "data/b.txt", "corpus/a.py", "first.csv", "../README.md"):
        project.write(f"benchmarks/{name}", "1\n")
    project.write("benchmarks/helper.py", "def work(_=0):\n    return 1\n")
    project.write("benchmarks/script.py", "import helper\nopen('out.log', 'a').write('ran')\n")
    project.write("benchmarks/out.log", "")
    project.write(".gitignore", "__pycache__\n*.so\n")
    run_sql(project, "create table t(n); insert into t values (1)")
    project.commit()


def assert_harmless_edits_leave_it_fresh(project):
    project.write("README.md", "Edited")
    project.write("benchmarks/README.md", "New")
    project.write("benchmarks/notes.txt", "New")
    project.write("benchmarks/new_module.py", "")
    project.write("benchmarks/out.log", "Emptied")
    project.edit("benchmarks/helper.py", "def work", "# A comment.\ndef work")
    assert " fresh " in status(project)


POOL = """
def task(_):
    import helper
"""


@pytest.mark.parametrize(
    ("body", "on_import", "name"),
    [
        (IN_C, "", "data/a.txt"),
        ("pass", IN_C, "data/a.txt"),
        (f"trial.warmup or {IN_C}", "", "data/a.txt"),
        ("trial.warmup or open('data/a.txt').read()", "", "data/a.txt"),
        ("open('data/a.txt', 'r+').read()", "", "data/a.txt"),
        ("os.open('a.txt', 0, dir_fd=os.open('data', os.O_PATH))", "", "data/a.txt"),
        ("subprocess.run('wc data/a.txt >> out.log', shell=True)", "", "data/a.txt"),
        ("subprocess.run([sys.executable, 'script.py'])", "", "helper.py"),
        (
            "with multiprocessing.get_context('spawn').Pool(1) as p: p.map(task, [1])",
            POOL,
            "helper.py",
        ),
    ],
)
def test_a_file_counts_whatever_reads_it(project, body, on_import, name):
    declare(project, body, on_import)
    assert "program" not in project.refresh()
    assert_harmless_edits_leave_it_fresh(project)
    project.edit(f"benchmarks/{name}", "1", "2")
    assert f"{name} changed since" in status(project)


@pytest.mark.parametrize("has_bytecode", [False, True])
def test_a_python_command_follows_its_imports(project, has_bytecode):
    if has_bytecode:
        subprocess.run([sys.executable, "-m", "compileall", "-q", project.folder], check=True)
    project.declare(old='{ command = ["{python}", "script.py"] }')
    project.refresh()
    assert_harmless_edits_leave_it_fresh(project)
    project.edit("benchmarks/helper.py", "1", "2")
    assert "helper.py changed since" in status(project)


def test_a_file_that_a_command_looked_for_in_vain_counts_in_every_case(project):
    project.declare(
        "sweep.n = [1, 2]", old='{ command = ["sh", "-c", "cat settings.txt || true"] }'
    )
    project.refresh()
    project.write("benchmarks/settings.txt", "")
    assert [row["state"] for row in project.rows(metric="time")] == ["stale", "stale"]


def test_a_file_that_a_command_names_and_writes_is_an_output(project):
    for name in ("1.txt", "2.txt"):
        project.write(f"benchmarks/{name}", "")
    project.declare("sweep.n = [1, 2]", old='{ command = ["sort", "data/a.txt", "-o", "{n}.txt"] }')
    project.refresh()
    project.write("benchmarks/2.txt", "Emptied")
    assert " fresh " in status(project)
    project.write("benchmarks/data/a.txt", "2")
    assert "data/a.txt changed since" in status(project)


def test_a_file_that_is_moved_into_place_and_then_read_is_an_output(project):
    declare(project, "os.system('date +%N > new; mv new first.csv; cat first.csv')")
    project.refresh()
    assert project.record()["inputs"]["sources"].keys() == {"bench.py"}


def test_a_file_that_is_read_through_a_link_is_no_other_programs(project):
    (project / "benchmarks/current").symlink_to("data")
    (project / "benchmarks/alias.txt").symlink_to("data/a.txt")
    declare(project, "open('current/a.txt').read()")
    assert "Some program" not in project.refresh()


def test_a_database_counts_unless_the_variant_changes_it(project):
    declare(project, "sqlite3.connect('data/d.db').execute('select n from t').fetchall()")
    project.refresh()
    run_sql(project, "update t set n = 2")
    assert "data/d.db changed since" in status(project)
    declare(project, "sqlite3.connect('data/d.db').executescript('insert into t values (3)')")
    assert "A variant changes benchmarks/data/d.db, so no edit there" in project.refresh()
    run_sql(project, "delete from t")
    assert " fresh " in status(project)


@pytest.mark.parametrize(
    ("body", "added"),
    [
        ("glob.glob('data/*')", "data/c.bin"),
        ("list(pathlib.Path('data').iterdir())", "data/c.bin"),
        ("subprocess.run(['ls', 'data'])", "data/c.bin"),
        ("subprocess.run('wc corpus/*.py', shell=True)", "corpus/b.py"),
        (
            "[*map(open, glob.glob('data/*.txt')), open(f'data/{trial.seed}.log', 'w')]",
            "data/c.txt",
        ),
        ("[path.read_text() for path in pathlib.Path().glob('*.csv')]", "second.csv"),
    ],
)
def test_a_new_file_in_a_listed_folder_counts(project, body, added):
    declare(project, body)
    project.refresh()
    assert_harmless_edits_leave_it_fresh(project)
    project.write(f"benchmarks/{added}", "")
    assert f"{added} appeared since" in status(project)


def test_a_listed_file_may_be_missing_only_if_git_ignores_it(project):
    ignored = project.write("benchmarks/data/built.so", "")
    declare(project, "os.listdir('data')")
    project.refresh()
    ignored.unlink()
    assert " fresh " in status(project)
    (project / "benchmarks/data/b.txt").unlink()
    assert "data/b.txt disappeared since" in status(project)


def test_a_folder_that_fills_with_outputs_does_not_count(project):
    declare(project, "open('data/run-%d' % len(os.listdir('data')), 'w')")
    project.refresh()
    project.write("benchmarks/data/run-100", "")
    assert " fresh " in status(project)


def test_each_case_depends_on_its_own_file_and_on_what_the_import_read(project):
    body = "ctypes.CDLL(None).open(f'data/{trial.params[\"name\"]}.txt'.encode(), 0)"
    declare(project, body, IN_C.replace("data/a.txt", "first.csv"), 'sweep.name = ["a", "b"]')
    project.refresh()
    project.write("benchmarks/data/a.txt", "2")
    assert [row["state"] for row in project.rows(metric="time")] == ["stale", "fresh"]
    project.write("benchmarks/first.csv", "2")
    assert [row["state"] for row in project.rows(metric="time")] == ["stale", "stale"]


def test_the_sources_of_a_compiled_library_count(project):
    project.write("src/fast.c", "int fast(void) { return 1; }")
    project.commit()
    build = ["cc", "-shared", "-o", "benchmarks/fast.so", "src/fast.c"]
    subprocess.run(build, cwd=project.folder, check=True)
    declare(project, "return ctypes.CDLL('./fast.so').fast()")
    project.refresh()
    project.edit("src/fast.c", "1", "2")
    assert "../src/fast.c changed since" in status(project)


def test_what_another_program_reads_meanwhile_does_not_count(project):
    declare(project, IN_C)
    done = threading.Event()

    def browse():
        while not done.wait(0.005):
            (project / "README.md").read_text()
            list((project / "benchmarks/data").iterdir())

    threading.Thread(target=browse).start()
    try:
        said = project.refresh()
    finally:
        done.set()
    assert "Some program opened README.md, but no variant did" in said
    project.write("benchmarks/data/c.txt", "")
    assert_harmless_edits_leave_it_fresh(project)
    assert "data/a.txt" in project.record()["inputs"]["sources"]


def test_nothing_is_traced_where_python_reads_everything(project, monkeypatch):
    monkeypatch.setattr(rehearsal, "can_trace", lambda: pytest.fail("it wanted to trace"))
    declare(project, "open('data/a.txt').read(); os.listdir('data'); open('out.log', 'a')")
    project.refresh()
    assert "data/a.txt" in project.record()["inputs"]["sources"]


def test_a_project_that_is_too_large_to_watch_is_always_traced(project, monkeypatch):
    monkeypatch.setattr(reads, "_MOST_FOLDERS", 1)
    declare(project, IN_C)
    project.refresh()
    assert "data/a.txt" in project.record()["inputs"]["sources"]


def test_without_tracing_the_refresh_says_so_and_counts_what_was_opened(project, monkeypatch):
    monkeypatch.setattr(rehearsal, "can_trace", lambda: False)
    declare(project, IN_C)
    said = project.refresh()
    assert "Cannot follow what commands, child processes or compiled code read" in said
    project.write("benchmarks/data/a.txt", "2")
    assert "data/a.txt changed since" in status(project)


def test_a_pool_from_a_fork_server_is_followed_and_leaves_no_folder(project):
    pool = "with multiprocessing.get_context('forkserver').Pool(1) as p: p.map(task, [1])"
    note = "print(multiprocessing.util.get_temp_dir(), file=open('out.log', 'a'))"
    declare(project, f"{pool}\n    {note}", POOL, "blocks = 2")
    project.refresh()
    assert "helper.py" in project.record()["inputs"]["sources"]
    folders = set((project / "benchmarks/out.log").read_text().split())
    assert len(folders) == 4
    assert not any(Path(folder).exists() for folder in folders)


def test_our_own_reading_of_the_projects_name_starts_no_trace(project):
    project.write("pyproject.toml", '[project]\nname = "mine"')
    source = "import msgspec\ndef old(trial): pass\nnew = old"
    project.code(source, "blocks = 1")
    assert "Some program opened" not in project.refresh()
