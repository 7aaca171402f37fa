"""Measure the cases of a benchmark, each into a record of its own."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import Any

from .. import __version__
from ..checkouts.untracked import Untracked, how_to_share
from ..declaration.keys import Benchmark, CaseValues
from ..engine.host.placement import LostGpuError, Placement, UnavailableError
from ..engine.passes.rehearsal import Rehearsal
from ..engine.processes.ranks import StoppedError
from ..engine.samples import CaseSamples, Tally
from ..engine.stopping import Stopping
from ..freshness import builds, git
from ..freshness.packages import normalized
from ..model.record import Hardware, Inputs, Record, Stack
from ..model.text import at_case, counted, sentence, value_text
from ..store.record_masking import mask_record
from ..worker.stops import WrongTestError
from .blocks import KeptBlocks
from .checkout_sources import Side
from .following import Follower, Runner
from .privacy import mask_for


class OldBuildError(Exception):
    """A variant has loaded a library that was built from older sources."""


@dataclass(frozen=True)
class Earlier:
    """What the stored records of a benchmark tell a new measurement."""

    packages: frozenset[str] = frozenset()  # If one is missing here, no failure is recorded.
    had_gpu: bool = False  # Then `device = "auto"` must not choose the CPU.
    newest: Callable[[CaseValues], object] = lambda _: None  # Identifies a case's last record.
    inputs: Inputs | None = None  # Those of the newest record.
    is_forced: bool = False


def measure(
    runner: Runner,
    benchmark: Benchmark,
    cases: Sequence[CaseValues],
    host: Hardware,
    **options: Any,
) -> list[Record]:
    """Return records that are not to be stored. `options` are fields of the engine's plan."""
    with closing(runner := replace(runner, finds_hidden_reads=False)):
        return list(Measurement(runner, host).records(benchmark, cases, None, **options))


class Measurement:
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
        benchmark, tracker = recorder.benchmark, recorder.tracker
        declaration, case, placement = self.runner.declaration, measured.case, measured.placement
        for name, stop in recorder.stops.items():
            run = case.runs[name]
            run.reason = "it ran out of memory" if run.out_of_memory else recorder.why(name, stop)
        tracker.check_watched()
        inputs = tracker.inputs()
        files = [declaration.folder / name for name in inputs.sources | inputs.watched]
        key = tracker.key(inputs, case.values)
        texts = frozenset((inputs.sources | inputs.watched).values())
        commit, dirty = self._commit_of(frozenset([*files, declaration.path]), texts)
        record = Record(
            key=key,
            written_by=__version__,
            created=datetime.now(timezone.utc),
            commit=commit,
            dirty=dirty,
            device=placement.device,
            gpus_used=measured.gpus_used,
            hardware=self.hardware,
            baseline=benchmark.baseline.name,
            params={key: value_text(value) for key, value in benchmark.params.items()},
            stacks={name: recorder.stack(name, loaded) for name, loaded in measured.loaded.items()},
            metrics=measured.metrics,
            inputs=inputs,
            cases=[case],
        )
        mask_record(record, mask_for(declaration.folder))
        return record

    def _read_commit(self, files: frozenset[Path], _digests: object) -> tuple[str | None, bool]:
        """Return the commit, and whether any of the files differs from it."""
        commit = git.commit(self.runner.declaration.folder)
        return commit, bool(commit) and git.any_uncommitted(self.runner.tracker.root, files)


class _Recorder(Follower):
    """Tells the listener of a case's failures, and keeps its finished blocks."""

    def __init__(
        self, measurement: Measurement, values: CaseValues, earlier: Earlier | None
    ) -> None:
        super().__init__(measurement.runner, values)
        self.stops: dict[str, StoppedError] = {}
        self.blocks: KeptBlocks | None = None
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
            if not earlier.is_forced and (why := builds.why_outdated(self.tracker, earlier.inputs)):
                raise OldBuildError(f"{why}. Build it again. If it is up to date, use --force.")
            placement = self._placement
            machine = self._hardware, placement.devices, placement.gpus, placement.libraries
            revisions = {name: (s.revision, s.python) for name, s in self._stacks().items()}
            settings = {name: reports[0].settings for name, reports in rehearsal.reports.items()}
            setting = __version__, machine, revisions, settings, earlier.newest(self.values)
            self.blocks = KeptBlocks(self.tracker, self.values, setting, earlier.is_forced)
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
        if isinstance(side, Side):
            lacked = Untracked(side.tree.root).looked_for(side.tree, side.not_found, side.listed)
            reason += (
                f". {sentence(how_to_share(self.runner.declaration, lacked))}" if lacked else ""
            )
        return reason
