"""The profile pass: where each variant's time goes, by function and by torch operator."""

import re
from collections import defaultdict
from collections.abc import Callable
from statistics import median
from time import monotonic

from ...model.record import Profile, module_of, package_of
from ...worker.protocol import RunTrial
from ...worker.reports import FunctionsReport, LinesReport, OperatorsReport, TimingReport
from ..processes.variant import T
from .schedule import Pace
from .workers import Workers

_FEWEST, _MOST = 3, 11  # Profiled trials.
_LONGEST_EXPLAINING = 30  # Seconds, after which only the fewest profiles are taken.
_PLAIN_TRIALS = 3  # Trials without the profiler, which show how much it distorts.
_KEPT = 30  # How many functions, and how many modules, are kept for each variant.
_PRIVATE = re.compile(r"(^|\.)[_<(]")  # Private names, which would mean nothing to a user.
_MOST_FRAMES, _LEAST_SHARE = 200, 0.001


def add_profiles(workers: Workers, pace: Pace) -> None:
    """Profile each variant's functions and torch operators, and store the profile in its `Run`.

    A profile keeps only the functions and modules whose times differ most between the variants.
    """
    schedule, baseline = workers.schedule, workers.schedule.benchmark.baseline.name
    wanted = max(min(schedule.benchmark.blocks | 1, _MOST), _FEWEST)  # An odd number has a middle.
    found, trials = _add_functions(workers, lambda: wanted if pace.has_time_for_pass() else _FEWEST)
    request = RunTrial("operators", schedule.seed(0, 0))
    for name, report in _run_in_each(workers, request, OperatorsReport).items():
        found[name].operators = dict(sorted(report.counts.items()))
        found[name].activities = _rounded(report.activities)
    for profile in found.values():
        totals = profile.totals.items()
        profile.totals = {k: time for k, time in totals if not _PRIVATE.search(k.partition(":")[2])}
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


def explain(workers: Workers, passes: set[str]) -> list[LinesReport]:
    """Run the extra `passes` that show why the variants differ.

    The pass "profile" stores a profile of every function in each variant's `Run`. The pass "lines"
    finds the source lines that allocate memory. Return the reports of "lines", if it ran.
    """
    schedule, end = workers.schedule, monotonic() + _LONGEST_EXPLAINING
    if "profile" in passes:
        _add_functions(workers, lambda: _MOST if monotonic() < end else _FEWEST)
    request = RunTrial("lines", schedule.seed("memory", 0, 0))
    found = _run_in_each(workers, request, LinesReport) if "lines" in passes else {}
    return [found[name] for name in schedule.processes if name in found]


def _run_in_each(workers: Workers, request: RunTrial, report: type[T]) -> dict[str, T]:
    """Run one trial of each variant, in a new worker."""
    schedule, found = workers.schedule, {}
    for _, name in workers.turns(0, schedule.in_workers, lambda: 1, "profile"):
        with schedule.guard(name):
            found[name] = schedule.run(name, request, report)[0]
    return found


def _add_functions(
    workers: Workers, count: Callable[[], int]
) -> tuple[dict[str, Profile], dict[str, list[FunctionsReport]]]:
    """Profile `count()` trials of each variant, and store the whole profile in its `Run`.

    Return the profiles and the reports of the single trials, both by variant.
    """
    schedule, found = workers.schedule, {}
    trials: dict[str, list[FunctionsReport]] = defaultdict(list)
    plain: dict[str, list[float]] = defaultdict(list)
    for round_, name in workers.turns(0, schedule.in_workers, count, "profile"):
        seed = schedule.seed(0, round_)
        with schedule.guard(name):
            if round_ < _PLAIN_TRIALS:
                timed = schedule.run(name, RunTrial("timing", seed), TimingReport)
                plain[name].append(timed[0].values["time"])
            trials[name].append(schedule.run(name, RunTrial("functions", seed), FunctionsReport)[0])
    weights = _round_weights([trials[name] for name in schedule.in_workers])
    for name in schedule.in_workers:
        found[name] = _profile(trials[name], weights, plain[name])
        schedule.tally.case.runs[name].profile = found[name]
    return found, trials


def _round_weights(trials_by_variant: list[list[FunctionsReport]]) -> list[float]:
    """Return a factor for each round that scales its total time to that of the median round.

    The factors cancel changes in the machine's speed, which could otherwise bias a variant.
    """
    rounds = zip(*trials_by_variant, strict=True)
    totals = [sum(trial.time for trial in trials) for trials in rounds]
    return [median(totals) / total if total else 1 for total in totals]


def _profile(trials: list[FunctionsReport], weights: list[float], plain: list[float]) -> Profile:
    names = sorted({name for trial in trials for name in trial.times})

    def medians(rounds: list[dict[str, float]]) -> dict[str, float]:
        weighted = list(zip(rounds, weights, strict=True))
        return {n: median(times.get(n, 0) * weight for times, weight in weighted) for n in names}

    functions, pairs = medians([trial.times for trial in trials]), zip(trials, plain, strict=False)
    return Profile(
        trials=len(trials),
        slowdown=median([trial.time / time for trial, time in pairs if time] or [1]),
        entry=trials[0].entry,
        functions=_rounded(functions),
        packages=_added_up(functions, package_of),
        modules=_added_up(functions, module_of),
        totals=_rounded(medians([trial.totals for trial in trials])),
    )


def _added_up(functions: dict[str, float], group_of: Callable[[str], str]) -> dict[str, float]:
    groups: dict[str, float] = defaultdict(float)
    for name, time in functions.items():
        groups[group_of(name)] += time
    return _rounded(groups)


def _differing(times: dict[str, dict[str, float]], baseline: str) -> set[str]:
    """Return the functions or modules whose times differ most between a variant and the baseline.

    `times` is keyed by variant, and then by name. One set of names serves all variants, so a name
    that is missing from one variant's profile means that it took no time there.
    """
    reference, kept = times.get(baseline, {}), set()
    for row in times.values():
        gaps = {name: abs(row.get(name, 0) - reference.get(name, 0)) for name in reference | row}
        ranked = sorted(filter(gaps.__getitem__, gaps), key=gaps.__getitem__, reverse=True)
        kept.update(ranked[:_KEPT])
    return kept


def _project_callers(function: str, trial: FunctionsReport) -> dict[str, float]:
    """Return the functions of the user's project that lead to calls of a library's `function`.

    Each comes with its share of that function's time. cProfile records only direct callers, so a
    share is split among them in proportion to their times, and so on up to the project's code.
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
