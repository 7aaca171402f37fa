"""Brief rounds begin on a steady core. The machine is simulated, on a fake clock."""

import itertools

import pytest
from sphinx_benchparity.runner.host.steady import CoreFinder

from sphinx_benchparity.runner.host import steady

BRIEF, LONG = 0.01, 1


class Machine:
    """Stands in for the modules `time` and `cores`. Each look at the clock takes a millisecond."""

    def __init__(self):
        self.now = 0
        self.core = 0
        self.flickering = set()
        self.ticks = itertools.cycle([0.001, 0.001, 0.002])

    def perf_counter(self):
        tick = next(self.ticks) if self.core in self.flickering else 0.001
        self.now += tick
        return self.now

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def move_to(self, core):
        self.core = core

    def after(self, core):
        return (core + 1) % 4


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(steady, "time", machine)
    monkeypatch.setattr(steady, "cores", machine)
    return machine


def test_a_long_round_starts_at_once(machine):
    assert CoreFinder().core_for_round(2, LONG) == 2
    assert machine.now == 0


@pytest.mark.parametrize(("flickering", "chosen"), [(set(), 0), ({1, 2}, 0), ({0, 1}, 2)])
def test_a_brief_round_leaves_a_core_only_if_its_speed_flickers(machine, flickering, chosen):
    machine.flickering = flickering
    assert CoreFinder().core_for_round(0, BRIEF) == chosen


def test_the_search_ends_when_every_core_flickers(machine):
    machine.flickering = {0, 1, 2, 3}
    assert CoreFinder().core_for_round(1, BRIEF) == (1 + 6) % 4  # Six hops.
    assert machine.now < 0.5


def test_rounds_of_a_few_milliseconds_share_one_look(machine):
    finder = CoreFinder()
    finder.core_for_round(0, 0.004)
    machine.sleep(0.004)
    before = machine.now
    finder.core_for_round(0, 0.004)
    assert machine.now == before
