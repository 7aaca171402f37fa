"""What differs between the two sides, other than their code, is said."""

import sys

import numpy
import pytest


@pytest.mark.parametrize(
    ("setting", "told"),
    [
        ("tracemalloc.start()", "tracemalloc on against off"),
        ("sys.settrace(lambda *_: None)", "tracer or profiler on against off"),
        ("cProfile.Profile().enable()", "tracer or profiler on against off"),
    ],
)
def test_a_tracer_or_profiler(project, setting, told):
    source = f"""
        import cProfile, sys, tracemalloc
        def old(trial): pass
        def new(trial): trial.warmup and {setting}
    """
    project.code(source, "blocks = 1")
    assert told in str(project.measured()["caveats"])


def test_torchs_modes_and_flags(project):
    source = """
        import contextlib, torch
        layer, x = torch.nn.Identity(), torch.ones(4)
        def run(trial, mode=contextlib.nullcontext()):
            with mode: return trial.repeat(layer, x)
        def no_grad(trial): return run(trial, torch.no_grad())
        def autocast(trial): return run(trial, torch.autocast("cpu"))
        def flags(trial):
            trial.note(can_flush=torch.set_flush_denormal(True))
            return run(trial, torch.backends.mkldnn.flags(enabled=False))
    """
    project.write("benchmarks/b.py", source)
    others = {name: f"b:{name}" for name in ("no_grad", "autocast", "flags")}
    project.declare("blocks = 1", old="b:run", **others)
    project.refresh()
    told = str(project.row(variant="flags")["caveats"])
    assert "mkldnn.enabled off against on" in told
    assert ("denormal numbers on against off" in told) == ("can_flush True" in told)
    assert "autograd around the timed region off against on" in str(
        project.row(variant="no_grad")["caveats"]
    )
    assert "autocast around the timed region on against off" in str(
        project.row(variant="autocast")["caveats"]
    )


def test_outputs_of_another_dtype(project):
    source = """
        import numpy
        def old(trial): return numpy.ones(9)
        def new(trial): return numpy.ones(9, "float32")
    """
    project.code(source, "blocks = 1")
    assert "output dtype float32 against float64" in str(project.measured()["caveats"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what was read")
@pytest.mark.parametrize(
    ("then", "doubts"),
    [("0", ["deferred-work"]), ("data.sum()", []), ("data = data[::-1]; data.sum()", [])],
)
def test_a_mapped_file_is_a_doubt_unless_it_was_read(project, then, doubts):
    source = f"""
        import numpy
        from clock import spend
        def old(trial, mode=None):
            spend(1)
            data = numpy.load("data.npy", mmap_mode=mode)
            {then}
            return data
        def new(trial): return old(trial, "r")
    """
    project.code(source, "blocks = 2")
    numpy.save(project / "benchmarks/data.npy", range(1, 10**6))
    row = project.measured()
    assert (row["outputs"], row["doubts"]) == ("match", doubts)
