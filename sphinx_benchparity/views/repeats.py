"""Avoid repeating the method, provenance and broken budgets of the result above."""

from collections.abc import Sequence

from .document import Block, Download, Fields, Fold, Notice, Paragraph


class RepeatRemover:
    """Removes repeats from the results of one page. Give it the results from the top down."""

    def __init__(self) -> None:
        self._notices: list[Block] = []  # The notices of the result above.
        self._fold = Fold("", [])  # The latest fold on the page.

    def shortened(self, blocks: Sequence[Block]) -> list[Block]:
        short: list[Block] = []
        for block in blocks:
            if isinstance(block, Fold):
                short += self._without_repeats(block)
            elif block not in self._notices:
                short.append(block)
        self._notices = [block for block in blocks if isinstance(block, Notice) and block.once]
        return short

    def _without_repeats(self, fold: Fold) -> list[Block]:
        above, self._fold = self._fold, fold
        if fold.origin != above.origin:
            return [fold]
        if _content(fold) == _content(above):
            return [Paragraph(["The caveats above apply here too."], small=True)] * bool(fold.line)
        machines = [part for part in fold.blocks if isinstance(part, Fields) and part.of_machine]
        if not machines or not all(part in above.blocks for part in machines):
            return [fold]
        blocks = [block for block in fold.blocks if block not in machines]
        return [Fold(fold.line, blocks, "Measured as above.")]


def _content(fold: Fold) -> list[Block]:
    return [block for block in fold.blocks if not isinstance(block, Download)]
