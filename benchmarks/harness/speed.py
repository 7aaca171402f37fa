"""How long a verdict takes, and what we add to a timed region."""

from collections.abc import Iterator
from statistics import median

from harness import tools
from harness.figure import Figure

LOOPS = {"with_pytorch": "", "with_lightning": ", trainer=dict(barebones=True)"}  # With options.
IMAGES = 1280  # For trials of about 35 and 70 ms.
REPEATS = 7


def figures() -> Iterator[Figure]:
    rows, _ = tools.ours(['"harness.spin:nothing"'] * 2)
    cost = tools.row(rows)["median"] * 1e6
    yield Figure("Our cost inside a timed region", f"{cost:.1f} µs", "", "Under 2 µs", cost < 2)
    yield from verdict_figures()


def verdict_figures() -> Iterator[Figure]:
    runs = [our_verdict() for _ in range(REPEATS)]
    seconds, excess, plain, lightning = map(median, zip(*runs, strict=True))
    excesses = sorted(each for _, each, _, _ in runs)
    jobs = [
        (
            f"import tasks; from frameworks import {name}",
            f"{name}.train.__wrapped__(tasks.build('mlp', images={IMAGES}), 'cpu'{options})",
        )
        for name, options in LOOPS.items()
    ]
    pyperf = tools.duration(lambda: tools.pyperf(jobs))
    in_process = tools.duration(lambda: tools.pytest_benchmark(jobs))
    trials = f"trials of {plain * 1e3:.0f} and {lightning * 1e3:.0f} ms"
    yield Figure(
        f"Time to a verdict on Lightning ({trials})",
        f"{seconds:.1f} s, {pyperf / seconds:.1f} times faster than pyperf",
        f"pyperf: {pyperf:.0f} s; pytest-benchmark, in one process: {in_process:.0f} s",
        "15 times faster",
        pyperf / seconds >= 15,
    )
    name = "The same, over one import plus the trials"
    told = f"{excess:.2f}×; single runs gave {excesses[0]:.2f} to {excesses[-1]:.2f}"
    yield Figure(name, told, "", "At most 1.3×", excess <= 1.3)


def our_verdict() -> tuple[float, float, float, float]:
    """Its seconds, those over the least that it could take, and each variant's trial."""
    with tools.scratch() as folder:
        script = "from harness.mlp import with_lightning; import os; os._exit(0)"
        one_import = tools.duration(lambda: tools.python(folder, "-c", script))
    keys = (
        f'passes = []\ndevice = "cpu"\nthreads = 1\nparams = {{ model = "mlp", images = {IMAGES} }}'
    )
    trainer = '{ call = "harness.mlp:with_lightning", params.trainer.barebones = true }'
    rows, seconds = tools.ours(['"harness.mlp:with_pytorch"', trainer], keys)
    plain, lightning = (tools.row(rows, variant)["median"] for variant in (0, 1))
    return seconds, seconds / (one_import + tools.TRIALS * (plain + lightning)), plain, lightning
