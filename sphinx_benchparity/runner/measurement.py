"""Measure a benchmark's cases, and make a record of each.

Finished blocks are saved on disk, so that an interrupted refresh can resume.
"""

import json
import math
import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from .. import __version__
from ..checkouts import kept
from ..checkouts.untracked import Untracked, how_to_share
from ..declaration.keys import Benchmark, CaseValues
from ..engine.host.placement import LostGpuError, Placement, UnavailableError
from ..engine.passes.rehearsal import Rehearsal
from ..engine.plan import CaseSamples, Stopping, Tally
from ..engine.processes.ranks import StoppedError
from ..freshness import changes, digests, git
from ..freshness.packages import normalized
from ..freshness.tracker import Tracker
from ..model import secrets
from ..model.masking import with_each_text
from ..model.record import Hardware, Inputs, Record, Stack
from ..model.text import at_case, counted, sentence, value_text
from ..store.record_masking import mask_record
from ..worker.signatures import signature
from ..worker.stops import WrongTestError
from .following import Follower, Runner, bare_record
from .privacy import mask_for
from .sources import CheckoutSources

_LONGEST_KEPT = 30 * 86400  # Seconds.


class OldBuildError(Exception):
    """A variant has loaded a library that was built from older sources."""


@dataclass(frozen=True)
class Earlier:
    """Holds the facts from a benchmark's stored records that are needed to measure it again."""

    packages: frozenset[str] = frozenset()  # If one is missing here, no failure is recorded.
    had_gpu: bool = False  # If so, `device = "auto"` must not choose the CPU.
    newest: Callable[[CaseValues], object] = lambda _: None  # Identifies a case's last record.
    inputs: Inputs | None = None  # The inputs of the newest record.
    is_forced: bool = False


def measure(
    runner: Runner,
    benchmark: Benchmark,
    cases: Sequence[CaseValues],
    host: Hardware,
    **options: Any,
) -> list[Record]:
    """Measure the cases for a caller that will not store the records, and return the records.

    `options` are passed on to the engine's `Plan`.
    """
    with closing(runner := replace(runner, finds_hidden_reads=False)):
        return list(Measurement(runner, host).records(benchmark, cases, None, **options))


class Measurement:
    """Measures cases with a `Runner`, and turns the samples of each into a `Record`."""

    def __init__(self, runner: Runner, hardware: Hardware) -> None:
        self.runner, self.hardware = runner, hardware
        self._commit_of = cache(self._read_commit)

    def records(
        self,
        benchmark: Benchmark,
        cases: Sequence[CaseValues],
        earlier: Earlier | None,
        **options: Any,
    ) -> Generator[Record, None, None]:
        """Measure the cases, and yield each one's record as soon as it is finished.

        Give `earlier` if the records will be stored. Finished blocks are then kept on disk. Raise
        UnavailableError or LostGpuError if this machine cannot measure the benchmark, and
        WrongTestError or OldBuildError if the user must fix something first.
        """
        if benchmark.suite and benchmark.has_one_variant:  # There is no ratio to be precise about.
            options = {"stopping": Stopping(precise=math.inf)} | options
        running = self.runner.run(
            benchmark, cases, lambda values: _Recorder(self, values, earlier), **options
        )
        with closing(running):
            for measured, recorder in running:
                yield self._record(measured, recorder)
                if recorder.blocks:
                    recorder.blocks.delete()

    def _record(self, measured: CaseSamples, recorder: "_Recorder") -> Record:
        tracker, declaration = recorder.tracker, self.runner.declaration
        for name, stop in recorder.stops.items():
            run = measured.case.runs[name]
            run.reason = "it ran out of memory" if run.out_of_memory else recorder.why(name, stop)
        tracker.check_watched()
        record = bare_record(measured, self.hardware)
        record.written_by, record.inputs = __version__, tracker.inputs()
        record.key = tracker.key(record.inputs, measured.case.values)
        used = record.inputs.sources | record.inputs.watched
        files = frozenset([declaration.path, *(declaration.folder / name for name in used)])
        record.commit, record.dirty = self._commit_of(files, frozenset(used.values()))
        record.params = {key: value_text(value) for key, value in recorder.benchmark.params.items()}
        record.stacks = {name: recorder.stack(name, how) for name, how in measured.loaded.items()}
        mask_record(record, mask_for(declaration.folder))
        return record

    def _read_commit(self, files: frozenset[Path], _digests: object) -> tuple[str | None, bool]:
        """Return the commit at HEAD, and whether any of `files` has uncommitted changes.

        `_digests` is only part of the cache's key, so that an edit makes us ask git again.
        """
        commit = git.commit(self.runner.declaration.folder)
        return commit, bool(commit) and git.any_uncommitted(self.runner.tracker.root, files)


class _Recorder(Follower):
    """Observes one case as it runs, reports its failures, and saves its finished blocks."""

    def __init__(
        self, measurement: Measurement, values: CaseValues, earlier: Earlier | None
    ) -> None:
        super().__init__(measurement.runner, values)
        self.stops: dict[str, StoppedError] = {}
        self.blocks: _KeptBlocks | None = None
        self._hardware, self._earlier = measurement.hardware, earlier

    def note_placement(self, placement: Placement) -> None:
        super().note_placement(placement)
        benchmark = self.benchmark
        asked = (benchmark.device_for(benchmark.variant(name)) for name in placement.devices)
        had_gpu = self._earlier and self._earlier.had_gpu
        if had_gpu and placement.device == "cpu" and "auto" in asked:
            raise LostGpuError

    def rehearse(self, rehearsal: Rehearsal, trials: Callable[[], int] = lambda: 1) -> bool:
        super().rehearse(rehearsal, trials)
        self._processes = {name: rehearsal.schedule.processes[name] for name in rehearsal.reports}
        if (earlier := self._earlier) and rehearsal.reports:
            if not earlier.is_forced and (why := self.tracker.why_build_is_old(earlier.inputs)):
                raise OldBuildError(f"{why}. Build it again. If it is up to date, use --force.")
            placement = self._placement
            machine = self._hardware, placement.devices, placement.gpus, placement.libraries
            revisions = {name: (s.revision, s.python) for name, s in self._stacks().items()}
            settings = {name: reports[0].settings for name, reports in rehearsal.reports.items()}
            setting = __version__, machine, revisions, settings, earlier.newest(self.values)
            self.blocks = _KeptBlocks(self.tracker, self.values, setting, earlier.is_forced)
        return True

    def _stacks(self) -> dict[str, Stack]:
        return {name: self.stack(name, variant.loaded) for name, variant in self._processes.items()}

    def earlier_tally(self) -> Tally | None:
        tally = self.blocks.load() if self.blocks else None
        if tally and tally.blocks:
            blocks = counted(tally.blocks, "kept block")
            self.runner.listener.note(f"  Going on from {blocks}{at_case(self.values)}.")
        return tally

    def note_tally(self, tally: Tally) -> None:
        self.tracker.check_watched()
        if self.blocks:
            self.blocks.save(tally, self._stacks())

    def note_stop(self, variant: str, stop: StoppedError) -> None:
        benchmark, missing = self.benchmark, normalized((stop.missing or "").partition(".")[0])
        if self._earlier and missing in self._earlier.packages:
            raise UnavailableError(f"it needs {stop.missing}, which is not installed here")
        if stop.wrong_test and not benchmark.suite:
            target = benchmark.variant(variant).target
            raise WrongTestError(f"the test of variant {variant!r}, {target}, {stop.reason}")
        self.stops[variant] = stop
        if not stop.skipped:
            who = self.runner.listener.subject(benchmark, benchmark.variant(variant), self.values)
            self.runner.listener.failure(f"{who} {self.why(variant, stop)}", stop.detail)

    def why(self, name: str, stop: StoppedError) -> str:
        """Return the reason for which a variant stopped, with any remedy that we know."""
        side, reason = self.sources[name], stop.reason
        if stop.out_of_memory:
            reason += '. If that is expected, give the variant expect = ["oom"].'
        elif "busy or unavailable" in reason:
            reason += ". The GPU may take only one process: try resident = false."
        if isinstance(side, CheckoutSources):
            lacked = Untracked(side.tree.root).looked_for(side.tree, side.not_found, side.listed)
            if lacked:
                reason += f". {sentence(how_to_share(self.runner.declaration, lacked))}"
        return reason


class _Saved(msgspec.Struct):
    tally: Tally
    stacks: dict[str, Stack]
    late_files: dict[str, str]  # The digests of files that only a timed trial loaded.
    is_forced: bool


class _KeptBlocks:
    """Saves a case's finished blocks outside the repository, so that a refresh can resume.

    The file's name is a digest of all that the case depends on, so a changed case starts afresh.
    """

    def __init__(
        self, tracker: Tracker, values: CaseValues, setting: object, is_forced: bool
    ) -> None:
        """Work out the name of the file for the case with these `values`.

        `setting` holds what must stay the same besides the case's inputs, like the hardware.
        """
        self._tracker, self._rehearsed, self._is_forced = tracker, set(tracker.used), is_forced
        basis = tracker.benchmark.name, tracker.key(tracker.inputs(), values), setting
        self._path = kept.home() / "blocks" / f"{digests.of_data(basis, sort_keys=True)}.json"

    def load(self) -> Tally | None:
        """Return the saved blocks, or None if there are none or they are out of date.

        A user gives `--force` after a change that we cannot detect, and the saved blocks may
        predate that change. So a forced refresh resumes only from blocks that a forced refresh has
        saved.
        """
        tracker, benchmark = self._tracker, self._tracker.benchmark
        try:
            age = time.time() - self._path.stat().st_mtime
            saved = msgspec.convert(json.loads(self._path.read_bytes()), _Saved)
        except (OSError, ValueError, msgspec.ValidationError):
            return None
        late = {tracker.root / name: digest for name, digest in saved.late_files.items()}
        is_outdated = any(
            changes.in_software(benchmark.variant(name), stack, tracker.folder)
            for name, stack in saved.stacks.items()
        )
        is_outdated |= any(digests.of_machine_file(path) != late[path] for path in late)
        is_outdated |= self._is_forced and not saved.is_forced
        if is_outdated or age > (benchmark.max_age or _LONGEST_KEPT):
            return None
        for path in late:
            tracker.loaded(path, signature(path))
        return saved.tally

    def save(self, tally: Tally, stacks: Mapping[str, Stack]) -> None:
        """Write the blocks measured so far to the file, replacing it atomically.

        A failure to write is ignored, since the file only saves time.
        """
        if self._tracker.has_seen_an_edit():  # This block may have run other code.
            return
        root, late = self._tracker.root, self._tracker.used - self._rehearsed
        late_files = {os.path.relpath(path, root): digests.of_machine_file(path) for path in late}
        secrets.remember([run.notes for run in tally.case.runs.values()])
        versions = {name: msgspec.structs.replace(stack, env={}) for name, stack in stacks.items()}
        saved = msgspec.to_builtins(_Saved(tally, versions, late_files, self._is_forced))
        plain = json.loads(json.dumps(saved))  # With lists in place of tuples, for masking.
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial = self._path.with_suffix(".partial")
            partial.write_text(json.dumps(with_each_text(plain, cache(secrets.without_secrets))))
            partial.replace(self._path)

    def delete(self) -> None:
        """Delete this case's saved blocks, and those of any case last saved over 30 days ago."""
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
            for path in self._path.parent.iterdir():
                if time.time() - path.stat().st_mtime > _LONGEST_KEPT:
                    path.unlink()
