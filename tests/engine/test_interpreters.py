"""Block k of every case comes from interpreter k, and each worker is as good as a new process."""

import os
import sys
from collections import defaultdict

import pytest

from sphinx_benchparity.engine import running

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.environ.get("BENCHPARITY_FORK") == "0", reason="needs forking"
)
WHEREABOUTS = """
    import os, time
    from clock import spend
    importer, cases_seen = os.getpid(), set()
    {on_import}
    def old(trial):
        spend(1)
        cases_seen.add(trial.params.get("size"))
        trial.metric("cases_seen", len(cases_seen))
        trial.metric("importer", importer)
        trial.metric("forked", importer != os.getpid())
        trial.metric("hash", hash("text") % 2**40)
        return list(set("abcde"))
    new = old
"""


def measure(project, on_import="", keys="sweep.size = [1, 2]"):
    project.code(WHEREABOUTS.format(on_import=on_import), keys)
    return project.refresh()


def by_block(project, metric):
    """The different values in each block, over all cases and variants."""
    found = defaultdict(set)
    for sample in (sample for case in project.cases() for sample in case["timing"]):
        found[sample["block"]].add(sample["values"][metric])
    return list(found.values())


@pytest.mark.parametrize("on_import", ["", "time.sleep(0.4)"])
def test_each_block_has_one_interpreter_and_hash_seed_for_all_cases(
    project, monkeypatch, on_import
):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    measure(project, on_import)
    for metric in ("importer", "hash"):
        blocks = by_block(project, metric)
        assert (list(map(len, blocks)), len(set.union(*blocks))) == ([1, 1, 1], 3)
    assert by_block(project, "cases_seen") == by_block(project, "forked") == [{1}] * 3
    assert [row["outputs"] for row in project.rows(metric="time", variant="new")] == ["match"] * 2
    assert "hash seed" not in project.run("show").out


def test_the_users_own_hash_seed_stands_in_the_provenance(project, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    measure(project, keys="blocks = 2")
    assert len(set.union(*by_block(project, "hash"))) == 1
    assert "The hash seed was fixed." in " ".join(project.run("show").out.split())


@pytest.mark.parametrize(
    ("on_import", "keys", "why"),
    [
        ("", "warmups = 0", "there is no warm-up"),
        ("data = open('work.py')", "", "its import left work.py open"),
        ("import socket; peers = socket.socketpair()", "", "its import left a socket open"),
        ("ends = os.pipe()", "", "its import left a pipe open"),
        ("import mmap; counter = mmap.mmap(-1, 8)", "", "its import made shared memory"),
        ("open('seen', 'w').close()", "", "its import made seen, which workers must not share"),
    ],
)
def test_where_a_fork_would_not_do_each_worker_is_a_new_interpreter(project, on_import, keys, why):
    told = measure(project, f"time.sleep(0.3); {on_import}", f"blocks = 2\n{keys}")
    assert f"since {why}." in told
    assert by_block(project, "forked") == [{0}] * 2
    assert len(set.union(*by_block(project, "importer"))) == 4
    assert list(map(len, by_block(project, "hash"))) == [1] * 2


@pytest.mark.parametrize(("mib", "importers", "forked"), [(600, 4, 1), (370, 6, 1), (50, 16, 0)])
def test_idle_interpreters_stay_within_their_share_of_memory(
    project, monkeypatch, mib, importers, forked
):
    monkeypatch.setattr(running, "room_for_launchers", lambda: mib * 2**20)
    measure(project, "HELD = b'x' * 100 * 2**20", "sweep.size = [1, 2]\nblocks = 4")
    assert len(set.union(*by_block(project, "importer"))) == importers
    assert by_block(project, "forked") == [{forked}] * 4


def test_what_looking_up_one_function_imports_stays_out_of_the_other_variant(project):
    project.write("benchmarks/heavy.py", "from bench import old as new")
    project.code("""
        import sys
        def old(trial): trial.metric("heavy", "heavy" in sys.modules)
        def __getattr__(name):
            if name != "new": raise AttributeError(name)
            import heavy
            return heavy.new
    """)
    project.refresh()
    assert [row["median"] for row in project.rows(metric="heavy")] == [0, 1]


def test_an_idle_interpreter_that_was_killed_is_started_again(project):
    kill = """
    first = not os.path.exists("first") and open("first", "a").write(str(importer))
    def new(trial):
        if not first and trial.warmup and not os.path.exists("killed"):
            open("killed", "w").close()
            os.kill(int(open("first").read()), 9)
        return old(trial)
    """
    project.code(WHEREABOUTS.format(on_import="") + kill, "sweep.size = [1, 2]")
    project.refresh()
    assert [row["n"] for row in project.rows(metric="time")] == [6] * 4


def test_no_case_finds_the_files_of_another_in_a_folder_from_the_import(project):
    source = """
        import pathlib, tempfile
        from clock import spend
        FILE = pathlib.Path(tempfile.mkdtemp(dir=".")) / "size"
        def old(trial):
            FILE.exists() or FILE.write_text(str(trial.params["size"]))
            spend(int(FILE.read_text()))
        new = old
    """
    project.code(source, "sweep.size = [5, 40]\nblocks = 1")
    project.refresh()
    assert [row["median"] for row in project.rows(metric="time")] == [5, 5, 40, 40]
