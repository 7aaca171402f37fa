"""Find the caveat for cases that are shown together but ran with different set-ups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...model.caveats import Caveat
from ...model.record import Case, Record
from ...model.text import case_text, listing, some
from ..result import Result
from ..versions import versions_of

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "usable cores")
_SHELL_SETTINGS = ("CUDA_LAUNCH_BLOCKING",)  # Other settings may follow from the case itself.
_MOST_NAMED = 6


def unlike_cases(parts: Sequence[Result]) -> list[Caveat]:
    """Return a caveat if one machine's cases had different set-ups, as separate refreshes can."""
    seen: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for part in parts if len(parts) > 1 else ():
        if part.record and part.data and part.data.cases:
            case = part.data.cases[0]
            for variant, name, value in _set_up(part.record, case):
                seen[variant, name][value].append(case_text(case.values, " "))
    gaps = dict.fromkeys(
        f"{name} is {listing([f'{value} at {some(cases)}' for value, cases in values.items()])}"
        for (_, name), values in seen.items()
        if len(values) > 1
    )
    if not gaps:
        return []
    listed = "; ".join(list(gaps)[:_MOST_NAMED]) + ("; and more" if len(gaps) > _MOST_NAMED else "")
    remedy = "Refresh every case in one run, with --force."
    return [Caveat("other-setup", f"The cases did not all run alike: {listed}.", remedy)]


def _set_up(record: Record, case: Case) -> Iterator[tuple[str, str, str]]:
    """Yield (variant, name, value) for each fact of the set-up. A machine's fact has no variant."""
    host = record.hardware
    yield "", "the CPU", host.cpu
    yield "", "the number of cores", str(host.cores)
    yield "", "the system", host.system
    yield "", "the device", record.gpus_used[0].name if record.gpus_used else record.device
    if record.gpus_used:
        yield "", "the driver", host.driver or "unknown"
        yield "", "the GPU's power limit", f"{record.gpus_used[0].power_limit} W"
    for name, digest in record.inputs.machine.items():
        yield "", name, f"version {digest[:6]}"
    swept = case.values.keys() & {"threads", "ranks"}
    for variant, run in case.runs.items():
        for name, version in versions_of(record, variant).items():
            yield variant, name, version
        if variant in record.stacks and (commit := record.stacks[variant].revision):
            yield variant, f"the commit of {variant}", commit[:8]
        for name in _SHELL_SETTINGS + (() if swept else _THREAD_SETTINGS):
            if name in run.settings:
                yield variant, name, run.settings[name]
