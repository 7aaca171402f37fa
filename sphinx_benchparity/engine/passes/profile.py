"""The profile pass: where each variant's time goes, by function and by torch operator."""

import re
from collections import defaultdict
from collections.abc import Callable
from statistics import median

from ...model.record import Profile, module_of, package_of
from ...worker.protocol import RunTrial
from ...worker.reports import FunctionsReport, LinesReport, OperatorsReport, TimingReport
from .workers import Workers

FEWEST_PROFILES, MOST_PROFILES = 3, 11
_PLAIN_TRIALS = 3  # Trials without the profiler, which show how much it distorts.
_KEPT = 30  # How many functions, and how many modules, are kept for each variant.
_PRIVATE = re.compile(r"(^|\.)[_<(]")  # Private names, which would mean nothing to a user.
_MOST_FRAMES, _LEAST_SHARE = 200, 0.001


def profiles(workers: Workers, count: Callable[[], int]) -> dict[str, Profile]:
    """Profile every function, in as many trials as `count` asks for."""
    return _profiles(workers, count)[0]


def allocating_lines(workers: Workers) -> list[LinesReport]:
    """Find the lines that allocate each variant's memory."""
    schedule, found = workers.schedule, {}
    for _, name in workers.turns(0, schedule.in_workers, lambda: 1, "profile"):
        with schedule.guard(name):
            request = RunTrial("lines", schedule.seed("memory", 0, 0))
            found[name] = schedule.run(schedule.processes[name], request, LinesReport)[0]
    return [found[name] for name in schedule.processes if name in found]


def _profiles(
    workers: Workers, count: Callable[[], int]
) -> tuple[dict[str, Profile], dict[str, list[FunctionsReport]]]:
    schedule = workers.schedule
    trials: dict[str, list[FunctionsReport]] = defaultdict(list)
    plain: dict[str, list[float]] = defaultdict(list)
    for round_, name in workers.turns(0, schedule.in_workers, count, "profile"):
        with schedule.guard(name):
            processes, seed = schedule.processes[name], schedule.seed(0, round_)
            if round_ < _PLAIN_TRIALS:
                timed = schedule.run(processes, RunTrial("timing", seed), TimingReport)
                plain[name].append(timed[0].values["time"])
            request = RunTrial("functions", seed)
            trials[name].append(schedule.run(processes, request, FunctionsReport)[0])
    weights = _round_weights([trials[name] for name in schedule.in_workers])
    return {n: _profile(trials[n], weights, plain[n]) for n in schedule.in_workers}, trials


def profiles_to_store(workers: Workers, count: Callable[[], int]) -> dict[str, Profile]:
    """Profile torch's operators too, and keep only the functions that tell the variants apart."""
    schedule, (found, trials) = workers.schedule, _profiles(workers, count)
    for _, name in workers.turns(0, schedule.in_workers, lambda: 1, "profile"):
        with schedule.guard(name):
            request = RunTrial("operators", schedule.seed(0, 0))
            report = schedule.run(schedule.processes[name], request, OperatorsReport)[0]
            found[name].operators = dict(sorted(report.counts.items()))
            found[name].activities = _rounded(report.activities)
    for profile in found.values():
        totals = profile.totals.items()
        profile.totals = {k: time for k, time in totals if not _PRIVATE.search(k.partition(":")[2])}
    baseline = schedule.benchmark.baseline.name
    functions = _differing({name: profile.functions for name, profile in found.items()}, baseline)
    functions |= {profile.entry for profile in found.values()}
    modules = _differing({name: profile.modules for name, profile in found.items()}, baseline)
    modules |= set(map(module_of, functions))
    calls = _differing({name: profile.totals for name, profile in found.items()}, baseline)
    for name, profile in found.items():
        profile.totals = {k: time for k, time in profile.totals.items() if k in calls}
        profile.functions = {k: time for k, time in profile.functions.items() if k in functions}
        profile.modules = {k: time for k, time in profile.modules.items() if k in modules}
        for function, time in profile.functions.items():
            if shares := _project_callers(function, trials[name][-1]):
                profile.callers[function] = _rounded({k: v * time for k, v in shares.items()})
    return found


def _round_weights(trials_by_variant: list[list[FunctionsReport]]) -> list[float]:
    """Return factors that scale all rounds to one speed, so a slow spell biases no variant."""
    rounds = zip(*trials_by_variant, strict=True)
    totals = [sum(trial.time for trial in trials) for trials in rounds]
    return [median(totals) / total if total else 1 for total in totals]


def _profile(trials: list[FunctionsReport], weights: list[float], plain: list[float]) -> Profile:
    weighted = list(zip(trials, weights, strict=True))
    functions = {
        name: median(trial.times.get(name, 0) * weight for trial, weight in weighted)
        for name in sorted({name for trial in trials for name in trial.times})
    }
    totals = {
        name: median(trial.totals.get(name, 0) * weight for trial, weight in weighted)
        for name in functions
    }
    pairs = zip(trials, plain, strict=False)
    return Profile(
        trials=len(trials),
        slowdown=median([trial.time / time for trial, time in pairs if time] or [1]),
        entry=trials[0].entry,
        functions=_rounded(functions),
        packages=_added_up(functions, package_of),
        modules=_added_up(functions, module_of),
        totals=_rounded(totals),
    )


def _added_up(functions: dict[str, float], group_of: Callable[[str], str]) -> dict[str, float]:
    groups: dict[str, float] = defaultdict(float)
    for name, time in functions.items():
        groups[group_of(name)] += time
    return _rounded(groups)


def _differing(times: dict[str, dict[str, float]], baseline: str) -> set[str]:
    """Return the names whose times differ most from the baseline's, in any variant.

    All variants keep the same names, so that a missing name means a time of zero.
    """
    reference, kept = times.get(baseline, {}), set()
    for row in times.values():
        gaps = {name: abs(row.get(name, 0) - reference.get(name, 0)) for name in reference | row}
        ranked = sorted(filter(gaps.__getitem__, gaps), key=gaps.__getitem__, reverse=True)
        kept.update(ranked[:_KEPT])
    return kept


def _project_callers(function: str, trial: FunctionsReport) -> dict[str, float]:
    """Return the project's nearest callers of `function`, each with its share of the time.

    cProfile keeps only direct callers, so a share is passed upward in proportion to their times.
    """
    ours = set(trial.project_functions)
    found: dict[str, float] = defaultdict(float)
    rising = {} if function in ours else {function: 1.0}
    for _ in range(_MOST_FRAMES):
        above: dict[str, float] = defaultdict(float)
        for name, share in rising.items():
            callers = trial.callers.get(name, {})
            total = sum(callers.values()) or 1
            for caller, time in callers.items():
                (found if caller in ours else above)[caller] += share * time / total
        rising = {name: share for name, share in above.items() if share > _LEAST_SHARE}
    return {name: share for name, share in found.items() if share > 0.1}


def _rounded(times: dict[str, float]) -> dict[str, float]:
    return {name: round(time, 9) for name, time in times.items()}
