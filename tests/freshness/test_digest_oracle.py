"""Python's compiler is the judge: an edit that changes a module's bytecode changes its digest."""

import ast
import contextlib
import inspect
import io
import random
import tokenize
import warnings
from types import CodeType

import pytest

from sphinx_benchparity.freshness import digests, parts

NEWER_SYNTAX = '''
def kind(x, *rest, flag=False, **options):
    """A docstring."""
    match x:
        case None: return 0
        case True | False: return ""
        case [0, *_] | {"": None}: return ()
        case complex(real=0) as found if (y := x): return f"{found!r:>{y}} {x = }"
    async def inner(a, /, b=None): return [c async for c in a if not b][:0:-1]
    from .. import sibling as other
    try: del rest; global z
    finally: raise other from None
'''
MODULES = ["bisect", "colorsys", "fnmatch", "netrc", "sched"]
EDITS = 150  # That change the bytecode, for each module.
# Tokens that are easily taken for one another, or for nothing.
ALIKE = ["None", "False", "True", "0", "0.0", "0j", "1", '""', 'b""', "()", "[]", "...", "*", "**"]


def bytecode(source):
    """Less docstrings and line numbers. None if it does not compile."""
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if "lineno" in node._attributes:
                node.lineno = node.end_lineno = 1
                node.col_offset = node.end_col_offset = 0
            if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", 0), str):
                node.value.value = None  # That compiles to nothing.
        return described(compile(tree, "module", "exec"))
    return None


def described(code):
    constants = [described(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return code.co_code, constants, code.co_names, code.co_varnames, code.co_flags, arguments


def mutants(source, chance):
    lines = source.splitlines(keepends=True)
    every = tokenize.generate_tokens(io.StringIO(source).readline)
    tokens = [each for each in every if each.start[0] == each.end[0] <= len(lines)]
    alike = [each for each in tokens if each.string in ALIKE]
    while True:
        token = chance.choice(chance.choice([tokens, alike]))
        (row, start), end = token.start, token.end[1]
        line, new = lines[row - 1], chance.choice([*ALIKE[:3], chance.choice(ALIKE), ""])
        edited = chance.choice(
            [
                line[:start] + new + line[end:],
                line[:start] + chance.choice(tokens).string + line[end:],
                line[: start + 1] + " " + line[start + 1 :],
                "    " + line,
                line.removeprefix("    "),
            ]
        )
        yield "".join([*lines[: row - 1], edited, *lines[row:]])


@pytest.mark.parametrize("module", ["newer syntax", *MODULES])
def test_an_edit_that_changes_the_bytecode_changes_the_digest(tmp_path, module):
    source = inspect.getsource(__import__(module)) if module in MODULES else NEWER_SYNTAX

    def digest(text):
        (tmp_path / "module.py").write_text(text, encoding="utf-8")
        return digests.of_file(tmp_path / "module.py")

    original, before, left = bytecode(source), digest(source), EDITS
    for mutant in mutants(source, random.Random(0)):
        if bytecode(mutant) not in (None, original):
            assert not digest(mutant).means_the_same(before), set(mutant.split("\n")) - set(
                source.split("\n")
            )
            if not (left := left - 1):
                break


def test_reading_a_suites_code_prints_no_warning_about_it(tmp_path, recwarn):
    (file := tmp_path / "test_a.py").write_text(r'def test_a(benchmark): benchmark(len, "\d")')
    assert parts.needed([file], "test_a")[file]
    assert not recwarn.list
