"""What a record depends on, and what it must not give away."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

from workspace import CLOCK

READERS = {
    "open": "open({}).read()",
    "pathlib": "pathlib.Path({}).read_text()",
    "os.open": "os.close(os.open({}, os.O_RDONLY))",
    "FileIO": "io.FileIO({}).close()",
    "subclass": "Mine({}).close()",
    "open_code": "io.open_code({}).close()",
    "codecs": "codecs.open({}).close()",
    "tokenize": "tokenize.open({}).close()",
    "linecache": "linecache.getline({}, 1)",
    "get_data": "pkgutil.get_data('clock', {})",
    "numpy": "numpy.fromfile({}, 'uint8')",
    "shutil": "shutil.copyfile({}, os.devnull)",
    "bz2": "bz2.open({}).read()",
    "gzip": "gzip.open({}).read()",
    "lzma": "lzma.open({}).read()",
    "tar": "tarfile.open({}).close()",
    "zip": "zipfile.ZipFile({}).close()",
    "results/data/v1/own": "open({}).read()",
}
HEADER = """
import bz2, codecs, gzip, io, linecache, lzma, numpy, os, pathlib, pkgutil, shutil, tarfile
import tokenize, zipfile
from clock import spend
class Mine(io.FileIO): pass
assert issubclass(type(open(__file__, "rb", 0)), io.FileIO) and os.open in os.supports_dir_fd
with open(__file__, "rb", 0) as file:
    assert isinstance(file, io.FileIO) and not isinstance(file, Mine)
def new(trial):
    spend(1)
    if not trial.warmup:
        assert type(open) is type(os.open) is type(bz2._builtin_open) is type(len)
        assert io.FileIO.__module__ == "_io"
def old(trial):
"""


def archive(opener, **options):
    opener(fileobj := io.BytesIO(), **options).close()
    return fileobj.getvalue()


def test_a_file_is_followed_whichever_function_opens_it_and_timed_trials_pay_nothing(project):
    packed = {"bz2": bz2.compress(b"1"), "gzip": gzip.compress(b"1"), "lzma": lzma.compress(b"1")}
    packed["tar"] = archive(lambda file: tarfile.open(fileobj=file, mode="w"))  # noqa: SIM115
    packed["zip"] = archive(zipfile.ZipFile, mode="w")
    for name in READERS:
        project.write(f"benchmarks/{name}.json", "").write_bytes(packed.get(name, b"1"))
    lines = (f"    {reader.format(repr(name + '.json'))}\n" for name, reader in READERS.items())
    project.code(HEADER + "".join(lines), "blocks = 1")
    project.refresh()
    followed = project.record()["inputs"]["sources"].keys()
    assert followed == {"bench.py", "clock.py", *(f"{name}.json" for name in READERS)}


def test_an_edit_during_a_sweep_spares_the_later_cases(project, monkeypatch):
    source = """
        import pathlib, time
        from clock import spend
        time.sleep(0.3)  # So that its launcher is kept from case to case.
        COST = 1
        def old(trial): spend(1)
        def new(trial):
            spend(COST)
            if trial.params["n"] == 2:
                __import__("subprocess").run(["sed", "-i", "s/^COST = 1/COST = 2/", __file__])
    """
    project.code(source, "sweep.n = [1, 2, 3, 4]\nblocks = 1")
    project.refresh(status=1)
    rows = project.rows(metric="time", variant="new")
    assert [row["state"] for row in rows] == ["stale", "stale", "fresh", "fresh"]
    assert [row["ratio"] for row in rows[2:]] == [2, 2]


def test_no_field_of_a_record_holds_a_path(project):
    source = """
        def old(trial):
            trial.count(**{__file__: 1})
            trial.note(**{__file__: "/srv/secret/data.csv"})
            trial.metric("size", 1, unit=__file__)
            return {__file__: 1, "/srv/secret/other": 2}
        new = old
    """
    project.code(CLOCK.replace("\n", "\n        ") + source, 'blocks = 1\npasses = ["profile"]')
    project.refresh()
    text = json.dumps(project.record())
    assert str(project.folder) not in text
    assert "secret" not in text
    assert project.row()["outputs"] == "match"


def test_a_trial_that_skips_a_phase_spends_no_time_in_it(project):
    source = """
        from clock import spend
        def run(trial, retries):
            trial.phase("work"), spend(1)
            if retries:
                trial.phase("retry"), spend(1)
        def old(trial): run(trial, trial.seed % 4 == 0)
        def new(trial): run(trial, True)
    """
    project.code(source, 'rounds = 8\nbudget = { "time.retry" = "50%" }')
    project.refresh()
    assert project.row("time.retry", "old")["n"] == 24
    assert project.row("time.retry")["verdict"] == "over"


def test_outputs_are_unchecked_where_the_baseline_ran_out_of_memory(project):
    source = """
        from clock import spend
        def old(trial): raise MemoryError
        def new(trial): return spend(1) or float("nan")
    """
    project.write("benchmarks/bench.py", source)
    project.declare("blocks = 1", old='{ call = "bench:old", expect = ["oom"] }', new="bench:new")
    assert project.measured()["outputs"] == "unchecked"
    assert "Where old did not run, outputs are unchecked." in " ".join(
        project.run("show").out.split()
    )
