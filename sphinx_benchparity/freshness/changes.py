"""Find the reasons why a record is out of date. An empty list of reasons means that it is not.

`in_checkout` and `in_age` give the same reasons on every host, and those make a record stale. A
reason from `in_local_inputs` makes it stale only on the machine that measured it. The other
functions' reasons leave the record fresh, but make a refresh measure it again.
"""

from collections import defaultdict
from datetime import datetime, timezone
from pathlib import Path

from ..declaration.keys import Benchmark, Variant, widened
from ..model.record import EDITED, METHOD, OLDEST_METHOD, Case, Hardware, Record, Stack
from ..model.text import some
from ..worker.paths import in_cache, is_own_build
from . import digests, git, outside
from .checkout import Checkout, counted_files, is_ignored, project_root
from .packages import describe_interpreter, is_importable, version_of


def in_checkout(benchmark: Benchmark, record: Record, checkout: Checkout) -> list[str]:
    inputs, day = record.inputs, f"{record.created:%Y-%m-%d}"
    changes = []
    if not OLDEST_METHOD <= inputs.method <= METHOD:
        changes.append(f"our method changed since {day}")
    if keys := _changed_keys(benchmark, record):
        changes.append(f"the declaration's {some(keys)} changed since {day}")
    elif not benchmark.stops_early and any(c.conditions.stopped_early for c in record.cases):
        # `blocks` was declared with its default value, which leaves the digest as it was.
        changes.append(f"the declaration's blocks changed since {day}")
    files = defaultdict(list)
    for name, digest in counted_files(inputs, benchmark).items():
        if digest.meaning == EDITED:
            files["changed while being measured"].append(name)
        elif change := checkout.change_of(name, digest, inputs.parts.get(name, "")):
            files[f"{change} since {day}"].append(name)
    added = [name for name in checkout.watched(benchmark) if name not in inputs.watched]
    files[f"appeared since {day}"] += added
    for path, change in checkout.came_or_went(inputs):
        if not is_ignored(name := checkout.name_of(path), benchmark):
            files[f"{change} since {day}"].append(name)
    changes += [f"{some(dict.fromkeys(names))} {how}" for how, names in files.items() if names]
    return changes + in_age(benchmark, record.created, f"the record of {day}")


def _changed_keys(benchmark: Benchmark, record: Record) -> list[str]:
    """Return the keys of the declaration that have changed since the record was measured.

    Removing a variant does not count as a change, since the record still covers the rest.
    """
    declared = digests.of_declaration(benchmark)
    keys = {key for key, _ in declared.items() ^ record.inputs.declaration.items()}
    if fits_baseline(benchmark, record):
        keys.discard("baseline")
    return sorted(key for key in keys if key in declared or not key.startswith("variants."))


def fits_baseline(benchmark: Benchmark, record: Record) -> bool:
    """Return whether the record can be used with the baseline that is declared now.

    Outputs were compared only with the record's own baseline. If the baseline has changed, the
    record fits only if those checks also settle how each output compares with the new baseline's.
    """

    def fits(case: Case) -> bool:
        rivals = [v for v in benchmark.variants if v.name in case.runs.keys() - {record.baseline}]
        ran = [variant for variant in rivals if case.runs[variant.name].status == "measured"]
        states = {case.runs[variant.name].outputs for variant in ran}
        return (
            benchmark.baseline in (ran or rivals)
            and states in (set(), {"match"}, {"ignored"}, {"unchecked"})
            and (not ran or case.runs[record.baseline].status == "measured")
            and sum(needed_tolerance(benchmark, case, variant) for variant in ran) < 2
        )

    if record.baseline == benchmark.baseline.name:
        return True
    return not any(v.tolerance for v in benchmark.variants) and all(map(fits, record.cases))


def needed_tolerance(benchmark: Benchmark, case: Case, variant: Variant) -> bool:
    """Return whether the variant's outputs may have passed their check only thanks to a tolerance.

    If the record lacks the size of the difference, assume so when a wider tolerance is declared.
    """
    run = case.runs[variant.name]
    if run.largest_difference is None:  # It is unknown.
        tolerance = benchmark.tolerance_for(variant, case.values)
        return run.outputs == "match" and bool(widened(tolerance))
    return run.largest_difference > 0 and run.outputs != "mismatch"


def in_age(benchmark: Benchmark, made: datetime, subject: str) -> list[str]:
    age = (datetime.now(timezone.utc) - made).total_seconds()
    too_old = benchmark.max_age and age > benchmark.max_age
    return [f"{subject} is older than max_age"] if too_old else []


def may_be_dated(benchmark: Benchmark, machine: str, record: Record) -> bool:
    """Return whether the key `dated` lets pages show this machine's record even if it is stale.

    That never applies to a record that is older than `max_age`.
    """
    return machine in benchmark.dated and not in_age(benchmark, record.created, "")


def in_local_inputs(benchmark: Benchmark, record: Record, checkout: Checkout) -> list[str]:
    """Return the changes to inputs that only the measuring machine can check.

    Those inputs are data that is not in every clone, built files, and environment variables.
    """
    files = some(_changed_machine_files(benchmark, record, checkout, only_inputs=True))
    changed = [f"{files} changed since {record.created:%Y-%m-%d}"] if files else []
    return changed + _in_variables(benchmark, record)


def _in_variables(benchmark: Benchmark, record: Record) -> list[str]:
    changes = []
    for name, old in record.inputs.variables.items():
        if (now := digests.of_variable(name)) != old and not is_ignored(f"${name}", benchmark):
            how = "has changed" if old and now else "is now set" if now else "is no longer set"
            changes.append(f"the variable {name} {how}")
    return changes


def on_machine(
    benchmark: Benchmark, record: Record, found: Hardware, checkout: Checkout
) -> list[str]:
    recorded, folder = record.hardware, checkout.folder
    changes = [
        f"{what} changed from {old} to {new}"
        for what, old, new in (
            ("the CPU", recorded.cpu, found.cpu),
            ("the number of cores", recorded.cores, found.cores),
            ("the system", recorded.system, found.system),
            ("the driver", recorded.driver, found.driver),
        )
        if old != new
    ]
    if record.by_earlier_method:
        changes.append("an earlier method measured it")
    runs = (run for case in record.cases for run in case.runs.values())
    if benchmark.starts_each_case and any(run.had_kept_worker for run in runs):
        changes.append("a budget needs a new worker for each case")
    if recorded.gpus != found.gpus:
        changes.append("the GPUs or their settings changed")
    if abs(found.memory - recorded.memory) > 0.1 * recorded.memory:  # It varies between boots.
        changes.append("the amount of memory changed")
    if files := some(_changed_machine_files(benchmark, record, checkout, only_inputs=False)):
        changes.append(f"{files} changed")
    changes += _in_variables(benchmark, record)
    software = in_revisions(benchmark, record, folder)
    for variant in benchmark.variants:
        software += in_software(variant, record.stacks.get(variant.name, Stack()), folder)
    return [*changes, some(dict.fromkeys(software))] if software else changes


def in_revisions(benchmark: Benchmark, record: Record, folder: Path) -> list[str]:
    """Return a reason for each variant whose git revision now points at another commit.

    This needs only git, so it also works away from the measuring machine, as on a login node.
    """
    return [
        f"the revision {variant.revision} is no longer {stack.revision[:8]}"
        for variant in benchmark.variants
        if variant.revision and (stack := record.stacks.get(variant.name))
        if git.commit(folder, variant.revision) != stack.revision
    ]


def _changed_machine_files(
    benchmark: Benchmark, record: Record, checkout: Checkout, only_inputs: bool
) -> list[str]:
    """Return the names of the record's inputs that only this machine has, and that have changed.

    With `only_inputs`, Python modules, files in caches and missing files are left out.
    """
    names = [name for name in record.inputs.machine if not (only_inputs and name.endswith(".py"))]
    if not names:
        return []
    folder, root, changed = checkout.folder, project_root(checkout.folder), []
    interpreters = (describe_interpreter(variant, folder) for variant in benchmark.variants)
    import_paths = list(dict.fromkeys(tuple(found[1]) for found in interpreters if found))
    for name in (n for n in names if not is_ignored(outside.shown(n), benchmark)):
        places = outside.places(name, folder, import_paths)
        now = {path: checkout.of_machine_file(path) for path in places}
        if record.inputs.machine[name] in now.values():
            continue
        is_input = any(
            digests.is_present(digest) and (is_own_build(path, root) or not in_cache(path, root))
            for path, digest in now.items()
        )
        if is_input or not (only_inputs or name.startswith(outside.HIDDEN)):
            changed.append(outside.shown(name))
    return changed


def in_software(variant: Variant, stack: Stack, folder: Path) -> list[str]:
    if not stack.python:
        return []
    if not (found := describe_interpreter(variant, folder)):
        return [f"the interpreter of {variant.name!r} is gone"]
    python, path = found
    versions = [("Python", stack.python, python)]
    versions += [(name, old, version_of(name, path)) for name, old in stack.packages.items()]
    found_now = [name for name in stack.not_found.split() if is_importable(name, path)]
    return [f"{name} is now installed" for name in found_now] + [
        f"{name} changed from {old} to {new}" if new else f"{name} is no longer installed"
        for name, old, new in versions
        if old != new
    ]
