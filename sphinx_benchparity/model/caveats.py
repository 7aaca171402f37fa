"""Every kind of caveat: a reason for a reader to be careful with a figure.

A doubt is a serious caveat: the ratio may be misleading, so no claim can rest on it.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    cause: str  # For the manual, which is written from these tables.
    remedy: str


class Amount(NamedTuple):
    """A number in a sentence, which a view gives its digits and its unit."""

    value: float
    unit: str
    signed: bool = False


class Caveat(NamedTuple):
    kind: str
    sentence: str | tuple[str | Amount, ...]  # For the reader.
    own_remedy: str | None = None  # For the author, where the kind's remedy does not fit.
    harmless: bool = False  # For a kind of doubt that is accepted, or cannot touch this figure.

    @property
    def is_doubt(self) -> bool:
        return self.kind in DOUBTS and not self.harmless

    @property
    def remedy(self) -> str:
        return KINDS[self.kind].remedy if self.own_remedy is None else self.own_remedy


DOUBTS = {
    "unequal-work": Kind(
        "The variants' counts differ, or their numbers of observations. A metric divided by a "
        "count that differs, like `time/step`, is valid",
        "Give both the same work.",
    ),
    "unchecked-outputs": Kind(
        "An output cannot be compared, the baseline's output varies between runs by over 1%, or "
        "most of its values are within `atol` of zero",
        "Return numbers, text, sequences, mappings or arrays, and a summary in place of anything "
        'huge. Or set outputs = "ignore".',
    ),
    "too-short": Kind(
        "The timed region lasts under 0.1 ms on a CPU, or under 1 ms on a GPU; or the GPU's "
        "events measured under 1 µs per call",
        "Time it with trial.repeat(function, *args).",
    ),
    "idle-gpu": Kind(
        "A variant that should run on a GPU put nothing on it",
        'Move its work to trial.device, or give that variant device = "cpu".',
    ),
    "crowded-gpu": Kind(
        "In a record from before 0.3, other variants' workers left torch short of GPU memory",
        "Refresh it.",
    ),
    "background-work": Kind(
        "After most trials, a thread, a child process or an asyncio task was still running",
        "Wait for it inside the timed region.",
    ),
    "deferred-work": Kind(
        "The timed region returned something that does its work later: an unread mapped file, "
        "or a generator or a lazy query from `trial.repeat`. Or it never awaited a coroutine",
        "Read, consume or await it inside the timed region.",
    ),
    "changed-input": Kind(
        "Under `trial.repeat`, the call changed its own input, and was at least twice as quick "
        "after that",
        "Give each call a new input, with trial.repeat_with_setup(function, setup).",
    ),
    "child-processes": Kind(
        "The metric leaves out work that child processes did",
        "Keep the child processes alive for longer, and measure on Linux.",
    ),
    "later-failure": Kind(
        "A newer measurement of the same code failed, so an older one is shown",
        "Fix the cause, and refresh.",
    ),
    "earlier-mismatch": Kind(
        "An earlier measurement of the same code, with the same versions, gave other outputs",
        "Find what varies, such as a race. If that was outside the code, delete the older record.",
    ),
    "assumed-unit": Kind(
        "An imported column that `columns` names states no unit, so it is read as seconds. That "
        "is an ordinary caveat where variants are compared",
        'Give the variant a unit, like "ms" or "s".',
    ),
    "pooled-rows": Kind(
        "An imported table's rows look like different jobs",
        "If they are different jobs, give each a file of its own.",
    ),
    "other-copy": Kind(
        "The project's own package was loaded from a copy outside the checkout",
        "Install the checkout, with 'pip install -e'.",
    ),
}

CAVEATS = {
    "slow-first-call": Kind(
        "A warm-up took at least 4 times as long as the timed trials, and 10 ms more. On a GPU, "
        "which loads each kernel on its first use, it must take 1 s more",
        "Unless that is compiling or loading, clear caches and copy inputs in each trial.",
    ),
    "faster-repeats": Kind(
        "Under `trial.repeat`, each trial's untimed first call took at least 10 times as long as "
        "the others, and 0.2 ms more",
        "Unless that is compiling, repeat a function that caches nothing and leaves its input "
        "unchanged.",
    ),
    "last-value": Kind(
        "`trial.metric` got several values under one name in a trial, and keeps the last",
        "To keep them all and get percentiles, report them with trial.observe.",
    ),
    "gc-off": Kind(
        "Garbage collection was switched off", "Leave it on, unless users run it that way."
    ),
    "recompiled": Kind(
        "torch.compile was still compiling in timed regions, after 4 more rounds of warming up",
        "Unless you mean to time that, keep shapes fixed.",
    ),
    "wavering-baseline": Kind(
        "Outputs differ beyond the tolerance, but only as much as the baseline's vary between runs",
        "Ask for deterministic kernels, or widen the tolerance.",
    ),
    "measured-again": Kind(
        "The same code has several records on one machine",
        "Decide on blocks or precision before measuring, not after.",
    ),
    "earlier-method": Kind(
        "A release before 0.3 made the record, by a method that could misread some costs",
        "Refresh it.",
    ),
    "warm-up-peak": Kind(
        "JAX cannot reset its peak of GPU memory, so the peak includes the warm-up",
        "To leave out autotuning's memory, put --xla_gpu_autotune_level=0 in XLA_FLAGS.",
    ),
    "occasional-cost": Kind(
        "Some trials cost much more than the typical one",
        "Make a trial long enough to include that cost every time.",
    ),
    "other-setup": Kind(
        "Thread counts, torch's flags, autograd, autocast, a tracer or profiler, the outputs' "
        "dtype, notes or versions differ from the baseline's. Or hardware, versions or thread "
        "counts differ between the cases of a table",
        "Make them equal, unless that is what you are comparing.",
    ),
    "few-blocks": Kind(
        "There are fewer than 10 blocks, and not because the result was precise",
        "Raise blocks, or max_time.",
    ),
    "sampled-memory": Kind(
        "Memory was sampled every 5 ms, for child processes or outside Linux",
        "Figures are exact for one process on Linux.",
    ),
    "kernel-time": Kind(
        "Most of the difference is input and output, or page faults",
        "See whether it does more input and output, or allocates more, as a leak does.",
    ),
    "busy-machine": Kind(
        "Other programs used over 15% of the cores",
        "Stop them, or measure on a dedicated machine.",
    ),
    "shared-gpu": Kind(
        "Other processes used the GPU", "Stop them, or choose a free GPU with CUDA_VISIBLE_DEVICES."
    ),
    "throttled": Kind(
        "The GPU slowed its clocks",
        "Improve its cooling, or lock its clocks lower with nvidia-smi.",
    ),
    "drift": Kind(
        "The baseline's time changed steadily, by over 10%",
        "Let the machine settle, or look for state that piles up on disk.",
    ),
    "imported": Kind(
        "Imported trials were not interleaved",
        "Measure with call or command variants, whose trials are interleaved.",
    ),
    "no-samples": Kind("An imported file holds only summaries", "Have the tool save its raw data."),
    "other-hardware": Kind(
        "Imported files name different hardware",
        "Run both on one machine, or set the key 'machine' if they did run on one.",
    ),
    "unpaired": Kind("Imported samples share no blocks", "Add a block column."),
    "similar-name": Kind(
        "An imported table has a rare name that resembles a variant's",
        "If that is a typo, correct it.",
    ),
    "debug-build": Kind("Google Benchmark was built for debugging", "Use a release build."),
}

KINDS = DOUBTS | CAVEATS
