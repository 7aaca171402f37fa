"""The jobs of our own pages that a CPU never measures, at a tiny size."""

from workspace import REPOSITORY

BENCHMARKS = REPOSITORY / "benchmarks"
KEYS = """
    device = "cpu"
    threads = 1
    blocks = 1
    rounds = 1
    sweep.model = ["resnet", "gpt"]
    params.steps = 2
    params.tiny = true
    params.bf16 = true
"""


def test_the_large_models_train_alike_and_the_baseline_never_imports_lightning(
    project, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(BENCHMARKS))
    plain, trainer = (f"frameworks.with_{name}:train" for name in ("pytorch", "lightning"))
    full_size = f'{{ call = "{plain}", params.tiny = false }}'
    project.declare(KEYS, plain=plain, trainer=trainer, full=full_size)
    project.refresh()
    assert [row["outputs"] for row in project.rows(metric="time")] == [None, "match", None] * 2
    assert "sized for a GPU" in project.run("show").out
    packages = {name: stack["packages"] for name, stack in project.record()["stacks"].items()}
    assert "pytorch-lightning" in packages["trainer"]
    assert not [name for name in packages["plain"] if "lightning" in name]
