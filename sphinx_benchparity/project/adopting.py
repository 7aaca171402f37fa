"""Generate a declaration from the benchmarks in a pytest suite."""

import itertools
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..declaration.cases import MOST_CASES, values_of
from ..model.errors import UserError, unknown
from ..model.text import counted, value_text

_OUR_KEYS = {"machine", "ranks", "threads"}  # In a case, these would mean something to us too.
_IGNORING = 'outputs = "ignore"  # Remove this to check that the variants return the same.'


class _Test(msgspec.Struct):
    file: str
    name: str
    params: dict[str, Any]
    is_skipped: bool

    @property
    def function(self) -> str:
        return self.name.partition("[")[0]


class _Listing(msgspec.Struct):
    tests: list[_Test]
    errors: dict[str, str]  # By the file that could not be loaded.


class _Draft(NamedTuple):
    test: str
    cases: list[dict[str, Any]]
    variants: list[Any]  # The values of the parameter that makes them. Empty for one variant.


class Adopted(NamedTuple):
    text: str
    notes: list[str]


def declaration_for(path: Path, parameter: str, folder: Path) -> Adopted:
    """For a declaration in `folder`. The values of `parameter` become variants."""
    listing = _listing(path)
    notes = [
        f"Left out {file}, which cannot be loaded: {why}" for file, why in listing.errors.items()
    ]
    tests = list({(t.file, t.name): t for t in listing.tests if not t.is_skipped}.values())
    if skipped := sum(test.is_skipped for test in listing.tests):
        notes.append(f"Left out {counted(skipped, 'test')} with the mark 'skip'.")
    if not tests:
        told = f"pytest finds no test in {path} that has the fixture or the mark 'benchmark'."
        raise UserError("\n".join([told, *notes]))
    known = dict.fromkeys(name for test in tests for name in test.params)
    if parameter and parameter not in known:
        raise UserError(f"in --variants, {unknown('parameter', parameter, known)}")
    functions: dict[tuple[str, str], list[_Test]] = {}
    for test in tests:
        file = Path(os.path.relpath(test.file, folder)).as_posix()
        functions.setdefault((file, test.function), []).append(test)
    drafts = [
        each for (file, _), own in functions.items() for each in _drafts(file, own, parameter)
    ]
    tables = map(_table, _names(drafts), drafts, itertools.repeat(parameter))
    return Adopted("\n".join(tables), notes)


def _listing(path: Path) -> _Listing:
    if not find_spec("pytest"):
        raise UserError("pytest is not installed. Run: pip install pytest")
    if not (place := Path(str(path).partition("::")[0])).exists():
        raise UserError(f"{place} does not exist. Name a folder or a file of tests.")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "tests.json")
        program = [sys.executable, "-m", "sphinx_benchparity.worker.suites.listing"]
        finished = subprocess.run([*program, path, file], capture_output=True, check=False)
        if not file.exists():
            printed = (finished.stdout + finished.stderr).decode(errors="replace").strip()
            raise UserError(f"pytest could not collect {path}:\n{printed}")
        return msgspec.json.decode(file.read_bytes(), type=_Listing)


def _drafts(file: str, tests: list[_Test], parameter: str) -> Iterator[_Draft]:
    """For one test function. Cases that have other variants than the rest get their own draft."""
    distinct = {value_text(test.params) for test in tests}
    has_our_key = not _OUR_KEYS.isdisjoint(tests[0].params.keys() - {parameter})
    if len(distinct) < len(tests) or has_our_key or len(tests) > MOST_CASES:
        yield from (_Draft(f"{file}::{test.name}", [{}], []) for test in tests)
        return
    by_case: dict[str, _Draft] = {}
    for test in tests:
        case = {name: value for name, value in test.params.items() if name != parameter}
        draft = by_case.setdefault(value_text(case), _Draft(f"{file}::{test.function}", [case], []))
        draft.variants.extend([test.params[parameter]] if parameter in test.params else [])
    by_variants: dict[str, _Draft] = {}
    for draft in by_case.values():
        by_variants.setdefault(
            repr(sorted(map(repr, draft.variants))), draft._replace(cases=[])
        ).cases.extend(draft.cases)
    yield from by_variants.values()


def _names(drafts: Sequence[_Draft]) -> list[str]:
    """The test's own name, after its file's where two files have that name."""
    files, tests = zip(*(draft.test.split("::", 1) for draft in drafts), strict=True)
    own = [re.sub(r"(^|::)[Tt]est_?(?=\w)", r"\1", test) for test in tests]
    homes = Counter(name for name, _ in set(zip(own, files, strict=True)))
    stems = (Path(file).stem.removeprefix("test_").removesuffix("_test") for file in files)
    return _unique([n if homes[n] == 1 else f"{s}-{n}" for n, s in zip(own, stems, strict=True)])


def _unique(texts: Sequence[str]) -> list[str]:
    """As names, which must differ in more than their letter case."""
    names: dict[str, str] = {}
    for text in texts:
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:90] or "unnamed"
        numbered = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(each for each in numbered if each.lower() not in names)
        names[name.lower()] = name
    return list(names.values())


def _table(name: str, draft: _Draft, parameter: str) -> str:
    lines, values = [f"[benchmarks.{name}]"], values_of(draft.cases)
    if math.prod(map(len, values.values())) == len(draft.cases):
        lines += [f"sweep.{_key(key)} = {_toml(each)}" for key, each in values.items()]
    else:
        lines += ["cases = [", *(f"    {_toml(case)}," for case in draft.cases), "]"]
    lines += [_IGNORING] if len(draft.variants) > 1 else []
    labels = list(map(value_text, draft.variants))
    for variant, label, value in zip(_unique(labels), labels, draft.variants, strict=True):
        keys = {"test": draft.test, "params": {parameter: value}}
        lines.append(
            f"variants.{variant} = {_toml(keys | ({} if label == variant else {'label': label}))}"
        )
    lines += [] if draft.variants else [f"variants.test = {_toml({'test': draft.test})}"]
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items()) + " }"
        )
    return json.dumps(value, ensure_ascii=False)  # For text, numbers and lists, the two agree.


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)
