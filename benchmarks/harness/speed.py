"""How long a verdict takes, and what we add to a timed region."""

from collections.abc import Iterator
from statistics import median

from harness import tools
from harness.figure import Figure

LOOPS = {"with_pytorch": "", "with_lightning": ", trainer=dict(barebones=True)"}  # With options.
IMAGES = 1280  # For trials of about 35 and 70 ms.
REPEATS = 3
TARGETS = {5: 25, 10: 45}  # Seconds, by the number of blocks.


def figures() -> Iterator[Figure]:
    rows, _ = tools.ours(['"harness.spin:nothing"'] * 2)
    cost = tools.row(rows)["median"] * 1e6
    yield Figure("Our cost inside a timed region", f"{cost:.1f} µs", "", "Under 2 µs", cost < 2)
    yield from verdict_figures()


def verdict_figures() -> Iterator[Figure]:
    jobs = [
        (
            f"import tasks; from frameworks import {name}",
            f"{name}.train.__wrapped__(tasks.build('mlp', images={IMAGES}), 'cpu'{options})",
        )
        for name, options in LOOPS.items()
    ]
    runs = {blocks: [_our_verdict(blocks) for _ in range(REPEATS)] for blocks in TARGETS}
    pyperf = tools.duration(lambda: tools.pyperf(jobs))
    in_process = tools.duration(lambda: tools.pytest_benchmark(jobs))
    for blocks, most in TARGETS.items():
        seconds, plain, lightning = map(median, zip(*runs[blocks], strict=True))
        trials = f"trials of {plain * 1e3:.0f} and {lightning * 1e3:.0f} ms"
        yield Figure(
            f"Time to a verdict on Lightning in {blocks} blocks ({trials})",
            f"{seconds:.1f} s, {pyperf / seconds:.1f} times faster than pyperf",
            f"pyperf: {pyperf:.0f} s; pytest-benchmark, in one process: {in_process:.0f} s",
            f"At most {most} s",
            seconds <= most,
        )


def _our_verdict(blocks: int) -> tuple[float, float, float]:
    """Its seconds, and each variant's trial."""
    keys = f'blocks = {blocks}\npasses = []\ndevice = "cpu"\nthreads = 1\n'
    keys += f'params = {{ model = "mlp", images = {IMAGES} }}'
    trainer = '{ call = "frameworks.with_lightning:train", params.trainer.barebones = true }'
    rows, seconds = tools.ours(['"frameworks.with_pytorch:train"', trainer], keys)
    plain, lightning = (tools.row(rows, variant)["median"] for variant in (0, 1))
    return seconds, plain, lightning
