"""Describe which results a reader asks for."""

import re
from dataclasses import dataclass

from ..declaration.keys import Benchmark, CaseValues, Variant
from ..model.errors import UserError, unknown
from ..model.text import case_text, some, value_text


@dataclass(frozen=True)
class Query:
    names: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    case: tuple[tuple[str, str], ...] = ()  # A key given twice means either value.
    machines: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    baseline: str = ""  # The variant to compare with, in place of the declared baseline.
    units: tuple[str, ...] = ()  # The units to show. Each applies to the metrics that it fits.

    @property
    def is_scorecard(self) -> bool:
        return len(self.names) > 1 or any(set(name) & set("*?[") for name in self.names)

    def check(self, benchmarks: list[Benchmark]) -> None:
        """Raise `UserError` for a filter that matches none of the benchmarks."""
        variants = [variant.name for b in benchmarks for variant in b.variants]
        for name in self.variants:
            if name not in variants:
                raise UserError(unknown("variant", name, variants))
        if any(b.uncollected or (b.baseline.by and not b.paired) for b in benchmarks):
            return  # Cases are unknown until imported files are read, or a suite is collected.
        for key, wanted in self.case:
            swept = [value for b in benchmarks for value in b.sweep.get(key, ())]
            if not swept:
                keys = [key for b in benchmarks for key in b.sweep]
                remedy = "" if keys else " Nothing is swept, so remove the filter."
                raise UserError(unknown("swept key", key, keys) + remedy)
            labels = (label for b in benchmarks for label in b.labels.get(key, {}).values())
            if not any(_is(value, wanted) for value in (*swept, *labels)):
                raise UserError(unknown(key, wanted, map(value_text, swept)))
        if self.case and not any(map(self.cases_of, benchmarks)):
            asked = " ".join(f"{key}={wanted}" for key, wanted in self.case)
            cases = some((case_text(case, " ") for case in benchmarks[0].cases()), 12)
            raise UserError(f"no case has {asked}. Choose from: {cases}.")

    def baseline_of(self, benchmark: Benchmark) -> Variant:
        known = {variant.name: variant for variant in benchmark.variants}
        if self.baseline in known or not self.baseline or benchmark.has_one_variant:
            return known.get(self.baseline, benchmark.baseline)
        raise UserError(f"in {benchmark.name!r}, {unknown('variant', self.baseline, known)}")

    def variants_of(self, benchmark: Benchmark) -> list[Variant]:
        """Return the variants to show, in the order that the query names them.

        The baseline comes first, unless the query names it too.
        """
        known = {variant.name: variant for variant in benchmark.variants}
        names, baseline = self.variants or tuple(known), self.baseline_of(benchmark).name
        if baseline not in self.variants:
            names = (baseline, *names)
        return [known[name] for name in dict.fromkeys(names) if name in known]

    def cases_of(self, benchmark: Benchmark) -> list[CaseValues]:
        filters = [(key, wanted) for key, wanted in self.case if key in benchmark.sweep]
        for key, wanted in list(filters):  # Accept a label for its value, unless a value matches.
            if not any(_is(value, wanted) for value in benchmark.sweep[key]):
                labels = benchmark.labels.get(key, {}).items()
                filters += [(key, value) for value, label in labels if label == wanted]
        return [
            case
            for case in benchmark.cases()
            if {key for key, wanted in filters if _is(case[key], wanted)} == dict(filters).keys()
        ]


def words(text: str) -> tuple[str, ...]:
    """Split the text on commas and spaces, but not inside brackets or quotes."""
    found = re.findall(
        r"""(?:\[[^\]]*\]+|\{[^}]*\}+|"[^"]*"|[^\s,])+""", re.sub(r"\s*=\s*", "=", text)
    )
    return tuple(dict.fromkeys(found))


def filters(text: str) -> tuple[tuple[str, str], ...]:
    pairs = []
    for word in words(text):
        key, equals, value = word.partition("=")
        if not equals:
            raise UserError(f"{word!r} is not a filter. Write key=value, like batch_size=64.")
        pairs.append((key.strip('"'), value.strip('"')))
    return tuple(pairs)


def _is(value: object, typed: str) -> bool:
    if value_text(value) in (typed, typed.replace(" ", "")):
        return True
    try:
        return type(value) in (int, float) and value == float(typed)
    except ValueError:
        return False
