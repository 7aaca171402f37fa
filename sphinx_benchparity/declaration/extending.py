"""`extends`: a benchmark that starts from another's keys and variants."""

from collections.abc import Iterator, Mapping

from ..model.errors import unknown
from ..model.text import some
from .key_lines import Place
from .kinds import KINDS
from .tables import Table, merge


def extended(tables: Mapping[str, Table], place: Place) -> Iterator[tuple[str, Table]]:
    """Yield each benchmark's name and table with its inherited keys, parents first."""
    done: dict[str, Table] = {}
    for start in tables:
        for name in reversed(_ancestry(start, tables, done, place)):
            table = tables[name]
            if "extends" in table:
                table = _inherit(done[table["extends"]], table, place / name)
            elif table.get("paired") == ():
                raise (place / name / "cases").error("needs at least one case.")
            done[name] = table
            yield name, table


def _ancestry(
    name: str, tables: Mapping[str, Table], done: Mapping[str, Table], place: Place
) -> list[str]:
    """List a benchmark and the ones that it extends, up to the first that is in `done`."""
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


def _inherit(parent: Table, child: Table, place: Place) -> Table:
    """Merge a benchmark's keys over its parent's, so that the child's always take effect."""
    inherited = {key: value for key, value in parent.items() if key != "title"}
    fixed = [*child.get("params", {}), *(child["paired"][0] if child.get("paired") else ())]
    fixed += [key for key in ("threads", "ranks") if key in child]
    if "sweep" in parent:
        inherited["sweep"] = {k: values for k, values in parent["sweep"].items() if k not in fixed}
    if parent.get("paired") and "paired" not in child:
        for key in (key for key in fixed if key in parent["paired"][0]):
            raise (place / (key if key in child else "params")).error(
                f"sets {key!r}, and so do the cases of {child['extends']!r}. "
                "Give this benchmark cases of its own, or none with cases = []."
            )
    fields = merge(inherited, child)
    for name, variant in child.get("variants", {}).items():
        if sum(kind in fields["variants"][name] for kind in KINDS) > 1:
            fields["variants"][name] = variant  # It changes kind, so it inherits no keys.
    return fields
