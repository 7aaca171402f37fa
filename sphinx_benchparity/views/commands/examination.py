"""Word the output of `benchparity doctor`, in a form to paste into a bug report."""

from collections.abc import Iterator, Sequence

from ... import __version__
from ...model.caveats import Amount
from ...model.record import Hardware, Record
from ...model.text import counted, joined, listing
from ...results.comparing import gaps_of
from ...results.planted import Check, Reading
from ...results.versions import versions_of
from .. import numbers
from ..document import Block, Column, Fields, Paragraph, Styled, Table, Text, plain
from ..provenance import host_details
from ..tables.cells import estimate_text

_NAMED = ("Python", "torch", "jax", "cupy", "CUDA", "cuDNN", "HIP", "MIOpen", "oneAPI")


def doctor_blocks(
    host: Hardware, checks: Sequence[Check], records: Sequence[Record], without_gpu: Sequence[str]
) -> Iterator[Block]:
    yield Fields([(name, [text]) for name, text in _facts(host, records).items() if text])
    yield Table(
        [Column(title) for title in ("Device", "Library", "Check", "Expected", "Got", "")],
        [_line(check) for check in checks],
    )
    for names, reason in (left_out := gaps_of(record.cases[0] for record in records)):
        text = f"Not measured here: {listing(names)}, since {reason}."
        yield Paragraph([Styled(text, "doubtful")])
    if without_gpu:
        text = f"Installed, but found no GPU, and so not checked on one: {listing(without_gpu)}."
        yield Paragraph([Styled(text, "doubtful")])
    elif host.gpus and all(check.device == "cpu" for check in checks):
        yield Paragraph(["Nothing was checked on the GPU."])
    total = counted(len(checks), "check")
    if failed := sum(not check.ok for check in checks):
        advice = (
            " If the device is there and the machine was quiet, that is our fault: "
            "please report it, with this output."
        )
        yield Paragraph([Styled(f"{failed} of {total} failed.", "bad"), advice])
    else:
        but = ", but this system cannot give every reading" if left_out else ""
        yield Paragraph([Styled(f"All {total} passed{but}.", "good")])


def _facts(host: Hardware, records: Sequence[Record]) -> dict[str, str]:
    versions = {
        f"{name} {version}": None
        for record in records
        for name, version in versions_of(record, record.baseline).items()
        if name.partition("-")[0] in _NAMED and (name.startswith("cupy") or "-" not in name)
    }
    gpus = host.gpus or next((record.gpus_used for record in records if record.gpus_used), [])
    loads = [load for record in records for load in record.cases[0].conditions.other_load]
    return {
        "Machine": joined(host.cpu, host_details(host)),
        "GPUs": joined(*(gpu.name for gpu in gpus), f"driver {host.driver}" if host.driver else ""),
        "Other load": f"{sum(loads) / len(loads):.1f} cores" if loads else "",
        "Software": joined(f"benchparity {__version__}", *versions),
    }


def _line(check: Check) -> list[Text]:
    outcome = Styled("ok", "good") if check.ok else Styled("FAILED", "bad")
    readings = ([_text(reading)] for reading in (check.expected, check.got))
    return [[check.device], [check.library], [check.name], *readings, [outcome]]


def check_fields(check: Check) -> dict[str, object]:
    """Return one check of `benchparity doctor` as a dict that can be written as JSON."""
    return check._asdict() | {"expected": _text(check.expected), "got": _text(check.got)}


def _text(reading: Reading) -> str:
    if isinstance(reading, str):
        return reading
    if isinstance(reading, Amount):
        return numbers.amount(reading)
    return plain(estimate_text(numbers.times(reading)))
