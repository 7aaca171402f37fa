"""Where a result came from, and how to get it again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..declaration.keys import Benchmark
from ..model.origin import Origin
from ..model.record import Gpu, Record, Stack
from ..model.text import counted, joined, listing, some
from ..results.rows import Row, grouped, machine_of, varies
from ..results.versions import named_versions
from .document import Block, Fields, Styled, Text, code, plain, separated
from .gate import refresh_command

_MOST_PACKAGES = 4
_SHOWN_SETTINGS = ("threads", "CUDA_LAUNCH_BLOCKING")


def in_one_line(rows: Sequence[Row]) -> str:
    """What a reader needs first: when, on what, and with which versions."""
    recorded = [row for row in rows if row.result.data]
    told = []
    for own in grouped(recorded, lambda row: (row.machine, bool(row.result.origin))).values():
        label = f"{own[0].machine}: " if varies(recorded, machine_of) else ""
        told += _imported_lines(own) if own[0].result.origin else [label + _measured_line(own)]
    return " ".join(told)


def _measured_line(rows: Sequence[Row]) -> str:
    timed = [row for row in rows if row.case] or rows
    records = {id(record): (row, record) for row in timed if (record := row.result.record)}.values()
    days = sorted({f"{record.created:%Y-%m-%d}" for _, record in records})
    when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
    hosts = listing(list(dict.fromkeys(short_hardware(record) for _, record in records)))
    versions = dict.fromkeys(
        f"{name} {version}"
        for row, record in {row.benchmark.name: (row, record) for row, record in records}.values()
        for name, found in named_versions(row.benchmark, record).items()
        for version in found
    )
    packages = [each for each in versions if not each.startswith("Python ")] or list(versions)
    software = f", with {some(packages, _MOST_PACKAGES)}" if packages else ""
    return f"Measured {when} on {hosts}{software}."


def _imported_lines(rows: Sequence[Row]) -> list[str]:
    told = []
    for row in {row.benchmark.name: row for row in rows}.values():
        if origin := row.result.origin:
            host = imported_hardware(row.machine, origin)
            when = f"on {origin.date}" if origin.date else "on an unstated date"
            where = "unstated hardware" if host == "not stated" else host
            told.append(f"Imported from {some(origin.files)}, measured {when} on {where}.")
    return told


def provenance(rows: Sequence[Row]) -> Iterator[Block]:
    for own in grouped(rows, machine_of).values():
        if fields := _fields(own, labelled=varies(rows, machine_of)):
            yield Fields(list(fields.items()))


def shared_provenance(rows: Sequence[Row]) -> Iterator[Block]:
    """For several benchmarks: each fact once, with their names where they differ in it."""
    rows = [row for row in rows if row.machine]
    for own in grouped(rows, machine_of).values():
        benchmarks = grouped(own, lambda row: row.benchmark.name)
        each = {name: _fields(part, varies(rows, machine_of)) for name, part in benchmarks.items()}
        merged: list[tuple[str, Text]] = []
        for field in ("Machine", "Software", "Measured", "Imported", "Source"):
            texts = {name: each[name][field] for name in each if field in each[name]}
            ours = [row for row in own if row.result.record]
            if field == "Measured" and len(ours) == len(own) and (record := ours[0].result.record):
                merged.append((field, _measured(ours, record)))
            elif field == "Software" and (versions := _all_versions(map(plain, texts.values()))):
                merged.append((field, [versions]))
            elif texts:
                merged.append((field, _with_holders(texts, len(each))))
        if firsts := [part[0] for name, part in benchmarks.items() if "Reproduce" in each[name]]:
            owners = (row.benchmark for row in firsts)
            names = dict.fromkeys(each.suite.name if each.suite else each.name for each in owners)
            command = refresh_command(firsts[0].benchmark, firsts[0].result, " ".join(names))
            merged.append(("Reproduce", [code(f"{command} --force")]))
        if merged:
            yield Fields(merged)


def _all_versions(lists: Iterable[str]) -> str:
    """One list for several benchmarks. Empty if a package has two versions among them."""
    items = list(dict.fromkeys(item for each in lists for item in each.split(", ")))
    is_clear = len({item.split()[0] for item in items}) == len(items) and "(" not in "".join(items)
    return ", ".join(items) if is_clear else ""


def _with_holders(texts: dict[str, Text], benchmarks: int) -> Text:
    """Each different text, with the benchmarks that it holds for unless those are all."""
    told: list[str | Styled] = []
    for held, names in grouped(texts, lambda name: tuple(texts[name])).items():
        told += ["; ", *held, f" ({some(names, 6)})" if len(names) < benchmarks else ""]
    return told[1:]


def _fields(rows: list[Row], labelled: bool) -> dict[str, Text]:
    # Cases share their hardware and software, but one with more ranks uses more of its GPUs.
    fullest = max(
        rows, key=lambda r: (bool(r.case), len(r.result.record.gpus_used) if r.result.record else 0)
    )
    result, benchmark = fullest.result, fullest.benchmark
    fields: list[tuple[str, Text]] = []
    if result.origin:
        fields = _imported_fields(rows, result.origin)
    elif record := result.record:
        fields = [
            ("Machine", [f"{result.machine}: " if labelled else "", hardware(record)]),
            ("Software", [_software(benchmark, record)]),
            ("Stacks", _stacks(benchmark, record)),
            ("Settings", [_settings(rows, record)]),
            ("Variables", _variables(record)),
            *_one_sided(rows, record),
            ("Measured", _measured(rows, record)),
        ]
        if not benchmark.pickled:
            fields.append(("Reproduce", [code(refresh_command(benchmark, result) + " --force")]))
    return {name: text for name, text in fields if any(text)}


def hardware(record: Record) -> str:
    host = record.hardware
    size = f"{counted(host.cores, 'core')}, {host.memory / 2**30:.0f} GiB"
    cpu = f"{host.cpu} ({size}, {host.system})"
    if record.device == "cpu":
        return f"CPU only: {cpu}"
    driver = f", driver {host.driver}" if host.driver else ""
    return f"{gpus(record.gpus_used) or f'GPU ({record.device})'}{driver}, with {cpu}"


def short_hardware(record: Record) -> str:
    if record.device == "cpu":
        return f"{record.hardware.cpu} (CPU, {counted(record.hardware.cores, 'core')})"
    return gpus([Gpu(gpu.name) for gpu in record.gpus_used]) or f"{record.hardware.cpu} (GPU)"


def gpus(listed: Sequence[Gpu]) -> str:
    def describe(gpu: Gpu, count: int) -> str:
        memory = f"{gpu.memory / 2**30:.0f} GiB" if gpu.memory else ""
        details = joined(memory, gpu.link or "")
        name = f"{count} × {gpu.name}" if count > 1 else gpu.name
        return f"{name} ({details})" if details else name

    return listing([describe(gpu, count) for gpu, count in Counter(listed).items()])


def _software(benchmark: Benchmark, record: Record) -> str:
    def describe(name: str, users: dict[str, list[str]]) -> str:
        if len(users) < 2:
            return f"{name} {next(iter(users), '(not used)')}"
        return f"{name} " + " and ".join(f"{v} ({', '.join(who)})" for v, who in users.items())

    named = named_versions(benchmark, record)
    if not named["Python"]:
        return ""
    return ", ".join(describe(name, users) for name, users in named.items())


def _stacks(benchmark: Benchmark, record: Record) -> Text:
    """What each variant declared about where it runs."""
    holders: dict[tuple[str | Styled, ...], list[str]] = {}
    for variant in benchmark.variants:
        stack = record.stacks.get(variant.name, Stack())
        facts: list[str | Styled] = [code(f"{name}={value}") for name, value in stack.env.items()]
        facts += [f"commit {stack.revision[:8]}"] if stack.revision else []
        run = record.cases[0].runs.get(variant.name)
        facts += [code(f"device={run.device}")] if run and run.device else []
        facts += ["an interpreter of its own"] if variant.python else []
        if facts:
            holders.setdefault(tuple(facts), []).append(variant.label)
    text: list[str | Styled] = []
    for held, who in holders.items():
        text.append(f"{' ' if text else ''}{listing(who)} {'have' if who[1:] else 'has'} ")
        text += [*separated(", ", ([fact] for fact in held)), "."]
    return text


def _variables(record: Record) -> Text:
    """Name the environment variables that the code read, and that were set."""
    names = [[code(name)] for name, digest in record.inputs.variables.items() if digest]
    return [*separated(", ", names), f" {'were' if names[1:] else 'was'} set"] if names else []


def _settings(rows: list[Row], record: Record) -> str:
    """The parameters, and what every variant noted alike in every case shown."""
    runs = [row.run for row in rows if row.run and row.run.status == "measured"]
    noted = [
        run.notes | {k: v for k, v in run.settings.items() if k in _SHOWN_SETTINGS and v != "unset"}
        for run in runs
    ]
    shared = {k: v for k, v in (noted or [{}])[0].items() if all(n.get(k) == v for n in noted)}
    varied = {key for variant in rows[0].benchmark.variants for key in variant.params}
    varied |= rows[0].benchmark.sweep.keys()
    params = {key: value for key, value in record.params.items() if key not in varied}
    return ", ".join(f"{key}={value}" for key, value in (params | shared).items())


def when_measured(records: Sequence[Record]) -> Text:
    """Cases that were measured at different times give the first and the last."""

    def moment(record: Record) -> list[str | Styled]:
        text: list[str | Styled] = [f"{record.created:%Y-%m-%d}"]
        return [*text, " at commit ", code(record.commit[:8])] if record.commit else text

    first, last = (moment(pick(records, key=lambda each: each.created)) for pick in (min, max))
    dirty = " with uncommitted changes" if any(record.dirty for record in records) else ""
    return [*first, dirty] if first == last else [*first, " to ", *last, dirty]


def _measured(rows: list[Row], record: Record) -> Text:
    sources = [row.result.record for row in rows if row.case and row.result.record]
    text = list(when_measured(sources or [record]))
    samples = [
        [sample for sample in row.case.timing if sample.variant == row.variant.name]
        for row in rows
        if row.case and row.observations
    ]
    if samples := [own for own in samples if own]:
        blocks = _span([len({sample.block for sample in own}) for own in samples])
        is_resident = all(row.case.conditions.resident for row in rows if row.case)
        order = "interleaved" if is_resident else "alternating"
        each = "" if all(r.benchmark.has_one_variant for r in rows) else f" per variant, {order}"
        text.append(
            f"; {_span([len(own) for own in samples])} timed trials{each}, "
            f"in {blocks} block{'' if blocks == '1' else 's'} of fresh processes"
        )
        if any(row.case.conditions.fixed_hash_seed for row in rows if row.case):
            text.append(", with a fixed hash seed")
    return text


def _span(numbers: list[int]) -> str:
    return str(numbers[0]) if len(set(numbers)) == 1 else f"{min(numbers)} to {max(numbers)}"


def _one_sided(rows: list[Row], record: Record) -> Iterator[tuple[str, Text]]:
    """The packages and operators that only the variant, or only the baseline, used."""
    used = {
        name: _used(own, record) for name, own in grouped(rows, lambda r: r.variant.name).items()
    }
    baseline = rows[0].benchmark.baseline
    for kind in ("Packages", "Operators"):
        told = []
        for name in used:
            label = rows[0].benchmark.variant(name).label
            own, reference = used[name][kind], used[baseline.name][kind]
            if own is None or reference is None:
                continue
            if extra := sorted(own - reference):
                told.append(f"{label} also uses {some(extra, 6)}.")
            if lacking := sorted(reference - own):
                told.append(f"{label} does not use {some(lacking, 6)}.")
        if told:
            yield kind, [" ".join(told)]


def _used(rows: list[Row], record: Record) -> dict[str, set[str] | None]:
    stack = record.stacks.get(rows[0].variant.name, Stack())
    profiles = [row.run.profile for row in rows if row.run and row.run.profile]
    return {
        "Packages": set(stack.packages | stack.versions) if stack.python else None,
        "Operators": {name for each in profiles for name in each.operators} if profiles else None,
    }


def _imported_fields(rows: Sequence[Row], origin: Origin) -> list[tuple[str, Text]]:
    benchmark, machine = rows[0].benchmark, rows[0].machine
    when = [str(origin.date or "date not stated")]
    when += [f"at commit {listing(origin.commits)}"] if origin.commits else []
    return [
        ("Machine", [imported_hardware(machine, origin)]),
        ("Software", [listing(origin.software)]),
        ("Measured", [" ".join(when)]),
        ("Imported", [f"from {listing(origin.files)} ({listing(origin.tools)}), not interleaved"]),
        ("Source", [benchmark.source]),
    ]


def imported_hardware(machine: str | None, origin: Origin) -> str:
    label = [machine] if machine and machine != "imported" else []
    return ", ".join(label + origin.hardware) or "not stated"
