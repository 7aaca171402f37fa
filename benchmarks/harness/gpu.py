"""Our readings on a GPU, beside those of its best timers and its data sheet."""

import json
from collections.abc import Iterator

from harness import kernels, tools
from harness.figure import Figure, Rate
from sphinx_benchparity.views.numbers import quantity

PEERS = {"warm": "`torch.utils.benchmark`", "cold": "Triton's `do_bench`"}
KERNELS = ["short", "medium", "long"]  # About 5 µs, 100 µs and 5 ms on an H100.
COMPARISONS = 12
KEYS = 'device = "cuda"\npasses = []\nblocks = 5\n'  # Each fresh worker takes a GPU 2 s.
DATA_SHEETS = {  # Bytes per second, and dense bfloat16 operations per second.
    "NVIDIA H100 80GB HBM3": (3.35e12, 989e12),
    "NVIDIA H200": (4.8e12, 989e12),
}


def figures() -> Iterator[Figure]:
    for cache, peer in PEERS.items():
        ours = _ours(KERNELS, f'gpu_cache = "{cache}"')
        with tools.scratch() as folder:
            script = f"from harness.kernels import print_peers; print_peers({cache!r}, {KERNELS})"
            card, theirs = json.loads(tools.python(folder, "-c", script))
        for name, seconds in theirs.items():
            yield Figure(
                f"A {name} kernel on the {card}, with a {cache} cache",
                quantity(ours[name], "s"),
                f"{peer}: {quantity(seconds, 's')}",
                "Within 5%, or 1 µs",
                abs(ours[name] - seconds) <= max(0.05 * seconds, 1e-6),
            )
    if card in DATA_SHEETS:
        yield from _beside_data_sheet(*DATA_SHEETS[card])
    yield _false_alarms()


def _beside_data_sheet(bandwidth: float, operations: float) -> Iterator[Figure]:
    seconds = _ours(["copy", "product"])
    for name, unit, ours, most in (
        ("A large copy", "TB/s", 2 * kernels.COPIED_BYTES / seconds["copy"], bandwidth),
        ("A large product", "TFLOP/s", 2 * kernels.SIDE**3 / seconds["product"], operations),
    ):
        told = (f"{each / 1e12:.3g} {unit}" for each in (ours, most))
        target = "60% to 100% of the data sheet's"
        yield Figure(name, next(told), f"Data sheet: {next(told)}", target, 0.6 <= ours / most <= 1)


def _false_alarms() -> Figure:
    keys = f"{KEYS}sweep.repetition = {list(range(COMPARISONS))}"
    rows, _ = tools.ours([_variant("medium")] * 2, keys)
    own = tools.rows_of(rows)
    rate = Rate([row["change"] != "unclear" for row in own])
    target = "5%, within sampling error"
    return Figure(
        "False alarms on identical kernels, in 5 blocks", str(rate), "", target, rate.low <= 0.05
    )


def _ours(names: list[str], keys: str = "") -> dict[str, float]:
    variants = [_variant(name) for name in names]
    rows, _ = tools.ours(variants, KEYS + keys)
    return {name: tools.row(rows, index)["median"] for index, name in enumerate(names)}


def _variant(kernel: str) -> str:
    return f'{{ call = "harness.kernels:variant", params.kernel = "{kernel}" }}'
