"""Say briefly which benchmarks, machines and cases a statement is about, like "at n=10"."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..declaration.keys import Benchmark
from ..model.text import case_text, joined
from ..results.rows import Row, case_of, machine_of, varies

MOST_NAMED = 3

Place = tuple[tuple[str, str], ...]  # Pairs of a preposition and a name, like ("on", "a100").


def titles_of(benchmarks: Iterable[Benchmark]) -> dict[str, str]:
    """Return each benchmark's title, by name. If titles clash, add the name in brackets."""
    titles = {benchmark.name: benchmark.title for benchmark in benchmarks}
    uses = Counter(titles.values())
    return {name: f"{text} ({name})" if uses[text] > 1 else text for name, text in titles.items()}


class Places:
    """Names the place of a result, which is its benchmark, machine and case.

    Only what varies is named. For example, the machine is left out if all `rows` are from one.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self.titles = titles_of(row.benchmark for row in rows)
        self._machines = varies((row for row in rows if row.machine), machine_of)
        self._cases = varies(rows, case_of)
        self._all = [set(place) for place in dict.fromkeys(map(self._of, rows))]
        is_by_benchmark = not self._cases and not self._machines
        self.noun = "benchmark" if is_by_benchmark else "case"

    def __len__(self) -> int:
        return len(self._all)

    def name(self, row: Row) -> str:
        return joined(*(text for _, text in self._of(row)))

    def of(self, row: Row) -> str:
        """Name the benchmark, machine or case that sets this row apart, like "at n=10"."""
        return self.where([row])

    def where(self, rows: Sequence[Row], most_named: int = MOST_NAMED) -> str:
        """Say which cases the rows cover, like "at n=10" or "in 5 of 12 cases", or "" if all."""
        places = list(dict.fromkeys(map(self._of, rows)))
        if len(places) == len(self):
            return ""
        common = tuple(part for part in places[0] if all(part in place for place in places))
        if sum(place.issuperset(common) for place in self._all) == len(places):
            places = [common]
        if (places[1:] and sum(map(len, places)) > most_named) or not all(places):
            return self.share(rows)
        names = (joined(*(text for _, text in place)) for place in places)
        return f"{places[0][0][0]} {'; '.join(names)}"

    def share(self, rows: Sequence[Row]) -> str:
        count = len(set(map(self._of, rows)))
        if count == len(self):
            return f"in every {self.noun}"
        return f"in {count} of {len(self)} {self.noun}s"

    def _of(self, row: Row) -> Place:
        parts = [("in", self.titles[row.benchmark.name])] if len(self.titles) > 1 else []
        parts += [("on", row.machine)] if self._machines and row.machine else []
        parts += [("at", case_text({k: value})) for k, value in row.labelled.items() if self._cases]
        return tuple(parts)
