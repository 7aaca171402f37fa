"""Memory, leaks and profiles, on real allocations and real work."""

import json
import sys

import pytest

from workspace import text_of

MIB = 2**20
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="exact only on Linux")


@on_linux
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_planted_array_is_found_within_one_mib(project, library):
    source = f"""
        from {library} import ones, uint8
        def old(trial): ones(2**20, dtype=uint8)
        def new(trial): ones(51 * 2**20, dtype=uint8)
    """
    project.code(source, 'device = "cpu"\npasses = ["memory"]\nbudget = { host_memory = "2MiB" }')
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
    project.code(source, 'passes = ["leak"]\nbudget = { host_leak = "0.1 MiB" }')
    row = project.measured("host_leak")
    assert row["difference"] == pytest.approx(MIB, rel=0.05)
    assert 0.8 * MIB < row["difference_low"] <= 1.01 * MIB
    assert 0.99 * MIB <= row["difference_high"] < 1.2 * MIB
    assert (row["ratio"], row["verdict"]) == (None, "over")


@on_linux
@pytest.mark.parametrize("size", [4, 400])
def test_identical_code_has_no_leak_and_passes_a_tight_budget(project, size):
    source = f"import numpy\ndef old(trial): numpy.ones({size} * 2**17)\nnew = old"
    keys = 'blocks = 1\npasses = ["memory", "leak"]\nbudget = { host_memory = "1%" }'
    project.code(source, keys)
    memory = project.measured("host_memory")
    assert memory["median"] == pytest.approx(size * MIB, abs=MIB)
    assert memory["verdict"] == "within"
    assert project.row("host_leak")["difference"] == 0
    assert "0 ± 0" not in project.run("show").out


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
    project.code(source, 'passes = ["profile"]')
    project.refresh()
    first = json.loads(project.run("explain", "job", "--format", "json").out)["rows"][0]
    assert (first["variant"], first["function"]) == ("new", "bench:planted")
    assert first["share"] >= 0.7
    project.page(".. benchmark-parity:: job\n   :show: profile")
    text = text_of(project.built())
    assert "bench:planted" in text
    assert "The profiler slows new by" in text


def test_torch_work_gets_operator_counts_and_differing_flags_are_flagged(project):
    source = """
        import torch
        def old(trial): torch.ones(9, 9).sum()
        def new(trial):
            torch.backends.cudnn.benchmark = True
            torch.set_num_threads(2)
            torch.ones(9, 9).tanh().sum()
    """
    project.code(source, 'device = "cpu"\nthreads = 1\npasses = ["profile"]')
    caveats = " ".join(project.measured()["caveats"])
    assert "threads 2 against 1" in caveats
    assert "cudnn.benchmark True against False" in caveats
    explained = project.run("explain", "job").out
    assert "aten::tanh +1" in explained
    assert "host compute" in explained
    assert "new also uses aten::tanh" in project.run("show").out
