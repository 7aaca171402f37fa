"""`extends`: a benchmark that starts from another's keys and variants."""

from collections.abc import Iterator, Mapping

from ..model.errors import unknown
from ..model.text import some
from .key_lines import Place
from .kinds import KINDS
from .tables import Table, merge


def extended(tables: Mapping[str, Table], place: Place) -> Iterator[tuple[str, Table]]:
    """Each benchmark with all its keys, after the one that it extends."""
    done: dict[str, Table] = {}
    for start in tables:
        for name in reversed(_ancestry(start, tables, done, place)):
            own = tables[name]
            if "extends" in own:
                own = _laid_over(done[own["extends"]], own, place / name)
            elif own.get("paired") == ():
                raise (place / name / "cases").error("needs at least one case.")
            done[name] = own
            yield name, own


def _ancestry(
    name: str, tables: Mapping[str, Table], done: Mapping[str, Table], place: Place
) -> list[str]:
    """The benchmark and those that it extends, as far as they are not done."""
    chain: dict[str, None] = {}
    while name not in done:
        chain[name] = None
        if (parent := tables[name].get("extends")) is None:
            break
        here = place / name / "extends"
        if parent not in tables:
            raise here.error(unknown("benchmark", parent, (n for n in tables if n != name)))
        if parent in chain:
            circle = list(chain)[list(chain).index(parent) : -1]
            through = f", through {some(map(repr, circle))}" if circle else ""
            raise here.error(f"{name!r} would extend itself{through}. Remove one extends.")
        name = parent
    return list(chain)


def _laid_over(parent: Table, own: Table, place: Place) -> Table:
    """What the benchmark says itself always takes effect."""
    inherited = {key: value for key, value in parent.items() if key != "title"}
    fixed = [*own.get("params", {}), *(own["paired"][0] if own.get("paired") else ())]
    fixed += [key for key in ("threads", "ranks") if key in own]
    if "sweep" in parent:
        inherited["sweep"] = {k: each for k, each in parent["sweep"].items() if k not in fixed}
    if parent.get("paired") and "paired" not in own:
        for key in (key for key in fixed if key in parent["paired"][0]):
            raise (place / (key if key in own else "params")).error(
                f"sets {key!r}, and so do the cases of {own['extends']!r}. "
                "Give this benchmark cases of its own, or none with cases = []."
            )
    fields = merge(inherited, own)
    for name, variant in own.get("variants", {}).items():
        if sum(kind in fields["variants"][name] for kind in KINDS) > 1:
            fields["variants"][name] = variant  # It is of another kind, with other keys.
    return fields
