"""How long short work takes to measure, which is mostly a matter of our own overhead."""

from collections.abc import Iterator

from harness import softmax, tools
from harness.figure import Figure
from harness.spin import count_for


def figures() -> Iterator[Figure]:
    yield _sweep()
    yield _plain_python()


def _sweep() -> Figure:
    variants = [
        f'{{ call = "harness.softmax:variant", params.function = "{name}" }}'
        for name in ("naive", "fused")
    ]
    _, seconds = tools.ours(variants, f'device = "cpu"\nsweep.columns = {softmax.COLUMNS}')
    with tools.scratch() as folder:
        script = "from harness.softmax import with_torchs_timer; with_torchs_timer()"
        peer = tools.duration(lambda: tools.python(folder, "-c", script))
    return Figure(
        "A sweep of 12 sizes of two softmaxes, with `trial.repeat`",
        f"{seconds:.1f} s, {seconds / peer:.1f} times the peer",
        f"`torch.utils.benchmark`: {peer:.1f} s",
        "At most 2.5 times",
        seconds <= 2.5 * peer,
    )


def _plain_python() -> Figure:
    variant = f'{{ call = "harness.spin:variant", params.count = {count_for(0.008)} }}'
    rows, seconds = tools.ours([variant] * 3, keys="")
    trials = tools.TRIALS * sum(tools.row(rows, index)["median"] for index in range(3))
    return Figure(
        "Three Python variants of 8 ms",
        f"{seconds:.1f} s, {seconds / trials:.1f} times the trials",
        f"The trials alone: {trials:.2f} s",
        "At most 3 times",
        seconds <= 3 * trials,
    )
