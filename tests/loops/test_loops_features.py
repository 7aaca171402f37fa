"""What the ready loops follow, and what they refuse. A real Trainer is the judge."""

import json

import pytest

from lightning_modules import LOOPS, SOURCE, declare_loops
from workspace import processes_in

VALIDATED = {"validation": True}
CASES = {
    **{kind: {"kind": kind} for kind in ("plain", "scheduled", "seeded", "workers")},
    "validated": VALIDATED,
    "one-cycle": {"kind": "one-cycle", "trainer": {"accumulate_grad_batches": 3}},
    "plateau": {"kind": "plateau", **VALIDATED},
    "clipped": {"trainer": {"gradient_clip_val": 0.01}},
    "by-value": {"trainer": {"gradient_clip_val": 0.01, "gradient_clip_algorithm": "value"}},
    "max-steps": {"kind": "one-cycle", "trainer": {"max_steps": 6}, **VALIDATED},
    **{f"up-to-{steps}": {"trainer": {"max_steps": steps}} for steps in (5, 12, 99)},
    "limited": {"trainer": {"limit_train_batches": 0.5, "limit_val_batches": 1}, **VALIDATED},
    "bf16": {"trainer": {"precision": "bf16-mixed"}, **VALIDATED},
    "bf16-true": {"trainer": {"precision": "bf16-true"}},
    "double": {"trainer": {"precision": 64}},
    "manual": {"module": "model:Manual", **VALIDATED},
    "reusing": {"module": "model:Reusing", "trainer": {"val_check_interval": 2}, **VALIDATED},
    "hooks": {
        "module": "model:Hooked",
        "trainer": {"accumulate_grad_batches": 3, "val_check_interval": 2},
        **VALIDATED,
    },
    "logging": {"module": "model:Logging", **VALIDATED},
    "bare-logging": {"module": "model:Logging", "trainer": {"barebones": True}},
    "datamodule": {"datamodule": "model:Data", "data": {"size": 16}, **VALIDATED},
    "stream": {"datamodule": "model:Data", "data": {"size": 8, "stream": True}, **VALIDATED},
    "unpooling": {"module": "model:Unpooling"},
    "holding": {"module": "model:Holding"},
    "callbacks": {"callbacks": [{"class": "model:Marking", "file": "marks"}]},
    "damaged": {"module": "model:Damaged"},
}
COUNTS = {
    "plain": {"epoch": 3, "step": 12},
    "validated": {"epoch": 3, "step": 12, "val_step": 9},
    "max-steps": {"step": 6, "val_step": 3},
    "limited": {"epoch": 3, "step": 6, "val_step": 3},
    "hooks": {"epoch": 3, "step": 12, "val_step": 18},
    "reusing": {"epoch": 3, "step": 12, "val_step": 18},
    "datamodule": {"epoch": 3, "step": 6, "val_step": 6},
}


@pytest.fixture(scope="module")
def trained(new_project):
    """Every case, measured with each of the three loops."""
    project = new_project()
    declare_loops(project, 'device = "cpu"', cases=CASES)
    project.run("cache", "refresh")
    return project


def counts_in(project, name):
    (case,) = (case for case in project.cases() if case["values"]["name"] == name)
    return [trial["counts"] for trial in case["timing"]]


def test_the_three_loops_train_alike(trained):
    rows = trained.rows()
    times = [row for row in rows if row["metric"] == "time" and row["variant"] != "pytorch"]
    outputs = {(row["case"]["name"], row["variant"]): row["outputs"] for row in times}
    matching = {(name, variant): "match" for name in CASES for variant in LOOPS[1:]}
    assert outputs == matching | {("damaged", "lightning"): "mismatch"}
    assert not [row for row in times if row["doubts"]]

    for name, counts in COUNTS.items():
        assert counts_in(trained, name) == [counts] * 3, name

    (called_back,) = (case for case in trained.cases() if case["values"]["name"] == "callbacks")
    notes = [called_back["runs"][loop]["notes"]["callbacks"] for loop in LOOPS]
    assert notes == ["not run", "Marking", "not run"]
    fits, rest = divmod(len((trained / "benchmarks/marks").read_text()), 12)  # One for each step.
    assert (fits >= 2, rest) == (True, 0)  # With the warm-ups.

    lenient = [case for case in trained.cases() if "except for max_unpool" in json.dumps(case)]
    assert [case["values"]["name"] for case in lenient] == ["unpooling"]

    for variant in LOOPS:
        own = [row for row in rows if (row["case"]["name"], row["variant"]) == ("hooks", variant)]
        medians = {row["metric"]: row["median"] for row in own}
        phases = ("startup", "steps", "validation", "teardown")
        total = sum(medians[f"time.{phase}"] for phase in phases)
        assert total == pytest.approx(medians["time"], abs=0.1)

    assert not list(trained.folder.rglob("lightning_logs"))
    assert processes_in(trained / "benchmarks") == []


def test_a_trainer_that_stops_early_counts_no_epochs(trained):
    whole = {"epoch": 3, "step": 12}
    for steps, counts in {99: whole, 5: {"step": 5}, 12: whole}.items():
        assert counts_in(trained, f"up-to-{steps}") == [counts] * 3


REFUSED = {
    "a module that uses self.trainer.callbacks": {"module": "model:Nosy"},
    "the hook optimizer_step": {"module": "model:OwnStep"},
    "a train_dataloader that returns several loaders": {"module": "model:TwoLoaders"},
    "LBFGS": {"module": "model:SecondOrder"},
    "the Trainer argument overfit_batches": {"trainer": {"overfit_batches": 1}},
    "precision = 'transformer-engine'": {"trainer": {"precision": "transformer-engine"}},
    "manual optimisation together with gradient_clip_val": {
        "module": "model:Manual",
        "trainer": {"gradient_clip_val": 1},
    },
    "set params.validation = true": {"kind": "plateau"},
    "has validation = 'yes'. Give true or false": {"validation": "yes"},
    "max_steps = 1.5. Give a whole number": {"trainer": {"max_steps": 1.5}},
    "max_epochs, which all variants share. Use params.epochs": {"trainer": {"max_epochs": 1}},
    "or params.datamodule to name its data": {"module": "model:NoData"},
    "no class 'Date'. Did you mean 'Data'?": {"datamodule": "model:Date"},
    "params.datamodule to name a LightningDataModule": {"datamodule": "model:Model"},
    "params.callbacks to be a list of tables": {"callbacks": ["model:Marking"]},
    "to name a Callback from pytorch_lightning": {"callbacks": [{"class": "model:Model"}]},
    "params.data to be a table": {"datamodule": "model:Data", "data": 8},
}
# A refusal ends its worker. So one worker gathers all but the last, which spares the imports.
GATHERING = """
    import json
    from pathlib import Path
    from sphinx_benchparity import loops

    def old(trial):
        told = []
        for params in json.loads(Path("refused.json").read_text()):
            trial.params = {"module": "model:Model", **params}
            for loop in (loops.pytorch, loops.fabric):
                try:
                    loop(trial)
                except Exception as error:
                    told.append(str(error))
        Path("told.json").write_text(json.dumps(told))
        trial.params = {"module": "model:Nosy"}
        loops.pytorch(trial)
"""


def test_what_is_beyond_a_plain_loop_is_refused_by_name(project):
    project.write("benchmarks/model.py", SOURCE.format(package="pytorch_lightning"))
    project.write("benchmarks/refused.json", json.dumps(list(REFUSED.values())))
    project.write("benchmarks/bench.py", GATHERING)
    project.declare('device = "cpu"\nblocks = 1', old="bench:old", new="work:run")
    printed = project.refresh(status=1)
    assert "'old' is refused: a plain loop cannot reproduce a module that uses self." in printed
    assert not [trial for trial in project.cases()[0]["timing"] if trial["variant"] == "old"]
    told = json.loads((project / "benchmarks/told.json").read_text())
    for words, plain, fabric in zip(REFUSED, told[::2], told[1::2], strict=True):
        assert words in plain
        assert words in fabric
