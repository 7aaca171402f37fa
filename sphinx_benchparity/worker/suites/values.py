"""Gives names to the values of a pytest or asv suite's parameters, for use in cases.

A value gets the same name in every process and every checkout.
"""

from __future__ import annotations

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePath
from types import CellType, CodeType
from typing import Any

from ..stops import NotFoundError

Case = dict[str, Any]

HIGHER_IS_BETTER = "higher_is_better"  # In `params`, it marks such a `track_` benchmark.
# These keys of a case have a meaning of their own, so `key_for` renames such a parameter.
_OUR_KEYS = ("machine", "ranks", "threads", "tolerance", HIGHER_IS_BETTER)
_LONGEST, _DEEPEST = 40, 6
_ADDRESS = re.compile(r"( at)? 0x[0-9a-f]{6,}", re.IGNORECASE)
_CONTENT = re.compile(r"(?<=\w)\((\w+=|\)).*| #[0-9a-f]+\Z")  # An object's members, or a digest.


def key_for(parameter: str) -> str:
    return f"{parameter}_" if parameter in _OUR_KEYS else parameter


def names_of(values: Sequence[Any], ids: Sequence[str] = ()) -> list[Any]:
    """Return a name for each of one parameter's `values`, in order. A value may occur many times.

    `ids` are the names that the suite's author gave them, if any. Different values that would get
    the same name are told apart by a hash of their content.
    """
    names = [_name(value, given) for value, given in zip(values, ids or [""] * len(values))]
    by_name: dict[str, dict[int, Any]] = {}
    for value, name in zip(values, names):
        if not is_plain(value):
            by_name.setdefault(name, {})[id(value)] = value
    digests = {
        (name, identity): hashlib.sha256(_content(value).encode(errors="replace")).hexdigest()[:6]
        for name, alike in by_name.items()
        for identity, value in alike.items()
        if len(alike) > 1
    }
    counts = Counter(name for name, _ in {(name, digest) for (name, _), digest in digests.items()})
    return [
        f"{name} #{digests[name, id(value)]}" if not is_plain(value) and counts[name] > 1 else name
        for value, name in zip(values, names)
    ]


def distinct(cases: list[Case]) -> list[Case]:
    """Make equal cases differ, by adding " #2", " #3" and so on to the last value of each repeat.

    This changes `cases` in place, and returns it.
    """
    seen: Counter[str] = Counter()
    for case in cases:
        seen[repr(case)] += 1
        if (number := seen[repr(case)]) > 1:
            last = next(reversed(case))
            case[last] = f"{case[last]} #{number}"
    return cases


def outline(case: Mapping[str, Any]) -> str:
    """Return `case` as text, without the attributes or the hash in each object's name.

    So two cases get the same text if their objects differ only in their content.
    """
    parts = {k: _CONTENT.sub("", v) if isinstance(v, str) else v for k, v in case.items()}
    return repr(sorted(parts.items()))


def place_of(case: Case, cases: Sequence[Case]) -> tuple[int, int]:
    """Return the index of `case` among the similar `cases`, and how many of those there are.

    Cases are similar if their objects differ only in their content, so that `outline` is the same.
    """
    alike = [other for other in cases if outline(other) == outline(case)]
    return alike.index(case) if case in alike else 0, len(alike)


def index_of(cases: Sequence[Case], params: Mapping[str, Any], place: tuple[int, int]) -> int:
    """Return the index of the case with these `params`, or raise NotFoundError.

    At another commit, an object among the params may have other content, and so another name. The
    case is then found by its position among similar cases, which `place` gives as `place_of` does.
    """
    if (wanted := {key: params.get(key) for key in cases[0]}) in cases:
        of_same_types = (index for index, case in enumerate(cases) if repr(case) == repr(wanted))
        return next(of_same_types, cases.index(wanted))
    alike = [index for index, case in enumerate(cases) if outline(case) == outline(wanted)]
    if not alike or len(alike) != place[1]:
        raise NotFoundError("has no such case")
    return alike[place[0]]


def is_plain(value: Any) -> bool:
    """Return whether `value` is a short number, string or list that TOML could hold unchanged."""
    items = value if type(value) in (list, tuple) else [value]
    return len(items) <= _LONGEST and all(map(_is_plain, items)) and len(str(value)) <= _LONGEST


def _is_plain(value: Any) -> bool:
    if type(value) is str:
        return bool(value) and value.isprintable() and _portable(value) == value
    return type(value) in (bool, int) or (type(value) is float and math.isfinite(value))


def _name(value: Any, given: str) -> Any:
    if is_plain(value):
        return list(value) if isinstance(value, tuple) else value
    if given and not _ADDRESS.search(given):
        return _portable(given)
    return _described(value)


def _described(value: Any) -> str:
    kind: Any = type(value)
    if isinstance(value, partial):
        return _described(value.func)
    if callable(value) and isinstance(name := getattr(value, "__name__", None), str):
        return name.strip("<>")
    if (shape := getattr(value, "shape", None)) and isinstance(shape, tuple):
        return f"{kind.__name__} of {'×'.join(map(str, shape))}"
    if isinstance(value, (list, tuple, set, frozenset, dict, bytes)) and len(value) > _LONGEST:
        return f"{kind.__name__} of {len(value)}"
    is_by_address = kind.__repr__ is object.__repr__
    if isinstance(value, PurePath) or (is_by_address and kind.__str__ is not object.__str__):
        text = _portable(str(value))
    else:
        text = _content(value, depth=2)
    fits = len(text) <= _LONGEST and text.isprintable()
    return text if fits else repr(text[:_LONGEST])[1:-1] + "…"


def _content(value: Any, depth: int = _DEEPEST) -> str:
    """Return a repr of `value` that is the same in every process and every checkout.

    It has no memory addresses, its paths are made relative, and its sets are sorted.
    """
    inner = partial(_content, depth=depth - 1)
    kind: Any = type(value)
    if isinstance(value, str):
        return repr(_portable(value))
    if depth < 0:
        return str(kind.__name__)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inner(k)}: {inner(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(inner, value))) + "}"
    if isinstance(value, (list, tuple)):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(inner, value)))
    if isinstance(value, CodeType):
        return inner([value.co_code, value.co_consts, value.co_names])
    if hasattr(value, "__closure__") and depth > 2:
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        return inner([value.__qualname__, value.__code__, value.__defaults__, cells])
    if hasattr(kind, "tobytes") and getattr(value, "ndim", None) and value.dtype != object:
        return f"{value.dtype} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if kind.__repr__ is object.__repr__:
        members = (f"{name}={inner(part)}" for name, part in getattr(value, "__dict__", {}).items())
        return f"{kind.__name__}({', '.join(members)})"
    return _portable(_ADDRESS.sub("", repr(value)))


def _portable(text: str) -> str:
    """Make the paths in `text` relative to the working directory, the declaration's folder."""
    if os.sep not in text:
        return text
    here = PurePath(os.getcwd())  # noqa: PTH109
    for levels, folder in enumerate([here, *here.parents][:-1]):
        start = f"{folder}{os.sep}"
        for spelling in (start, start.encode("unicode_escape").decode()):  # As in pytest's ids.
            if spelling in text:
                return text.replace(spelling, f"..{os.sep}" * levels)
    return text
