"""Whether each variant gives the baseline's outputs, and who is to blame when it does not."""

from collections.abc import Callable, Mapping
from typing import Any

from ..model.declaration import Tolerance
from ..model.record import Run
from .outputs import Difference, differences


class Parity:
    def __init__(self, runs: Mapping[str, Run], tolerances: Mapping[str, Tolerance]) -> None:
        self._runs = runs
        self._tolerances = tolerances
        self._unstable: set[tuple[str, ...]] = set()  # Where the baseline wavers.
        self._suspects: dict[str, tuple[int, Any, list[Difference]]] = {}

    def compare(self, variant: str, round_: int, baseline: Any, output: Any) -> None:
        run = self._runs[variant]
        if run.outputs == "mismatch" or variant in self._suspects:
            return
        found = differences(baseline, output, self._tolerances)
        if baseline is None and output is None:
            run.outputs = run.outputs or "unchecked"
        elif any(each.comparable and each.keys not in self._unstable for each in found):
            self._suspects[variant] = round_, baseline, found
        elif found:
            self._leave_unchecked(run, found[0])
        elif not run.outputs_reason:
            run.outputs = "match"
            run.compared = list(baseline)[:20] if isinstance(baseline, dict) else []

    def settle(self, replay: Callable[[int], list[Any] | None]) -> None:
        """Ask the baseline again: `replay(n)` gives its outputs for this block's first n rounds."""
        if not self._suspects:
            return
        again = replay(max(round_ for round_, _, _ in self._suspects.values()) + 1)
        for variant, (round_, baseline, found) in self._suspects.items():
            if again is not None:
                own = differences(baseline, again[round_], self._tolerances, nan_equal=True)
                self._unstable.update(each.keys for each in own if each.comparable)
            run = self._runs[variant]
            blamed = [each for each in found if each.comparable and each.keys not in self._unstable]
            if blamed:
                run.outputs, run.outputs_reason = "mismatch", blamed[0].text
            else:
                self._leave_unchecked(run, found[0])
        self._suspects.clear()

    def _leave_unchecked(self, run: Run, difference: Difference) -> None:
        run.outputs = "unchecked"
        if difference.comparable:
            where = ".".join(difference.keys) or "its output"
            run.outputs_reason = (
                f"the baseline disagrees with itself on {where} when run again with the same seed. "
                "Ask for deterministic kernels, seed from trial.seed, or widen the tolerance."
            )
        else:
            run.outputs_reason = (
                f"{difference.text}. Return numbers, text, sequences, mappings or arrays, "
                "and a summary in place of anything huge."
            )
