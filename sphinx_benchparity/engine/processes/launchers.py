"""The launchers of one benchmark: the processes from which its workers are forked.

Each block number has its own interpreter, which imports the variant's code once and serves that
block in every case. An interpreter that cannot fork becomes a worker itself.

Modules that are imported only during a trial may be "preloaded": a fork of the interpreter imports
them ahead of time, and then acts as a launcher too.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from dataclasses import replace
from random import SystemRandom
from typing import NamedTuple

from ...worker.protocol import CheckForking, Forking, Imports, Loaded, Preload
from .ranks import Launch, Preloads, Ranks, StoppedError
from .supervisor import Supervisor

Failure = tuple[StoppedError, list[Imports]]  # With what the launcher had imported by then.

WATCHED = -1  # The block number of the interpreter that logs its reads and times nothing.

_MOST_PROCESSES = 120  # Each takes three of the runner's descriptors, and 1,024 is a usual limit.


class Need(NamedTuple):
    """Describes the worker that a variant requires in one block, and so which launcher to use."""

    variant: str
    launch: Launch
    block: int
    may_fork: bool
    preloads: Preloads = ()


class _Key(NamedTuple):
    launch: Launch
    block: int
    preloads: Preloads = ()
    owner: str = ""  # If it cannot fork: the variant whose worker it will become.


class Launchers:
    def __init__(self, supervisor: Supervisor, room: int) -> None:
        """Start with no launchers. `room` limits the total memory of idle launchers, in bytes."""
        self._obstacles: dict[Launch, str] = {}  # Why a launch's imports prevent forking.
        self.supervisor, self._room = supervisor, room
        self._alive: dict[_Key, Ranks] = {}
        self._sizes: dict[_Key, Ranks] = {}  # The first of each kind, even once it is closed.
        self._not_preloadable: set[tuple[Launch, Preloads]] = set()
        # A block's hash seed is the same for all variants, since outputs may depend on it.
        self._hash_seeds: dict[int, int] = defaultdict(lambda: SystemRandom().getrandbits(31))

    def load(
        self, needs: list[Need], later_blocks: Iterable[int] = (), beside: Iterable[Need] = ()
    ) -> dict[str, Failure]:
        """Start the launchers for `needs` concurrently, and return the failures by variant.

        If any launcher must be started, others are started ahead of time along with it: those for
        the needs in `beside`, and those for as many of `later_blocks` as fit in memory.
        """
        failures: dict[str, Failure] = {}
        is_starting = any(map(self._missing, needs))
        ahead = [*beside, *self._fitting(needs, later_blocks)] if is_starting else []
        while True:
            ahead = [need for need in ahead if self.forks(need) and need.variant not in failures]
            wanted = [*ahead, *(need for need in needs if need.variant not in failures)]
            starting = {key: need for need in wanted if (key := self._missing(need))}
            if not starting:
                return failures
            for key, failure in self._start(starting).items():
                for need in (need for need in wanted if self._root(need) == key):
                    if need in ahead:
                        ahead.remove(need)  # The failure is reported when its own block comes.
                    else:
                        failures[need.variant] = failure
            for key, need in starting.items():
                if key in self._alive and not key.owner and not self.forks(need):
                    self._alive[self._root(need)] = self._alive.pop(key)
                    if need not in needs:
                        self._close(self._root(need))

    def forks(self, need: Need) -> bool:
        return need.may_fork and not self.obstacle(need.launch)

    def obstacle(self, launch: Launch) -> str:
        """Return why this launch's interpreters cannot fork, or "" if no reason is known."""
        return launch.ban_on_forking or self._obstacles.get(launch, "")

    def launcher(self, need: Need) -> Ranks:
        """Return the launcher that serves `need`. `load` must have started it."""
        return self._alive[self._chain(need)[-1]]

    def take_worker(self, need: Need, maps_files: bool) -> Ranks:
        if self.forks(need):
            return self.launcher(need).fork(maps_files)
        return self._alive.pop(self._root(need))

    def another(self) -> "Launchers":
        """Return a new, empty `Launchers` that uses the same PYTHONHASHSEED for each block."""
        other = Launchers(self.supervisor, self._room)
        other._hash_seeds = self._hash_seeds
        return other

    def trim(self, in_use: list[Need], done: Container[int] = ()) -> None:
        """Close the launchers of the `done` blocks, and then others until the rest fit in memory.

        Launchers of the kinds that the needs in `in_use` require are closed last.
        """
        for key in [key for key in self._alive if key.block in done]:
            self._close(key)
        wanted = {key._replace(block=0) for need in in_use for key in self._chain(need)}

        def worth(key: _Key) -> tuple[bool, int, int]:
            return key._replace(block=0) in wanted, -key.block, -len(key.preloads)

        while not self._fits(self._alive.values()):
            self._close(min(self._alive, key=worth))

    def close(self, only_unforkable: bool = False) -> None:
        keys = [key for key in self._alive if key.owner or not only_unforkable]
        for key in keys:
            self._kill(key)
        for key in keys:
            self._close(key)

    def _root(self, need: Need) -> _Key:
        return _Key(need.launch, need.block, owner="" if self.forks(need) else need.variant)

    def _chain(self, need: Need) -> list[_Key]:
        """Return the keys of the launchers that `need` requires, starting with the interpreter.

        Each later launcher is a fork of the one before, and has imported one more group of modules.
        The last launcher forks the worker.
        """
        keys = [self._root(need)]
        for group in need.preloads if self.forks(need) else ():
            preloads = (*keys[-1].preloads, group)
            if (need.launch, preloads) in self._not_preloadable:
                break
            keys.append(keys[-1]._replace(preloads=preloads))
        return keys

    def _missing(self, need: Need) -> _Key | None:
        for key in self._chain(need):
            if key in self._alive and self._alive[key].has_ended:  # Something has killed it.
                self._close(key)
            if key not in self._alive:
                return key
        return None

    def _fitting(self, needs: list[Need], blocks: Iterable[int]) -> list[Need]:
        """Return a copy of `needs` for each of the `blocks` whose launchers would fit in memory.

        A launcher's size is estimated from the first launcher of its kind.
        """
        forking = [need for need in needs if self.forks(need)]
        keys = {key._replace(block=0) for need in forking for key in self._chain(need)}
        if not all(key in self._sizes for key in keys if not key.preloads):
            return []
        models = [self._sizes[key] for key in keys if key in self._sizes]
        planned, ahead = [*self._alive.values(), *models], []
        for block in blocks:
            planned += models
            if not self._fits(planned):
                break
            ahead += [need._replace(block=block) for need in forking]
        return ahead

    def _fits(self, launchers: Collection[Ranks]) -> bool:
        memory = sum(launcher.own_memory for launcher in launchers)
        processes = sum(len(launcher.processes) for launcher in launchers)
        return memory <= self._room and processes <= _MOST_PROCESSES

    def _start(self, starting: dict[_Key, Need]) -> dict[_Key, Failure]:
        """Start launchers concurrently, and return the failures of those that are new interpreters.

        If a fork fails to import its group of modules, that is no failure: later workers are forked
        without that group.
        """
        failures = {}
        for step in (lambda key: self._begin(key, starting[key].variant), self._finish):
            for key in (key for key in starting if key not in failures):
                try:
                    step(key)
                except StoppedError as stop:
                    failures[key] = stop, self._alive[key].imports if key in self._alive else []
                    self._close(key)
        self._not_preloadable |= {(key.launch, key.preloads) for key in failures if key.preloads}
        return {key: failure for key, failure in failures.items() if not key.preloads}

    def _begin(self, key: _Key, variant: str) -> None:
        if key.preloads:
            parent = self._alive[key._replace(preloads=key.preloads[:-1])]
            launcher = self._alive[key] = parent.fork(maps_files=True)
            launcher.preloads = key.preloads
            launcher.send(Preload(key.preloads[-1]))
        else:
            launcher = self._alive[key] = Ranks(key.launch, self.supervisor)
            launcher.start_interpreters(self._hash_seeds[key.block], variant)
            launcher.send(replace(key.launch.load, is_watched=key.block == WATCHED))

    def _finish(self, key: _Key) -> None:
        launcher = self._alive[key]
        launcher.loaded = launcher.collect(Loaded, "importing")[0]
        if key.owner:  # Checking forks the process, which slows its later writes.
            return
        launcher.send(CheckForking())
        replies = launcher.collect(Forking, "importing")
        launcher.memory = sum(reply.memory for reply in replies)
        self._sizes.setdefault(key._replace(block=0), launcher)
        obstacle = next((reply.obstacle for reply in replies if reply.obstacle), "")
        if not obstacle and launcher.memory > self._room:
            obstacle = "its import holds too much of the machine's memory to be kept"
        if obstacle and key.preloads:
            raise StoppedError(obstacle)
        if obstacle:
            self._obstacles[key.launch] = obstacle

    def _kill(self, key: _Key) -> None:
        """Kill a launcher. If it began a pytest session, let it end that session first."""
        ranks = self._alive[key]
        (ranks.finish if "test" in key.launch.load.kind and not key.preloads else ranks.kill)()

    def _close(self, key: _Key) -> None:
        """Close the launchers that were forked from this launcher, and then this launcher.

        If a fork outlived its parent, its CPU time would no longer count as ours, and would be
        mistaken for other programs' load.
        """
        if launcher := self._alive.get(key):
            for child in [k for k, other in self._alive.items() if other.parent is launcher]:
                self._close(child)
            self._kill(key)
            self._alive.pop(key).close()
