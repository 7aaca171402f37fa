"""Rounds wait for a free and steady core. The machine is simulated, on a fake clock."""

import itertools
import math

import pytest

from sphinx_benchparity.runner.host import idle
from sphinx_benchparity.runner.host.idle import CoreFinder

BRIEF, LONG = 0.01, 1


class Machine:
    """Stands in for the modules `time` and `cores`. Each look at the clock takes a millisecond."""

    def __init__(self):
        self.now = self.used = 0
        self.core = 0
        self.busy_until = 0
        self.flickering = set()
        self.ticks = itertools.cycle([0.001, 0.001, 0.002])

    def perf_counter(self):
        tick = next(self.ticks) if self.core in self.flickering else 0.001
        self.used += tick / 2 if self.now < self.busy_until else tick
        self.now += tick
        return self.now

    def monotonic(self):
        return self.now

    def thread_time(self):
        return self.used

    def sleep(self, seconds):
        self.now += seconds

    def move_to(self, core):
        self.core = core

    def current(self):
        return self.core

    def after(self, core):
        return (core + 1) % 4


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(idle, "time", machine)
    monkeypatch.setattr(idle, "cores", machine)
    monkeypatch.setattr(idle, "_others_are_running", lambda: machine.now < machine.busy_until)
    return machine


def test_a_long_round_on_a_quiet_machine_starts_at_once(machine):
    assert CoreFinder(patience=60).wait_for_idle_core(2, LONG) == 2
    assert machine.now == 0


def test_a_burst_of_load_is_waited_out(machine):
    machine.busy_until = 0.7
    CoreFinder(patience=60).wait_for_idle_core(0, LONG)
    assert machine.now == pytest.approx(0.72, abs=0.02)


@pytest.mark.parametrize(("patience", "waited"), [(60, 2), (0.5, 0.5)])
def test_load_that_stays_is_waited_for_only_once(machine, patience, waited):
    machine.busy_until = math.inf
    waiter = CoreFinder(patience)
    for _ in range(50):
        assert waiter.wait_for_idle_core(0, LONG) == 0
    assert machine.now == pytest.approx(waited, abs=0.05)


def test_many_bursts_use_up_the_patience(machine):
    waiter = CoreFinder(patience=3)
    for _ in range(50):
        machine.sleep(LONG)
        machine.busy_until = machine.now + 1
        waiter.wait_for_idle_core(0, LONG)
    assert machine.now == pytest.approx(50 * LONG + 3, abs=0.05)


@pytest.mark.parametrize(("flickering", "chosen"), [(set(), 0), ({1, 2}, 0), ({0, 1}, 2)])
def test_a_brief_round_leaves_a_core_only_if_its_speed_flickers(machine, flickering, chosen):
    machine.flickering = flickering
    assert CoreFinder(patience=60).wait_for_idle_core(0, BRIEF) == chosen


def test_the_search_ends_when_every_core_flickers(machine):
    machine.flickering = {0, 1, 2, 3}
    assert CoreFinder(patience=60).wait_for_idle_core(1, BRIEF) == (1 + 6) % 4  # Six hops.
    assert machine.now < 0.5


def test_rounds_of_a_few_milliseconds_share_one_look(machine):
    waiter = CoreFinder(patience=60)
    waiter.wait_for_idle_core(0, 0.004)
    machine.sleep(0.004)
    before = machine.now
    waiter.wait_for_idle_core(0, 0.004)
    assert machine.now == before
