"""What `benchparity compare` says: the verdict, the rows that changed, and the rest."""

from collections.abc import Iterator, Sequence

from ...model.text import counted, joined, listing, some
from ...results.change import Change, Entry, confidence_for
from ...results.rows import case_of, in_doubt
from .. import numbers, profile, provenance, wording
from ..caveats import gathered_caveats
from ..document import (
    Block,
    Bullets,
    Column,
    Fold,
    Notice,
    Paragraph,
    Styled,
    Table,
    Text,
    muted,
    strong,
    table_of,
)
from ..tables.cells import change_text

_REMEDY_FOR_REFUSAL = (
    "Both sides would run the same code, so those were not timed. For a package in pure Python, "
    "install the checkout with 'pip install -e'. For compiled code, build each commit into an "
    "environment of its own, and declare a variant with each python."
)


def report(change: Change) -> Iterator[Block]:
    yield Paragraph(verdict(change))
    notable = [entry for entry in change.entries if _is_notable(entry)]
    if notable:
        yield _table(sorted(notable, key=_gravity))
    if change.that("refused"):
        yield Paragraph([_REMEDY_FOR_REFUSAL])
    for entry in notable:
        if entry.explanation:
            yield from profile.in_brief(entry.explanation, _name(entry))
    rows = [entry.row for entry in change.entries]
    if doubts := gathered_caveats(rows, doubts=True):
        yield Notice("In doubt", [[text] for text in doubts])
    if change.lock_files:
        told = f"{listing(change.lock_files)} changed, but both sides ran with the packages that"
        yield Paragraph([f"{told} are installed now."])
    rest = [entry for entry in change.entries if not _is_notable(entry)]
    details: list[Block] = [Paragraph([strong("Other rows")])] if rest and notable else []
    details += [_table(rest)] if rest else []
    if caveats := gathered_caveats(rows):
        # Not a Notice, since GitHub shows no alert inside a fold.
        details += [Paragraph([strong("Caveats")]), Bullets([[text] for text in caveats])]
    if details := [*details, *_method(change)]:
        others = counted(len(rest), "other row" if notable else "row")
        yield Fold(f"{others}, and the method" if rest else "The method", details)


def verdict(change: Change) -> Text:
    revision, budget = change.revision, change.budget.text
    findings = [
        _named(
            change.that("slower"),
            f"is over the budget of {budget}",
            f"are over the budget of {budget}",
        ),
        _named(change.that("other outputs"), "gives other outputs", "give other outputs"),
        _named(change.that("failed"), "fails", "fail"),
        _named(change.that("refused"), "was refused", "were refused"),
        _named(change.that("inconclusive"), "is inconclusive", "are inconclusive"),
        _named(change.that("failed before"), f"fails at {revision}", f"fail at {revision}"),
    ]
    counts = {
        f"within the budget of {budget}": change.that("within"),
        "unchanged": change.that("unchanged"),
        "new": change.that("new"),
        "skipped": change.that("skipped"),
    }
    rest: list[str] = []
    for how, own in counts.items():
        if own:
            number = str(len(own)) if rest else counted(len(own), "row")
            rest.append(f"{number} {'are' if own[1:] else 'is'} {how}")
    told = "; ".join(filter(None, findings))
    return [_lead(change), f" {told}." if told else "", f" {listing(rest)}." if rest else ""]


def _lead(change: Change) -> Styled:
    against = f"against {change.revision}"
    if change.has_failed:
        return Styled(f"Failed {against}.", "bad")
    if change.that("refused"):
        return Styled(f"Could not be judged {against}.", "bad")
    if change.that("inconclusive", "failed before"):
        return Styled(f"No clear regression {against}.", "doubtful")
    if change.that("within"):
        return Styled(f"Passed {against}.", "good")
    return Styled(f"Nothing was timed {against}.", "strong")


def _named(entries: Sequence[Entry], one: str, several: str) -> str:
    names = list(map(_name, entries))
    who = some(names) if names[3:] else listing(names)
    return f"{who} {several if names[1:] else one}" if names else ""


def _name(entry: Entry) -> str:
    details = joined(entry.row.variant.label if entry.is_one_of_several else "", case_of(entry.row))
    return entry.row.benchmark.title + (f" ({details})" if details else "")


def _is_notable(entry: Entry) -> bool:
    if entry.standing == "within":
        return entry.row.change != "unclear"
    return entry.standing not in ("unchanged", "new", "skipped")


def _gravity(entry: Entry) -> tuple[bool, bool, float]:
    ratio = entry.row.ratio
    is_failure = entry.standing in ("slower", "other outputs", "failed")
    return not is_failure, entry.standing == "within", -ratio.value if ratio else 0


def _table(entries: Sequence[Entry]) -> Table:
    rows = [entry.row for entry in entries]
    times = [_times(entry) for entry in entries]
    columns: dict[Column, list[Text]] = {
        Column("Benchmark"): [[row.benchmark.title] for row in rows],
        Column("Variant"): [[e.row.variant.label if e.is_one_of_several else ""] for e in entries],
        Column("Case"): [[case_of(row)] for row in rows],
        Column("Before", numeric=True): [[before] for before, _ in times],
        Column("After", numeric=True): [[after] for _, after in times],
        Column("Change", numeric=True): list(map(change_text, rows)),
        Column("Verdict"): list(map(_status, entries)),
    }
    return table_of(columns.items())


def _times(entry: Entry) -> tuple[str, str]:
    row = entry.row
    if not row.comparison or row.typical is None:
        return "", ""
    pair = row.comparison.baseline, row.typical
    scale = numbers.Scale.fitting([min(pair)], "s")
    scale = scale.telling_apart([] if row.change == "unclear" else [pair])
    return scale.quantity(pair[0]), scale.quantity(pair[1])


def _status(entry: Entry) -> Text:
    row, standing = entry.row, entry.standing
    why = row.reason.removesuffix(".")
    if standing == "slower":
        return [Styled(f"{wording.standing(row)} budget", "bad")]
    if standing == "within":
        return [Styled("within budget", "good")]
    if standing == "inconclusive":
        unsettled = in_doubt([row]) or (wording.settling(row) if row.comparison else why)
        return [Styled("inconclusive", "doubtful"), muted(f": {unsettled}")]
    if standing == "failed before":
        return [Styled("not compared", "doubtful"), f": {why}"]
    if standing in ("other outputs", "failed", "refused"):
        return [Styled(standing, "bad"), f": {why}"]
    return [standing, muted(f": {why}" if why else "")]


def _method(change: Change) -> Iterator[Block]:
    told = []
    if (timed := change.timed) and (comparison := timed[0].row.comparison):
        level = f"{100 * comparison.confidence:.4g}%"
        widened = ", which is widened from 95% for the number of rows"
        is_widened = comparison.confidence > confidence_for(1)
        told += [
            "Both sides took turns on one machine. Times are medians, and a change pairs the "
            f"trials of each round. Intervals are {level}{widened if is_widened else ''}.",
            provenance.in_one_line([entry.row for entry in timed]),
        ]
    if change.that("unchanged"):
        told.append("An unchanged row uses the same files on both sides, and was not timed.")
    if told:
        yield Paragraph([" ".join(told)], small=True)
