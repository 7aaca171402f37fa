"""List the variants' code on a page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from ..model.masking import masked
from ..model.text import listing
from ..results.report import Report
from ..results.rows import grouped
from .document import Block, CodeBlock, Paragraph, code, strong


def listings(report: Report) -> Iterator[Block]:
    """Yield each variant's own code, and then the definitions that several variants share."""
    for status in report.statuses:
        variants = report.query.variants_of(status.benchmark)
        sources = report.sources[status.benchmark.name]
        here = [variant for variant in variants if variant.in_worker and not variant.revision]
        for variant in (variant for variant in variants if variant not in here):
            revision = f" at {variant.revision}" if variant.revision else ""
            where = PurePath(variant.file).name or variant.target + revision
            yield Paragraph([strong(variant.label), ": ", code(masked(where))])
        by_target = grouped(here, lambda variant: variant.target)
        uses = Counter(text for target in by_target for text in sources[target])
        entries = {text for target in by_target for text in sources[target][:1]}
        for target, users in by_target.items():
            texts, labels = sources[target], strong(listing([user.label for user in users]))
            ending = "" if texts else ", whose source is not in this checkout"
            yield Paragraph([labels, ": ", code(masked(target)), ending])
            yield from _code(texts[:1] + [t for t in texts if uses[t] == 1 and t not in entries])
        if shared := [text for text, count in uses.items() if count > 1 and text not in entries]:
            yield Paragraph([strong("Shared code")])
            yield from _code(shared)


def _code(definitions: Sequence[str]) -> list[CodeBlock]:
    return [CodeBlock("\n\n\n".join(definitions), "python")] if definitions else []
