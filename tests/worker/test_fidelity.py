"""Inside a timed region, a variant meets what it would meet in a plain script."""

import json
import os
import subprocess
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SLOW_IMPORT = "import time; time.sleep(0.35)"


def values(project, metric, variant="new"):
    timing = project.cases()[-1]["timing"]
    return [sample["values"][metric] for sample in timing if sample["variant"] == variant]


def in_a_plain_script(project, code):
    command = [sys.executable, "-c", f"import bench, json\nprint(json.dumps({code}))"]
    return json.loads(subprocess.check_output(command, cwd=project / "benchmarks"))


@pytest.mark.parametrize("start", ["", SLOW_IMPORT])
def test_a_collection_sees_the_objects_from_the_import(project, start):
    source = f"""
        import gc
        from clock import spend
        {start}
        HEAP = [[i] for i in range(200_000)]
        def old(trial): spend(1)
        def new(trial): spend(1 + len(gc.get_objects()) // 200_000)
    """
    project.code(source, 'blocks = 2\nbudget.time = "25%"')
    row = project.measured()
    assert (row["ratio"], row["verdict"]) == (pytest.approx(2), "over")


def test_a_collection_in_each_step_is_over_budget(project):
    source = """
        import gc
        HEAP = [[i] for i in range(500_000)]
        def old(trial): sum(range(50_000))
        def new(trial): old(trial), gc.collect()
    """
    project.code(source, 'blocks = 5\nbudget.user_time = "1 ms"')
    assert project.measured()["ratio"] > 3


def test_garbage_piles_up_over_trials_and_is_collected_inside_them(project):
    source = """
        import gc
        def collections():
            before = gc.get_stats()[1]["collections"]
            for _ in range(gc.get_threshold()[0] * 3):
                cycle = []
                cycle.append(cycle)
            return gc.get_stats()[1]["collections"] - before
        from clock import spend
        def old(trial): spend(1), trial.metric("collections", collections())
        new = old
    """
    project.code(source, "rounds = 40")
    project.refresh()
    plain = in_a_plain_script(project, "sum(bench.collections() for _ in range(40))")
    assert plain > 5
    assert sum(values(project, "collections")) == pytest.approx(plain, rel=0.3)


@linux_only
@pytest.mark.parametrize("resident", ["true", "false"])
def test_writing_to_data_from_the_import_copies_no_pages(project, resident):
    source = """
        import itertools, resource
        with open("imports", "a") as file: file.write("x")
        DATA, parts = bytearray(b"x") * 2**26, itertools.cycle(range(16))
        def faults(): return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        def old(trial):
            start, before = next(parts) * 2**22, faults()
            DATA[start : start + 2**22 : 4096] = bytes(1024)
            trial.metric("faults", faults() - before)
        new = old
    """
    project.code(source, f"blocks = 2\nresident = {resident}")
    project.refresh()
    assert max(values(project, "faults")) < 100  # A fork would have 1,024.
    assert (project / "benchmarks/imports").read_text() == "xxx"  # So they were forks.


@linux_only
@pytest.mark.parametrize("start", ["", SLOW_IMPORT])
def test_no_thread_or_child_of_another_variant_runs_during_a_trial(project, start):
    source = f"""
        import functools, os, subprocess, threading, time
        {start}
        def tick():
            while True:
                with open("ticks", "a") as file: file.write("x")
        @functools.cache
        def start_ticking():
            threading.Thread(target=tick, daemon=True).start()
            return subprocess.Popen(["sh", "-c", "while :; do echo >> ticks; done"])
        def ticks(): return os.path.getsize("ticks") if os.path.exists("ticks") else 0
        def count(trial):
            time.sleep(0.05)
            before = ticks()
            time.sleep(0.1)
            trial.metric("ticks", ticks() - before)
        def old(trial): start_ticking(), count(trial)
        new = count
    """
    project.code(source)
    project.refresh()
    assert min(values(project, "ticks", "old")) > 0
    assert values(project, "ticks") == [0] * 2


def test_open_and_the_collector_are_the_real_ones_in_a_timed_trial(project):
    source = """
        import gc, io, pickle, types
        class Loader:
            opener = open
        def old(trial):
            with Loader().opener(__file__) as file: assert file.read()
            assert pickle.loads(pickle.dumps(Loader.opener))
            functions = open, io.open, gc.disable, Loader.opener
            trial.metric("real", all(isinstance(f, types.BuiltinFunctionType) for f in functions))
        new = old
    """
    project.code(source)
    assert project.measured("real")["median"] == 1


@pytest.mark.parametrize(
    "timing", ["with trial.timed(): time.sleep(0.06)", "trial.repeat(time.sleep, 0.06)"]
)
def test_a_frozen_clock_does_not_stop_ours(project, timing):
    source = f"""
        import time
        from freezegun import freeze_time
        def old(trial):
            with freeze_time("2020-01-01"):
                {timing}
        new = old
    """
    project.code(source, 'timeout = "30 s"')
    assert 0.06 <= project.measured()["median"] < 2


def test_a_command_writes_to_a_pipe_since_some_skip_their_work_for_dev_null(project):
    check = "import os, stat; assert stat.S_ISFIFO(os.fstat(1).st_mode); print('x' * 10**6)"
    command = f"{{ command = {json.dumps(['{python}', '-c', check])} }}"
    project.declare(old=command, new=command)
    assert project.measured()["state"] == "fresh"


def test_a_worker_may_use_the_same_cores(project):
    source = """
        import os
        def cores(): return len(getattr(os, "sched_getaffinity", range)(0)) or os.cpu_count()
        def old(trial): trial.metric("cores", cores())
        new = old
    """
    project.code(source)
    project.refresh()
    assert set(values(project, "cores")) == {in_a_plain_script(project, "bench.cores()")}


@pytest.mark.skipif(os.environ.get("BENCHPARITY_FORK") == "0", reason="needs forking")
@linux_only
@pytest.mark.parametrize("library", ["pyarrow", "onnxruntime"])
def test_the_idle_threads_of_common_libraries_do_not_stop_forking(project, library):
    source = f"""
        import os, {library}
        from clock import spend
        {SLOW_IMPORT}
        importer = os.getpid()
        def old(trial):
            spend(60)
            trial.metric("forked", importer != os.getpid())
        new = old
    """
    project.code(source, "rounds = 1")
    project.refresh()
    assert values(project, "forked") == [1]


@linux_only
def test_a_thread_that_stops_forking_is_named(project, monkeypatch):
    monkeypatch.setattr("sphinx_benchparity.engine.events._WORTH_CUTTING", 0)
    thread = "threading.Thread(target=time.sleep, args=[99], name='poller', daemon=True).start()"
    project.code(f"import threading\n{SLOW_IMPORT}\n{thread}\ndef old(trial): pass\nnew = old")
    told = project.refresh()
    assert told.count("since its import left the thread 'poller' running.") == 2
    assert "Most of the rest went into imports" in told.splitlines()[-1]


def test_seeding_imports_nothing_and_still_reaches_a_late_import(project):
    source = """
        import sys, numpy
        on_import = "numpy.random" in sys.modules
        def old(trial):
            assert ("numpy.random" in sys.modules) == on_import
            assert numpy.random.rand() == numpy.random.RandomState(trial.seed).rand()
        new = old
    """
    project.code(source, "warmups = 0\nrounds = 1")
    assert project.measured()["state"] == "fresh"


def test_a_worker_leaves_openssl_to_the_job_that_needs_it(project):
    """What the worker loads for itself is taken off the footprint, so it must be small."""
    source = """
        import sys
        def old(trial): assert not {"_hashlib", "_ssl"} & sys.modules.keys()
        def function(): old(None)
    """
    project.write("benchmarks/bench.py", source)
    project.declare("rounds = 1", call="bench:old", function='{ function = "bench:function" }')
    project.refresh()
    assert [row["state"] for row in project.rows(metric="time")] == ["fresh"] * 2
