"""Provenance is given once, where results that follow each other on a page share it."""

from collections.abc import Sequence

from .document import Block, Fields, Fold

_SHARED = ("Machine", "Software")


class Repeats:
    """Give it the results of one page, from the top down."""

    def __init__(self) -> None:
        self._above: Fold | None = None

    def shortened(self, blocks: Sequence[Block]) -> list[Block]:
        return [self._fold(block) if isinstance(block, Fold) else block for block in blocks]

    def _fold(self, fold: Fold) -> Fold:
        above, self._above = self._above, fold
        if not above or above.line != fold.line or _shared(above) != _shared(fold):
            return fold
        return Fold("Measured as above.", list(map(_own_part, fold.blocks)))


def _shared(fold: Fold) -> list[object]:
    lists = (block.items for block in fold.blocks if isinstance(block, Fields))
    return [item for items in lists for item in items if item[0] in _SHARED]


def _own_part(block: Block) -> Block:
    if not isinstance(block, Fields):
        return block
    return Fields([item for item in block.items if item[0] not in _SHARED])
