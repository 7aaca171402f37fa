"""Real torch and real Lightning, on one rank and on two."""

from importlib.util import find_spec

import pytest

from lightning_modules import SOURCE, declare_loops
from workspace import processes_in, text_of

CPU = 'device = "cpu"\n'


@pytest.mark.skipif(not find_spec("lightning"), reason="needs the lightning package")
def test_the_other_import_name_works(project):
    data = 'params.datamodule = "model:Data"\nparams.data.size = 8'
    declare_loops(project, CPU + data, package="lightning.pytorch", blocks=1)
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", "match"]


def test_two_ranks_give_equal_weights_and_the_page_shows_the_scaling(project):
    params = 'kind = "plateau"', "validation = true", "trainer.accumulate_grad_batches = 2"
    keys = CPU + "sweep.ranks = [1, 2]" + "".join(f"\nparams.{each}" for each in params)
    declare_loops(project, keys, blocks=1)
    project.refresh()
    assert set((project / "benchmarks/prepared").read_text()) == {"0"}
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", "match"] * 2
    steps = [case["timing"][0]["counts"]["step"] for case in project.cases()]
    assert steps == [12, 6]
    project.page()
    text = text_of(project.built())
    assert "All give the same loss, weights and buffers." in text
    assert "Efficiency" in text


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
    project.code(source, CPU + "ranks = 2")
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
    project.code(source, CPU + 'blocks = 2\ntimeout = "60 s"')
    assert project.measured()["state"] == "fresh"


def test_the_lightning_template_works(project):
    project.run("init", "--template", "lightning")
    project.edit("benchmarks/benchparity.toml", "\nbudget", "\nblocks = 1\npasses = []\n#")
    assert project.measured(variant="lightning")["outputs"] == "match"


def test_a_trainer_that_stops_early_counts_no_epochs(project):
    project.write("benchmarks/model.py", SOURCE.format(package="pytorch_lightning"))
    project.write("benchmarks/fit.py", "import model\nfrom sphinx_benchparity.loops import *")
    trainer = '{{ call = "fit:lightning", params.trainer.max_steps = {} }}'
    keys = CPU + 'blocks = 1\nparams = { module = "model:Model", epochs = 3 }'
    project.declare(keys, old=trainer.format(99), new=trainer.format(5), full=trainer.format(12))
    project.run("cache", "refresh")
    counts = {each["variant"]: each["counts"] for each in project.record()["cases"][0]["timing"]}
    whole = {"epoch": 3, "step": 12}
    assert counts == {"old": whole, "new": {"step": 5}, "full": whole}


@pytest.mark.parametrize("choice", [{"replacement": True}, {"num_samples": 4}])
def test_a_loader_that_resamples_is_not_shared_out_as_if_it_did_not(choice):
    from torch.utils import data

    from sphinx_benchparity.loops._sharding import sharded
    from sphinx_benchparity.worker.trial import RefusalError

    loader = data.DataLoader(range(8), 2, sampler=data.RandomSampler(range(8), **choice))
    with pytest.raises(RefusalError, match="cannot share this loader"):
        sharded(loader, 0)


def test_ranks_on_mps_are_skipped_since_lightning_has_no_ddp_there(project):
    project.write("benchmarks/model.py", SOURCE.format(package="pytorch_lightning"))
    source = """
        from sphinx_benchparity import loops
        def old(trial): pass
        def new(trial):
            trial.device = "mps"
            loops.pytorch(trial)
    """
    project.code(source, CPU + 'blocks = 1\nranks = 1\nparams.module = "model:Model"')
    assert project.measured()["state"] == "skipped"
    assert "Lightning has no DDP on mps" in project.run("show").out
