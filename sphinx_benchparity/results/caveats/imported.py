"""Find the caveats of timings that were imported from another tool."""

from collections.abc import Iterator

from ...model.caveats import Caveat
from ...model.origin import Origin
from ..rows import Row


def caveats(row: Row, origin: Origin) -> Iterator[Caveat]:
    yield Caveat(
        "imported",
        "This data is imported, and its trials were not interleaved, so a change in the machine's "
        "load can look like a difference.",
    )
    for caveat in origin.caveats:  # An assumed unit is harmless to a ratio.
        is_compared = caveat.kind == "assumed-unit" and not row.benchmark.has_one_variant
        yield caveat._replace(harmless=True) if is_compared else caveat
    if row.variant.name in origin.summaries:
        text = "The file has only summaries and no samples, so there is no interval."
        yield Caveat("few-samples", text, "Have the tool save its raw data.")
    if row.elsewhere:
        both = f"{row.variant.label} and {row.benchmark.baseline.label}"
        text = f"{both} ran on different hardware, so there is no verdict."
        remedy = "Run both on one machine, or set the key 'machine' if they did run on one."
        yield Caveat("other-setup", text, remedy)
    if row.comparison and row.comparison.blocks == 1 and row.pairing == "none":
        text = "The file has only one value for a variant, so there is no interval."
        yield Caveat("few-samples", text, "Repeat the run, with a row for each repeat.")
    elif row.comparison and row.comparison.blocks and row.pairing == "none":
        yield Caveat(
            "imported",
            "The samples have no blocks in common, so the interval is Welch's. It takes samples, "
            "or processes, as independent, and is too narrow if they are not.",
            "Add a block column.",
        )
