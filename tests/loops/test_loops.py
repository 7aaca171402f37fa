"""Real torch and real Lightning, on one rank and on two."""

from importlib.util import find_spec

import pytest

from lightning_modules import declare_loops
from workspace import processes_in, text_of

CPU = 'device = "cpu"\n'
# It imports Lightning once for all the variants.
FIT = """
    import model
    from sphinx_benchparity.loops import fabric, lightning, pytorch

    def on_mps(trial):
        trial.device = "mps"
        pytorch(trial)
"""


@pytest.mark.skipif(not find_spec("lightning"), reason="needs the lightning package")
def test_the_other_import_name_works(project):
    data = 'params.datamodule = "model:Data"\nparams.data.size = 8'
    declare_loops(project, CPU + data, package="lightning.pytorch", blocks=1)
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", "match"]


@pytest.fixture(scope="module")
def on_ranks(new_project):
    """The three loops, and one that asks for mps, measured on one rank and on two."""
    project = new_project()
    params = 'kind = "plateau"', "validation = true", "trainer.accumulate_grad_batches = 2"
    keys = CPU + "sweep.ranks = [1, 2]" + "".join(f"\nparams.{each}" for each in params)
    declare_loops(project, keys, blocks=1)
    project.write("benchmarks/fit.py", FIT)
    project.edit("benchmarks/benchparity.toml", "sphinx_benchparity.loops:", "fit:")
    project.edit("benchmarks/benchparity.toml", "fabric = ", 'mps = "fit:on_mps"\nfabric = ')
    project.refresh()
    return project


def test_two_ranks_give_equal_weights_and_the_page_shows_the_scaling(on_ranks):
    assert set((on_ranks / "benchmarks/prepared").read_text()) == {"0"}
    outputs = [row["outputs"] for row in on_ranks.rows(metric="time") if row["variant"] != "mps"]
    assert outputs == [None, "match", "match"] * 2
    steps = [case["timing"][0]["counts"]["step"] for case in on_ranks.cases()]
    assert steps == [12, 6]
    on_ranks.page(".. benchmark-parity:: job\n   :variants: pytorch, lightning, fabric")
    text = text_of(on_ranks.built())
    assert "All give the same loss, weights and buffers." in text
    assert "Efficiency" in text


def test_ranks_on_mps_are_skipped_since_lightning_has_no_ddp_there(on_ranks):
    assert [row["state"] for row in on_ranks.rows(metric="time", variant="mps")] == ["skipped"] * 2
    assert "Lightning has no DDP on mps" in on_ranks.run("show").out


def test_a_trial_takes_the_slowest_rank_and_a_dead_rank_ends_its_group(project):
    source = """
        import os, torch
        from clock import spend
        def old(trial):
            total = torch.ones(1)
            torch.distributed.all_reduce(total)
            spend(total.item() + trial.rank)
        def new(trial):
            if trial.rank:
                os._exit(3)
            __import__("time").sleep(600)
    """
    project.code(source, CPU + "ranks = 2\nblocks = 1")
    assert "on rank 1 exited with status 3" in project.refresh(status=1)
    assert project.row(variant="old")["median"] == 3
    assert processes_in(project / "benchmarks") == []


def test_a_module_that_multiplies_on_two_threads_at_import(project):
    source = """
        import torch
        torch.set_num_threads(2)
        def old(trial): (torch.ones(512, 512) @ torch.ones(512, 512)).exp()
        old(None)
        new = old
    """
    project.code(source, CPU + 'blocks = 1\ntimeout = "60 s"')
    assert project.measured()["state"] == "fresh"


def test_the_lightning_template_works(project):
    project.run("init", "--template", "lightning")
    keys = "\nblocks = 1\nrounds = 1\npasses = []\n#"
    project.edit("benchmarks/benchparity.toml", "\nbudget", keys)
    assert project.measured(variant="lightning")["outputs"] == "match"


@pytest.mark.parametrize("choice", [{"replacement": True}, {"num_samples": 4}])
def test_a_loader_that_resamples_is_not_shared_out_as_if_it_did_not(choice):
    from torch.utils import data

    from sphinx_benchparity.loops._sharding import sharded
    from sphinx_benchparity.worker.trial import RefusalError

    loader = data.DataLoader(range(8), 2, sampler=data.RandomSampler(range(8), **choice))
    with pytest.raises(RefusalError, match="cannot share this loader"):
        sharded(loader, 0)
