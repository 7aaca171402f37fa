"""Run the cases of a plan.

Cases usually run one after another. Cases that share workers, because those are slow to start, run
together: each takes its first block, then each takes its second, and so on.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace

from ..model.errors import OutOfTimeError
from ..model.text import case_text, joined
from ..worker.protocol import Devices
from . import sharing
from .case import CaseRun, Stage, Step
from .events import STARTING, Listener, Progress, Spending
from .host import nvml
from .host.limits import room_for_launchers
from .passes.schedule import FEWEST_BLOCKS, Bench
from .plan import CaseSamples, Plan
from .processes.launchers import WATCHED, Launchers
from .processes.supervisor import Console, Supervisor

_NOTABLE_IMPORT = 0.3  # Seconds.
_BLOCKS_PER_PASS = 2  # About what an extra pass costs, for the progress bar.
_MORE_TIMING = "timing more blocks, since it is noisy"


class Engine:
    """Runs plans, and owns their processes. Successive plans may share its interpreters."""

    def __init__(
        self,
        listener: Listener,
        spending: Spending,
        console: Console | None = None,
        deadline: float = math.inf,
        supervisor: Supervisor | None = None,
    ) -> None:
        self.listener, self.spending = listener, spending
        self.devices: dict[str, Devices] = {}  # What each variant's libraries can use.
        self._noted_subjects: set[str] = set()
        with ExitStack() as stack:
            supervisor = supervisor or stack.enter_context(Supervisor(console, deadline))
            self.scratch = supervisor.scratch
            self.nvml = stack.enter_context(nvml.connect())
            gpus = map(self.nvml.describe, self.nvml.visible())
            self.has_exclusive_gpu = any(gpu.compute_mode == "exclusive" for gpu in gpus)
            self.launchers = Launchers(supervisor, room_for_launchers())
            stack.callback(self.launchers.close)
            self.close = stack.pop_all().close

    def tell_once(self, message: str, subject: str = "") -> None:
        """Send `message` to the listener, unless it was sent before.

        Messages with the same `subject` count as the same message.
        """
        if (subject or message) not in self._noted_subjects:
            self._noted_subjects.add(subject or message)
            self.listener.note(f"  {message}")

    def run(self, plan: Plan) -> Generator[CaseSamples, None, None]:
        """Yield each case as it is finished. After an exception, the engine must be closed.

        Raise UnavailableError if the device is missing. At the deadline, yield the unfinished cases
        that have at least the minimum number of blocks, and then raise OutOfTimeError.
        """
        return _PlanRun(self, plan).cases()


class _PlanRun:
    def __init__(self, engine: Engine, plan: Plan) -> None:
        benchmark = plan.benchmark
        on_gpus = sum(benchmark.device_for(variant) != "cpu" for variant in benchmark.variants)
        if on_gpus > 1 and engine.has_exclusive_gpu:
            benchmark = replace(benchmark, resident=False)
        self._engine, self._plan = engine, replace(plan, benchmark=benchmark)
        self._bench = Bench(engine.launchers, engine.nvml, engine.spending, engine.devices)
        self._sizes = sharing.Sizes(benchmark)
        self._waiting = {i: self._sizes.all_but_sizes(case) for i, case in enumerate(plan.cases)}
        self._may_keep = bool(benchmark.warmups) and not benchmark.starts_each_case
        self._last: CaseRun | None = None
        self._open: list[CaseRun] = []  # The cases under way, smallest first.
        self._finished = 0
        self._resumed = 0.0  # How much an earlier run had measured, in cases.

    def cases(self) -> Generator[CaseSamples, None, None]:
        try:
            while self._waiting:
                self._open_cases()
                yield from self._run_open_cases()
        except OutOfTimeError:
            for case in self._open:
                is_timed = not case.step or case.step.stage == Stage.EXPLAINING
                if is_timed or case.schedule.tally.blocks >= FEWEST_BLOCKS:
                    yield case.measured()
            raise

    def _open_cases(self) -> None:
        """Rehearse the next case, and add it to the cases under way.

        If its workers are slow to start, do the same for the other cases that can reuse them.
        """
        if self._plan.needs_new_imports():
            self._engine.launchers.close()
        kept, first = self._bench.kept, next(iter(self._waiting))
        cases, rest = self._plan.cases, self._waiting[first]
        alike = {i: cases[i] for i, key in self._waiting.items() if key == rest and i != first}
        kept.is_allowed = self._may_keep and bool(alike)
        self._rehearse(first)
        kept.may_compile = False
        kept.is_allowed &= bool(kept.waiting or kept.compiling - kept.refusals.keys())
        others = self._sizes.rising_with(cases[first], alike) if kept.is_allowed else []
        kept.is_allowed = kept.is_unchecked = bool(others)
        for index in others:
            self._rehearse(index)
        self._open.sort(key=lambda case: self._sizes.of(case.schedule.case))
        self._end_step(Step(Stage.REHEARSAL, WATCHED))

    def _rehearse(self, index: int) -> None:
        del self._waiting[index]
        case = CaseRun(self._plan, self._plan.cases[index], self._bench)
        if self._last:
            for name, processes in case.schedule.processes.items():
                processes.follow(self._last.schedule.processes[name])
        self._last = case
        self._open.append(case)
        while case.step and case.step.stage == Stage.REHEARSAL:
            self._advance(case)
        self._resumed += _share_done(case, rehearsals=0)

    def _run_open_cases(self) -> Iterator[CaseSamples]:
        while True:
            for case in [case for case in self._open if not case.step]:
                self._open.remove(case)
                self._finished += 1
                yield case.measured()
            if not self._open:
                return
            step = min(case.step for case in self._open if case.step)
            due = [case for case in self._open if case.step == step]
            for case in due:
                while case.step == step:
                    self._advance(case)
            can_check = step.stage == Stage.TIMING and (due[1:] or not self._open[1:])
            if can_check and self._bench.kept.is_unchecked:
                self._check_kept_workers(due)
            self._end_step(step)

    def _check_kept_workers(self, cases: list[CaseRun]) -> None:
        """Check that workers reused between cases give the same results as new workers.

        If they do not, stop reusing workers, and restart the cases that had one. The cases' times
        are handed to the observer only after this check, since a later run may resume from them.
        """
        found = (sharing.disagreement(cases, name) for name in cases[0].schedule.processes)
        if why := next(filter(None, found), ""):
            self._engine.tell_once(f"Each case gets new workers, since {why}.")
            self._may_keep = self._bench.kept.is_allowed = False
            for case in self._open:
                if any(run.had_kept_worker for run in case.runs.values()):
                    case.start_over()
        self._bench.kept.is_unchecked = False
        for case in self._open:
            case.hand_over_tally()

    def _end_step(self, step: Step) -> None:
        """Free processes after all the cases under way have taken `step`.

        This ends the workers that the cases shared, and the launchers that no case will need or
        that do not fit in memory.
        """
        benchmark, launchers, case = self._plan.benchmark, self._engine.launchers, self._last
        assert case
        # The end of one pytest session may remove what the sessions of later blocks still need.
        has_tests = any(variant.is_test for variant in benchmark.variants)
        is_last_use = not self._waiting and not has_tests
        is_last_use &= step.stage in (Stage.REHEARSAL, Stage.TIMING) and step.block != 0
        with self._engine.spending.on(STARTING):
            self._bench.kept.end()
            launchers.close(only_unforkable=True)
            in_use = [case.workers.need(name, 0) for name in case.schedule.active]
            launchers.trim(in_use, [step.block] if is_last_use else [])
        for name in case.schedule.active if not benchmark.runs_once else ():
            self._note_repeated_imports(case, name)

    def _note_repeated_imports(self, case: CaseRun, name: str) -> None:
        processes, refusals = case.schedule.processes[name], self._bench.kept.refusals
        why = self._engine.launchers.obstacle(processes.launch)
        why = why if self._plan.benchmark.warmups else "there is no warm-up"
        seconds = processes.loaded.import_time if processes.loaded else 0
        if why and seconds >= _NOTABLE_IMPORT and self._plan.rehearses:
            subject = f"Each worker of variant {name!r} repeats its imports"
            self._engine.tell_once(f"{subject} ({seconds:.1f} s), since {why}.", subject)
        if name in refusals and (seconds >= _NOTABLE_IMPORT or not why):
            subject = f"Variant {name!r} cannot keep its worker for the next case"
            self._engine.tell_once(f"{subject}, since {refusals[name]}.", subject)

    def _advance(self, case: CaseRun) -> None:
        """Report the case's next step to the listener as progress, and then take that step."""
        benchmark, step = self._plan.benchmark, case.step
        assert step
        stage, detail = f"{step.stage.name.lower()} pass", ""
        if step.stage == Stage.REHEARSAL:
            stage = "first trials" if self._bench.placement.devices else "importing"
        elif step.stage == Stage.TIMING:
            stage = "timing" if step.block < benchmark.blocks else _MORE_TIMING
            detail = f"block {step.block + 1} of {case.sure_blocks}"
        where = case_text(case.schedule.case)
        # A log gets a line whenever the case or the stage changes, so keep both constant.
        if (benchmark.suite or self._plan.cases[1:]) and stage != _MORE_TIMING:
            where, stage, detail = "", "measuring", joined(where, detail or stage)
        done = (self._finished + sum(map(_share_done, self._open))) / len(self._plan.cases)
        resumed = self._resumed / len(self._plan.cases)
        self._engine.listener.progress(
            Progress(benchmark.name, where, stage, detail, done, resumed)
        )
        case.advance()


def _share_done(case: CaseRun, rehearsals: int = 1) -> float:
    """Return the share of the case's work that is done. A rehearsal counts as one block."""
    tally, passes = case.schedule.tally, set(case.schedule.benchmark.passes) - {"start"}
    if not case.step or case.step.stage == Stage.REHEARSAL:
        return float(not case.step)
    done = rehearsals + _BLOCKS_PER_PASS * len(passes & set(tally.passes_done)) + tally.blocks
    return done / (1 + _BLOCKS_PER_PASS * len(passes) + case.sure_blocks)
