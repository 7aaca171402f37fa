"""Fuzz the parsers that we wrote: `make fuzz`. Any input must give a result or a UserError."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sphinx_benchparity"]):
    from sphinx_benchparity.declaration import loading
    from sphinx_benchparity.declaration.keys import Variant
    from sphinx_benchparity.freshness import digests
    from sphinx_benchparity.importers import reading
    from sphinx_benchparity.model.errors import UserError
    from sphinx_benchparity.model.metrics import Budget
    from sphinx_benchparity.results import query
    from sphinx_benchparity.store import records
    from sphinx_benchparity.sync import markers

ROOT = Path(__file__).parents[1]
PARSERS = {
    "i": lambda path: reading.read(path, Variant(name="new", label="")),
    "d": lambda path: [digests.of_declaration(each) for each in loading.load(path).select()],
    "r": records.read,
    "p": digests.of_file,
    "b": lambda path: Budget.parse(path.read_text(errors="replace")),
    "m": lambda path: markers.parts_of(path.read_bytes().decode(errors="replace")),
    "f": lambda path: query.filters(path.read_text(errors="replace")),
}
SEEDS = {
    "i": [*ROOT.glob("tests/data/tools/**/*.json"), *ROOT.glob("benchmarks/data/*.csv")],
    "d": [*ROOT.glob("tests/data/*/*.toml"), *ROOT.glob("sphinx_benchparity/**/*.toml")],
    "r": list(ROOT.glob("tests/data/schema-1/results/*/*/*.json")),
    "m": [ROOT / "README.md"],
    "p": [ROOT / "sphinx_benchparity/freshness/tokens.py"],
}
TYPED = [
    "iTitle\nvariant;Time (ms);block\nnew;1,5 ms;1\n",
    "i,old,new\n0,1,2\n",
    "b5 MiB",
    "fa=[1, 2]",
]


def main(folder):
    def parse(data):
        """The first byte picks the parser."""
        if parser := PARSERS.get(data[:1].decode("latin-1")):
            (folder / "input.py").write_bytes(data[1:])
            with suppress(UserError):
                parser(folder / "input.py")

    seeds = [key.encode() + path.read_bytes() for key, paths in SEEDS.items() for path in paths]
    (folder / "corpus").mkdir()
    for index, seed in enumerate([*seeds, *map(str.encode, TYPED)]):
        (folder / "corpus" / str(index)).write_bytes(seed)
    atheris.Setup([*sys.argv, "-timeout=10", "-max_len=12000", str(folder / "corpus")], parse)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
