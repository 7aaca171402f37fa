"""How long short work takes to measure, which is mostly a matter of our own overhead."""

from collections.abc import Iterator

from harness import softmax, tools
from harness.figure import Figure
from harness.spin import count_for


def figures() -> Iterator[Figure]:
    yield _sweep(32, 2)
    yield _sweep(1024, 3)
    yield _plain_python()


def _sweep(rows: int, most: int) -> Figure:
    variants = [
        f'{{ call = "harness.softmax:variant", params.function = "{name}" }}'
        for name in ("naive", "fused")
    ]
    _, seconds = tools.ours(variants, f"params.rows = {rows}\nsweep.columns = {softmax.COLUMNS}")
    with tools.scratch() as folder:
        script = f"from harness.softmax import with_torchs_timer; with_torchs_timer({rows})"
        peer = tools.duration(lambda: tools.python(folder, "-c", script))
    return Figure(
        f"A sweep of 12 sizes of two softmaxes, with {rows:,} rows",
        f"{seconds:.1f} s, {seconds / peer:.1f} times the peer",
        f"`torch.utils.benchmark`: {peer:.1f} s",
        f"At most {most} times",
        seconds <= most * peer,
    )


def _plain_python() -> Figure:
    variant = f'{{ call = "harness.spin:variant", params.count = {count_for(0.008)} }}'
    rows, seconds = tools.ours([variant] * 3, keys="")
    trials = sum(row["n"] * row["median"] for row in rows if row["metric"] == "time")
    return Figure(
        "Three Python variants of 8 ms",
        f"{seconds:.1f} s, {seconds / trials:.1f} times the timed trials",
        f"The trials alone: {trials:.2f} s",
        "At most 3 times",
        seconds <= 3 * trials,
    )
