"""Choose the parametrisation of a test that matches a variant's params and case."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ..stops import WrongTestError
from .values import is_plain


class Parameter(NamedTuple):
    value: Any
    id: str  # As it stands in the test's name. Parameters that are set together share one.


Tests = Mapping[str, Mapping[str, Parameter]]  # The parameters, by the name of the test.

_MOST_LISTED = 8


def chosen(tests: Tests, params: Mapping[str, Any], required: Collection[str]) -> str:
    """`required` are those of the params that the test must have. Others may be meant for calls."""
    names = {name for parameters in tests.values() for name in parameters}
    if unknown := sorted(set(required) - names):
        known = f"It has {_listed(sorted(names))}" if names else "It has none"
        raise WrongTestError(f"has no parameter {unknown[0]!r}. {known}. Correct or remove it.")
    left = dict(tests)
    for name in (name for name in params if name in names):
        wanted = params[name]
        own = {test: parameters[name] for test, parameters in left.items() if name in parameters}
        fitting = [test for test, each in own.items() if _is_equal(each.value, wanted)]
        fitting = fitting or [test for test, each in own.items() if each.id == str(wanted)]
        if not fitting:
            choices = _listed([repr(as_declared(each)) for each in own.values()])
            raise WrongTestError(f"has no {name} = {wanted!r}. Choose from: {choices}.")
        left = {test: left[test] for test in fitting}
    if len(left) > 1:
        open_ = [name for name in sorted(names) if _varies(left, name)]
        remedy = f"Set {' and '.join(open_)} in params or sweep" if open_ else "Name one in test"
        raise WrongTestError(f"matches {len(left)} tests: {_listed(list(left))}. {remedy}.")
    return next(iter(left))


def as_declared(parameter: Parameter) -> Any:
    """Its value if a declaration can hold that, and otherwise its id."""
    return _as_lists(parameter.value) if is_plain(parameter.value) else parameter.id


def _is_equal(value: Any, wanted: Any) -> bool:
    """True is not 1 here, and an array is never asked whether it is equal."""
    value = _as_lists(value)
    if isinstance(wanted, list):
        same_length = isinstance(value, list) and len(value) == len(wanted)
        return same_length and all(map(_is_equal, value, wanted))
    kinds = {type(value), type(wanted)}
    return (len(kinds) == 1 or kinds == {int, float}) and bool(value == wanted)


def _as_lists(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _varies(tests: Tests, name: str) -> bool:
    return len({repr(as_declared(each[name])) for each in tests.values() if name in each}) > 1


def _listed(texts: list[str]) -> str:
    texts = list(dict.fromkeys(texts))
    rest = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + rest
