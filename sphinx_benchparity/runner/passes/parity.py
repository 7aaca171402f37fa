"""Check each variant's outputs against the baseline's, and find which side causes a mismatch."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from ...declaration.keys import Benchmark, CaseValues, widened
from ...model.caveats import KINDS
from ...model.metrics import ABSOLUTE_ERROR
from ...model.record import Outputs, Run
from .output_differences import (
    EXACT,
    Difference,
    Keys,
    array_bytes,
    differences,
    is_blank,
    largest_beyond_default,
    widest,
)
from .output_errors import errors_of

_LEEWAY = 10  # Times the baseline's own variation, of which we have seen only a few draws.
_MOST_REPEATS = 3
_LARGE = 2**18  # Bytes of arrays.
_REMEDIES = {
    "form": "Make both return the same result.",
    "text": "Make both return the same result.",
    "index": "Make both return the same labels, or drop them with reset_index(drop=True).",
    "nan": "If NaN is meant to be there, set tolerance = { equal_nan = true }.",
}

_CHANGING_STATE = (
    "The two sides were called a different number of times. If each call changes some state, "
    "as backward() adds to gradients, reset it in each call."
)


class _Finding(NamedTuple):
    outputs: Outputs | None = None
    reason: str = ""
    remedy: str = ""
    baseline_variation: str = ""
    compared: Sequence[str] = ()
    depends_on_values: bool = False  # Rather than on a type or a key.

    @property
    def covers_all(self) -> bool:
        """Whether all of the output could be compared. If not, an error would be that of a part."""
        return self.depends_on_values or not self.reason

    @property
    def gravity(self) -> int:
        if self.outputs == "unchecked":
            return 4 if self.reason else 3 if self.baseline_variation else 1
        return {None: 0, "match": 2, "reported": 2, "mismatch": 5}[self.outputs]


class _Suspect(NamedTuple):
    """Outputs that differ, unless the baseline differs from itself by as much."""

    variant: str
    round: int
    baseline: Any
    found: list[Difference]


class Parity:
    def __init__(self, benchmark: Benchmark, case: CaseValues) -> None:
        self.has_large_outputs = False
        self._benchmark = benchmark
        self._waiting: dict[int, dict[str, Any]] = {}  # By round, until they are compared.
        self._findings: dict[str, _Finding] = defaultdict(_Finding)  # The gravest so far.
        self._really_checked: set[str] = set()  # Variants for which zeros would not have passed.
        self._baseline_variation: dict[tuple[Keys, str], Difference] = {}
        self._largest: dict[str, float] = {}  # By variant, where its tolerance is not the default.
        self._tolerances = {v.name: benchmark.tolerance_for(v, case) for v in benchmark.variants}
        self._errors: dict[str, dict[str, float]] = defaultdict(dict)  # The largest so far.
        self._beyond_tolerance: dict[str, set[bool]] = defaultdict(set)  # Whether each was a float.
        self._suspects: list[_Suspect] = []
        self._calls: dict[str, list[int]] = defaultdict(list)

    def add(self, variant: str, round_: int, output: Any, calls: int = 0) -> None:
        """`calls` counts those of its lead-in, and those that `trial.repeat` made."""
        self._calls[variant].append(calls)
        self._waiting.setdefault(round_, {})[variant] = output
        self.has_large_outputs |= array_bytes(output) > _LARGE

    def compare(self, more_to_come: bool) -> None:
        """Outputs may be large, so they are compared and let go as soon as possible."""
        baseline = self._benchmark.baseline
        for round_, outputs in self._waiting.items():
            for name in outputs.keys() - {baseline.name} if baseline.name in outputs else ():
                sides = outputs[baseline.name], outputs.pop(name)
                both_return = baseline.in_worker and self._benchmark.variant(name).in_worker
                self._compare(name, round_, *(sides if both_return else (None, None)))
        if not more_to_come:
            self._waiting.clear()

    def end_block(self, repeat: Callable[[int], list[Any]]) -> None:
        """`repeat(n)` gives the baseline's output in round n again, in a list. Or an empty list."""
        self._waiting.clear()
        repeats: Counter[int] = Counter()
        for suspect in self._suspects:
            if self._findings[suspect.variant].outputs == "mismatch":
                continue
            while (
                self._beyond_baseline_variation(suspect.found)
                and repeats[suspect.round] < _MOST_REPEATS
            ):
                varied = self._note_baseline_variation(suspect.baseline, repeat(suspect.round))
                repeats[suspect.round] += 1 if varied else _MOST_REPEATS
            self._judge(suspect.variant, suspect.found)
        self._suspects.clear()

    def marked(self, variant: str, run: Run) -> Run:
        finding, baseline = self._findings[variant], self._benchmark.baseline.name
        if variant != baseline and not self._benchmark.needs_output_of(variant):
            return structs.replace(run, outputs="ignored")
        if finding.outputs == "reported":
            finding = finding._replace(remedy=self._what_would_match(variant))
        if finding.outputs in ("match", "reported") and variant not in self._really_checked:
            finding = _Finding(
                "unchecked",
                "the baseline's output is empty, or most of it lies within atol of zero.",
                "Lower atol, or return values that are larger than it.",
            )
        calls = self._calls[variant], self._calls[baseline]
        if finding.depends_on_values and any(map(any, calls)) and calls[0] != calls[1]:
            finding = finding._replace(remedy=f"{_CHANGING_STATE} {finding.remedy}".rstrip())
        return structs.replace(
            run,
            outputs=finding.outputs,
            outputs_reason=finding.reason,
            outputs_remedy=finding.remedy,
            baseline_variation=finding.baseline_variation,
            compared=list(finding.compared),
            largest_difference=self._largest.get(variant),
            errors=self._errors[variant] if finding.covers_all else {},
        )

    def _what_would_match(self, variant: str) -> str:
        if self._beyond_tolerance[variant] != {True}:
            return ""
        return (
            f"They would match with atol = {_rounded_up(self._errors[variant][ABSOLUTE_ERROR]):g}."
        )

    def _compare(self, variant: str, round_: int, baseline: Any, output: Any) -> None:
        if self._findings[variant].outputs == "mismatch":
            return
        if baseline is None and output is None:
            self._note(variant, _Finding("unchecked"))
            return
        tolerances = self._tolerances[variant]
        may_differ = self._benchmark.outputs_for(self._benchmark.variant(variant)) == "report"
        checked = self._really_checked
        if variant not in checked and not is_blank(baseline, {} if may_differ else tolerances):
            checked.add(variant)
        found = differences(baseline, output, tolerances)
        self._note_errors(variant, baseline, output)
        unexplained = self._beyond_baseline_variation(found)
        keys = list(baseline)[:20] if isinstance(baseline, dict) else []
        if may_differ:
            of_values = [each for each in found if each.kind in ("number", "text")]
            self._beyond_tolerance[variant] |= {
                e.kind == "number" and not e.exact for e in of_values
            }
            self._note(variant, _Finding("reported", compared=keys))
            self._judge(variant, [each for each in found if each not in of_values])
        elif not found:
            if widened(tolerances):
                largest = largest_beyond_default(baseline, output)
                self._largest[variant] = max(self._largest.get(variant, 0), largest)
            self._note(variant, _Finding("match", compared=keys))
        elif unexplained and all(each.kind in ("number", "text") for each in unexplained):
            self._suspects.append(_Suspect(variant, round_, baseline, found))
        else:
            self._judge(variant, found)

    def _note_errors(self, variant: str, baseline: Any, output: Any) -> None:
        known = self._errors[variant]
        if not known or baseline != output:  # Most outputs are equal, and that is quick to see.
            for name, error in errors_of(baseline, output).items():
                known[name] = max(known.get(name, 0), error)

    def _note_baseline_variation(self, baseline: Any, again: list[Any]) -> bool:
        own = differences(baseline, again[-1], EXACT) if again else []
        own = [each for each in own if each.kind in ("number", "text")]
        for each in own:
            key = each.keys, each.kind
            self._baseline_variation[key] = widest(self._baseline_variation.get(key, each), each)
        return bool(own)

    def _beyond_baseline_variation(self, found: list[Difference]) -> list[Difference]:
        """Those that no variation could explain come first, and then the widest."""

        def is_excused(each: Difference) -> bool:
            own = self._baseline_variation.get((each.keys, each.kind))
            return bool(own and each.gap <= _LEEWAY * own.gap and each.share <= _LEEWAY * own.share)

        left = [each for each in found if each.kind != "opaque" and not is_excused(each)]
        return sorted(left, key=lambda each: (each.kind != "form", -each.gap))

    def _judge(self, variant: str, found: list[Difference]) -> None:
        for each in self._beyond_baseline_variation(found)[:1]:
            remedy = _REMEDIES.get("index" if each.keys[-1:] == ("index",) else each.kind, "")
            if each.kind == "number" and not each.exact:
                remedy = (
                    "Make both do the same work. If that difference is only rounding, it would "
                    f"pass with atol = {_rounded_up(each.gap):g} in the tolerance."
                )
            of_values = each.kind in ("number", "text")
            self._note(
                variant, _Finding("mismatch", each.text, remedy, depends_on_values=of_values)
            )
        for each in found:
            if each.kind == "opaque":
                remedy = KINDS["unchecked-outputs"].remedy
                self._note(variant, _Finding("unchecked", f"{each.text}.", remedy))
            elif own := self._baseline_variation.get((each.keys, each.kind)):
                self._note(variant, _excused_by(own._replace(large=own.large or each.large)))

    def _note(self, variant: str, finding: _Finding) -> None:
        self._findings[variant] = max(self._findings[variant], finding, key=lambda f: f.gravity)


def _rounded_up(gap: float) -> float:
    """To two digits."""
    if not 0 < gap < math.inf:
        return gap
    step = 10.0 ** (math.floor(math.log10(gap)) - 1)
    return math.ceil(gap / step) * step


def _excused_by(own: Difference) -> _Finding:
    where = ".".join(own.keys) or "its output"
    if own.kind == "number" and not own.large:
        return _Finding("unchecked", baseline_variation=f"by up to {own.gap:.2g} on {where}")
    return _Finding(
        "unchecked",
        f"the baseline disagrees with itself on {where} when run again with the same seed.",
        "Ask for deterministic kernels, seed from trial.seed, or widen the tolerance.",
        depends_on_values=True,
    )
