"""What a plain script sees of two jobs: the reference that our numbers are held against."""

import random
from collections.abc import Sequence
from statistics import median

from harness import journal, tools


@journal.kept
def block(
    calls: Sequence[str], warmups: int = 1, threads: int = 1, first: str = ""
) -> dict[str, float]:
    """One new interpreter for each job, in random order. Gives the second over the first.

    `first` lists modules for the script to import before the job.
    """
    times, peaks = {}, {}
    with tools.scratch() as folder:
        for index in random.sample(range(2), 2):
            arguments = calls[index], str(warmups), "out", *first.split()
            tools.python(folder, "-m", "harness.script", *arguments, threads=threads)
            *seconds, peaks[index] = map(float, (folder / "out").read_text().split())
            times[index] = median(seconds)
    return {"time": times[1] / times[0], "peak": peaks[1]}
