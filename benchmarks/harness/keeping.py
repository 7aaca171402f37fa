"""Whether a worker that is kept from case to case reads what a new one reads."""

from collections.abc import Iterator

from harness import tools

HEADER = ("Megabytes", "Declared smallest first", "Declared largest first", "")
MEGABYTES = [0.1, 0.25, 0.5, 1, 2, 4, 8, 16]
AGREEMENT = 0.05
VARIANTS = [
    f'{{ call = "harness.jobs.heaps:in_a_{which}_worker", env.BENCHPARITY_FORK = "0" }}'
    for which in ("new", "kept")
]


def figures() -> Iterator[tuple[str | bool, ...]]:
    rising, falling = _rows(MEGABYTES), _rows(MEGABYTES[::-1])[::-1]
    for size, *rows in zip(MEGABYTES, rising, falling, strict=True):
        cells = (f"{r['ratio']:.2f} ({r['ratio_low']:.2f} to {r['ratio_high']:.2f})" for r in rows)
        yield (f"{size:g}", *cells, all(abs(row["ratio"] - 1) <= AGREEMENT for row in rows))


def _rows(sizes: list[float]) -> list[tools.Row]:
    keys = f'passes = []\nprecision = "3%"\nmax_time = "30 s"\nsweep.megabytes = {sizes}'
    return tools.rows_of(tools.ours(VARIANTS, keys)[0])
