"""The variants' code, as a page lists it."""

from collections.abc import Iterator
from pathlib import PurePath

from ..declaration.keys import Variant
from ..model.masking import masked
from ..model.text import listing
from ..results.report import Report
from .document import Block, Code, Paragraph, code, strong


def listings(report: Report) -> Iterator[Block]:
    for status in report.statuses:
        by_target: dict[str, list[Variant]] = {}
        for variant in report.query.variants_of(status.benchmark):
            if variant.in_worker and not variant.revision:
                by_target.setdefault(variant.target, []).append(variant)
            else:
                yield Paragraph([strong(variant.label), ": ", code(masked(_elsewhere(variant)))])
        for target, variants in by_target.items():
            text = report.sources[status.benchmark.name][target]
            labels = strong(listing([variant.label for variant in variants]))
            ending = "" if text else ", whose source is not in this checkout"
            yield Paragraph([labels, ": ", code(masked(target)), ending])
            if text:
                yield Code(text, "python")


def _elsewhere(variant: Variant) -> str:
    if variant.revision:
        return f"{variant.target} at {variant.revision}"
    return PurePath(variant.file).name or variant.target
