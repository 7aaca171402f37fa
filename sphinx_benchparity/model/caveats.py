"""Every kind of caveat: a reason for a reader to be careful with a figure.

A doubt is a serious caveat: the ratio may be misleading, so no claim can rest on it.
"""

from typing import NamedTuple


class CaveatKind(NamedTuple):
    cause: str  # For the manual, which is written from these tables.
    remedy: str


class Amount(NamedTuple):
    """A number in a caveat's sentence, left unformatted so that a page can choose its format."""

    value: float
    unit: str
    signed: bool = False


Sentence = str | tuple[str | Amount, ...]


class Caveat(NamedTuple):
    kind: str
    sentence: Sentence  # For the reader.
    own_remedy: str | None = None  # For the author, where the kind's remedy does not fit.
    harmless: bool = False  # Set for a doubt that is accepted, or cannot affect this figure.
    subject: str = ""  # A variant's label, if one sentence can serve for several variants.

    @property
    def is_doubt(self) -> bool:
        return self.kind in DOUBTS and not self.harmless

    @property
    def remedy(self) -> str:
        return KINDS[self.kind].remedy if self.own_remedy is None else self.own_remedy


DOUBTS = {
    "unequal-work": CaveatKind(
        "The variants reported different counts of work, or different numbers of observations. "
        "A metric that is divided by such a count, like `time/step`, is still valid",
        "Give both the same work.",
    ),
    "unchecked-outputs": CaveatKind(
        "An output cannot be compared, the baseline's output varies between runs by over 1%, or "
        "most of its values are within `atol` of zero",
        "Return numbers, text, sequences, mappings or arrays, and a summary in place of anything "
        'huge. Or set outputs = "ignore".',
    ),
    "too-short": CaveatKind(
        "The timed region lasts under 0.1 ms on a CPU, or under 1 ms on a GPU; or the GPU's "
        "events measured under 1 µs per call",
        "Time it with trial.repeat(function, *args).",
    ),
    "idle-gpu": CaveatKind(
        "A variant that should run on a GPU put nothing on it",
        'Move its work to trial.device, or give that variant device = "cpu".',
    ),
    "crowded-gpu": CaveatKind(
        "In a record from release 0.1 or 0.2, other variants left this one short of GPU memory",
        "Refresh it.",
    ),
    "background-work": CaveatKind(
        "After most trials, a thread, a child process or an asyncio task was still running",
        "Wait for it inside the timed region.",
    ),
    "deferred-work": CaveatKind(
        "The timed region returned something that does its work later: an unread mapped file, "
        "or a generator or a lazy query from `trial.repeat`. Or it never awaited a coroutine",
        "Read, consume or await it inside the timed region.",
    ),
    "changed-input": CaveatKind(
        "A call under `trial.repeat` used up an iterator. Or it changed its input, for example by "
        "reading a stream, and later calls were at least twice as fast",
        "Give each call a new input, with trial.repeat_with_setup(function, setup).",
    ),
    "cached-result": CaveatKind(
        "One side seems over 100 times as fast as the other, but its first call was not even "
        "twice as fast. A first call in which torch, JAX or numba compiled does not count",
        "Time it without its cache, or clear the cache before each call.",
    ),
    "still-warming": CaveatKind(
        "A variant's trials still got quicker within a block, however many warm-ups it was given",
        "Raise warmups, and do all the work in them even if trial.warmup is true.",
    ),
    "eager-fallback": CaveatKind(
        "torch.compile reached its limit of recompilations, and ran the other calls eagerly",
        "Compile with dynamic=True, or raise torch._dynamo.config.recompile_limit.",
    ),
    "child-processes": CaveatKind(
        "The metric leaves out work that child processes did",
        "Keep the child processes alive for longer, and measure on Linux.",
    ),
    "later-failure": CaveatKind(
        "A newer measurement of the same code failed, so an older one is shown",
        "Fix the cause, and refresh.",
    ),
    "earlier-mismatch": CaveatKind(
        "An earlier measurement of the same code, with the same versions, gave other outputs",
        "Find what varies, such as a race. If that was outside the code, delete the older record.",
    ),
    "assumed-unit": CaveatKind(
        "An imported column that you named in `columns` has no unit, so it is read as seconds. "
        "If variants are compared, this is only a caveat, since the unit does not affect a ratio",
        'Give the variant a unit, like "ms" or "s".',
    ),
    "pooled-rows": CaveatKind(
        "An imported table's rows look like different jobs",
        "If they are different jobs, give each a file of its own.",
    ),
    "unsent-state": CaveatKind(
        "A function given to `measure` may use an object that cannot be sent to a worker, like a "
        "module's open connection. The worker gets that object from a new import of the module",
        'Make that in setup. If an import leaves it as you have it, pass accept=["unsent-state"].',
    ),
    "other-copy": CaveatKind(
        "The project's own package was loaded from a copy outside the checkout",
        "Install the checkout, with 'pip install -e'.",
    ),
}

CAVEATS = {
    "slow-first-call": CaveatKind(
        "A first call took far longer than the later ones. For a warm-up, that means 4 times as "
        "long and 10 ms more (1 s on a GPU), or on a CPU 1,000 times as long and 0.2 ms more. For "
        "a trial's first call under `trial.repeat`, it means 10 times as long and 0.2 ms more. A "
        "call in which torch, JAX or numba compiled counts only if it was timed",
        "If that call only loads something, ignore this. If it stores its result or changes its "
        "input, undo that before each timed call.",
    ),
    "other-setup": CaveatKind(
        "Variants or cases differ in hardware, versions, threads, torch's flags, a tracer, the "
        "outputs' dtype or notes. Or garbage collection was off, or it was a debug build",
        "Make them equal, unless that is what you are comparing.",
    ),
    "noisy-machine": CaveatKind(
        "Other programs used the GPU or over 15% of the cores, the GPU was throttled, or the "
        "baseline's time drifted by over 10%",
        "Stop them, or measure on a dedicated machine.",
    ),
    "few-samples": CaveatKind(
        "Measuring ended before 10 blocks, although the result was not yet precise. Or an "
        "imported file has summaries and no samples",
        "Raise blocks, or max_time.",
    ),
    "hidden-cost": CaveatKind(
        "Some trials cost much more than the typical one, or most of the difference is time in "
        "the operating system",
        "Make a trial long enough to include that cost every time.",
    ),
    "approximate": CaveatKind(
        "Memory was sampled, JAX's peak includes its warm-up, a metric kept only its last value, "
        "or outputs agree only as closely as the baseline's agree with themselves",
        "",
    ),
    "imported": CaveatKind(
        "Imported trials were not interleaved or share no blocks, or a row's name looks mistyped",
        "Measure with call or command variants, whose trials are interleaved.",
    ),
    "measured-again": CaveatKind("The same code has several records on one machine", ""),
    "earlier-method": CaveatKind(
        "The record is from release 0.1 or 0.2, which could misread some costs", "Refresh it."
    ),
}

KINDS = DOUBTS | CAVEATS
