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
    params.module = "supervised:Supervised"
    params.steps = 2
    params.tiny = true
    params.trainer = { precision = "bf16-mixed", barebones = true }
"""


def test_the_large_models_train_alike_in_bf16_and_a_cpu_skips_them(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BENCHMARKS))
    loops = {name: f"sphinx_benchparity.loops:{name}" for name in LOOPS}
    project.declare(KEYS, **loops, guarded="fits:lightning")
    project.refresh()
    outputs = [row["outputs"] for row in project.rows(metric="time")]
    assert outputs == [None, "match", "match", None] * 2
    assert {row["state"] for row in project.rows(metric="time", variant="guarded")} == {"skipped"}
    assert "sized for a GPU" in project.run("show").out
