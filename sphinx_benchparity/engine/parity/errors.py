"""How far one output is from the baseline's, as the two metrics of error."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model.metrics import ABSOLUTE_ERROR, RELATIVE_ERROR
from .differences import Keys, Numbers, in_pieces, parts_of

_LARGEST = 1e300  # A record cannot hold infinity.


@dataclass
class _Tally:
    """For one key of the output."""

    difference: float = 0  # A norm, as is the next.
    baseline: float = 0
    largest: float | None = None
    items: int = 0  # Text and integers.
    differing: int = 0


def errors_of(baseline: Any, variant: Any) -> dict[str, float]:
    """Each is the worst of the output's keys, and is left out where no key has it."""
    tallies: dict[Keys, _Tally] = defaultdict(_Tally)
    for part in parts_of(baseline, variant, every=True):
        if isinstance(part, Numbers):
            for pair in in_pieces(part):
                _add(tallies[part.keys], *pair)
        elif part.kind == "text":
            tallies[part.keys].items += 1
            tallies[part.keys].differing += not part.is_equal
    every = tallies.values()
    found = {
        RELATIVE_ERROR: [each.difference / each.baseline for each in every if each.baseline]
        + [each.differing / each.items for each in every if each.items],
        ABSOLUTE_ERROR: [each.largest for each in every if each.largest is not None],
    }
    return {name: min(_LARGEST, max(values)) for name, values in found.items() if values}


def _add(tally: _Tally, x: Any, y: Any) -> None:
    if x.dtype.kind in "biu" and y.dtype.kind in "biu":
        tally.items += x.size
        tally.differing += int((x != y).sum())
        return
    finite = np.isfinite(x) & np.isfinite(y)  # Elsewhere they are equal, or the result is invalid.
    x, y = (x, y) if finite.all() else (x[finite], y[finite])
    wide = x.astype(np.result_type(x, y, float))
    with np.errstate(over="ignore"):
        gaps = np.minimum(abs(wide - y), _LARGEST)
    tally.difference = math.hypot(tally.difference, _norm(gaps))
    tally.baseline = math.hypot(tally.baseline, _norm(abs(wide)))
    tally.largest = max(tally.largest or 0, float(gaps.max(initial=0)))


def _norm(sizes: Any) -> float:
    """Scaled, so that no square overflows. BLAS is avoided, since its threads would spin."""
    largest = float(sizes.max(initial=0))
    return largest * math.sqrt(np.square(sizes / largest).sum()) if largest else 0
