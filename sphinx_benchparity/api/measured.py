"""Measure the functions that a Python caller passes. Nothing is stored."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy

from ..declaration.benchmarks import benchmark_from
from ..declaration.cases import MOST_CASES
from ..declaration.checks import safe_names
from ..declaration.keys import Benchmark, CaseValues, Declaration, Variant
from ..declaration.tables import Place, Table, keys_of, read_table
from ..engine.events import LineListener, Listener, Progress, time_left
from ..engine.host import hardware
from ..engine.host.lock import machine_lock
from ..engine.host.placement import UnavailableError
from ..engine.plan import Stopping
from ..engine.processes.supervisor import Supervisor
from ..model import secrets
from ..model.caveats import DOUBTS
from ..model.errors import UserError
from ..model.masking import for_a_log
from ..model.record import case_key
from ..model.text import case_text, joined, some
from ..results.query import Query
from ..results.report import Breadth, Report
from ..results.result import Dataset, judged
from ..results.status import Status, combined
from ..runner.following import Runner
from ..runner.measurement import measure
from ..worker.outputs.lazy import with_article
from ..worker.suites.values import is_plain, names_of
from . import Results, sending

Function = Callable[..., Any]
Functions = Mapping[str, Function] | Iterable[Function]

_NAME, _PLACE = "functions", Place("measure()", "")
_USUAL: Table = {"title": "Functions", "passes": ()}  # No memory pass: only time is asked for.
# Less precision is enough, since the caller is waiting, and no page quotes the result.
_QUICKLY: Table = {"stopping": Stopping(precise=0.05), "block_seconds": 0.06}
_REMEDY = DOUBTS["unsent-state"].remedy
_BETWEEN_UPDATES = 0.3  # Seconds. Frequent redrawing in a browser would disturb the trials.


class Measured(Results):
    """Holds the results that `sphinx_benchparity.measure` returns."""

    def __init__(self, functions: Functions, setup: Function | None, keys: Table) -> None:
        try:
            with closing(_ProgressLine()) as listener:
                self._declaration, self._status = _measure(functions, setup, keys, listener)
        except (KeyboardInterrupt, UserError) as error:
            raise error.with_traceback(None) from None  # Our own frames would only hide the cause.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page that `benchparity show --format html` gives."""
        from ..project import showing

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise UserError(
                f"save() writes HTML, so end {str(path)!r} in .html. For data, use rows()."
            )
        Path(path).write_text(showing.html_page(self._report(Query(), "main")), encoding="utf-8")

    def _report(self, query: Query, breadth: Breadth) -> Report:
        return Report.answering(query, self._declaration, lambda _: self._status, breadth)


def _measure(
    functions: Functions, setup: Function | None, keys: Table, listener: Listener
) -> tuple[Declaration, Status]:
    secrets.remember(os.environ)
    if not (labelled := _labelled(functions)):
        raise UserError("measure() needs functions, like measure([sorted, heapsort]).")
    names = dict(zip(safe_names(list(labelled)), labelled, strict=True))
    sent = {name: labelled[label] for name, label in names.items()}
    who = {name: f"the function {label!r}" for name, label in names.items()} | {".": "setup"}
    sent |= {".": setup} if setup is not None else {}
    for function in sent.values():
        if not callable(function):
            text = f"measure() got {with_article(type(function).__name__)} in place of a function"
            raise UserError(f"{text}. Pass the function itself, like sorted, and not its result.")
    keys, values = _with_plain_values(keys)
    try:
        benchmark = _benchmark(names, keys, has_setup=setup is not None)
    except UserError as error:
        raise UserError(str(error).replace("a table", "a dict")) from None
    here, host = Path.cwd().resolve(), hardware.hardware()
    # Only we can read the supervisor's folder, which is deleted even if we are killed.
    with machine_lock(listener.note), Supervisor() as supervisor:
        file, packages, unsent = sending.write(supervisor, sent, values, who, benchmark.timeout)
        packages = benchmark.packages or packages
        benchmark = replace(benchmark, pickled=file, packages=packages, unsent=unsent)
        declaration = Declaration(here / "benchparity.toml", supervisor.scratch, {_NAME: benchmark})
        try:
            runner = Runner(declaration, listener, supervisor=supervisor)
            records = measure(runner, benchmark, benchmark.cases(), host, **_QUICKLY)
        except UnavailableError as error:
            raise UserError(f"the functions cannot be measured: {error}.") from None
        except UserError as error:
            cause = f"\nThe cause may be {some(unsent)}, which cannot be sent. {_REMEDY}"
            raise UserError(f"{error}{cause if unsent else ''}") from None
    machine = hardware.label(None, host)
    datasets = (Dataset(record.baseline, record.cases, record) for record in records)
    parts = {case_key(data.cases[0].values): judged(machine, data, []) for data in datasets}
    result = combined(benchmark, machine, parts, records[-1])
    return declaration, Status(benchmark, [result], [], all_required=False)


def _labelled(functions: Functions) -> dict[str, Function]:
    """Return the functions by label. Unless a mapping gives the labels, they are the names.

    Functions with the same name get their module's name in front, or else a number at the end.
    """
    if isinstance(functions, Mapping):
        return {str(label): function for label, function in functions.items()}
    listed = [functions] if callable(functions) else list(functions)
    bare = [getattr(getattr(f, "func", f), "__name__", type(f).__name__) for f in listed]
    bare = [name.strip("<>") for name in bare]
    full = [f"{getattr(f, '__module__', None)}.{n}" for f, n in zip(listed, bare, strict=True)]
    names = [f if full.count(f) < bare.count(b) else b for f, b in zip(full, bare, strict=True)]
    return {
        name if names.count(name) == 1 else f"{name} {names[: i + 1].count(name)}": listed[i]
        for i, name in enumerate(names)
    }


def _benchmark(names: Mapping[str, str], keys: Table, has_setup: bool) -> Benchmark:
    known = {k: spec for k, spec in keys_of(Benchmark).items() if k not in ("variants", "extends")}
    table = read_table(keys, known, _PLACE)
    secrets.remember([keys.get(key) for key in ("params", "sweep", "cases")])
    variants = {name: {"function": f":{name}", "label": label} for name, label in names.items()}
    table |= {"variants": variants, "setup": ":." if has_setup else ""}
    benchmark = benchmark_from(_NAME, _USUAL, table, _PLACE)
    return benchmark if "rounds" in table else replace(benchmark, rounds=2)


def _with_plain_values(keys: Table) -> tuple[Table, dict[tuple[str, str], Any]]:
    """Replace each parameter value that a record cannot store, like an array, with a name.

    Return the changed `keys`, and the replaced values by parameter and name. A worker uses the
    second dict to get the real value back.
    """
    originals = {}

    def plain(key: str, values: Any) -> Any:
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            return values  # The declaration's own check will report this.
        values = list(islice(values, MOST_CASES + 1))  # Naming a million would take seconds.
        if len(values) > MOST_CASES:
            raise UserError(
                f"measure() got more values of {key!r} than the limit of {MOST_CASES} cases. "
                "Sweep fewer values."
            )
        values = [value.item() if isinstance(value, numpy.generic) else value for value in values]
        names = names_of(values)
        for name, value in zip(names, values, strict=True):
            if not is_plain(value) or isinstance(value, tuple):
                originals[key, repr(name)] = value
        return names

    keys = {key: value for key, value in keys.items() if value is not None}
    if isinstance(sweep := keys.get("sweep"), Mapping):
        keys["sweep"] = {key: plain(key, values) for key, values in sweep.items()}
    if isinstance(params := keys.get("params"), Mapping):
        keys["params"] = {key: plain(key, [value])[0] for key, value in params.items()}
    cases = keys.get("cases")
    if isinstance(cases, list) and all(isinstance(case, dict) for case in cases):
        all_keys = {key: None for case in cases for key in case}
        columns = {k: iter(plain(k, [case[k] for case in cases if k in case])) for k in all_keys}
        keys["cases"] = [{key: next(columns[key]) for key in case} for case in cases]
    return keys, originals


class _ProgressLine(Listener):
    """Shows one line of progress in a terminal or a notebook, and clears it at the end."""

    def __init__(self) -> None:
        self._started, self._updated = time.monotonic(), 0.0
        self._display: Any = None
        ipython = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            self._display = ipython.display.DisplayHandle()
            self._display.display({"text/plain": ""}, raw=True)

    def progress(self, progress: Progress) -> None:
        if (now := time.monotonic()) > self._updated + _BETWEEN_UPDATES:
            self._updated = now
            left = time_left(now - self._started, progress.done)
            where = joined(progress.case, progress.step or progress.stage, left)
            self._show(f"Measuring: {progress.done:.0%} ({where})")

    def note(self, message: str) -> None:
        self._show(message.strip())

    def failure(self, message: str, detail: str) -> None:
        raise UserError(LineListener.with_detail(message, detail)) from None

    def subject(self, benchmark: Benchmark, variant: Variant, case: CaseValues) -> str:
        return f"{variant.label!r}{f' at {case_text(case)}' if case else ''}"

    def close(self) -> None:
        self._show("")

    def _show(self, line: str) -> None:
        if self._display:
            self._display.update({"text/plain": for_a_log(line)}, raw=True)
        elif sys.stderr and sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{for_a_log(line):{width}.{width}}\r", end="", file=sys.stderr, flush=True)
