"""Measure one benchmark, case by case, into a record."""

import re
from datetime import UTC, datetime
from functools import partial

from ..model.declaration import Benchmark, CaseValues, Declaration, Variant, case_text, value_text
from ..model.record import Case, Conditions, Hardware, OwnMetric, Record, Run, Stack, normalized
from ..store.freshness import key_of
from ..worker.channel import Message
from . import git, nvml, passes, revisions
from .crew import Crew
from .events import Listener, Progress
from .jobs import job_for
from .lulls import Lulls
from .pace import Pace
from .placement import Placement, UnavailableError, place
from .privacy import scrub
from .sources import Sources
from .stage import Stage
from .supervisor import Supervisor
from .team import StoppedError
from .timing import TimingPass
from .tracker import Tracker

_PASSES = {"memory": passes.memory, "leak": passes.leak, "profile": passes.profile}
_BLOCKS_PER_PASS = 3  # About what an extra pass costs, for the progress bar.
_SHARE_FOR_WAITING = 0.2
_OUT_OF_MEMORY = re.compile(r"OutOfMemoryError|(CUDA|MPS).*out of memory|busy or unavailable")


def measure(
    declaration: Declaration,
    benchmark: Benchmark,
    hardware: Hardware,
    listener: Listener,
    needed: frozenset[str] = frozenset(),
) -> Record:
    """Raises UnavailableError if the device is missing here, or one of the `needed` packages."""
    with Supervisor() as supervisor, nvml.connect() as library:
        measurement = _Measurement(declaration, benchmark, supervisor, library, listener, needed)
        return measurement.record(hardware)


class _Measurement:
    def __init__(
        self,
        declaration: Declaration,
        benchmark: Benchmark,
        supervisor: Supervisor,
        library: nvml.Nvml,
        listener: Listener,
        needed: frozenset[str],
    ) -> None:
        self._declaration = declaration
        self._benchmark = benchmark
        self._supervisor = supervisor
        self._nvml = library
        self._listener = listener
        self._needed = needed
        self._scrub = partial(scrub, folder=declaration.folder)
        self._tracker = Tracker(declaration, benchmark)
        self._sources = {variant.name: self._sources_of(variant) for variant in benchmark.variants}
        self._crews: dict[str, Crew] = {}
        self._loaded: dict[str, Message] = {}
        self._surveys: dict[str, Message] = {}
        self._placement: Placement | None = None
        self._metrics: dict[str, OwnMetric] = {}
        self._cases: list[Case] = []

    def record(self, hardware: Hardware) -> Record:
        benchmark, folder = self._benchmark, self._declaration.folder
        commit = git.commit(folder)
        exclusive = any(gpu.compute_mode == "exclusive" for gpu in hardware.gpus)
        resident = benchmark.resident and not (exclusive and benchmark.device != "cpu")
        for values in benchmark.cases():
            self._measure_case(values, resident)
        inputs = self._tracker.inputs()
        files = [
            self._declaration.path,
            *(folder / name for name in inputs.sources | inputs.watched),
        ]
        placement = self._placement or Placement()
        most_ranks = max(case.values.get("ranks", benchmark.ranks or 1) for case in self._cases)
        return Record(
            key=key_of(inputs, benchmark),
            created=datetime.now(UTC),
            commit=commit,
            dirty=bool(commit) and git.any_uncommitted(self._tracker.root, files),
            device=placement.device,
            gpus_used=placement.gpus[:most_ranks],
            hardware=hardware,
            baseline=benchmark.baseline.name,
            params={key: self._scrub(value_text(value)) for key, value in benchmark.params.items()},
            stacks={name: self._stack(name, placement) for name in self._sources},
            metrics=self._metrics,
            inputs=inputs,
            cases=self._cases,
        )

    def _sources_of(self, variant: Variant) -> Sources:
        folder, scratch = self._declaration.folder, self._supervisor.scratch
        export = revisions.export(folder, variant.revision, scratch) if variant.revision else None
        return Sources(self._tracker, folder, export)

    def _measure_case(self, values: CaseValues, resident: bool) -> None:
        runs = {variant.name: Run("measured") for variant in self._benchmark.variants}
        case = Case(values, runs, Conditions(resident=resident))
        self._cases.append(case)
        self._report(case, "importing", "", 0)
        self._hire_crews(case)
        stage = Stage(self._benchmark, case, self._crews, "cpu", partial(self._stop, case))
        stage.prepare()
        placement = self._placement = self._placement or self._place(stage)
        stage.device = placement.device
        ranks = values.get("ranks", self._benchmark.ranks or 1)
        if placement.gpus and ranks > len(placement.gpus):
            reason = f"needs {ranks} GPUs, and this machine has {len(placement.gpus)}"
            case.runs = {name: Run("skipped", reason) for name in runs}
            return
        self._run_passes(stage, [h for h in placement.handles[:ranks] if h is not None])
        self._loaded |= {name: crew.loaded for name, crew in self._crews.items() if crew.loaded}
        ticks = (loaded["clock_resolution"] for loaded in self._loaded.values())
        case.conditions.clock_resolution = max(ticks, default=0)
        for run in runs.values():
            run.outputs_reason = self._scrub(run.outputs_reason)
            run.notes = {name: self._scrub(note) for name, note in run.notes.items()}

    def _run_passes(self, stage: Stage, gpus: list[object]) -> None:
        case, benchmark = stage.case, self._benchmark
        # While no worker is alive: process ids from another namespace cannot tell ours apart.
        case.conditions.gpu_processes = self._nvml.processes(gpus)
        pace = Pace(benchmark)
        lulls = Lulls(patience=benchmark.max_time * _SHARE_FOR_WAITING)

        def find_lull(round_time: float) -> None:
            self._supervisor.last_core = lulls.find(self._supervisor.last_core, round_time)

        def between_trials() -> None:
            seen = self._nvml.throttling(gpus)
            case.conditions.throttling = sorted({*case.conditions.throttling, *seen})

        timing = TimingPass(stage, pace, self._metrics, find_lull, between_trials)
        while timing.wants_block():
            block = pace.blocks_done + 1
            step = f"block {block} of {max(block, benchmark.blocks)}"
            self._report(case, "timing", step, min(block, benchmark.blocks) - 1)
            timing.run_block()
            self._tracker.check_watched()
        for done, name in enumerate(benchmark.passes):
            if stage.active:
                self._report(case, f"{name} pass", "", benchmark.blocks + done * _BLOCKS_PER_PASS)
                _PASSES[name](stage, pace)
                self._tracker.check_watched()

    def _hire_crews(self, case: Case) -> None:
        """Launchers carry over from case to case, unless ranks or threads change."""
        for variant in self._benchmark.variants:
            sources, folder = self._sources[variant.name], self._declaration.folder
            if variant.revision and not sources.export:
                reason = (
                    f"names the revision {variant.revision!r}, which git cannot find. Fetch it."
                )
                self._stop(case, variant.name, StoppedError(reason))
            job = job_for(self._benchmark, variant, case.values, folder, sources.export)
            sources.note_command(job.load.get("command", []))
            crew = self._crews.get(variant.name)
            if crew and crew.job == job:
                continue
            if crew:
                crew.close()
            self._crews[variant.name] = Crew(job, self._supervisor, sources, preloads=True)

    def _place(self, stage: Stage) -> Placement:
        wanted = self._benchmark.device
        for name in stage.calls if wanted != "cpu" else ():
            crew = self._crews[name]
            with stage.guard(name):
                crew.load()
                crew.wait()
                if wanted != "auto" or self._sources[name].uses_torch(crew.loaded["file"]):
                    self._surveys[name] = crew.survey()
                elif not stage.case.conditions.resident:
                    crew.close()
        return place(wanted, list(self._surveys.values()), self._nvml, stage.calls != stage.active)

    def _stop(self, case: Case, name: str, stop: StoppedError) -> None:
        if stop.missing and normalized(stop.missing.partition(".")[0]) in self._needed:
            raise UnavailableError(f"it needs {stop.missing}, which is not installed here")
        reason = stop.reason
        if case.conditions.resident and _OUT_OF_MEMORY.search(reason):
            reason += ". All variants' workers share the GPU: try resident = false."
        run = case.runs[name]
        run.status, run.reason = "skipped" if stop.skipped else "failed", self._scrub(reason)
        if not stop.skipped:
            where = f" at {case_text(case.values)}" if case.values else ""
            message = f"{self._benchmark.name!r}{where}: variant {name!r} {reason}"
            self._listener.failure(message, stop.detail)

    def _stack(self, name: str, placement: Placement) -> Stack:
        variant = self._benchmark.variant(name)
        stack = self._sources[name].stack(self._loaded.get(name, {}), self._benchmark.packages)
        stack.env = {key: self._scrub(value) for key, value in variant.env.items()}
        if variant.command and not any("{python}" in argument for argument in variant.command):
            return Stack(env=stack.env)  # The launcher's Python is none of its business.
        if placement.device == "cuda":
            stack.libraries = self._surveys.get(name, {}).get("libraries", {})
        return stack

    def _report(self, case: Case, stage: str, step: str, blocks_done: int) -> None:
        benchmark = self._benchmark
        of_case = blocks_done / (benchmark.blocks + len(benchmark.passes) * _BLOCKS_PER_PASS)
        done = (len(self._cases) - 1 + of_case) / len(benchmark.cases())
        self._listener.progress(Progress(benchmark.name, case_text(case.values), stage, step, done))
