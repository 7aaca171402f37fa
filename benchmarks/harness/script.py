"""A plain script: imports one function, and times its warm-ups and trials. It does nothing else.

Usage: script.py MODULE:FUNCTION WARM-UPS OUTPUT [MODULE...]. It imports those modules first. It
writes each trial's seconds, and then its peak of resident memory.
"""

import sys
import time
from importlib import import_module

FEWEST_TRIALS, MOST_TRIALS, SECONDS = 5, 50, 0.2  # With no warm-up, there is one trial.


class Trial:
    """As much of a trial as the harness's jobs use."""

    def __init__(self, seed: int, warmup: bool) -> None:
        self.seed, self.warmup = seed, warmup
        self.seconds = 0.0

    def timed(self) -> "Trial":
        return self

    def __enter__(self) -> None:
        self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self._started

    def repeat(self, function, *arguments):
        """The steady cost of a call, from a fixed number of them."""
        for _ in range(5):
            function(*arguments)
        with self:
            for _ in range(20):
                result = function(*arguments)
        self.seconds /= 20
        return result


def main(call: str, warmups: str, output: str, *first: str) -> None:
    for name in first:
        import_module(name)
    module, _, name = call.partition(":")
    function, times = getattr(import_module(module), name), []
    for index in range(-int(warmups), MOST_TRIALS if int(warmups) else 1):
        if index >= FEWEST_TRIALS and sum(times[int(warmups) :]) > SECONDS:
            break
        if index == 0:
            with open("/proc/self/clear_refs", "w") as file:  # noqa: PTH123
                file.write("5")  # The peak leaves out the import's and the warm-ups' temporaries.
        trial = Trial(index % 1000, warmup=index < 0)
        started = time.perf_counter()
        result = function(trial)
        times.append(trial.seconds or time.perf_counter() - started)
        del result
    with open("/proc/self/status") as status, open(output, "w") as file:  # noqa: PTH123
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        print(*times[int(warmups) :], peak * 1024, file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
