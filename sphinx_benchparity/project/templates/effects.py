"""Variants with known costs in time and memory, which `benchparity doctor` measures.

Each with_*.py file beside this one supplies the operations for one library, like torch.
"""

import sys
import time

_REFERENCE_CALLS = 500
_leaked = []


def run(trial):
    library = sys.modules[trial.params["library"]]
    if getattr(library, "needs_a_gpu", False) and trial.device == "cpu":
        trial.skip("there is no GPU")
    return globals()[trial.params["effect"]](library, trial)


def work(library, trial):
    """Time a number of steps, and wait for the device to finish if the parameter `waits` is set.

    It waits by reading a result, so that the wait does not depend on this tool's own GPU code.
    """
    data = library.large(trial.device)
    library.read(data := library.step(data))
    with trial.timed():
        for _ in range(trial.params["times"]):
            data = library.step(data)
        if trial.params["waits"]:
            library.read(data)
        del data


def short_call(library, trial):
    data, step = library.small(trial.device), library.step
    trial.repeat(step, data)
    started = time.perf_counter()
    for _ in range(_REFERENCE_CALLS - 1):
        step(data)
    library.read(step(data))
    trial.metric("reference", (time.perf_counter() - started) / _REFERENCE_CALLS, "s")


def memory(library, trial):
    held = library.allocate(trial.params["peak"], trial.device)
    library.read(held)
    time.sleep(0.02)  # Outside Linux, memory is sampled.
    del held
    if trial.params["leak"]:
        _leaked.append(library.allocate(trial.params["leak"], trial.device))
