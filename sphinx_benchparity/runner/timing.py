"""The timing pass of one case."""

import time
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

from ..analysis.comparison import compare
from ..analysis.series import observe
from ..model.metrics import BUILT_IN
from ..model.record import OwnMetric, Sample
from ..worker.channel import Message
from .pace import Pace
from .parity import Parity
from .probes import watching_load
from .stage import Stage
from .team import StoppedError


class TimingPass:
    def __init__(
        self,
        stage: Stage,
        pace: Pace,
        metrics: dict[str, OwnMetric],
        find_lull: Callable[[float], None],
        between_trials: Callable[[], None],
    ) -> None:
        self._stage = stage
        self._case = stage.case
        self._baseline = stage.benchmark.baseline.name
        self._calls = set(stage.calls)
        self._pace = pace
        self._metrics = metrics
        self._find_lull = find_lull
        self._between_trials = between_trials
        self._parity = Parity(stage.case.runs, stage.benchmark.tolerance)
        self._outputs: dict[int, dict[str, Any]] = {}  # By round, until they are compared.

    def wants_block(self) -> bool:
        return bool(self._stage.active) and self._pace.wants_block(self._imprecise)

    def run_block(self) -> None:
        pace = self._pace
        # From earlier blocks alone, so that variants that run one after another are treated alike.
        times = [sample.values["time"] for sample in self._case.timing]
        round_time = fmean(times or [0]) * len(self._stage.active)
        pace.begin_block()
        with watching_load(self._case.conditions):
            self._stage.block(
                pace.blocks_done,
                lambda: pace.rounds,
                self._turn,
                before_round=partial(self._wait_for_lull, round_time),
                after_round=self._after_round,
            )
        self._compare_outputs()
        self._outputs.clear()
        block = pace.blocks_done
        pace.end_block()
        self._parity.settle(lambda rounds: self._replay_baseline(block, rounds))

    def _wait_for_lull(self, round_time: float) -> None:
        started = time.monotonic()
        self._find_lull(round_time)
        self._pace.note_wait(time.monotonic() - started)

    def _turn(self, name: str, round_: int) -> None:
        block = self._pace.blocks_done
        started = time.monotonic()
        replies = self._stage.crews[name].run("timing", self._stage.seed(block, round_))
        self._pace.note_trial(time.monotonic() - started)
        first = replies[0]
        values = {
            "time": max(reply["values"]["time"] for reply in replies),
            "user_time": round(sum(reply["values"]["user_time"] for reply in replies), 6),
            "system_time": round(sum(reply["values"]["system_time"] for reply in replies), 6),
        }
        values |= self._own_metrics(first["metrics"])
        self._case.timing.append(Sample(name, block, round_, values, counts_of(first)))
        run = self._case.runs[name]
        run.settings, run.notes = first["settings"], first["notes"]
        run.left_gpu_idle = first["left_gpu_idle"]
        self._outputs.setdefault(round_, {})[name] = first["output"]
        self._between_trials()

    def _own_metrics(self, reported: Message) -> dict[str, float]:
        for name, (_, unit, better) in reported.items():
            if name in BUILT_IN:
                raise StoppedError(f"reports the metric {name!r}, which is built in. Rename it.")
            if (known := self._metrics.setdefault(name, OwnMetric(unit, better))) != OwnMetric(
                unit, better
            ):
                raise StoppedError(
                    f"reports {name!r} with unit={unit!r}, better={better!r}, but it was reported "
                    f"with unit={known.unit!r}, better={known.better!r}. Make them agree."
                )
        return {name: value for name, (value, _, _) in reported.items()}

    def _after_round(self) -> None:
        if not self._pace.blocks_done:
            self._pace.plan_rounds()
        self._compare_outputs()

    def _compare_outputs(self) -> None:
        for round_, outputs in self._outputs.items():
            if self._baseline in outputs:
                for name in outputs.keys() - {self._baseline}:
                    sides = outputs[self._baseline], outputs.pop(name)
                    returning = {name, self._baseline} <= self._calls  # Commands return nothing.
                    self._parity.compare(name, round_, *(sides if returning else (None, None)))
                if self._case.conditions.resident:  # Nobody else needs it, and it may be large.
                    outputs.clear()

    def _replay_baseline(self, block: int, rounds: int) -> list[Any] | None:
        # In a new interpreter, since a choice of kernels or unseeded data lasts for a process.
        twin = self._stage.crews[self._baseline].twin()
        try:
            twin.load()
            twin.fork_worker()
            self._stage.warm_up(self._baseline, twin, block)
            seeds = (self._stage.seed(block, round_) for round_ in range(rounds))
            return [twin.run("timing", seed)[0]["output"] for seed in seeds]
        except StoppedError:
            return None
        finally:
            twin.close()

    def _imprecise(self) -> bool:
        """Stopping on the interval's width is sound; stopping on a verdict would not be."""
        precision = self._stage.benchmark.precision
        if precision is None:
            return False
        metric = BUILT_IN["time"]
        baseline = observe(self._case, self._baseline, metric)
        for name in set(self._stage.active) - {self._baseline}:
            comparison = compare(baseline, observe(self._case, name, metric), metric)
            if comparison and (ratio := comparison.typical.ratio) and ratio.half_width > precision:
                return True
        return False


def counts_of(reply: Message) -> dict[str, float]:
    return {name: count for name, count in reply["counts"].items() if count > 0}
