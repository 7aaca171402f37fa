"""Check each variant's outputs against the baseline's, allowing for the baseline's own noise."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, structs

from ...declaration.keys import Benchmark, CaseValues, Tolerance, widened
from ...model.caveats import KINDS
from ...model.metrics import ABSOLUTE_ERROR
from ...model.record import Outputs, Run
from .differences import Difference, differences, errors_of, is_blank, largest_beyond_default
from .preparing import array_bytes, condensed

_LEEWAY = 10  # A gap may be this many times the baseline's variation, which we sampled little.
_MOST_REPEATS = 3
_EXACT = {"": Tolerance(0, 0, equal_nan=True)}
_LARGE = 2**18  # Bytes of arrays.
_REMEDIES = {
    "form": "Make both return the same result.",
    "text": "Make both return the same result.",
    "index": "Make both return the same labels, or drop them with reset_index(drop=True).",
    "nan": "If NaN is meant to be there, set tolerance = { equal_nan = true }.",
}

_CHANGING_STATE = (
    "If a call changes some state, as backward() adds to gradients, reset it in each call, "
    "since the two sides are called a different number of times."
)


class _Finding(NamedTuple):
    outputs: Outputs | None = None
    reason: str = ""
    remedy: str = ""
    baseline_variation: str = ""
    compared: Sequence[str] = ()
    depends_on_values: bool = False  # Whether values differ, rather than a type or a key.

    @property
    def severity(self) -> int:
        if self.outputs == "unchecked":
            return 4 if self.reason else 3 if self.baseline_variation else 1
        return {None: 0, "match": 2, "reported": 2, "mismatch": 5}[self.outputs]


class _Suspect(NamedTuple):
    """A variant's outputs that differ from the baseline's, perhaps only by the baseline's noise."""

    variant: str
    round: int
    baseline: Any
    found: list[Difference]


class _VariantSeen(Struct):
    finding: _Finding = _Finding()  # The most severe so far.
    is_really_checked: bool = False  # Whether zeros would not have passed.
    largest: float | None = None  # The largest difference, if the tolerance is not the default.
    errors: dict[str, float] = {}  # The largest so far.
    beyond_tolerance: set[bool] = set()  # For each difference that is reported: is it in a float?
    calls: list[int] = []

    def note(self, finding: _Finding) -> None:
        if finding.severity > self.finding.severity:
            self.finding = finding


class OutputsSeen(Struct):
    """Holds the results of comparing a case's outputs, over all its blocks so far."""

    variants: dict[str, _VariantSeen] = {}
    baseline_variation: dict[str, Difference] = {}  # By `Difference.place`.
    are_large: bool = False


class ParityChecker:
    def __init__(self, benchmark: Benchmark, case: CaseValues, seen: OutputsSeen) -> None:
        self._benchmark, self._all_seen = benchmark, seen
        self._seen, self._variation = seen.variants, seen.baseline_variation
        for variant in benchmark.variants:
            self._seen.setdefault(variant.name, _VariantSeen())
        self._waiting: dict[int, dict[str, Any]] = {}  # Outputs to compare, by round and variant.
        self._tolerances = {v.name: benchmark.tolerance_for(v, case) for v in benchmark.variants}
        self._suspects: list[_Suspect] = []

    def add(self, variant: str, round_: int, output: Any, calls: int = 0) -> None:
        """Queue a variant's output from one round, for `compare`.

        `calls` is how many extra calls came with that trial: untimed ones to warm the caches, and
        those of `trial.repeat`. Unequal counts can explain a mismatch.
        """
        self._seen[variant].calls.append(calls)
        self._waiting.setdefault(round_, {})[variant] = output
        self._all_seen.are_large |= array_bytes(output) > _LARGE

    def compare(self, more_to_come: bool) -> None:
        """Compare the queued outputs with the baseline's, and free them, as they may be large."""
        baseline = self._benchmark.baseline
        for round_, outputs in self._waiting.items():
            for name in outputs.keys() - {baseline.name} if baseline.name in outputs else ():
                sides = outputs[baseline.name], outputs.pop(name)
                both_return = baseline.in_worker and self._benchmark.variant(name).in_worker
                self._compare(name, round_, *(sides if both_return else (None, None)))
        if not more_to_come:
            self._waiting.clear()

    def end_block(self, repeat: Callable[[int], list[Any]]) -> None:
        """Judge the outputs that differed, after checking how much the baseline itself varies.

        `repeat(n)` runs the baseline's round n again, and returns `[output]`, or `[]` on failure.
        """
        self._waiting.clear()
        repeats: Counter[int] = Counter()
        for variant, round_, baseline, found in self._suspects:
            if self._seen[variant].finding.outputs == "mismatch":
                continue
            while self._unexplained(found) and repeats[round_] < _MOST_REPEATS:
                varied = self._note_baseline_variation(baseline, repeat(round_))
                repeats[round_] += 1 if varied else _MOST_REPEATS
            self._judge(self._seen[variant], found)
        self._suspects.clear()

    def marked(self, variant: str, run: Run) -> Run:
        """Return a copy of `run` with the result of comparing that variant's outputs."""
        seen, baseline = self._seen[variant], self._benchmark.baseline.name
        if variant != baseline and not self._benchmark.needs_output_of(variant):
            return structs.replace(run, outputs="ignored")
        finding = seen.finding
        if finding.outputs == "reported" and seen.beyond_tolerance == {True}:
            atol = _rounded_up(seen.errors[ABSOLUTE_ERROR])
            finding = finding._replace(remedy=f"They would match with atol = {atol:g}.")
        if finding.outputs in ("match", "reported") and not seen.is_really_checked:
            finding = _Finding(
                "unchecked",
                "the baseline's output is empty, or most of it lies within atol of zero.",
                "Lower atol, or return values that are larger than it.",
            )
        calls = seen.calls, self._seen[baseline].calls
        if finding.depends_on_values and any(map(any, calls)) and calls[0] != calls[1]:
            remedy = finding.remedy or "Make both do the same work."
            finding = finding._replace(remedy=f"{remedy} {_CHANGING_STATE}")
        return structs.replace(
            run,
            outputs=finding.outputs,
            outputs_reason=finding.reason,
            outputs_remedy=finding.remedy,
            baseline_variation=finding.baseline_variation,
            compared=list(finding.compared),
            largest_difference=seen.largest,
            # The errors would mislead if only a part of the output could be compared.
            errors=seen.errors if finding.depends_on_values or not finding.reason else {},
        )

    def _compare(self, variant: str, round_: int, baseline: Any, output: Any) -> None:
        seen, tolerances = self._seen[variant], self._tolerances[variant]
        if seen.finding.outputs == "mismatch":
            return
        if baseline is None and output is None:
            seen.note(_Finding("unchecked"))
            return
        may_differ = self._benchmark.outputs_for(self._benchmark.variant(variant)) == "report"
        has_keys = any(tolerances)  # The overall tolerance has the key "".
        expected, actual = (baseline, output) if has_keys else condensed(baseline, output)
        if not seen.is_really_checked:
            seen.is_really_checked = not is_blank(expected, {} if may_differ else tolerances)
        found = differences(expected, actual, tolerances)
        if not seen.errors or expected != actual:  # Most outputs are equal, which is quick to see.
            for name, error in errors_of(expected, actual).items():
                seen.errors[name] = max(seen.errors.get(name, 0), error)
        unexplained = self._unexplained(found)
        keys = list(baseline)[:20] if isinstance(baseline, dict) else []
        if may_differ:
            of_values = (diff for diff in found if diff.is_of_values)
            seen.beyond_tolerance |= {diff.is_of_floats for diff in of_values}
            seen.note(_Finding("reported", compared=keys))
            self._judge(seen, [diff for diff in found if not diff.is_of_values])
        elif not found:
            if widened(tolerances):
                seen.largest = max(seen.largest or 0, largest_beyond_default(expected, actual))
            seen.note(_Finding("match", compared=keys))
        elif unexplained and all(diff.is_of_values for diff in unexplained):
            self._suspects.append(_Suspect(variant, round_, baseline, found))
        else:
            self._judge(seen, found)

    def _note_baseline_variation(self, baseline: Any, again: list[Any]) -> bool:
        """Store how the baseline's output varies between runs, and return whether it varied.

        `baseline` is its output in one round, and `again` is from running that round again.
        """
        diffs = [diff for output in again for diff in differences(baseline, output, _EXACT)]
        diffs = [diff for diff in diffs if diff.is_of_values]
        for diff in diffs:
            self._variation[diff.place] = self._variation.get(diff.place, diff).widest(diff)
        return bool(diffs)

    def _unexplained(self, found: list[Difference]) -> list[Difference]:
        """Return the differences that the baseline's own variation between runs does not explain.

        Differences of form, like another type or shape, come first, since no variation could
        explain them. The rest follow, the largest first.
        """

        def is_excused(diff: Difference) -> bool:
            if not (variation := self._variation.get(diff.place)):
                return False
            return diff.gap <= _LEEWAY * variation.gap and diff.share <= _LEEWAY * variation.share

        left = [diff for diff in found if diff.kind != "opaque" and not is_excused(diff)]
        return sorted(left, key=lambda diff: (diff.kind != "form", -diff.gap))

    def _judge(self, seen: _VariantSeen, found: list[Difference]) -> None:
        for diff in self._unexplained(found)[:1]:
            remedy = _REMEDIES.get("index" if diff.keys[-1:] == ("index",) else diff.kind, "")
            if diff.is_of_floats:
                remedy = (
                    "Make both do the same work. If that difference is only rounding, it would "
                    f"pass with atol = {_rounded_up(diff.gap):g} in the tolerance."
                )
            seen.note(_Finding("mismatch", diff.text, remedy, depends_on_values=diff.is_of_values))
        for diff in found:
            if diff.kind == "opaque":
                seen.note(_Finding("unchecked", f"{diff.text}.", KINDS["unchecked-outputs"].remedy))
            elif variation := self._variation.get(diff.place):
                seen.note(_excused_by(variation._replace(large=variation.large or diff.large)))


def _rounded_up(gap: float) -> float:
    """Return `gap`, rounded up to two significant digits."""
    if not 0 < gap < math.inf:
        return gap
    step = 10.0 ** (math.floor(math.log10(gap)) - 1)
    return math.ceil(gap / step) * step


def _excused_by(variation: Difference) -> _Finding:
    where = ".".join(variation.keys) or "its output"
    if variation.kind == "number" and not variation.large:
        return _Finding("unchecked", baseline_variation=f"by up to {variation.gap:.2g} on {where}")
    return _Finding(
        "unchecked",
        f"the baseline disagrees with itself on {where} when run again with the same seed.",
        "Ask for deterministic kernels, seed from trial.seed, or widen the tolerance.",
        depends_on_values=True,
    )
