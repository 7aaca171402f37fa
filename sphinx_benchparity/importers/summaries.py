"""Refuse the rows of a table that summarise its samples, like a mean or percentiles."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable

from . import cell_values
from .layout import ColumnLayout
from .pooling import COUNTERS, are_measurements
from .sheets import LineError, Sheet

# Used only where a label's shape says nothing, as among names.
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


def refuse_summaries(rows: Sheet, layout: ColumnLayout, others: list[int]) -> None:
    """Raise at a summary row. `others` are the unknown columns, some of which label the rows."""
    labelling = {layout.block, layout.round} | {
        column
        for column in others
        if column < layout.value or COUNTERS.fullmatch(cell_values.name_key(rows.header[column]))
    }
    for column in range(len(rows.header)):
        if column in (layout.variant, *layout.where.values()):
            continue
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
    """Return the label's one number, with a quantile like 0.99 as 99."""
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
    """Refuse a row whose label breaks the pattern of numbered or unlabelled samples."""
    texts, title = rows.texts(column), rows.header[column]
    if not (unlike := _unlike_kinds(title, labels)):
        return
    # A gap among the labels is no summary, but a last row that has none may be.
    for text in (*filter(None, rows.words(column)), texts[-1]):
        if _kind(text) in unlike:
            raise LineError(
                rows.lines[texts.index(text) if text else -1],
                f"is labelled {text!r:.60} in the column {title!r}, unlike the other rows, so it "
                "is not a sample. Delete it. If it is one, label it like the others, or list the "
                "labels of all samples in where.",
            )


def _unlike_kinds(title: str, labels: list[str]) -> Collection[str]:
    """Return the kinds of label that would break the column's pattern, if it has one."""
    kinds = Counter(map(_kind, labels))
    ends_unlabelled = all(_kind(text) == "none" for text in labels[len(labels) - kinds["none"] :])
    if kinds["number"] > max(kinds["code"], 1):
        if are_measurements(set(filter(_NUMBER.fullmatch, labels))):  # Like another variant's.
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
    return "none" if label.casefold() in cell_values.NO_VALUE else "word"
