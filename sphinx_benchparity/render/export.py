"""Export rows and samples as JSON and CSV, in seconds and bytes."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ..analysis.intervals import Estimate
from ..model.files import shown
from ..model.text import case_text
from ..results.explanation import Explanation
from ..results.rows import Row, kinds_of_doubt
from ..views.caveat_texts import text_of

_SAMPLE_COLUMNS = (
    *("benchmark", "machine", "case", "variant", "label", "metric", "unit"),
    *("block", "round", "value", "state", "outputs"),
)


def rows_json(rows: Sequence[Row]) -> str:
    return json.dumps({"schema": 1, "rows": list(map(row_fields, rows))}, indent=2) + "\n"


def rows_csv(rows: Sequence[Row], without: Collection[str] = ()) -> str:
    lines = []
    for fields in map(row_fields, rows):
        fields["case"] = case_text(fields["case"])
        fields |= {name: " ".join(fields[name]) for name in ("caveats", "doubts")}
        lines.append({name: value for name, value in fields.items() if name not in without})
    return _csv([lines[0], *(line.values() for line in lines)]) if lines else ""


def downloads(rows: Sequence[Row]) -> Iterator[tuple[str, str, str]]:
    """Yield the label, file name and content of the CSV files of the rows' figures and samples."""
    compared = {
        (r.place, r.variant.name, r.metric.name, r.benchmark.baseline.name): r for r in rows
    }
    for_authors = "reason", "caveats", "record"
    yield "Figures (CSV)", "figures.csv", rows_csv(list(compared.values()), for_authors)
    if sampled := {key[:3]: row for key, row in compared.items() if row.observations}:
        yield "Raw samples (CSV)", "samples.csv", samples_csv(list(sampled.values()))


def samples_csv(rows: Sequence[Row]) -> str:
    lines = [_csv([_SAMPLE_COLUMNS])]
    for row in rows:  # Quote the shared columns once per row, as there may be many samples.
        place = row.benchmark.name, row.machine, case_text(row.values)
        what = row.variant.name, row.variant.label, row.metric.name, row.metric.unit
        before = _csv([(*place, *what)]).removesuffix("\n")
        after = _csv([(row.state, row.outputs)])
        lines += (f"{before},{s.block},{s.round},{s.value},{after}" for s in row.observations)
    return "".join(lines)


def explanations_json(explained: Sequence[Explanation]) -> str:
    rows: list[dict[str, Any]] = [
        {
            "variant": explanation.row.variant.name,
            "function": function,
            "difference": difference,
            "share": difference / explanation.extra if explanation.extra else None,
            "machine": explanation.row.machine,
            "case": explanation.row.values,
            "state": explanation.row.state,
            "caller": explanation.caller(function) or None,
        }
        for explanation in explained
        for function, difference in explanation.functions().items()
    ]
    rows.sort(key=lambda row: -row["difference"])
    return json.dumps({"schema": 1, "rows": rows}, indent=2) + "\n"


def sample_fields(row: Row) -> Iterator[dict[str, Any]]:
    """Yield a flat dict for each of the row's samples, with the case's parameters as extra keys.

    A parameter whose name is already a key, like `block`, gets the prefix `case_`.
    """
    who = {"benchmark": row.benchmark.name, "machine": row.machine, "variant": row.variant.name}
    taken = {*who, "block", "round", "metric", "value"}
    case = {f"case_{key}" if key in taken else key: value for key, value in _case(row).items()}
    for sample in row.observations:
        fields = {"block": sample.block, "round": sample.round, "metric": row.metric.name}
        yield who | fields | {"value": sample.value} | case


def row_fields(row: Row) -> dict[str, Any]:
    return {
        "benchmark": row.benchmark.name,
        "machine": row.machine,
        "case": _case(row),
        "variant": row.variant.name,
        "metric": row.metric.name,
        "unit": row.metric.unit,
        "n": len(row.observations),
        "median": row.median,
        **_estimate("ratio", row.ratio),
        **_estimate("difference", row.difference),
        "change": row.change,
        "budget": row.budget.text if row.budget else None,
        "verdict": row.verdict,
        "outputs": row.outputs,
        "state": row.state,
        "reason": row.reason_and_remedy or None,
        "caveats": list(map(text_of, row.caveats)),
        "record": shown(row.result.path) if row.result.path else None,
        "doubts": kinds_of_doubt([row]),
        **_estimate("speedup", row.speedup),
        "out_of_memory": row.out_of_memory,
        "typical": row.typical,
        "baseline": row.benchmark.baseline.name,
    }


def _case(row: Row) -> Any:
    return json.loads(json.dumps(row.values, default=str))


def _estimate(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    low, high = (estimate.low, estimate.high) if estimate and estimate.bounded else (None, None)
    return {name: estimate.value if estimate else None, f"{name}_low": low, f"{name}_high": high}


def _csv(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def _inert(cell: object) -> object:
    """Escape text that starts like a formula, which a spreadsheet would otherwise run."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", " ")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
