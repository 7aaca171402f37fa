"""Detect when one variant's imported rows mix different jobs, such as the cases of a sweep."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, quantiles

from ..model.caveats import Caveat
from ..model.masking import masked
from . import cell_values
from .layout import ColumnLayout
from .sheets import Sheet
from .timings import Labels

# Columns that only count the repeats of one job, and those that say where or when each was made.
COUNTERS = re.compile(
    r"(|#|unnamed: 0|n[or]\.?|i|id|idx|index|row|run|rep|repeat|repetition|trial|iter|iteration"
    r"|sample|attempt|seed|epoch|pid|process)( (id|no|number|index))?"
)
_REPEATS = re.compile(
    rf"{COUNTERS.pattern}|timestamp|when|started|notes?|comments?"
    r"|(.* )?(id|uuid|at|date|time|stamp|commit|sha|hash|host|version)"
)
_MOST_ROWS = 10_000
_WIDE_SPREAD = 2  # Between the quartiles, which noise alone hardly gives.
_CLEAR_SPREAD = 1.5  # Between the ends, where a column explains it.
_CLEAR_GAP = 1.1  # Between groups that hardly overlap.


def pooling(
    rows: Sheet, amounts: Sequence[float], columns: list[int], layout: ColumnLayout
) -> list[Caveat]:
    """Return caveats if the rows, whose values are `amounts`, seem to mix different jobs.

    `columns` are the unknown columns. In a wide table, some are undeclared variants.
    """
    if len(amounts) < 2 or min(amounts) <= 0:
        return []
    # A random sample says as much as a million rows. Even steps could align with a repeating sweep.
    picked: Sequence[int] = range(len(amounts))
    if len(amounts) > _MOST_ROWS:
        picked = sorted(random.Random(0).sample(picked, _MOST_ROWS))
    amounts, caveats = [amounts[index] for index in picked], []
    for column in columns:
        name, labels = rows.header[column], [rows.columns[column][index] for index in picked]
        distinct = set(labels)
        key = cell_values.name_key(name)
        is_key = not _REPEATS.fullmatch(key) and not are_measurements(distinct)
        # An index or a timestamp differs in every row. A few repeated values mean groups.
        grouped = 1 < len(distinct) <= len(labels) / 2
        explains = is_key and (_groups_differ if grouped else _vary_with_labels)(amounts, labels)
        # A case has too few rows to show the effect of a name, like the GPU's, so any name counts.
        explains = explains or (is_key and bool(layout.by) and _are_names(distinct))
        if explains or (grouped and layout.variant is not None and not COUNTERS.fullmatch(key)):
            sentence = f"Rows that differ in the column {masked(name)!r} are pooled."
            remedy = f"If they are different jobs, add {masked(name)!r} to 'by' in each variant."
            caveats.append(Caveat("pooled-rows", sentence, remedy, harmless=not explains))
        if explains:
            return caveats
    low, _, high = quantiles(amounts, method="inclusive")
    paired = layout.block is not None  # Then only rows of the same block are compared anyway.
    if high / low >= _WIDE_SPREAD and not paired:
        caveats.append(Caveat("pooled-rows", "Rows with very different times are pooled."))
    return caveats


def _are_names(labels: set[str]) -> bool:
    return len(labels) > 1 and all(labels) and not any(map(cell_values.looks_numeric, labels))


def are_measurements(labels: set[str]) -> bool:
    """Return whether `labels` look like another variant's times, and not like sizes or names."""
    return len(labels) > 2 and any(re.fullmatch(r"\d*[.,]\d*[1-9]\d*", text) for text in labels)


def _groups_differ(amounts: Sequence[float], labels: list[str]) -> bool:
    groups = defaultdict(list)
    for label, amount in zip(labels, amounts, strict=True):
        groups[label].append(math.log(amount))
    means = {label: fmean(logs) for label, logs in groups.items()}
    overall = fmean(map(math.log, amounts))
    between = sum(len(groups[label]) * (mean - overall) ** 2 for label, mean in means.items())
    within = sum((log - means[label]) ** 2 for label, logs in groups.items() for log in logs)
    return between > within and max(means.values()) - min(means.values()) > math.log(_CLEAR_GAP)


def _vary_with_labels(amounts: Sequence[float], labels: list[str]) -> bool:
    """Return whether the times spread widely, and the labels are names or follow their order."""
    ordered, tenth = sorted(amounts), len(amounts) // 10
    if len(set(labels)) < 2 or ordered[-1 - tenth] / ordered[tenth] < _CLEAR_SPREAD:
        return False
    if not all(map(str.isdecimal, labels)):
        return _are_names(set(labels))
    by_label = [amount for _, amount in sorted(zip(map(float, labels), amounts, strict=True))]
    return by_label in (ordered, ordered[::-1])


def shared_labels(rows: Sheet, rivals: Sheet, columns: list[int]) -> set[str]:
    """Return the titles of columns in which `rows` and `rivals` share a name, like a GPU's."""
    common = {column: set(rows.words(column)) & set(rivals.words(column)) for column in columns}
    return {rows.header[column] for column, names in common.items() if any(names)}


def labels_of(rows: Sheet, columns: list[int]) -> Labels:
    """Return what these rows hold in each column that could tell one job from another."""
    return {
        rows.header[column]: set(rows.distinct(column))
        for column in columns
        if not _REPEATS.fullmatch(cell_values.name_key(rows.header[column]))
    }


def other_jobs(labels: Labels, rivals: Labels, shared: set[str], name: str) -> Iterator[Caveat]:
    """Yield a caveat for each size, count or name in which a variant differs from its rivals.

    A name counts only in the columns listed in `shared`.
    """
    rival_labels = {cell_values.name_key(title): values for title, values in rivals.items()}
    for title, values in labels.items():
        if len(values) != 1 or not (others := rival_labels.get(cell_values.name_key(title))):
            continue
        (value,) = values
        if (value.isdecimal() or title in shared) and value not in others:
            text = f"The column {title!r} is {value} for {name!r}, and differs for another variant."
            yield Caveat("pooled-rows", masked(text), "Compare rows of one job.")
