"""How often each tool gives the right answer about a ratio that we planted."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from scipy.stats import ttest_ind

from harness import load, tools
from harness.figure import Figure, Rate
from harness.spin import COUNT

PEER_COMPARISONS = 20
SLOWER, UNCLEAR, FASTER = 1, 0, -1


@dataclass
class Scenario:
    ratio: float
    function: str = "variant"
    count: int = COUNT
    rows: list[tools.Row] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    pyperf: list[int] = field(default_factory=list)
    pytest_benchmark: list[int] = field(default_factory=list)

    def run(self, comparisons: int, keys: str = "", peers: bool = True) -> "Scenario":
        """The peers' comparisons are spread among ours, so that all meet the same conditions."""
        counts = self.count, round(self.count * self.ratio)
        call = f'call = "harness.spin:{self.function}"'
        variants = [f"{{ {call}, params.count = {count} }}" for count in counts]
        jobs = [("from harness.spin import spin", f"spin({n})") for n in counts]
        for index in range(comparisons):
            rows, seconds = tools.ours(variants, f"passes = []\n{keys}")
            self.rows.append(tools.row(rows))
            self.seconds.append(seconds)
            if peers and index % (comparisons // PEER_COMPARISONS) == 0:
                self.pyperf.append(_pyperf(jobs))
                self.pytest_benchmark.append(_pytest_benchmark(jobs))
        return self

    def rates(self, *answers: int) -> tuple[Rate, str]:
        """How often we, and the peers, gave one of these answers."""
        changes = {"higher": SLOWER, "unclear": UNCLEAR, "lower": FASTER}
        peers = {"pyperf": self.pyperf, "pytest-benchmark": self.pytest_benchmark}
        told = (
            f"{name}: {Rate([a in answers for a in own])}" for name, own in peers.items() if own
        )
        return Rate([changes[row["change"]] in answers for row in self.rows]), "; ".join(told)

    def covered(self) -> list[bool]:
        return [row["ratio_low"] <= self.ratio <= row["ratio_high"] for row in self.rows]


def figures() -> Iterator[Figure]:
    with load.bursts():
        identical = Scenario(1).run(100)
    rate, peers = identical.rates(SLOWER, FASTER)
    name = "False alarms on identical code, under load"
    yield Figure(name, str(rate), peers, "At most 7%", rate.value <= 0.07)

    quiet = Scenario(1.05).run(100)
    with load.bursts():
        loaded = Scenario(1.05).run(100)
    for scenario, where, target in ((quiet, "as found", 0.95), (loaded, "under load", 0.85)):
        rate, peers = scenario.rates(SLOWER)
        name = f"A planted +5% detected, {where}"
        yield Figure(name, str(rate), peers, f"{target:.0%}", rate.value >= target)

    rate = Rate(quiet.covered() + loaded.covered())
    name = "Coverage of the 95% interval, for the planted +5%"
    yield Figure(name, str(rate), "Neither gives an interval", "93%", rate.value >= 0.93)


def _pyperf(jobs: list[tuple[str, str]]) -> int:
    told = tools.pyperf(jobs, "--processes=10", "--values=5", "--warmups=1", "--loops=1")
    return SLOWER if "x slower" in told else FASTER if "x faster" in told else UNCLEAR


def _pytest_benchmark(jobs: list[tuple[str, str]]) -> int:
    """It has no test of its own, so its samples get the t-test that pyperf uses."""
    old, new = tools.pytest_benchmark(jobs, "--benchmark-min-rounds=50", "--benchmark-max-time=0")
    test = ttest_ind(new, old)
    return UNCLEAR if test.pvalue >= 0.05 else SLOWER if test.statistic > 0 else FASTER
