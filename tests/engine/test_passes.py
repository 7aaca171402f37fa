"""Memory, leaks and profiles, on real allocations and real work."""

import json
import re
import subprocess
import sys

import pytest

from sphinx_benchparity.engine import case
from sphinx_benchparity.engine.host.probes import MemorySampler
from workspace import text_of

MIB = 2**20
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="exact only on Linux")


@pytest.fixture
def three_peaks(monkeypatch):
    """Enough for a large planted difference. Each block of the memory pass imports anew."""
    monkeypatch.setattr(case, "_MOST_MEMORY_BLOCKS", 3)


@on_linux
@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.usefixtures("three_peaks")
def test_a_planted_array_is_found_within_one_mib(project, library):
    source = f"""
        from {library} import ones, uint8
        ones(1000, dtype=uint8)  # Maps the library's code, whose size depends on the page cache.
        def old(trial): ones(2**20, dtype=uint8)
        def new(trial): ones(51 * 2**20, dtype=uint8)
    """
    keys = 'blocks = 1\ndevice = "cpu"\npasses = ["memory"]\nbudget = { host_memory = "2MiB" }'
    project.code(source, keys)
    row = project.measured("host_memory")
    assert row["difference"] == pytest.approx(50 * MIB, abs=MIB)
    assert row["verdict"] == "over"


@on_linux
def test_a_leak_is_found_within_5_percent(project):
    source = """
        kept = []
        def old(trial): b"x" * 2**20 * trial.world_size
        def new(trial): kept.append(b"x" * (2**20 * trial.world_size))
    """
    project.code(source, 'blocks = 1\npasses = ["leak"]\nbudget = { host_leak = "0.1 MiB" }')
    row = project.measured("host_leak")
    assert row["difference"] == pytest.approx(MIB, rel=0.05)
    assert 0.8 * MIB < row["difference_low"] <= 1.01 * MIB
    assert 0.99 * MIB <= row["difference_high"] < 1.2 * MIB
    assert (row["ratio"], row["verdict"]) == (None, "over")


@on_linux
@pytest.mark.parametrize("size", [4, 100])
def test_identical_code_has_no_leak_and_passes_a_tight_budget(project, size):
    source = f"import numpy\ndef old(trial): numpy.ones({size} * 2**17)\nnew = old"
    keys = 'blocks = 1\npasses = ["memory", "leak"]\nbudget = { host_memory = "1%" }'
    project.code(source, keys)
    memory = project.measured("host_memory")
    assert memory["median"] == pytest.approx(size * MIB, abs=MIB)
    assert memory["verdict"] == "within"
    assert project.row("host_leak")["difference"] == 0
    assert "0 ± 0" not in project.run("show").out


@pytest.mark.usefixtures("three_peaks")
def test_where_there_is_no_exact_peak_memory_is_sampled_and_says_so(project):
    source = """
        import time
        from sphinx_benchparity.worker.meters import memory
        memory.has_exact_peak = lambda: False
        def old(trial, size=1):
            held = b"x" * (size * 2**20)
            time.sleep(0.2)
        def new(trial): old(trial, 51)
    """
    project.code(source, 'blocks = 1\nrounds = 1\npasses = ["memory"]')
    row = project.measured("host_memory")
    assert row["difference"] == pytest.approx(50 * MIB, abs=20 * MIB)
    assert any("sampled" in each for each in row["caveats"])


def test_a_planted_function_leads_the_explanation(project):
    source = """
        import time
        def shared(): time.sleep(0.05)
        def planted(): time.sleep(0.01)
        def old(trial): shared()
        def new(trial): shared(); planted()
    """
    project.code(source, 'blocks = 2\npasses = ["profile"]')
    project.refresh()
    first = json.loads(project.run("explain", "job", "--format", "json").out)["rows"][0]
    assert (first["variant"], first["function"]) == ("new", "bench:planted")
    assert first["share"] >= 0.7
    project.page(".. benchmark-parity:: job\n   :show: profile")
    text = text_of(project.built())
    assert "bench:planted" in text
    assert re.search(r"difference per trial is .* under the profiler", text)


def test_a_librarys_function_comes_with_its_caller_and_thin_costs_by_module(project, monkeypatch):
    thin = "".join(f"def f{n}(): sleep(0.001)\n" for n in range(40))
    library = f"from time import sleep\ndef leaf(): sleep(0.03)\n{thin}"
    project.write("../site-packages/lib.py", library)
    monkeypatch.setenv("PYTHONPATH", str(project / "../site-packages"))
    source = """
        import lib
        def copy_model(): lib.leaf()
        def old(trial): pass
        def new(trial): copy_model(), [getattr(lib, f"f{n}")() for n in range(40)]
    """
    project.code(source, 'passes = ["profile"]\nblocks = 1')
    project.refresh()
    first = json.loads(project.run("explain", "job", "--format", "json").out)["rows"][0]
    assert (first["function"], first["caller"]) == ("lib:leaf", "bench:copy_model")
    table = project.run("explain", "job", "--format", "markdown").out.partition("| Where")[2]
    assert "`lib:leaf` called from `bench:copy_model`" in table.replace("*", "")
    assert "The rest of `lib`" in table
    (others,) = re.findall(r"All others +\| +([-+][\d.]+)", table)
    assert abs(float(others)) <= 14  # Milliseconds, of about 70.


def test_torch_work_gets_operator_counts_and_differing_flags_are_flagged(project):
    source = """
        import torch
        def old(trial): torch.ones(9, 9).sum()
        def new(trial):
            torch.backends.cudnn.benchmark = True
            torch.set_num_threads(2)
            torch.ones(9, 9).tanh().sum()
    """
    project.code(source, 'blocks = 1\ndevice = "cpu"\nthreads = 1\npasses = ["profile"]')
    caveats = " ".join(project.measured()["caveats"])
    assert "threads 2 against 1" in caveats
    assert "cudnn.benchmark True against False" in caveats
    explained = project.run("explain", "job").out
    assert "aten::tanh +1" in explained
    assert "host compute" in explained


ROWS = "[(i, float(i), str(i), dict(k=i), b'x' * (i % 900)) for i in range({})]"


@on_linux
def test_memory_does_not_depend_on_the_free_space_that_an_import_left(project):
    run = f"def run(trial): {ROWS.format(20000)}\n"
    project.write("benchmarks/light.py", run)
    project.write("benchmarks/holed.py", f"KEPT = {ROWS.format(40000)}[::10]\n{run}")
    planted = "import holed\ndef run(t): b'x' * (37 * 2**20 * t.world_size), holed.run(t)"
    project.write("benchmarks/planted.py", planted)
    keys = 'blocks = 1\npasses = ["memory"]'
    project.declare(keys, old="light:run", new="holed:run", planted="planted:run")
    row = project.measured("host_memory")
    assert row["median"] > 10 * MIB
    assert abs(row["difference"]) < 0.5 * MIB
    assert project.row("host_memory", "planted")["difference"] == pytest.approx(37 * MIB, abs=MIB)


@on_linux
@pytest.mark.usefixtures("three_peaks")
def test_a_baseline_under_the_resolution_gives_a_difference_and_no_ratio(project):
    source = "def old(trial): pass\ndef new(trial): b'x' * (60 * 2**20 * trial.world_size)"
    project.code(source, 'blocks = 1\npasses = ["memory"]\nbudget.host_memory = "5%"')
    row = project.measured("host_memory")
    assert (row["ratio"], row["verdict"]) == (None, "over")
    assert row["difference"] == pytest.approx(60 * MIB, abs=MIB)


@on_linux
@pytest.mark.parametrize("pool", ["ProcessPoolExecutor(1)", "nullcontext(lasting())"])
@pytest.mark.usefixtures("three_peaks")
def test_a_childs_memory_and_cpu_time_count(project, pool):
    source = f"""
        import functools, time
        from concurrent.futures import ProcessPoolExecutor
        from contextlib import nullcontext
        lasting = functools.cache(lambda: ProcessPoolExecutor(1))
        def work(mib):
            until = time.process_time() + 0.3
            held = b"x" * (mib * 2**20)
            time.sleep(0.1)
            while time.process_time() < until: pass
        def old(trial): pass
        def new(trial):
            with {pool} as pool: pool.submit(work, 100).result()
    """
    project.code(source, 'blocks = 1\nrounds = 1\npasses = ["memory"]')
    row = project.measured("host_memory")
    assert (row["median"], row["doubts"]) == (pytest.approx(100 * MIB, abs=10 * MIB), [])
    assert project.row("user_time")["median"] + project.row("system_time")["median"] > 0.28


@on_linux
def test_children_that_cannot_be_counted_are_a_doubt(project, monkeypatch):
    monkeypatch.setattr(MemorySampler, "saw_children", False)
    source = """
        import os, time
        from sphinx_benchparity.worker.meters import children
        children.are_uncounted = lambda: True
        def old(trial):
            if not os.fork():
                while time.process_time() < 0.1: pass
                os._exit(0)
            os.wait()
        new = old
    """
    project.code(source, 'blocks = 1\nrounds = 1\npasses = ["memory"]')
    project.refresh()
    doubts = [project.row(metric)["doubts"] for metric in ("time", "user_time", "host_memory")]
    assert doubts == [[], ["child-processes"], ["child-processes"]]


@on_linux
@pytest.mark.parametrize("timing", ["trial.repeat(work)", "with trial.timed(): work()"])
@pytest.mark.usefixtures("three_peaks")
def test_a_peak_holds_the_inputs_of_the_set_up_and_not_its_temporaries(project, timing):
    source = f"""
        def old(trial, scratch=2):
            kept = (b"x" * (100 * 2**20 * trial.world_size))[: 10 * 2**20]
            work = lambda: len(b"x" * (scratch * 2**20))
            {timing}
        def new(trial): old(trial, 80)
    """
    project.code(source, 'blocks = 1\npasses = ["memory"]\nbudget.host_memory = "5%"')
    row = project.measured("host_memory")
    assert (row["median"], row["verdict"]) == (pytest.approx(90 * MIB, abs=MIB), "over")
    assert project.row("host_memory", "old")["median"] == pytest.approx(12 * MIB, abs=MIB)


@on_linux
def test_what_an_import_holds_is_in_the_footprint_and_in_the_sentence(project):
    project.write("benchmarks/light.py", "def run(trial=None): return len(b'x' * 3_000_000)")
    project.write("benchmarks/heavy.py", "HELD = b'x' * (100 << 20)\nfrom light import run")
    project.declare('blocks = 1\npasses = ["memory"]', old="light:run", new="heavy:run")
    told = project.refresh() + project.run("show", "--metrics", "host_memory").out
    assert re.search(
        r"too small to measure .* But the footprint of new.* is [\d.]+ MiB larger",
        " ".join(told.split()),
    )
    row = project.row("host_footprint")
    assert row["difference"] == pytest.approx(100 * MIB, abs=MIB)
    script = "import heavy; heavy.run(); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", script], cwd=project / "benchmarks")
    plain = int(re.findall(rb"VmHWM:\s*(\d+)", status)[0]) * 1024
    assert row["median"] == pytest.approx(plain, rel=0.05)


def test_a_users_own_metric_keeps_its_meaning_under_a_name_that_we_took_later(project):
    source = """
        def old(trial, files=4): trial.metric("host_footprint", -files, "files", "higher")
        def new(trial): old(trial, 5)
    """
    project.code(source, 'blocks = 2\npasses = ["memory"]\nbudget.host_footprint = "0.5"')
    row = project.measured("host_footprint")
    assert (row["median"], row["unit"], row["verdict"]) == (-5, "files", "over")


def test_the_profile_names_the_feature_behind_a_slow_library_function(project):
    source = """
        import time
        def _write(): time.sleep(0.05)
        class Saver:
            def on_step(self): self.save()
            def save(self): _write()
        def train(hooks):
            for hook in hooks:
                hook.on_step()
        def old(trial): train([])
        def new(trial): train([Saver()])
    """
    project.code(source, 'rounds = 1\npasses = ["profile"]')
    project.refresh()
    table = project.run("explain", "job").out.partition("Call, with all that it calls")[2]
    calls = [line.split("  ")[0] for line in table.splitlines() if line.startswith("bench:")]
    assert calls == ["bench:train", "bench:Saver.on_step (only in new)"]
    assert project.cases()[0]["runs"]["new"]["profile"]["trials"] == 3  # As many as the blocks.
