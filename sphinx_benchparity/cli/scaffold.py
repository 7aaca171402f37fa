"""`benchparity init`: a working declaration, benchmark and page."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..declaration import loading
from ..model.errors import UserError
from .output import say

_TEMPLATES = Path(__file__).with_name("templates")
_DOCS_FOLDERS = ("docs", "docs/source", "doc", "doc/source")


def init(
    template: Annotated[
        Literal["default", "lightning"],
        typer.Option(help="'lightning' compares a LightningModule with a plain loop."),
    ] = "default",
) -> None:
    """Write a declaration, a benchmark and a page here. Nothing is overwritten."""
    if not (declaration := loading.declared_in(Path())):
        for source in sorted((_TEMPLATES / template).glob("*.*")):
            _create(Path("benchmarks", source.name), source.read_text(encoding="utf-8"))
        declaration = Path("benchmarks/benchparity.toml")
    elif template == "lightning":
        say(f"Kept {declaration}, so the template was not written. To see it, use an empty folder.")
        template = "default"
    else:
        say(f"Kept {declaration}")
    existing = next((Path(each) for each in _DOCS_FOLDERS if Path(each, "conf.py").exists()), None)
    docs = existing or Path("docs")
    names = loading.load(declaration).benchmarks
    directives = "".join(f"\n.. benchmark-parity:: {name}\n" for name in names)
    _create(docs / "benchmarks.rst", f"Benchmarks\n==========\n{directives}")
    if not existing:
        for source in sorted((_TEMPLATES / "docs").glob("*.*")):
            _create(docs / source.name, source.read_text(encoding="utf-8"))
    elif "sphinx_benchparity" not in (docs / "conf.py").read_text("utf-8", errors="replace"):
        say(f"\nAdd 'sphinx_benchparity' to extensions in {docs / 'conf.py'},")
        say("and 'benchmarks' to a toctree.")
    if template == "lightning":
        say("\nThis benchmark needs: pip install 'sphinx-benchparity[lightning]'")
    say(f"\nTo measure and build the page, run: sphinx-build {docs} {docs / '_build' / 'html'}")


def _create(path: Path, text: str) -> None:
    if path.exists():
        say(f"Kept {path}")
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}.") from None
    say(f"Wrote {path}")
