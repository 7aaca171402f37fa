"""The untimed passes of one case: memory, leak and profile. Each has workers of its own."""

from collections import defaultdict
from functools import partial
from statistics import median

from ..analysis.series import LEAK_STRETCH
from ..model.metrics import HOST_RESOLUTION
from ..model.record import Profile, Sample
from ..worker.channel import Message
from .pace import Pace
from .probes import MemorySampler, TreeSampler
from .stage import Stage
from .timing import counts_of

FEWEST_MEMORY_BLOCKS, MOST_MEMORY_BLOCKS = 3, 6
LEAK_SETTLING = 3  # Trials for caches to fill, which is growth but no leak.
FEWEST_STRETCHES, MOST_STRETCHES = 2, 5
FEWEST_PROFILES, MOST_PROFILES = 3, 11
_PLAIN_TRIALS = 3  # Among the profiled ones, to tell how much the profiler distorts.
_FUNCTIONS_KEPT = 30


def memory(stage: Stage, pace: Pace) -> None:
    """Peaks hardly vary, so a few blocks of one round do, with more only while they disagree."""
    samples = stage.case.memory

    def turn(name: str, round_: int) -> None:
        samples.append(_memory_sample(stage, name, "memory", block, round_))

    for block in range(MOST_MEMORY_BLOCKS):
        if block >= FEWEST_MEMORY_BLOCKS and (_steady(samples) or not pace.has_time()):
            return
        stage.block(block, lambda: 1, turn, for_memory=True)


def leak(stage: Stage, pace: Pace) -> None:
    stretches = MOST_STRETCHES

    def turn(name: str, round_: int) -> None:
        sample = _memory_sample(stage, name, "leak", 0, round_)
        if round_ >= LEAK_SETTLING:
            stage.case.leak.append(sample)

    def cut_if_late() -> None:
        nonlocal stretches
        stretches = stretches if pace.has_time() else FEWEST_STRETCHES

    def rounds() -> int:
        return LEAK_SETTLING + 1 + stretches * LEAK_STRETCH

    stage.block(0, rounds, turn, after_round=cut_if_late, for_memory=True, only_calls=True)


def profile(stage: Stage, pace: Pace) -> None:
    functions: dict[str, list[Message]] = defaultdict(list)
    operators: dict[str, Message] = {}

    def profile_functions(name: str, round_: int) -> None:
        run = partial(stage.crews[name].run, seed=stage.seed(0, round_))
        plain = run("timing")[0]["values"]["time"] if round_ < _PLAIN_TRIALS else 0
        functions[name].append(run("functions")[0] | {"plain": plain})

    def profile_operators(name: str, round_: int) -> None:
        operators[name] = stage.crews[name].run("operators", stage.seed(0, round_))[0]

    def rounds() -> int:
        return MOST_PROFILES if pace.has_time() else FEWEST_PROFILES

    stage.block(0, rounds, profile_functions, only_calls=True)
    stage.block(0, lambda: 1, profile_operators, only_calls=True)
    weights = _round_weights([functions[name] for name in stage.calls])
    profiles = {name: _summary(functions[name], weights, operators[name]) for name in stage.calls}
    kept = _telling_functions(profiles, stage.benchmark.baseline.name)
    for name, summary in profiles.items():
        summary.functions = {key: time for key, time in summary.functions.items() if key in kept}
        stage.case.runs[name].profile = summary


def _memory_sample(stage: Stage, name: str, kind: str, block: int, round_: int) -> Sample:
    crew, seed = stage.crews[name], stage.seed(kind, block, round_)
    if stage.exact_memory[name]:
        replies, values = crew.run(kind, seed), {}
    elif name not in stage.calls:
        tree = TreeSampler(crew.pids[0])
        exact = crew.run(kind, seed, poll=tree.sample)[0]["values"].get("host_memory", 0)
        stage.case.conditions.sampled_memory |= tree.peak > exact + HOST_RESOLUTION
        peak = max(tree.peak, exact)  # Of a command too brief to be seen, nothing is known.
        return Sample(name, block, round_, {"host_memory": peak} if peak else {})
    else:
        stage.case.conditions.sampled_memory = True
        sampler = MemorySampler(crew.pids)
        replies = crew.run(kind, seed, poll=sampler.sample)
        values = (
            {"host_leak": sampler.level()} if kind == "leak" else {"host_memory": sampler.rise()}
        )
    largest = {key: max(reply["values"][key] for reply in replies) for key in replies[0]["values"]}
    return Sample(name, block, round_, values | largest, counts_of(replies[0]))


def _steady(samples: list[Sample]) -> bool:
    series = defaultdict(list)
    for sample in samples:
        for metric, value in sample.values.items():
            series[sample.variant, metric].append(value)
    return all(max(values) - min(values) < HOST_RESOLUTION / 2 for values in series.values())


def _round_weights(trials_by_variant: list[list[Message]]) -> list[float]:
    """Factors that bring every round to one speed, or a slow spell could fall on one variant."""
    totals = [sum(trial["time"] for trial in each) for each in zip(*trials_by_variant, strict=True)]
    return [median(totals) / total if total else 1 for total in totals]


def _summary(trials: list[Message], weights: list[float], operators: Message) -> Profile:
    def typical(name: str) -> float:
        times: list[float] = [trial["functions"].get(name, 0) for trial in trials]
        return median(time * weight for time, weight in zip(times, weights, strict=True))

    names = sorted({name for trial in trials for name in trial["functions"]})
    functions = {name: typical(name) for name in names}
    packages: dict[str, float] = defaultdict(float)
    for name, time in functions.items():
        packages[name.partition(":")[0].partition(".")[0]] += time
    return Profile(
        trials=len(trials),
        slowdown=median(
            [trial["time"] / trial["plain"] for trial in trials if trial["plain"]] or [1]
        ),
        entry=trials[0]["entry"],
        functions=_rounded(functions),
        packages=_rounded(packages),
        operators=dict(sorted(operators["operators"].items())),
        activities=_rounded(operators["activities"]),
    )


def _telling_functions(profiles: dict[str, Profile], baseline: str) -> set[str]:
    """Those that differ most. All variants keep the same ones, so that absence means zero."""
    reference = profiles[baseline].functions if baseline in profiles else {}
    kept = {summary.entry for summary in profiles.values()}
    for summary in profiles.values():
        gaps = {
            name: abs(summary.functions.get(name, 0) - reference.get(name, 0))
            for name in reference | summary.functions
        }
        ranked = sorted(filter(gaps.__getitem__, gaps), key=gaps.__getitem__, reverse=True)
        kept.update(ranked[:_FUNCTIONS_KEPT])
    return kept


def _rounded(times: dict[str, float]) -> dict[str, float]:
    return {name: round(time, 9) for name, time in times.items()}
