"""Every kind of caveat: a reason for a reader to be careful with a figure."""

from typing import NamedTuple


class Kind(NamedTuple):
    cause: str  # For the manual, which is written from this table.
    remedy: str


class Caveat(NamedTuple):
    kind: str
    sentence: str  # For the reader.
    own_remedy: str | None = None  # For the author, where the kind's remedy does not fit.

    @property
    def remedy(self) -> str:
        return KINDS[self.kind].remedy if self.own_remedy is None else self.own_remedy

    @property
    def text(self) -> str:
        return f"{self.sentence} {self.remedy}".rstrip()


KINDS = {
    "unequal-work": Kind("The variants' counts differ", "Give both the same work."),
    "unchecked-outputs": Kind(
        "Something was returned that cannot be compared",
        "Return numbers, text, sequences, mappings or arrays.",
    ),
    "too-short": Kind(
        "The timed region is too short for one call to be timed",
        "Repeat the work inside it, and report that with trial.count.",
    ),
    "pooled-rows": Kind(
        "An imported table's rows look like different jobs",
        "If they are different jobs, give each a file of its own.",
    ),
    "idle-gpu": Kind("A variant on a GPU put nothing there", "Move its work to trial.device."),
    "occasional-cost": Kind(
        "Some trials cost much more than the typical one",
        "Make a trial long enough to hold that cost every time.",
    ),
    "other-setup": Kind(
        "Thread counts, torch's flags, notes or versions differ from the baseline's",
        "Make them equal, unless that is what you are comparing.",
    ),
    "few-blocks": Kind("There are fewer than 10 blocks", "Raise blocks, or max_time."),
    "sampled-memory": Kind("Memory was sampled every 5 ms", "Figures are exact on Linux."),
    "kernel-time": Kind(
        "Most of the difference is input and output, or page faults",
        "To cut those, raise malloc's thresholds for every variant.",
    ),
    "busy-machine": Kind(
        "Other programs used over 15% of the cores",
        "Stop them, or measure on a machine of its own.",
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
        "Imported trials did not take turns",
        "Measure with call or command variants to rule that out.",
    ),
    "no-samples": Kind("An imported file holds only summaries", "Have the tool save its raw data."),
    "other-hardware": Kind(
        "Imported files name different hardware",
        "Run both on one machine, or state machine if they did.",
    ),
    "unpaired": Kind("Imported samples share no blocks", "Add a block column."),
    "similar-name": Kind(
        "An imported table has a rare name that resembles a variant's",
        "If that is a slip, correct it.",
    ),
    "debug-build": Kind("Google Benchmark was built for debugging", "Use a release build."),
}
