"""Detect rows of an imported table that should not count as samples of one job.

Such a row may be a summary, like a mean, or the result of another job, like a larger input.
"""

import json
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean, quantiles

from ..model.caveats import Caveat
from ..model.masking import masked
from .cell_values import NO_VALUE, looks_numeric, name_key
from .layout import ColumnLayout
from .sheets import LineError, Sheet
from .timings import Labels

# Matches the names of summary rows. It finds them even among other names, where no pattern helps.
AGGREGATE = re.compile(
    r"(?i)(grand\s+|sub)?(total|sum|mean|average|avg|median|std|std?\.? ?dev|(min|max)(imum)?)"
    r"s?[.:]?"
)

_MOST_LABELS = 1000  # A column's pattern is judged from this many labels.
_MOST_STATISTICS = 25
_NUMBER = re.compile(r"[-+#]?\d[\d\W]*(?<!%)|(?=.*\d)[\da-f-]{6,}", re.IGNORECASE)  # Or an id.
_DIGITS = re.compile(r"\d+(?:[.,]\d+)?")
_PERCENTILE = re.compile(r"(?i)[pq][ _]?[\d.,]+|[\d.,]+ ?(%|th\b).*")
_USUAL_PERCENTILES = {50, 90, 95, 99, 99.9, 999}
_MIDDLE = re.compile(r"(?i)median|mean|average|avg|\D*(50|0[.,]50*)\D*")

# Columns that only count the repeats of one job, and those that say where or when each was made.
_COUNTERS = re.compile(
    r"(|#|unnamed: 0|n[or]\.?|i|id|idx|index|row|run|rep|repeat|repetition|trial|iter|iteration"
    r"|sample|attempt|seed|epoch|pid|process)( (id|no|number|index))?"
)
_REPEATS = re.compile(
    rf"{_COUNTERS.pattern}|timestamp|when|started|notes?|comments?"
    r"|(.* )?(id|uuid|at|date|time|stamp|commit|sha|hash|host|version)"
)
_MOST_ROWS = 10_000
_WIDE_SPREAD = 2  # A ratio of the quartiles that noise alone rarely reaches.
_CLEAR_SPREAD = 1.5  # A ratio of the 90th to the 10th percentile that a column may explain.
_CLEAR_GAP = 1.1  # A ratio between groups of rows, above which they count as different.


def refuse_summaries(rows: Sheet, layout: ColumnLayout) -> None:
    """Raise at a row that summarises the samples, like a mean or a percentile."""
    others = layout.others
    labelling = {layout.block, layout.round} | {
        n for n in others if n < layout.value or _COUNTERS.fullmatch(name_key(rows.header[n]))
    }
    for column in layout.unfiltered:
        texts = rows.texts(column)
        labels = texts if len(texts) <= _MOST_LABELS else [*texts[:_MOST_LABELS], texts[-1]]
        is_case = column in layout.by.values()
        # Among names, a lower-case "sum" is an operation that was timed.
        names_cases = is_case and len(rows.words(column)) == len(set(texts))
        if not is_case and column in labelling and _are_statistics(rows.header[column], labels):
            raise _table_of_statistics(rows, column, labels)
        test = _is_summary_among_names if names_cases else AGGREGATE.fullmatch
        rows.refuse(column, test, "is a '{}' row, not a sample. Delete it.")
        if labels and (column in labelling or (column in others and _is_footer_only(labels))):
            _refuse_unlike(rows, column, labels)


def _is_summary_among_names(text: str) -> bool:
    operations = ("sum", "mean", "min", "max", "std", "minimum", "maximum")
    return bool(AGGREGATE.fullmatch(text)) and text not in operations


def _are_statistics(title: str, labels: Iterable[str]) -> bool:
    distinct = set(labels)
    if len(distinct) < 2 or re.search("(?i)per[cz]entil|[qk][uv]antil", title):
        return len(distinct) > 1
    if len(distinct) > _MOST_STATISTICS:
        return False
    named = set(filter(AGGREGATE.fullmatch, distinct))
    marked = set(filter(_PERCENTILE.fullmatch, distinct))
    usual = {text for text in distinct if _percent(text) in _USUAL_PERCENTILES}
    if marked & usual:  # Otherwise, p1 and p2 may be runs.
        usual |= marked
    elif 50 not in map(_percent, usual):  # Bare numbers like 0.9 and 0.95 may be scores.
        usual = set()
    has_samples = any(_NUMBER.fullmatch(text) for text in distinct - usual) and named
    return len(named | usual) > len(distinct) / 2 and not has_samples


def _percent(label: str) -> float | None:
    """Return the number in a label like "p99" as a percentage, so that "0.99" also gives 99.

    Return None unless the label has exactly one number.
    """
    if len(numbers := _DIGITS.findall(label)) != 1:
        return None
    number = float(numbers[0].replace(",", "."))
    return round(100 * number, 6) if number < 1 else number


def _table_of_statistics(rows: Sheet, column: int, labels: list[str]) -> LineError:
    title, example = rows.header[column], next(filter(_MIDDLE.fullmatch, labels), labels[0])
    key, value = (json.dumps(text, ensure_ascii=False) for text in (title, example))
    return rows.error(
        f"the rows are statistics, like {example!r}, and not samples. "
        f"To show one of them, give each variant where = {{ {key} = {value} }}."
    )


def _refuse_unlike(rows: Sheet, column: int, labels: list[str]) -> None:
    """Raise at a row whose label in `column` is unlike the other rows' labels.

    For example, a word among numbered runs probably marks a summary, and not a sample.
    """
    texts, title = rows.texts(column), rows.header[column]
    if not (unlike := _unlike_kinds(title, labels)):
        return
    # A gap among the labels is no summary, but a last row that has none may be.
    for text in (*filter(None, rows.words(column)), texts[-1]):
        if _kind(text) in unlike:
            raise LineError(
                rows.line_of(column, text) if text else rows.lines[-1],
                f"is labelled {text!r:.60} in the column {title!r}, unlike the other rows, so it "
                "is not a sample. Delete it. If it is one, label it like the others, or list the "
                "labels of all samples in where.",
            )


def _unlike_kinds(title: str, labels: list[str]) -> Collection[str]:
    """Return the kinds of label, as `_kind` names them, that would be out of place in a column.

    For example, a "word" is out of place among numbers. The result is empty if the column's
    `labels` follow no pattern.
    """
    kinds = Counter(map(_kind, labels))
    ends_unlabelled = all(_kind(text) == "none" for text in labels[len(labels) - kinds["none"] :])
    if kinds["number"] > max(kinds["code"], 1):
        if _are_measurements(set(filter(_NUMBER.fullmatch, labels))):  # Like another variant's.
            return ()
        return {"word", "code", "percentile"} | ({"none"} if ends_unlabelled else set())
    codes = {text for text in labels if _kind(text) == "code"}
    if len(codes) > 1 and kinds["code"] >= len(labels) / 2:  # Like "run 3", "node7" or "3 May".
        is_numbered = max(Counter(_DIGITS.sub("", text) for text in codes).values()) > 2
        if not is_numbered and (labels[0] not in codes or labels[-1] in codes):
            return ()  # Names vary, so only a footer can reveal a summary.
        return {"word"} if any(map(_PERCENTILE.fullmatch, codes)) else {"word", "percentile"}
    is_unlabelled = not title and not labels[0] and kinds["none"] > 1
    return {"word", "code", "percentile"} if is_unlabelled or _is_footer_only(labels) else ()


def _is_footer_only(labels: list[str]) -> bool:
    """Return whether the column is empty, except for its last few rows."""
    empty = labels.count("")
    return len(labels) / 2 <= empty < len(labels) and not any(labels[:empty])


def _kind(label: str) -> str:
    if _NUMBER.fullmatch(label):
        return "number"
    if _PERCENTILE.fullmatch(label) and _percent(label) in _USUAL_PERCENTILES:
        return "percentile"
    if _DIGITS.search(label):
        return "code"
    return "none" if label.casefold() in NO_VALUE else "word"


def pooling(rows: Sheet, amounts: Sequence[float], layout: ColumnLayout) -> Iterator[Caveat]:
    """Yield caveats if rows that are treated as samples of one job seem to come from several jobs.

    `amounts` holds each row's measured value.
    """
    if len(amounts) < 2 or min(amounts) <= 0:
        return
    # A random sample says as much as a million rows. Even steps could align with a repeating sweep.
    picked: Sequence[int] = range(len(amounts))
    if len(amounts) > _MOST_ROWS:
        picked = sorted(random.Random(0).sample(picked, _MOST_ROWS))
    amounts = [amounts[index] for index in picked]
    for column in layout.others:
        name, labels = rows.header[column], [rows.columns[column][index] for index in picked]
        key, distinct = name_key(name), set(labels)
        is_key = not _REPEATS.fullmatch(key) and not _are_measurements(distinct)
        # An index or a timestamp differs in every row. A few repeated values mean groups.
        grouped = 1 < len(distinct) <= len(labels) / 2
        explains = is_key and (_groups_differ if grouped else _vary_with_labels)(amounts, labels)
        # A case has too few rows to show the effect of a name, like the GPU's, so any name counts.
        explains = explains or (is_key and bool(layout.by) and _are_names(distinct))
        if explains or (grouped and layout.variant is not None and not _COUNTERS.fullmatch(key)):
            sentence = f"Rows that differ in the column {masked(name)!r} are pooled."
            remedy = f"If they are different jobs, add {masked(name)!r} to 'by' in each variant."
            yield Caveat("pooled-rows", sentence, remedy, harmless=not explains)
        if explains:
            return
    low, _, high = quantiles(amounts, method="inclusive")
    paired = layout.block is not None  # Then only rows of the same block are compared anyway.
    if high / low >= _WIDE_SPREAD and not paired:
        yield Caveat("pooled-rows", "Rows with very different times are pooled.")


def _are_names(labels: set[str]) -> bool:
    return len(labels) > 1 and all(labels) and not any(map(looks_numeric, labels))


def _are_measurements(labels: set[str]) -> bool:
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
    """Return whether a column's `labels` could explain a wide spread in the measured `amounts`.

    They could if they are names, or if they are whole numbers and the amounts only rise or only
    fall with them. Return False if the spread is small.
    """
    ordered, tenth = sorted(amounts), len(amounts) // 10
    if len(set(labels)) < 2 or ordered[-1 - tenth] / ordered[tenth] < _CLEAR_SPREAD:
        return False
    if not all(map(str.isdecimal, labels)):
        return _are_names(set(labels))
    by_label = [amount for _, amount in sorted(zip(map(float, labels), amounts, strict=True))]
    return by_label in (ordered, ordered[::-1])


def shared_labels(rows: Sheet, rivals: Sheet, columns: list[int]) -> set[str]:
    """Return the titles of the `columns` in which two sets of rows have a name in common.

    `rows` are one variant's, and `rivals` are the other variants'. The name may be a GPU's, for
    example.
    """
    common = {column: set(rows.words(column)) & set(rivals.words(column)) for column in columns}
    return {rows.header[column] for column, names in common.items() if any(names)}


def labels_of(rows: Sheet, columns: list[int]) -> Labels:
    """Return the distinct texts in each of `columns`, by the column's title.

    Columns like a run number or a timestamp are left out, since they vary within a single job.
    """
    telling = (n for n in columns if not _REPEATS.fullmatch(name_key(rows.header[n])))
    return {rows.header[column]: set(rows.distinct(column)) for column in telling}


def other_jobs(labels: Labels, rivals: Labels, shared: set[str], name: str) -> Iterator[Caveat]:
    """Yield a caveat for each column that suggests that the variant `name` did a different job.

    `labels` holds the variant's texts in each column, and `rivals` holds the other variants'. A
    column counts if the variant has a single value there, which no other variant has. That value
    must be a whole number, like a size, unless the column's title is in `shared`.
    """
    rival_labels = {name_key(title): values for title, values in rivals.items()}
    for title, values in labels.items():
        if len(values) != 1 or not (others := rival_labels.get(name_key(title))):
            continue
        (value,) = values
        if (value.isdecimal() or title in shared) and value not in others:
            text = f"The column {title!r} is {value} for {name!r}, and differs for another variant."
            yield Caveat("pooled-rows", masked(text), "Compare rows of one job.")
