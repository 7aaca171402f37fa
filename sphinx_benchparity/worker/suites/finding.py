"""Finds the benchmark and the case that a variant names, among those that a suite has loaded."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..protocol import Found, Load, SetUp
from ..stops import NotFoundError, Skip, WrongTestError
from . import values


class Parameter(NamedTuple):
    value: Any
    id: str  # Its part of the test's name. Parameters that are set together share one.


Key = tuple[Path, str]  # A benchmark's file, and its name there.
Tests = Mapping[str, Mapping[str, Parameter]]  # The parameters, by the name of the test.

_MOST_LISTED = 8


def files_to_load(request: Load) -> list[str]:
    """Return those of the request's suite files that exist, and raise if none does.

    A file may be missing at another commit. If the request lists no files, return the suite's
    folder.
    """
    files = request.options["files"] or [request.target]
    if not (present := [file for file in files if Path(file.partition("::")[0]).exists()]):
        raise NotFoundError("has no such benchmark")
    return present


def stopped(file: Path, stop: BaseException) -> Found:
    if isinstance(stop, Skip):
        return Found(str(file), remark=f"is skipped: {stop}")
    first_line = f"{type(stop).__name__}: {stop}".partition("\n")[0]
    return Found(str(file), remark=f"cannot be collected: {first_line}")


def requested(
    request: SetUp, cases: Mapping[Key, list[values.Case]], stops: Mapping[Path, BaseException]
) -> tuple[Key, int]:
    """Return the file and name of the requested benchmark, and the index of the requested case.

    `stops` maps each file or folder that did not load to its exception, which is raised if the
    benchmark is in there.
    """
    job = request.job
    key = file, _ = Path(job.file), job.function
    if key not in cases:
        for stop in (stops[path] for path in (file, *file.parents) if path in stops):
            raise stop
        if not job.function:
            raise Skip("it could not be collected at first, so its benchmarks are unknown")
        raise NotFoundError("has no such benchmark")
    try:
        return key, values.index_of(cases[key], request.params, job.place)
    except NotFoundError:
        if job.rival:
            raise Skip(f"the suite has no such case for this {job.rival}") from None
        raise


def chosen(tests: Tests, params: Mapping[str, Any], required: Collection[str]) -> str:
    """Return the name of the one parametrised test that matches `params`, or raise WrongTestError.

    Each name in `required` must be a parameter of the tests. Other names in `params` that the tests
    lack are ignored, since they may be meant for the benchmark's other variants.
    """
    names = {name for parameters in tests.values() for name in parameters}
    if unknown := sorted(set(required) - names):
        known = f"It has {_listed(sorted(names))}" if names else "It has none"
        raise WrongTestError(f"has no parameter {unknown[0]!r}. {known}. Correct or remove it.")
    left = dict(tests)
    for name in (name for name in params if name in names):
        wanted = params[name]
        by_test = {test: left[test][name] for test in left if name in left[test]}
        fitting = [test for test, p in by_test.items() if _is_equal(p.value, wanted)]
        fitting = fitting or [test for test, p in by_test.items() if p.id == str(wanted)]
        if not fitting:
            choices = _listed([repr(_as_declared(p)) for p in by_test.values()])
            raise WrongTestError(f"has no {name} = {wanted!r}. Choose from: {choices}.")
        left = {test: left[test] for test in fitting}
    if len(left) > 1:
        open_ = [name for name in sorted(names) if _varies(left, name)]
        remedy = f"Set {' and '.join(open_)} in params or sweep" if open_ else "Name one in test"
        raise WrongTestError(f"matches {len(left)} tests: {_listed(list(left))}. {remedy}.")
    return next(iter(left))


def _as_declared(parameter: Parameter) -> Any:
    """Return a test parameter's value if TOML can hold it, or else the parameter's pytest id."""
    return _as_lists(parameter.value) if values.is_plain(parameter.value) else parameter.id


def _is_equal(value: Any, wanted: Any) -> bool:
    """Return whether two values are equal. True is not 1 here, and `==` is never used on arrays."""
    value = _as_lists(value)
    if isinstance(wanted, list):
        same_length = isinstance(value, list) and len(value) == len(wanted)
        return same_length and all(map(_is_equal, value, wanted))
    kinds = {type(value), type(wanted)}
    return (len(kinds) == 1 or kinds == {int, float}) and bool(value == wanted)


def _as_lists(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _varies(tests: Tests, name: str) -> bool:
    return len({repr(_as_declared(test[name])) for test in tests.values() if name in test}) > 1


def _listed(texts: list[str]) -> str:
    texts = list(dict.fromkeys(texts))
    rest = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + rest
