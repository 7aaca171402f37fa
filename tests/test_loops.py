"""Real torch and real Lightning. Importing them is slow, so one sweep covers many modules."""

from importlib.util import find_spec

import pytest

from lightning_modules import SOURCE, declare_loops
from workspace import processes_in, text_of

CPU = 'device = "cpu"\n'


def test_the_three_loops_agree_and_refuse_by_name_what_they_cannot_do(project):
    declare_loops(project, CPU + 'sweep.kind = ["plain", "scheduled", "seeded", "workers", "nosy"]')
    printed = project.refresh(status=1)
    rows = [row for row in project.rows(metric="time/step") if row["case"]["kind"] != "nosy"]
    assert [row["outputs"] for row in rows] == [None, "match", "match"] * 4
    assert project.cases()[0]["timing"][0]["counts"] == {"epoch": 3, "step": 12}
    assert (
        "'pytorch' is refused: a plain loop cannot reproduce a module that uses self.t" in printed
    )
    assert "'fabric' is refused: a plain loop cannot reproduce a module that uses self.t" in printed
    assert not list(project.folder.rglob("lightning_logs"))
    assert processes_in(project / "benchmarks") == []


@pytest.mark.skipif(not find_spec("lightning"), reason="needs the lightning package")
def test_the_other_import_name_works_and_manual_optimisation_is_refused(project):
    declare_loops(project, CPU + 'sweep.kind = ["plain", "manual"]', package="lightning.pytorch")
    assert "cannot reproduce manual optimisation" in project.refresh(status=1)
    rows = project.rows(metric="time", case={"kind": "plain"})
    assert [row["outputs"] for row in rows] == [None, "match", "match"]


def test_two_ranks_give_equal_weights_and_the_page_shows_the_scaling(project):
    declare_loops(project, CPU + "sweep.ranks = [1, 2]")
    project.refresh()
    assert set((project / "benchmarks/prepared").read_text()) == {"0"}
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", "match"] * 2
    steps = [case["timing"][0]["counts"]["step"] for case in project.cases()]
    assert steps == [12, 6]
    project.page()
    text = text_of(project.built())
    assert "All give the same loss and weights." in text
    assert "Speed-up" in text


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
    trainer = '{{ call = "sphinx_benchparity.loops:lightning", params.trainer.max_steps = {} }}'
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
