"""Which edit explains a regression. Where the evidence is weak, none is named."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from ..model.record import Profile, module_of
from ..worker.reports import Line
from .change import Cause

_WORTH_A_LOOK, _CLEAR = 0.3, 0.5  # Shares of the measured difference.


def slower_function(
    old: Profile, new: Profile, changed: Collection[str], removed: Collection[str], extra: float
) -> Cause | None:
    """The innermost edited function that, with all that it calls, holds much of the extra time."""

    def earlier(name: str) -> float:
        """A new function may be a removed one under another name."""
        beside = (each for each in removed if module_of(each) == module_of(name))
        return old.totals.get(name) or max((old.totals.get(each, 0) for each in beside), default=0)

    shares = {n: (new.totals[n] - earlier(n)) / extra for n in changed if n in new.totals}
    large = (name for name, share in shares.items() if share > _WORTH_A_LOOK)
    name = min(large, key=new.totals.__getitem__, default="")
    return Cause(name, min(shares[name], 1)) if name and shares[name] > _CLEAR else None


def allocating_line(
    old: Mapping[Line, int], new: Mapping[Line, int], extra: float, name_of: Callable[[str], str]
) -> Cause | None:
    """Lines are matched by their file and their text, since an edit moves them."""
    growth: Counter[tuple[str, str]] = Counter()
    for sign, sizes in ((-1, old), (1, new)):
        for (file, _, code), size in sizes.items():
            growth[name_of(file), code] += sign * size
    total = min(extra, growth.total())
    for file, number, code in sorted(new, key=lambda line: -growth[name_of(line[0]), line[2]])[:1]:
        if total > _CLEAR * extra and (share := growth[name_of(file), code] / extra) > _CLEAR:
            return Cause(f"{name_of(file)}:{number}", min(share, 1), code)
    return None
