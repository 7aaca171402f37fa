"""Whatever happens to a project and its records, the commands agree and show the right one."""

import itertools
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import made_up
from sphinx_benchparity.engine.host import hardware
from sphinx_benchparity.freshness import changes
from sphinx_benchparity.model.record import Run
from sphinx_benchparity.runner import measurement
from workspace import Workspace

START = datetime(2025, 1, 1, tzinfo=timezone.utc)
OUTCOMES = st.sampled_from(["good", "good", "slow", "wrong", "one fails", "all fail"])
TWO = st.sampled_from([1, 2])


class World(NamedTuple):
    code: int = 1
    seed: int = 1  # A setting in the declaration.
    version: int = 1  # Of an installed package.
    threads: int = 1  # A setting in the shell.
    sweep: tuple = (1, 2)


class Made(NamedTuple):
    """What the test knows of one record."""

    created: datetime
    world: World
    n: int
    outcome: str


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.project = Workspace(Path(self.folder.name))
        self.ticks, self.made = itertools.count(), []
        self.patch = pytest.MonkeyPatch()
        self.patch.setattr(measurement.Measurement, "records", self.measure)
        self.patch.setattr(hardware, "hardware", lambda: made_up.HARDWARE)
        self.patch.setattr(changes, "describe_interpreter", lambda *_: ("3", []))
        self.patch.setattr(changes, "version_of", lambda *_: str(self.world.version))
        self.become(World())

    def teardown(self):
        self.patch.undo()
        self.folder.cleanup()

    def become(self, world):
        self.world = world
        self.project.write("benchmarks/work.py", f"code = {world.code}")
        keys = f'seed = {world.seed}\nsweep.n = {list(world.sweep)}\nbudget.time = "50%"'
        self.project.declare(keys, **dict.fromkeys(["old", "new", "other"], "work:run"))

    def make(self, n, outcome, minutes_ago=0):
        created = START + timedelta(minutes=next(self.ticks) - minutes_ago)
        created += timedelta(microseconds=len(self.made))
        costs = {"old": 1, "new": 10 if outcome in ("slow", "one fails") else 1, "other": 1}
        failing = {"one fails": ["other"], "all fail": list(costs)}.get(outcome, [])
        runs = {name: Run("failed", "raised") for name in failing}
        runs |= {"new": Run("measured", outputs="mismatch")} if outcome == "wrong" else {}
        blocks = {name: [[cost]] * 3 for name, cost in costs.items() if name not in failing}
        version = str(self.world.version)
        record = made_up.record(self.project, created, {"n": n}, blocks, runs=runs, version=version)
        record.cases[0].runs["old"].settings = {"OMP_NUM_THREADS": str(self.world.threads)}
        self.made.append(Made(created, self.world, n, outcome))
        return record

    def measure(self, _benchmark, cases, *_, **__):
        for case, outcome in zip(cases, self.outcomes, strict=False):
            if outcome == "interrupt":
                raise InterruptedError
            self.measured.append(case["n"])
            yield self.make(case["n"], outcome)

    # What must hold, worked out from what the test knows, and with none of the product's code.

    def of_todays_code(self, n):
        own = (each for each in self.made if (each.n, *each.world[:2]) == (n, *self.world[:2]))
        return sorted(own, reverse=True)

    def newest_valid(self, n):
        return next((each for each in self.of_todays_code(n) if each.outcome != "all fail"), None)

    def is_fresh(self, n):
        return bool((valid := self.newest_valid(n)) and valid.outcome != "one fails")

    def is_due(self, n):
        return not self.is_fresh(n) or self.newest_valid(n).world.version != self.world.version

    def has_failed_since(self, n):
        return any(each.outcome == "all fail" for each in self.of_todays_code(n)[:1])

    def on_disk(self):
        return [each for each in self.made if stamp(each) in str(self.project.records())]

    # The steps. An edit and its revert, or an upgrade and its rollback, are the same step twice.

    @initialize()
    def measure_once(self):
        self.refresh(["good"] * 3, None, False)

    @rule(what=st.sampled_from(["code", "seed", "version", "version", "threads"]), to=TWO)
    def change(self, what, to):
        self.become(self.world._replace(**{what: to}))

    @rule(sweep=st.sampled_from([(1,), (1, 2), (2, 3), (1, 2, 3)]))
    def change_the_sweep(self, sweep):
        self.become(self.world._replace(sweep=sweep))

    @rule(
        outcomes=st.lists(OUTCOMES | st.just("interrupt"), min_size=3, max_size=3),
        only=st.none() | st.integers(0, 2),
        force=st.booleans(),
    )
    def refresh(self, outcomes, only, force):
        asked = (
            self.world.sweep if only is None else [self.world.sweep[only % len(self.world.sweep)]]
        )
        due = [n for n in asked if force or self.is_due(n) or self.has_failed_since(n)]
        self.outcomes, self.measured = outcomes, []
        options = [f"--case=n={n}" for n in asked] + ["--force"] * force
        try:
            status = self.project.run("cache", "refresh", *options).status
        except InterruptedError:
            status, due = None, due[: outcomes.index("interrupt")]
        assert self.measured == due
        assert self.on_disk() == self.made
        if status == 0:
            assert not any(map(self.is_due, asked))

    @rule(code=TWO, version=TWO, outcome=OUTCOMES, n=TWO, minutes_ago=st.integers(0, 4))
    def merge_a_branch(self, code, version, outcome, n, minutes_ago):
        ours = self.world
        self.become(ours._replace(code=code, version=version))
        made_up.store(self.project, self.make(n, outcome, minutes_ago))
        self.become(ours)

    @rule(options=st.sampled_from([[], ["--keep=0"]]))
    def prune(self, options):
        shown = list(map(self.newest_valid, self.world.sweep))
        assert self.project.run("cache", "prune", *options).status == 0
        self.made = self.on_disk()
        assert list(map(self.newest_valid, self.world.sweep)) == shown

    @invariant()
    def the_newest_valid_record_is_shown_and_judged(self):
        rows = self.project.rows("--metrics=time", variant="old")
        page, valid = self.project.run("show").out, list(map(self.newest_valid, self.world.sweep))
        for row, newest in zip(rows, valid, strict=True):
            if newest:
                assert stamp(newest) in row["record"]
                is_passed_over = newest != self.of_todays_code(newest.n)[0]
                assert ("an older result" in str(row["caveats"])) == is_passed_over
        passes = all(each and each.outcome == "good" for each in valid)
        assert (self.project.run("check").status == 0) == passes

        fresh = all(map(self.is_fresh, self.world.sweep))
        status = self.project.run("cache", "status")
        assert (status.status == 0) == fresh
        notices = ("Out of date:", "Not measured:", "Measurement failed:")
        assert any(notice in page for notice in notices) != fresh
        if fresh:
            assert ("would measure" in status.err) == any(map(self.is_due, self.world.sweep))
        for name, fact in (("library", "version"), ("OMP_NUM_THREADS", "threads")):
            if len({getattr(each.world, fact) for each in valid if each}) > 1:
                assert f"{name} is " in page


def stamp(made):
    return f"{made.created:%Y%m%dT%H%M%S.%f}"


TestStore = Store.TestCase
TestStore.settings = settings(
    max_examples=20,
    phases=[Phase.generate],
    stateful_step_count=12,
    deadline=None,
    derandomize=True,
    database=None,
)
