"""Choose the parametrisation of a test that matches a variant's params and case."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ..stops import WrongTestError
from .values import is_plain


class Parameter(NamedTuple):
    value: Any
    id: str  # Its part of the test's name. Parameters that are set together share one.


Tests = Mapping[str, Mapping[str, Parameter]]  # The parameters, by the name of the test.

_MOST_LISTED = 8


def chosen(tests: Tests, params: Mapping[str, Any], required: Collection[str]) -> str:
    """Return the name of the one test that matches `params`, or raise.

    The test must have the params in `required`. The others may be meant for `call` variants.
    """
    names = {name for parameters in tests.values() for name in parameters}
    if unknown := sorted(set(required) - names):
        known = f"It has {_listed(sorted(names))}" if names else "It has none"
        raise WrongTestError(f"has no parameter {unknown[0]!r}. {known}. Correct or remove it.")
    left = dict(tests)
    for name in (name for name in params if name in names):
        wanted = params[name]
        by_test = {
            test: parameters[name] for test, parameters in left.items() if name in parameters
        }
        fitting = [test for test, p in by_test.items() if _is_equal(p.value, wanted)]
        fitting = fitting or [test for test, p in by_test.items() if p.id == str(wanted)]
        if not fitting:
            choices = _listed([repr(as_declared(p)) for p in by_test.values()])
            raise WrongTestError(f"has no {name} = {wanted!r}. Choose from: {choices}.")
        left = {test: left[test] for test in fitting}
    if len(left) > 1:
        open_ = [name for name in sorted(names) if _varies(left, name)]
        remedy = f"Set {' and '.join(open_)} in params or sweep" if open_ else "Name one in test"
        raise WrongTestError(f"matches {len(left)} tests: {_listed(list(left))}. {remedy}.")
    return next(iter(left))


def as_declared(parameter: Parameter) -> Any:
    """Return the parameter's value if a declaration can hold that, and otherwise its id."""
    return _as_lists(parameter.value) if is_plain(parameter.value) else parameter.id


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
    return len({repr(as_declared(params[name])) for params in tests.values() if name in params}) > 1


def _listed(texts: list[str]) -> str:
    texts = list(dict.fromkeys(texts))
    rest = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + rest
