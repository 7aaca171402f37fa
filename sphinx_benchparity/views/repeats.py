"""Avoid repeating the method, provenance and caveats that a result shares with the one above it."""

from collections.abc import Sequence

from .document import Block, Fields, Fold, Notice, Paragraph, plain

_SHARED = ("Machine", "Software")


class Repeats:
    """Give it the results of one page, from the top down."""

    def __init__(self) -> None:
        self._fold: Fold | None = None  # The last that was given.
        self._notices: list[Notice] = []  # Those of the result above.
        self._method: Paragraph | None = None  # The last that was given.

    def shortened(self, blocks: Sequence[Block]) -> list[Block]:
        short = [self._shortened(block) for block in blocks if not self._is_known(block)]
        self._notices = [block for block in blocks if isinstance(block, Notice)]
        return short

    def _is_known(self, block: Block) -> bool:
        if isinstance(block, Notice) and block.title == "Over budget":
            return block in self._notices
        if not isinstance(block, Paragraph) or not block.is_method:
            return False
        above, self._method = self._method, block
        return block == above

    def _shortened(self, block: Block) -> Block:
        if isinstance(block, Notice) and block.title == "Caveats" and block in self._notices:
            return Paragraph(["The caveats above apply here too."], small=True)
        if not isinstance(block, Fold):
            return block
        above, self._fold = self._fold, block
        if not above or above.line != block.line:
            return block
        if _shared(above) != _shared(block):
            return Fold("Measured as above, but for the details here.", block.blocks)
        return Fold("Measured as above.", list(map(_own_part, block.blocks)))


def _shared(fold: Fold) -> list[str]:
    lists = (block.items for block in fold.blocks if isinstance(block, Fields))
    return [plain(text) for items in lists for name, text in items if name in _SHARED]


def _own_part(block: Block) -> Block:
    if not isinstance(block, Fields):
        return block
    return Fields([item for item in block.items if item[0] not in _SHARED])
