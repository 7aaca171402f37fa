"""Say where a result came from, by what method, and how to reproduce it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..declaration.keys import Benchmark
from ..model.origin import Origin
from ..model.record import Gpu, Hardware, Record, Stack
from ..model.text import counted, joined, listing, some
from ..results.result import Result
from ..results.rows import Row, by_metric, grouped, machine_of, varies
from ..results.versions import named_versions
from .document import Fields, Styled, Text, code, plain, separated
from .numbers import gibibytes
from .places import titles_of

_MOST_PACKAGES = 4
_OF_MACHINE = ("Machine", "Software")
_WARM_GPU = (
    "Times are per call, from a batch of calls between two waits for the GPU, with a warm L2 cache"
)
_COLD_GPU = (
    "Times are per call, from the GPU's own events, with the L2 cache overwritten before each call"
)
_CPU = "Times are per call, from a batch of calls"
_PAIRINGS = {"rounds": "round by round", "blocks": "block by block", "none": "by geometric means"}


def in_one_line(rows: Sequence[Row]) -> str:
    """Say in one line when the rows were measured, on what hardware, and with which versions."""
    recorded = [row for row in rows if row.result.data]
    texts: list[str] = []
    for part in grouped(recorded, lambda row: (row.machine, bool(row.result.origin))).values():
        label = f"{part[0].machine}: " if varies(recorded, machine_of) else ""
        texts += _imported_lines(part) if part[0].result.origin else [label + _measured_line(part)]
    return " ".join(texts)


def _measured_line(rows: Sequence[Row]) -> str:
    timed = [row for row in rows if row.case] or rows
    records = {id(record): record for row in timed if (record := row.result.record)}.values()
    days = sorted({f"{record.created:%Y-%m-%d}" for record in records})
    when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
    hosts = listing(list(dict.fromkeys(map(short_hardware, records))))
    limits = {row.values.get("threads", row.benchmark.threads) or 0 for row in timed}
    threads = counted(min(limits), "thread") if len(limits) == 1 and min(limits) else ""
    versions = _versions(timed)
    names = [name for name in versions if name != "Python"] or versions
    packages = some((f"{n} {version}" for n in names for version in versions[n]), _MOST_PACKAGES)
    return f"{joined(f'Measured {when} on {hosts}', threads, packages and f'with {packages}')}."


def _imported_lines(rows: Sequence[Row]) -> Iterator[str]:
    for row in {row.benchmark.name: row for row in rows}.values():
        if origin := row.result.origin:
            when = f"on {origin.date}" if origin.date else "on an unstated date"
            where = imported_hardware(row.machine, origin) or "unstated hardware"
            yield f"Imported from {some(origin.files)}, measured {when} on {where}."


def provenance(rows: Sequence[Row]) -> Iterator[Fields]:
    """Yield lists of facts about each machine's measurement, like its hardware and its date.

    A fact that holds for only some of the benchmarks is preceded by their titles.
    """
    recorded = [row for row in rows if row.result.data]
    titles = titles_of(row.benchmark for row in recorded)
    for group in grouped(recorded, machine_of).values():
        benchmarks = grouped(group, lambda row: row.benchmark.name)
        facts = [
            (field, tuple(text), titles[name])
            for name, part in benchmarks.items()
            for field, text in _facts(part, group, labelled=varies(recorded, machine_of)).items()
            if plain(text)
        ]
        items: list[tuple[str, Text]] = []
        for field, of_field in grouped(facts, lambda fact: fact[0]).items():
            for text, alike in grouped(of_field, lambda fact: fact[1]).items():
                holders = f"{some((title for *_, title in alike), 6)}: "
                items.append((field, [holders * (len(alike) < len(benchmarks)), *text]))
        yield Fields([item for item in items if item[0] in _OF_MACHINE], of_machine=True)
        yield Fields([item for item in items if item[0] not in _OF_MACHINE])


def _facts(rows: Sequence[Row], on_machine: Sequence[Row], labelled: bool) -> dict[str, Text]:
    """Return the facts of how one benchmark was measured, by heading, like "Machine" or "Samples".

    `on_machine` has the rows of all benchmarks on that machine, so that one command reproduces them
    all. With `labelled`, the machine's label precedes its hardware.
    """
    # Cases share their hardware and software, but a case with more ranks uses more GPUs.
    fullest = max(
        rows, key=lambda r: (bool(r.case), len(r.result.record.gpus_used) if r.result.record else 0)
    )
    result, benchmark = fullest.result, fullest.benchmark
    if origin := result.origin:
        commits = f" at commit {listing(origin.commits)}" if origin.commits else ""
        return {
            "Machine": [imported_hardware(result.machine, origin) or "not stated"],
            "Software": [listing(origin.software)],
            "Samples": [_samples(rows)],
            "Measured": [f"{origin.date or 'date not stated'}{commits}"],
            "Imported": [f"from {listing(origin.files)} ({listing(origin.tools)})"],
            "Source": [benchmark.source],
        }
    record = result.record
    assert record
    measured = [row.benchmark for row in on_machine if row.result.record]
    names = " ".join(dict.fromkeys((b.suite or b).name for b in measured))
    command = f"{refresh_command(benchmark, result, names)} --force"
    sources = [row.result.record for row in rows if row.case and row.result.record]
    return {
        "Machine": [f"{result.machine}: " * labelled, _hardware(record)],
        "Software": [_software(rows)],
        "Threads": [_threads(rows)],
        "Variables": _variables(rows, record),
        "Settings": [_settings(rows, record)],
        "Samples": [_samples(rows)],
        "Measured": [*when_measured(sources or [record]), _conditions(rows)],
        "Reproduce": [] if benchmark.pickled else [code(command)],
    }


def host_details(host: Hardware) -> str:
    return joined(counted(host.cores, "core"), gibibytes(host.memory), host.system)


def _hardware(record: Record) -> str:
    host = record.hardware
    cpu = f"{host.cpu} ({host_details(host)})"
    if record.device == "cpu":
        return f"CPU only: {cpu}"
    driver = f", driver {host.driver}" if host.driver else ""
    return f"{_gpus(record.gpus_used) or f'GPU ({record.device})'}{driver}, with {cpu}"


def short_hardware(record: Record) -> str:
    if record.device == "cpu":
        return f"{record.hardware.cpu} (CPU, {counted(record.hardware.cores, 'core')})"
    return _gpus([Gpu(gpu.name) for gpu in record.gpus_used]) or f"{record.hardware.cpu} (GPU)"


def imported_hardware(machine: str | None, origin: Origin) -> str:
    return joined(machine if machine and machine != "imported" else "", *origin.hardware)


def refresh_command(benchmark: Benchmark, result: Result, names: str = "") -> str:
    label = f" --machine {result.machine}" if benchmark.machines else ""
    return f"benchparity cache refresh {names or benchmark.name}{label}"


def _gpus(listed: Sequence[Gpu]) -> str:
    def describe(gpu: Gpu, count: int) -> str:
        details = joined(gibibytes(gpu.memory), gpu.link or "")
        name = f"{count} × {gpu.name}" if count > 1 else gpu.name
        return f"{name} ({details})" if details else name

    return listing([describe(gpu, count) for gpu, count in Counter(listed).items()])


def when_measured(records: Sequence[Record]) -> Text:
    """Say on what day and at which commit the records were measured, as a range if they differ."""

    def moment(record: Record) -> list[str | Styled]:
        text: list[str | Styled] = [f"{record.created:%Y-%m-%d}"]
        return [*text, " at commit ", code(record.commit[:8])] if record.commit else text

    first, last = (moment(pick(records, key=lambda r: r.created)) for pick in (min, max))
    dirty = " with uncommitted changes" if any(record.dirty for record in records) else ""
    return [*first, dirty] if first == last else [*first, " to ", *last, dirty]


def _versions(rows: Sequence[Row]) -> dict[str, dict[str, list[str]]]:
    """Return the software versions of the rows, as {package: {version: variant labels}}."""
    found: dict[str, dict[str, list[str]]] = {}
    for row in {row.benchmark.name: row for row in rows if row.case}.values():
        assert row.result.record
        for name, users in named_versions(row.benchmark, row.result.record).items():
            found[name] = found.get(name, {}) | users
    return found


def _software(rows: Sequence[Row]) -> str:
    def describe(name: str, users: dict[str, list[str]]) -> str:
        if len(users) < 2:
            return f"{name} {next(iter(users), '(not used)')}"
        return f"{name} " + " and ".join(f"{v} ({', '.join(who)})" for v, who in users.items())

    versions = _versions(rows)
    return joined(*map(describe, versions, versions.values())) if versions.get("Python") else ""


def _threads(rows: Sequence[Row]) -> str:
    declared = (row.values.get("threads", row.benchmark.threads) for row in rows)
    seen = (row.run.settings.get("threads") for row in rows if row.run)
    counts = list(filter(None, declared)) or list(filter(None, seen))
    return listing(list(dict.fromkeys(map(str, counts)))) or "not limited"


def _variables(rows: Sequence[Row], record: Record) -> Text:
    """Describe each variant's own environment variables, device, commit and interpreter.

    Also name the environment variables that the record depends on and that were set.
    """
    holders: dict[tuple[Styled | str, ...], list[str]] = {}
    for row in {row.variant.name: row for row in rows}.values():
        stack = record.stacks.get(row.variant.name, Stack())
        blocking = row.run.settings.get("CUDA_LAUNCH_BLOCKING", "unset") if row.run else "unset"
        given = stack.env | ({} if blocking == "unset" else {"CUDA_LAUNCH_BLOCKING": blocking})
        given |= {"device": row.run.device} if row.run and row.run.device else {}
        facts: list[str | Styled] = [code(f"{name}={value}") for name, value in given.items()]
        facts += [f"commit {stack.revision[:8]}"] if stack.revision else []
        facts += ["an interpreter of its own"] if row.variant.python else []
        holders.setdefault(tuple(facts), []).append(row.variant.label)
    sentences = [
        [f"{listing(who)} {'have' if who[1:] else 'has'} ", *separated(", ", zip(facts)), "."]
        for facts, who in holders.items()
        if facts
    ]
    if names := [[code(name)] for name, digest in record.inputs.variables.items() if digest]:
        sentences.append([*separated(", ", names), f" {'were' if names[1:] else 'was'} set."])
    return separated(" ", sentences)


def _settings(rows: Sequence[Row], record: Record) -> str:
    """List the parameters and `trial.note` values that all the rows share, as key=value."""
    noted = [row.run.notes for row in rows if row.run and row.run.status == "measured"]
    shared = {k: v for k, v in (noted or [{}])[0].items() if all(n.get(k) == v for n in noted)}
    varied = {key for variant in rows[0].benchmark.variants for key in variant.params}
    varied |= rows[0].benchmark.sweep.keys()
    params = {key: value for key, value in record.params.items() if key not in varied}
    return ", ".join(f"{key}={value}" for key, value in (params | shared).items())


def _samples(rows: Sequence[Row]) -> str:
    """Say how many samples each metric has in one case."""
    alike: dict[str, list[str]] = {}
    for group in by_metric(row for row in rows if row.observations):
        count = _span([len(row.observations) for row in group])
        count += " per variant" * (not group[0].benchmark.has_one_variant)
        if group[0].result.record:
            blocks = [len({sample.block for sample in row.observations}) for row in group]
            count += f" in {_span(blocks)} block{'s' * (max(blocks) > 1)}"
        alike.setdefault(count, []).append(group[0].metric.title)
    return "; ".join(f"{count} for {listing(titles)}" for count, titles in alike.items())


def _span(numbers: list[int]) -> str:
    return str(numbers[0]) if len(set(numbers)) == 1 else f"{min(numbers)} to {max(numbers)}"


def _conditions(rows: Sequence[Row]) -> str:
    seen = [row.case.conditions for row in rows if row.case and row.observations]
    turns = ", and the variants took turns" * (not rows[0].benchmark.has_one_variant)
    alone = " with one process alive at a time" * (not all(c.resident for c in seen))
    seed = " The hash seed was fixed." * any(c.fixed_hash_seed for c in seen)
    return f". Each block had new processes{turns}{turns and alone}.{seed}" if seen else ""


def method(rows: Sequence[Row]) -> str:
    """Say how the figures were measured and computed."""
    rows = [row.as_declared for row in rows]
    return " ".join(filter(None, [_figures(rows), *_statistics(rows), _timing(rows)]))


def _figures(rows: Sequence[Row]) -> str:
    means = list(dict.fromkeys(row.metric.title for row in rows if row.metric.by_mean))
    kind = "median" if not means else "mean"
    if means and not all(row.metric.by_mean for row in rows):
        kind = f"median (for {listing(means)}, a mean)"
    if not (compared := [row for row in rows if row.comparison]):
        return f"Each figure is a {kind}."
    baselines = list(dict.fromkeys(row.benchmark.baseline.label for row in compared))
    how = " or ".join(sorted(set(map(_pairing_of, compared))))
    return (
        f"{'Each baseline' if baselines[1:] else baselines[0]} is given as a {kind}. "
        f"Each other variant is that value with its change applied. Changes are estimated {how}."
    )


def _statistics(rows: Sequence[Row]) -> Iterator[str]:
    if any(row.metric.observed for row in rows):
        yield "Percentiles, means and maxima are taken over each block's observations."
    if any(row.metric.measured_in == "first_call" and row.measured for row in rows):
        yield "First calls are one from each block after the first, with any cache on disk warm."
    if any(row.metric.is_error or row.errors for row in rows):
        yield "An output error is the largest that was seen."
    if any(row.out_of_memory for row in rows):
        yield "OOM means out of memory."


def _timing(rows: Sequence[Row]) -> str:
    """Say how batches of repeated calls were timed, or return "" if there were no such batches."""
    timed = [row for row in rows if row.observations and row.metric.measured_in == "timing"]
    users: dict[str, dict[str, None]] = {}
    by_machine = not any(varies(group, _method_of) for group in grouped(timed, machine_of).values())
    for row in timed:
        name = f"on {row.machine}" if by_machine else row.variant.label
        users.setdefault(_method_of(row), {})[name] = None
    return " ".join(
        f"{method} ({listing(list(labels))})." if len(users) > 1 else f"{method}."
        for method, labels in users.items()
        if method
    )


def _method_of(row: Row) -> str:
    run, record = row.run, row.result.record
    if not run or not record or not run.calls:
        return ""
    if record.device_of(run) == "cpu":
        return _CPU
    return _COLD_GPU if run.cold_cache else _WARM_GPU


def _pairing_of(row: Row) -> str:
    if not (origin := row.result.origin):
        is_by_block = row.metric.observed or row.metric.by_mean
        return _PAIRINGS["blocks" if is_by_block else "rounds"]
    if row.variant.name in origin.summaries or row.benchmark.baseline.name in origin.summaries:
        return "by the medians that the tool stored"
    return _PAIRINGS[row.pairing]
