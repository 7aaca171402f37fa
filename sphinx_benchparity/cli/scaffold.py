"""`benchparity init`: a working declaration, benchmark and page."""

import json
import os
import re
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from ..declaration import loading
from ..declaration.keys import Benchmark, Declaration
from ..engine.events import duration
from ..freshness import git
from ..model.errors import UserError
from ..model.files import shown
from ..model.text import counted, listing, some
from .output import say

_TEMPLATES = Path(__file__).with_name("templates")
_DOCS_FOLDERS = (  # Globs, the likeliest first.
    *("docs", "docs/source", "doc", "doc/source"),
    *("docs/*", "doc/*", "*/docs", "*/doc", "*/docs/*", "*/doc/*"),
)


def init(
    template: Annotated[
        Literal["default", "lightning"],
        typer.Option(help="'lightning' compares a LightningModule with a plain loop."),
    ] = "default",
    from_pytest: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Declare this pytest suite.")
    ] = None,
    from_asv: Annotated[
        Path | None, typer.Option(metavar="[PATH]", help="Declare this asv suite.")
    ] = None,
    parameter: Annotated[
        str,
        typer.Option(
            "--variants", metavar="PARAMETER", help="The test parameter to make variants from."
        ),
    ] = "",
    github: Annotated[
        bool,
        typer.Option("--github", help="Also write workflows, for pull requests and for machines."),
    ] = False,
) -> None:
    """Write a declaration, a benchmark and a page here. Nothing is overwritten."""
    suite, tool = from_pytest or from_asv, "pytest" if from_pytest else "asv"
    if parameter and not suite:
        raise UserError("--variants names a suite's parameter. Add --from-pytest or --from-asv.")
    if sum(map(bool, [from_pytest, from_asv, template != "default"])) > 1:
        raise UserError("give only one of --from-pytest, --from-asv and --template.")
    needs_lightning = template == "lightning" and not loading.declared_in(Path())
    path = _from_suite(tool, suite, parameter) if suite else _from_template(template)
    declaration, existing = loading.load(path), _sphinx_projects()
    docs, *other_docs = existing or [Path("docs")]
    _create(docs / "benchmarks.rst", _page(list(declaration.benchmarks.values())))
    if not existing:
        _copy("docs", docs)
    if github:
        _write_workflows(declaration)
    if other_docs:
        say(f"\nThere are also docs in {some(map(str, other_docs))}. Move the page if you prefer.")
    if not _has_extension(docs):
        say(f"\nAdd 'sphinx_benchparity' to extensions in {docs / 'conf.py'},")
        say("and 'benchmarks' to a toctree.")
    if needs_lightning and not any(map(find_spec, ("lightning", "pytorch_lightning"))):
        say("\nThis benchmark needs: pip install pytorch-lightning")
    say(f"\nTo measure and build the page, run: sphinx-build {docs} {docs / '_build' / 'html'}")


def _sphinx_projects() -> list[Path]:
    """Return the docs folders that have a conf.py, with those that use this extension first."""
    files = (file for folder in _DOCS_FOLDERS for file in sorted(Path().glob(f"{folder}/conf.py")))
    folders = dict.fromkeys(file.parent for file in files)
    return sorted(folders, key=lambda folder: not _has_extension(folder))


def _has_extension(docs: Path) -> bool:
    return b"sphinx_benchparity" in (docs / "conf.py").read_bytes()


def _from_template(template: str) -> Path:
    if not (declaration := loading.declared_in(Path())):
        _copy(template, Path("benchmarks"))
        return Path("benchmarks/benchparity.toml")
    if template == "lightning":
        say(f"Kept {declaration}, so the template was not written. To see it, use an empty folder.")
    else:
        say(f"Kept {declaration}")
    return declaration


def _from_suite(tool: str, path: Path, parameter: str) -> Path:
    """Write a declaration for a pytest or asv suite, and return the declaration's path.

    If a declaration exists, print the table to add to it instead. A new declaration goes in the
    working directory, so that the tests run in the same folder as they do under pytest.
    """
    from ..declaration.suites import with_benchmarks
    from ..project import collection
    from ..runner.launching import collect

    keys = {"variants": parameter} if parameter else {}
    declaration = collection.declaration_with(tool, path, f"--from-{tool}", **keys)
    placeholder = declaration.suites[collection.NAME]
    assert placeholder.suite
    collection.check(collected := collect(placeholder, declaration.folder), placeholder)
    found = [b for b in collected.benchmarks if b.name]
    cases = counted(sum(len(b.cases) for b in found), "case")
    say(f"Found {counted(len(found), 'benchmark')}, with {cases}.")
    for noted in (noted for noted in collected.benchmarks if noted.remark):
        say(f"{noted.file}{noted.name and '::'}{noted.name} {noted.remark}")
    if tool == "pytest" and any("skipped" in b.remark for b in collected.benchmarks):
        say('If a test needs a flag, add it to the table, like args = ["--run-slow"].')
    table = msgspec.toml.encode({tool: placeholder.suite.path, **keys}).decode()
    prefix = "tool.benchparity." if declaration.path.name == "pyproject.toml" else ""
    text = f"[{prefix}suites.{collection.NAME}]\n{table}"
    if declaration.path.exists():
        say(f"Kept {shown(declaration.path)}. Add this, and show {collection.NAME}-* on a page:")
        print(text, end="")
    else:
        # asv keeps its results in a folder named "results", and may take ours for benchmarks.
        results = "benchmark-results" if placeholder.suite.asv else "benchmarks/results"
        _create(Path(declaration.path.name), f'results = "{results}"\n\n{text}')
        runnable = [benchmark for benchmark in found if not benchmark.remark]
        _say_cost(with_benchmarks(declaration, collection.NAME, runnable))
    return declaration.path


def _say_cost(declaration: Declaration) -> None:
    from ..project.trying import FORECAST_SECONDS, forecast

    say(f"Trying a few cases, for at most {FORECAST_SECONDS} s.")
    if estimate := forecast(declaration):
        seconds, cases = estimate
        say(f"Going by {counted(cases, 'case')}, a refresh takes about {duration(seconds)} here.")
    else:
        say("Too few of them ran to tell how long a refresh takes.")
    say("A comparison runs each changed case on two sides, and ends within its --time-limit.")


def _page(benchmarks: list[Benchmark]) -> str:
    """Return a reStructuredText page that shows `benchmarks`.

    Benchmarks that have only one variant are shown together, in one table.
    """
    alone = [b.name for b in benchmarks if b.has_one_variant and not b.suite]
    sections = {b.name: b.name for b in benchmarks if not b.has_one_variant}
    sections |= {b.name: f"{b.name}-*" for b in benchmarks if b.suite}
    if alone:
        names = textwrap.wrap(" ".join(alone), 76, break_long_words=False, break_on_hyphens=False)
        sections["Other benchmarks"] = "\n   ".join(names)
    page = "Benchmarks\n==========\n"
    for title, names_shown in sections.items():
        heading = re.sub(r"_\b", r"\\_", title)  # reStructuredText reads name_ as a link.
        page += f"\n{heading}\n{'-' * max(len(heading), 4)}\n" if len(sections) > 1 else ""
        page += f"\n.. benchmark-parity:: {names_shown}\n"
    return page


def _write_workflows(declaration: Declaration) -> None:
    """Write the GitHub workflows that measure a pull request and comment on it.

    If any benchmark lists `machines`, also write a workflow that refreshes the records on those
    machines.
    """
    from ..project.installation import requirement

    root = Path(git.run(Path(), "rev-parse", "--show-toplevel") or ".").resolve()
    measured = [b for b in declaration.benchmarks.values() if not b.imported]
    machines = sorted({label for benchmark in measured for label in benchmark.machines})
    has_asv = any(benchmark.suite and benchmark.suite.asv for benchmark in measured)
    source, written = requirement(), False
    values = {
        "FOLDER": Path.cwd().resolve().relative_to(root).as_posix(),
        "MACHINES": machines,
        "RESULTS": Path(os.path.relpath(declaration.results.resolve(), root)).as_posix(),
        "SOURCE": source,
    }
    for job in ("comment", "compare", "refresh") if machines else ("comment", "compare"):
        template = _TEMPLATES / "github" / f"benchparity-{job}.yml"
        text = template.read_text("utf-8")
        text = text.replace("install pytest", "install pytest" + " asv_runner pympler" * has_asv)
        for name, value in values.items():
            text = text.replace(f": {name} ", f": {json.dumps(value)} ")
        written |= _create(Path(os.path.relpath(root / ".github/workflows" / template.name)), text)
    if written and machines:
        say(f"The nightly refresh needs a self-hosted runner for each label: {listing(machines)}")
    if written and source:
        say(f"The workflows install {source}")
    elif written:
        say(
            "\nwarning: it is not known where GitHub could get this copy of sphinx-benchparity, so "
            "the workflows will fail until you set BENCHPARITY_SOURCE in them, like "
            "git+https://HOST/OWNER/REPOSITORY@COMMIT. Do not install it by name: it is not on "
            "PyPI, where anyone could take that name."
        )


def _copy(template: str, folder: Path) -> None:
    for source in sorted((_TEMPLATES / template).glob("*.*")):
        _create(folder / source.name, source.read_text(encoding="utf-8"))


def _create(path: Path, text: str) -> bool:
    """Write a file unless it exists, and return whether it was written."""
    if path.exists():
        say(f"Kept {path}")
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}.") from None
    say(f"Wrote {path}")
    return True
