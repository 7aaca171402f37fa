"""The jobs of our own pages that a CPU never measures, at a tiny size."""

from pathlib import Path

from lightning_modules import LOOPS

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
KEYS = """
    device = "cpu"
    threads = 1
    blocks = 1
    rounds = 1
    warmups = 0
    sweep.model = ["resnet", "gpt"]
    params.steps = 2
    params.tiny = true
"""


def test_the_large_models_train_alike_in_bf16_under_the_ready_loops(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BENCHMARKS))
    keys = """
    params.module = "supervised:Supervised"
    params.trainer = { precision = "bf16-mixed", barebones = true }
    """
    project.declare(KEYS + keys, **{name: f"sphinx_benchparity.loops:{name}" for name in LOOPS})
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", "match"] * 2


def test_the_flagships_baseline_trains_them_alike_without_lightning(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BENCHMARKS))
    plain, trainer = (f"frameworks.with_{name}:train" for name in ("pytorch", "lightning"))
    full_size = f'{{ call = "{plain}", params.tiny = false }}'
    project.declare(KEYS + "    params.bf16 = true", plain=plain, trainer=trainer, full=full_size)
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", None] * 2
    assert "sized for a GPU" in project.run("show").out
    packages = {name: stack["packages"] for name, stack in project.record()["stacks"].items()}
    assert "pytorch-lightning" in packages["trainer"]
    assert not [name for name in packages["plain"] if "lightning" in name]
