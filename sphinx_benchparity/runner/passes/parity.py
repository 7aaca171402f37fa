"""Whether each variant gives the baseline's outputs, and who is to blame when it does not."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import structs

from ...declaration.keys import Benchmark
from ...model.record import Run
from .outputs import Difference, differences


class _Finding(NamedTuple):
    outputs: Literal["match", "mismatch", "unchecked"] | None = None
    reason: str = ""
    compared: Sequence[str] = ()


class Parity:
    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self._waiting: dict[int, dict[str, Any]] = {}  # By round, until they are compared.
        self._findings: dict[str, _Finding] = defaultdict(_Finding)
        self._unstable: set[tuple[str, ...]] = set()  # Where the baseline wavers.
        self._suspects: dict[str, tuple[int, Any, list[Difference]]] = {}

    def add(self, variant: str, round_: int, output: Any) -> None:
        self._waiting.setdefault(round_, {})[variant] = output

    def compare(self, more_to_come: bool) -> None:
        """Outputs may be large, so they are compared and let go as soon as possible."""
        baseline = self._benchmark.baseline
        for round_, outputs in self._waiting.items():
            for name in outputs.keys() - {baseline.name} if baseline.name in outputs else ():
                sides = outputs[baseline.name], outputs.pop(name)
                both_return = baseline.call and self._benchmark.variant(name).call
                self._compare(name, round_, *(sides if both_return else (None, None)))
        if not more_to_come:
            self._waiting.clear()

    def end_block(self, repeat: Callable[[int], list[Any]]) -> None:
        """`repeat(n)` gives the baseline's outputs for the block's first n rounds again."""
        self._waiting.clear()
        if not self._suspects:
            return
        again = repeat(max(round_ for round_, _, _ in self._suspects.values()) + 1)
        for variant, (round_, baseline, found) in self._suspects.items():
            if again:
                own = differences(baseline, again[round_], self._benchmark.tolerance, True)
                self._unstable.update(each.keys for each in own if each.comparable)
            blamed = [each for each in found if each.comparable and each.keys not in self._unstable]
            self._findings[variant] = (
                _Finding("mismatch", blamed[0].text) if blamed else _unchecked(found[0])
            )
        self._suspects.clear()

    def marked(self, variant: str, run: Run) -> Run:
        outputs, reason, compared = self._findings[variant]
        return structs.replace(run, outputs=outputs, outputs_reason=reason, compared=list(compared))

    def _compare(self, variant: str, round_: int, baseline: Any, output: Any) -> None:
        before = self._findings[variant]
        if before.outputs == "mismatch" or variant in self._suspects:
            return
        found = differences(baseline, output, self._benchmark.tolerance)
        if baseline is None and output is None:
            self._findings[variant] = before if before.outputs else _Finding("unchecked")
        elif any(each.comparable and each.keys not in self._unstable for each in found):
            self._suspects[variant] = round_, baseline, found
        elif found:
            self._findings[variant] = _unchecked(found[0])
        elif not before.reason:
            keys = list(baseline)[:20] if isinstance(baseline, dict) else []
            self._findings[variant] = _Finding("match", compared=keys)


def _unchecked(difference: Difference) -> _Finding:
    if difference.comparable:
        where = ".".join(difference.keys) or "its output"
        return _Finding(
            "unchecked",
            f"the baseline disagrees with itself on {where} when run again with the same seed. "
            "Ask for deterministic kernels, seed from trial.seed, or widen the tolerance.",
        )
    return _Finding(
        "unchecked",
        f"{difference.text}. Return numbers, text, sequences, mappings or arrays, "
        "and a summary in place of anything huge.",
    )
