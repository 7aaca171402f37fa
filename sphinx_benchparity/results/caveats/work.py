"""Find the caveats that variants did unequal work, or that some of their work was not timed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from ...analysis import series
from ...declaration.keys import Variant
from ...model.caveats import Amount, Caveat, Sentence
from ...model.metrics import BUILT_IN, SHORTEST_REGION
from ...model.record import Case, Record, Run, Stack
from ...model.text import listing, sentence, some
from ..rows import Row
from ..versions import versions_of

_SHORTEST_ON_GPU, _SHORTEST_BY_EVENTS = 1e-3, 1e-6
_FAR_SLOWER, _LEAST_EXCESS = 4, 0.01  # A fork's first trial pays a little for its page faults.
_LEAST_EXCESS_ON_GPU = 1  # CUDA loads each kernel, and cuBLAS and cuDNN, when they are first used.
_FAR_FASTER, _COLD_START = 10, 2e-4  # Cold caches cost a first call about 0.2 ms.
_LIKE_A_LOOKUP = 1000  # A cold start makes a short call of NumPy or torch some 200 times slower.
_HUGE_GAIN, _NO_GAIN = 100, 2
_MOST_NAMED = 12


def caveats(row: Row, case: Case, record: Record) -> Iterator[Caveat]:
    yield from _outputs(row)
    yield from _counts(row, case)
    yield from _setup(row, record)
    if unsent := row.benchmark.unsent:
        yield Caveat("unsent-state", f"The workers did not get the caller's {some(unsent)}.")
    # A ratio depends on both the variant and the baseline, so check both.
    for side in (row.variant, row.benchmark.baseline) if row.comparison else (row.variant,):
        run = case.runs[side.name]
        found = list(_flaws(row, side, run))
        if row.outputs != "mismatch":
            found += [*_blind_spots(row, side, run, record), *_timed_calls(row, side, case, record)]
            is_from_trials = row.metric.from_clock or row.metric.observed
            found += _unusual_modes(side, run) if is_from_trials or row.metric.is_time else ()
            found += _unsteady(side, case) if is_from_trials else ()
        yield from (caveat._replace(harmless=caveat.kind in side.accept) for caveat in found)


def _outputs(row: Row) -> Iterator[Caveat]:
    if not row.run or row.outputs != "unchecked":
        return
    if row.run.outputs_reason:
        text = f"the outputs of {row.variant.label} are unchecked: {row.run.outputs_reason}"
        yield Caveat("unchecked-outputs", sentence(text), row.run.outputs_remedy)
    elif row.run.baseline_variation:
        yield Caveat(
            "approximate",
            f"The outputs of {row.variant.label} agree only as closely as those of "
            f"{row.benchmark.baseline.label} agree with themselves: they vary "
            f"{row.run.baseline_variation}.",
            "Ask for deterministic kernels, or widen the tolerance.",
            subject=row.variant.label,
        )


def _counts(row: Row, case: Case) -> Iterator[Caveat]:
    if not row.comparison:
        return
    baseline = row.benchmark.baseline
    by_round = {(s.block, s.round): s.counts for s in case.timing if s.variant == baseline.name}
    differing: dict[str, Sentence] = {}
    for sample in (sample for sample in case.timing if sample.variant == row.variant.name):
        counts = by_round.get((sample.block, sample.round), sample.counts)
        for name in counts | sample.counts:
            count, expected = sample.counts.get(name, 0), counts.get(name, 0)
            if not math.isclose(count, expected):
                differing.setdefault(name, _differs(row, f"The {name} count", count, expected))
    for text in (*differing.values(), *_observations(row, case)):
        yield Caveat("unequal-work", text, harmless=row.metric.count in differing)


def _differs(row: Row, what: str, count: float, baseline_count: float) -> Sentence:
    first = f"{what} differs: ", Amount(count, ""), f" for {row.variant.label}, "
    return *first, Amount(baseline_count, ""), f" for {row.benchmark.baseline.label}."


def _observations(row: Row, case: Case) -> Iterator[Sentence]:
    """Yield a sentence if the variant gave `trial.observe` more or fewer values than the baseline.

    A variant that dropped its slow values would get better percentiles than it deserves.
    """
    counts: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for block in case.observed:
        counts[block.name, block.variant][block.block] = block.count
    baseline = row.benchmark.baseline
    for name in dict.fromkeys(block.name for block in case.observed):
        by_block, expected = counts[name, row.variant.name], counts[name, baseline.name]
        if by_block and expected and by_block != expected:
            totals = sum(by_block.values()), sum(expected.values())
            yield _differs(row, f"The number of {name} observations", *totals)


def _setup(row: Row, record: Record) -> Iterator[Caveat]:
    run, baseline = row.run, row.baseline_run
    if not run or not baseline or row.is_baseline or baseline.status != "measured":
        return
    settings = _differing(run.settings, baseline.settings)
    if "threads" in settings:  # torch's thread count already shows the variables' effect.
        settings = {key: value for key, value in settings.items() if "_NUM_THREADS" not in key}
    unset = dict.fromkeys(run.notes | baseline.notes, "not noted")
    settings |= _differing(unset | run.notes, unset | baseline.notes)
    sides = row.variant, row.benchmark.baseline
    versions = _differing(*(versions_of(record, side.name) for side in sides))
    for what, differing in (("settings", settings), ("versions", versions)):
        if listed := some((f"{key} {pair}" for key, pair in differing.items()), _MOST_NAMED):
            other = f"other {what} than {row.benchmark.baseline.label}"
            yield Caveat("other-setup", f"{row.variant.label} ran with {other}: {listed}.")


def _differing(variant: Mapping[str, str], baseline: Mapping[str, str]) -> dict[str, str]:
    changed = (key for key in variant if baseline.get(key, variant[key]) != variant[key])
    return {key: f"{variant[key]} against {baseline[key]}" for key in changed}


def _flaws(row: Row, side: Variant, run: Run) -> Iterator[Caveat]:
    metric = row.metric
    meter = "time" if metric.from_clock or metric.observed else metric.meter
    for flaw in run.flaws:
        if flaw.of_command != side.in_worker and {meter, metric.measured_in} & {*flaw.touches}:
            yield Caveat(flaw.kind, flaw.sentence.replace("{variant}", side.label))


def _blind_spots(row: Row, side: Variant, run: Run, record: Record) -> Iterator[Caveat]:
    if copies := record.stacks.get(side.name, Stack()).other_copies:
        text = f"{side.label} loaded {listing(copies)} from outside the checkout"
        yield Caveat("other-copy", f"{text}, so it may have measured other code.")
    if row.metric.meter in run.without_children:
        text = f"The {row.metric.title} of {side.label} leaves out its child processes."
        yield Caveat("child-processes", text)
    if row.metric.meter in run.overwritten:
        text = f"{side.label} reported {row.metric.meter} several times in a trial"
        remedy = "To keep them all and get percentiles, report them with trial.observe."
        yield Caveat("approximate", f"{text}, and only the last value counts.", remedy)
    if run.background_work:
        text = f"When {side.label} returned, {run.background_work} was still running."
        yield Caveat("background-work", text)
    if run.deferred_work:
        text = f"The timed region of {side.label} ended with {run.deferred_work}."
        yield Caveat("deferred-work", text)
    if run.peak_covers_warm_up and row.metric.meter == "gpu_memory":
        text = f"The GPU memory of {side.label} is the peak of its whole process, with the warm-up."
        remedy = "To leave out autotuning's memory, put --xla_gpu_autotune_level=0 in XLA_FLAGS."
        yield Caveat("approximate", text, remedy)
    if run.left_gpu_idle:
        yield Caveat("idle-gpu", f"{side.label} put nothing on the GPU.")


def _timed_calls(row: Row, side: Variant, case: Case, record: Record) -> Iterator[Caveat]:
    run = case.runs[side.name]
    if not row.metric.from_clock or (typical := _typical_time(case, side)) is None:
        return
    lasts = Amount(typical, "s")
    on_gpu = record.device_of(run) != "cpu"
    shortest = _SHORTEST_ON_GPU if on_gpu else SHORTEST_REGION
    if run.cold_cache:
        if typical < _SHORTEST_BY_EVENTS:
            text = "GPU events measured only ", lasts, f" of each call of {side.label}."
            yield Caveat("too-short", text, "Launch its work on the current stream.")
    elif typical * (run.calls or 1) < max(1000 * case.conditions.clock_resolution, shortest):
        text = f"The timed region of {side.label} lasts ", lasts, ", too short for the clock."
        yield Caveat("too-short", text, "Give it a larger input." if side.function else None)
    if run.changed_input:
        call = f"The call that {side.label} repeats changes or uses up its own input"
        remedy = "Make that input in setup, and take it as an argument." if side.function else None
        yield Caveat("changed-input", f"{call}, so later calls do less work.", remedy)
    for which, seconds, later in _slow_first_calls(run, typical, on_gpu):
        first = f"{which} of {side.label} took ", Amount(seconds, "s")
        if not run.changed_input and _gains_only_later(row, side, case, seconds):
            text = ", so the gain of its timed calls (", lasts, ") may come from a stored result."
            yield Caveat("cached-result", first + text)
            return
        text = f", far longer than the {later} (", lasts, "), which may reuse its work."
        yield Caveat("slow-first-call", first + text, subject=side.label)


def _slow_first_calls(run: Run, typical: float, on_gpu: bool) -> Iterator[tuple[str, float, str]]:
    """Yield the untimed first calls that were far slower than the timed calls that followed.

    Such a call may have done work that the timed calls reuse. Each item holds the words that name
    the call, its time in seconds, and the words that name the timed calls.
    """
    excess = _LEAST_EXCESS_ON_GPU if on_gpu else _LEAST_EXCESS
    if run.first_call > max(_FAR_SLOWER * typical, typical + excess):
        yield "The first call", run.first_call, "timed ones"
    elif not on_gpu and run.quickest_first_call > max(_LIKE_A_LOOKUP * typical, _COLD_START):
        yield "The first call", run.quickest_first_call, "timed ones"
    is_slow = run.untimed_call > max(_FAR_FASTER * typical, typical + _COLD_START)
    if is_slow and not run.changed_input:
        yield "Each trial's first call", run.untimed_call, "repeats that are timed"


def _gains_only_later(row: Row, side: Variant, case: Case, first_call: float) -> bool:
    """Return whether the variant `side` is far faster than its rival only after its first call.

    That suggests that it stores its result. `side` is the row's variant or the baseline, and its
    rival is the other of the two. `first_call` is in seconds.
    """
    if not row.comparison:
        return False
    other = row.benchmark.baseline if side is row.variant else row.variant
    seconds, other_seconds = _typical_time(case, side) or 0, _typical_time(case, other) or 0
    return _HUGE_GAIN * seconds < other_seconds < _NO_GAIN * first_call


def _typical_time(case: Case, side: Variant) -> float | None:
    times = series.observe(case, side.name, BUILT_IN["time"])
    return median(time.value for time in times) if times else None


def _unusual_modes(side: Variant, run: Run) -> Iterator[Caveat]:
    if run.gc_off:
        text = f"{side.label} ran with garbage collection switched off."
        remedy = "Leave it on, unless users run it that way."
        yield Caveat("other-setup", text, remedy, subject=side.label)
    if run.gave_up_compiling:
        text = f"In {side.label}, torch.compile reached its limit of recompilations"
        yield Caveat("eager-fallback", f"{text}, and ran some calls eagerly.")


def _unsteady(side: Variant, case: Case) -> Iterator[Caveat]:
    run = case.runs[side.name]
    if run.still_warming:
        yield Caveat("still-warming", f"The trials of {side.label} were still getting quicker.")
    if run.compiling_trials:
        timed = sum(sample.variant == side.name for sample in case.timing)
        text = f"{side.label} compiled in {run.compiling_trials} of its {timed} timed trials."
        remedy = "Unless you mean to, keep shapes fixed."
        yield Caveat("slow-first-call", text, remedy, subject=side.label)
