"""Loads the benchmarks of a pytest suite, all in one session."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..protocol import Found, Listed, SetUp
from ..stops import Skip, WrongTestError
from ..suites import finding
from . import test


class PytestSuiteTarget(test.TestTarget):
    is_suite = True

    def listed(self) -> Listed:
        session, found = self._session, []
        for (file, name), cases in self._cases.items():
            items = session.tests[file, name]
            tests = {item.nodeid.partition("::")[2]: session.parameters(item) for item in items}
            declared = self._declared(file, name, tests)
            if cases := [case for case, test_id in zip(cases, tests) if test_id not in declared]:
                found.append(Found(str(file), name, cases, remark=_why_skipped(items)))
        for file, stop in session.stops.items():
            is_other_test = file.is_file() and b"benchmark" not in file.read_bytes()
            if not (isinstance(stop, Skip) and is_other_test):
                found.append(finding.stopped(file, stop))
        return Listed(found, session.config.getini("python_files"))

    def _declared(self, file: Path, name: str, tests: finding.Tests) -> set[str]:
        """Return the ids of the `tests` that the declaration already names as `test` variants.

        `tests` are the parametrisations of the test function `name` in `file`.
        """
        declared = set()
        for path, wanted, params in self._request.options.get("declared", ()):
            named = {test_id: tests[test_id] for test_id in tests if wanted in (test_id, name)}
            if named and Path(path) == file:
                with suppress(WrongTestError):
                    declared.add(finding.chosen(named, params, ()))
        return declared

    def _paths(self) -> list[str]:
        return finding.files_to_load(self._request)

    def _find(self) -> None:
        from ..suites.plugin import is_benchmark

        tests = self._session.tests
        for items in tests.values():
            items[:] = filter(is_benchmark, items)
        self._cases = {key: self._session.cases(items) for key, items in tests.items() if items}

    def _item(self, request: SetUp) -> Any:
        key, index = finding.requested(request, self._cases, self._session.stops)
        return self._session.tests[key][index]


def _why_skipped(items: list[Any]) -> str:
    """Return why a test is skipped if all its `items` have pytest's `skip` mark, or else ""."""
    marks = [item.get_closest_marker("skip") for item in items]
    if not all(marks):
        return ""
    reason = marks[0].kwargs.get("reason", marks[0].args[0] if marks[0].args else "no reason given")
    return f"is skipped: {reason}"
