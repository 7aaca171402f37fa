"""Load the files that only some parts of a page need, so that views never read files."""

from collections.abc import Collection
from dataclasses import replace

from .history import entries_of
from .report import Report
from .rows import grouped, machine_of
from .source import sources_of


def with_files(report: Report, parts: Collection[str]) -> Report:
    """Return the report with its `history` and `sources` loaded, if `parts` asks for them."""
    loaded = replace(report, history={}, sources={})
    vars(loaded)["rows"] = report.rows
    for status in report.statuses:
        benchmark = status.benchmark
        if "history" in parts and not benchmark.imported:
            rows = (row for row in report.of(status).rows if row.machine)
            shown = (row for row in rows if benchmark.has_one_variant or not row.is_baseline)
            loaded.history[benchmark.name] = {
                (machine, case): entries
                for machine, machine_rows in grouped(shown, machine_of).items()
                for case, entries in entries_of(report.declaration.results, machine_rows).items()
            }
        if "source" in parts:
            loaded.sources[benchmark.name] = sources_of(status, report.declaration.folder)
    return loaded
