"""The profile pass: where each variant's time goes, by function and by torch operator."""

from collections import defaultdict
from statistics import median

from ...model.record import Profile, package_of
from ...worker.protocol import TrialReport
from .pace import Pace
from .schedule import Schedule

FEWEST_PROFILES, MOST_PROFILES = 3, 11
_PLAIN_TRIALS = 3  # Among the profiled ones, to tell how much the profiler distorts.
_FUNCTIONS_KEPT = 30


def profiles(schedule: Schedule, pace: Pace) -> dict[str, Profile]:
    trials: dict[str, list[TrialReport]] = defaultdict(list)
    plain: dict[str, list[float]] = defaultdict(list)
    operators: dict[str, TrialReport] = {}

    def count() -> int:
        return MOST_PROFILES if pace.has_time() else FEWEST_PROFILES

    for round_, name in schedule.turns(0, schedule.calls, count):
        with schedule.guard(name):
            seed = schedule.seed(0, round_)
            if round_ < _PLAIN_TRIALS:
                plain[name].append(schedule.run(name, "timing", seed)[0].values["time"])
            trials[name].append(schedule.run(name, "functions", seed)[0])
    for _, name in schedule.turns(0, schedule.calls, lambda: 1):
        with schedule.guard(name):
            operators[name] = schedule.run(name, "operators", schedule.seed(0, 0))[0]
    weights = _round_weights([trials[name] for name in schedule.calls])
    found = {
        name: _profile(trials[name], weights, plain[name], operators[name])
        for name in schedule.calls
    }
    kept = _telling_functions(found, schedule.benchmark.baseline.name)
    for profile in found.values():
        profile.functions = {key: time for key, time in profile.functions.items() if key in kept}
    return found


def _round_weights(trials_by_variant: list[list[TrialReport]]) -> list[float]:
    """Factors that bring every round to one speed, or a slow spell could fall on one variant."""
    rounds = zip(*trials_by_variant, strict=True)
    totals = [sum(trial.values["time"] for trial in each) for each in rounds]
    return [median(totals) / total if total else 1 for total in totals]


def _profile(
    trials: list[TrialReport], weights: list[float], plain: list[float], operators: TrialReport
) -> Profile:
    weighted = list(zip(trials, weights, strict=True))
    functions = {
        name: median(trial.times.get(name, 0) * weight for trial, weight in weighted)
        for name in sorted({name for trial in trials for name in trial.times})
    }
    packages: dict[str, float] = defaultdict(float)
    for name, time in functions.items():
        packages[package_of(name)] += time
    pairs = zip(trials, plain, strict=False)
    return Profile(
        trials=len(trials),
        slowdown=median([trial.values["time"] / time for trial, time in pairs if time] or [1]),
        entry=trials[0].entry,
        functions=_rounded(functions),
        packages=_rounded(packages),
        operators=dict(sorted(operators.operators.items())),
        activities=_rounded(operators.times),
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
