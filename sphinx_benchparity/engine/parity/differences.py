"""Compare two outputs, in the form that `worker.outputs` gives them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ...declaration.keys import Tolerance
from ...model.metrics import ABSOLUTE_ERROR, RELATIVE_ERROR
from ...model.secrets import without_secrets
from ...worker.outputs.plain import Array, Labelled, Opaque, Sparse

Keys = tuple[str, ...]  # The mapping keys that lead to a value, without list positions.
Tolerances = Mapping[str, Tolerance]

_NOTABLE = 0.01  # A large gap is this share of the largest value, or of many elements' own values.
_FEW = 0.05
_LARGEST = 1e300  # A record cannot hold infinity.
_PIECE = 2**13  # Elements. Their temporaries are small enough for malloc to reuse.
_NUMBERS = (bool, int, float, complex)
_MISSING: Any = type("Missing", (), {"__repr__": lambda _: "missing"})()


class Difference(NamedTuple):
    keys: Keys
    text: str
    # "form" is another type, shape, key or non-finite value. "nan" is NaN on both sides.
    kind: Literal["number", "text", "form", "nan", "opaque"]
    gap: float = 0  # The largest absolute difference between two numbers.
    share: float = 0  # The largest ratio of a gap to the baseline's value at that place.
    large: bool = False  # Whether such a difference would matter, rather than be rounding.
    exact: bool = False  # Whether the numbers are integers, which the overall tolerance leaves out.
    is_equal: bool = False  # Can be true only from `parts_of(every=True)`.

    @property
    def is_of_values(self) -> bool:
        return self.kind in ("number", "text")

    @property
    def is_of_floats(self) -> bool:
        return self.kind == "number" and not self.exact

    @property
    def place(self) -> str:
        return repr((self.keys, self.kind))

    def widest(self, other: "Difference") -> "Difference":
        gap, share = max(self.gap, other.gap), max(self.share, other.share)
        wider = other if other.gap > self.gap else self
        return wider._replace(gap=gap, share=share, large=self.large or other.large)


class Numbers(NamedTuple):
    keys: Keys
    name: str
    baseline: Any
    variant: Any
    index_of: Callable[[int], Any]  # The index of an element, from its flat position.

    @property
    def are_integers(self) -> bool:
        return self.baseline.dtype.kind in "biu" and self.variant.dtype.kind in "biu"

    def pieces(self) -> Iterator[tuple[Any, Any]]:
        """Yield the baseline's and the variant's arrays in matching slices.

        A slice fits the CPU's cache, which makes comparing several times as fast.
        """
        for start in range(0, max(self.baseline.size, 1), _PIECE):
            yield self.baseline[start : start + _PIECE], self.variant[start : start + _PIECE]


def differences(baseline: Any, variant: Any, tolerances: Tolerances) -> list[Difference]:
    """Return how two outputs differ beyond the `tolerances`.

    For each key in the outputs, only the largest `Difference` of each kind is kept.
    """
    found: dict[tuple[Keys, str], Difference] = {}
    for part in parts_of(baseline, variant):
        for new in _compared(part, tolerances) if isinstance(part, Numbers) else [part]:
            found[new.keys, new.kind] = found.get((new.keys, new.kind), new).widest(new)
    return list(found.values())


def largest_beyond_default(baseline: Any, variant: Any) -> float:
    """Return the largest absolute difference between two outputs that needs a wider tolerance.

    Only the keys whose numbers fail the default tolerance count. Return 0 if there are none.
    """
    parts = [part for part in parts_of(baseline, variant) if isinstance(part, Numbers)]
    keys = {part.keys for part in parts if not _is_within(part, _tolerance_of(part, {}))}
    pieces = (pair for part in parts if part.keys in keys for pair in part.pieces())
    return max((_largest_gap(*pair) for pair in pieces), default=0)


def _largest_gap(x: Any, y: Any) -> float:
    with np.errstate(all="ignore"):
        gaps = abs(x.astype(np.result_type(x, y, float)) - y)
    return float(gaps.max(initial=0, where=np.isfinite(gaps)))


def _is_within(part: Numbers, tolerance: Tolerance | None) -> bool:
    return not any(_wrong(*pair, tolerance).any() for pair in part.pieces())


def _wrong(x: Any, y: Any, tolerance: Tolerance | None) -> Any:
    if not tolerance:
        return x != y
    with np.errstate(all="ignore"):
        return ~np.isclose(y, x, tolerance.rtol, tolerance.atol, tolerance.equal_nan)


def is_blank(baseline: Any, tolerances: Tolerances) -> bool:
    """Return whether the baseline's output is so near zero that matching it would prove nothing.

    It is if it is empty, if it holds only floats that are zero, or if most of its values are within
    atol of zero.
    """
    blank = total = 0
    for part in parts_of(baseline, baseline, every=True):
        if not isinstance(part, Numbers):
            total += 1
        elif not (tolerance := _tolerance_of(part, tolerances)):
            total += part.baseline.size
        elif tolerance.atol > Tolerance().atol:
            sizes = abs(part.baseline[part.baseline != 0] * 1.0)
            total += sizes.size
            blank += int((sizes <= tolerance.atol).sum())
        elif part.baseline.any():  # Under the default, tiny values beside large ones are no fault.
            total += part.baseline.size
            blank += 0 if (abs(part.baseline) > tolerance.atol).any() else part.baseline.size
    return not total or blank > total / 2


def parts_of(
    a: Any, b: Any, keys: Keys = (), path: str = "", every: bool = False
) -> Iterator[Difference | Numbers]:
    """Walk two outputs together, and yield their corresponding parts.

    Numeric parts are yielded as `Numbers`, for the caller to compare. Any other part is yielded as
    a `Difference` if it differs or cannot be compared. With `every`, equal parts are yielded too.
    """
    name = path or "the output"
    opaque = [side for side in (a, b) if isinstance(side, Opaque)]
    if opaque and not any(side is None or side is _MISSING for side in (a, b)):
        yield Difference(keys, f"{name} {opaque[0].why}", "opaque")
    elif isinstance(a, Labelled) or isinstance(b, Labelled):
        if all(isinstance(side, Labelled) and side.index is not None for side in (a, b)):
            yield from parts_of(a.index, b.index, (*keys, "index"), _below(path, "index"), every)
        yield from parts_of(_unlabelled(a, b), _unlabelled(b, a), keys, path, every)
    elif isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            sides = a.get(key, _MISSING), b.get(key, _MISSING)
            yield from parts_of(*sides, (*keys, key), _below(path, key), every)
    elif any(x is None and type(y) is float and y != y for x, y in ((a, b), (b, a))):
        # One library's missing value is None, and another's NaN.
        yield Numbers(keys, name, *_side_by_side(np.array(np.nan), np.array(np.nan)))
    elif type(a) is int and type(b) is int and max(abs(a), abs(b)) > 2**53:
        if every or a != b:
            yield Difference(keys, _versus(name, _shown(a), _shown(b)), "text", is_equal=a == b)
    elif (x := _numbers(a)) is not None and (y := _numbers(b)) is not None:
        if tuple(x.shape) != tuple(y.shape):
            yield Difference(keys, _versus(f"the shape of {name}", x.shape, y.shape), "form")
        else:
            yield Numbers(keys, name, *_side_by_side(x, y))
    elif (xs := _items(a)) is not None and (ys := _items(b)) is not None:
        if len(xs) != len(ys):
            yield Difference(keys, _versus(f"the length of {name}", len(xs), len(ys)), "form")
        for index, sides in enumerate(zip(xs, ys, strict=False)):
            # Skipping equal texts here is quicker for long columns.
            if every or type(sides[0]) is not str or sides[0] != sides[1]:
                yield from parts_of(*sides, keys, f"{path or 'output'}[{index}]", every)
    elif every or a != b:
        kind: Any = "text" if type(a) is type(b) else "form"
        yield Difference(keys, _versus(name, _shown(a), _shown(b)), kind, is_equal=a == b)


def _compared(part: Numbers, tolerances: Tolerances) -> Iterator[Difference]:
    x, y, tolerance = part.baseline, part.variant, _tolerance_of(part, tolerances)
    if _is_within(part, tolerance):
        return
    with np.errstate(all="ignore"):
        wrong = _wrong(x, y, tolerance)
        finite, both_nan = np.isfinite(x) & np.isfinite(y), np.isnan(x) & np.isnan(y)
        gaps = np.where(wrong & finite, abs(x.astype(complex) - y), 0)
        shares = np.where(x != 0, gaps / abs(x), 0)[finite]
    largest = abs(x[finite] * 1.0).max(initial=0)
    large = gaps.max() > _NOTABLE * largest or (shares > _NOTABLE).sum() > _FEW * x.size
    sizes = float(gaps.max()), float(shares.max(initial=0)), bool(large), not tolerance
    kinds: Any = {"form": ~finite & ~both_nan, "number": finite, "nan": both_nan}
    for kind, where in kinds.items():
        if (wrong & where).any():
            worst = int(np.argmax(gaps if kind == "number" and gaps.any() else wrong & where))
            name = part.name
            if index := part.index_of(worst):
                name = name.removeprefix("the ") + f"[{', '.join(map(str, index))}]"
            yield Difference(part.keys, _versus(name, x[worst], y[worst]), kind, *sizes)


def _tolerance_of(part: Numbers, tolerances: Tolerances) -> Tolerance | None:
    """Return the tolerance for `part`, or None if its numbers must be equal.

    Integers have no rounding error, so they must be equal unless their key has its own tolerance.
    """
    own_key = next((key for key in reversed(part.keys) if key in tolerances), "")
    return None if part.are_integers and not own_key else tolerances.get(own_key, Tolerance())


def _side_by_side(x: Any, y: Any) -> tuple[Any, Any, Callable[[int], Any]]:
    """Return both arrays flattened, and a function from a flat position to the original index.

    Of sparse arrays, only the positions where either has an entry are kept.
    """
    shape = tuple(x.shape)
    if not isinstance(x, Sparse) and not isinstance(y, Sparse):
        return x.ravel(), y.ravel(), lambda position: np.unravel_index(position, shape)
    entries = [_entries(x), _entries(y)]
    positions = np.union1d(entries[0][0], entries[1][0])
    sides = [np.zeros(len(positions), values.dtype) for _, values in entries]
    for side, (filled, values) in zip(sides, entries, strict=True):
        side[np.searchsorted(positions, filled)] = values
    return sides[0], sides[1], lambda position: np.unravel_index(positions[position], shape)


def _entries(array: Any) -> tuple[Any, Any]:
    if isinstance(array, Sparse):
        return _numbers(array.positions), _numbers(array.values)
    positions = np.flatnonzero(array)
    return positions, array.ravel()[positions]


def _unlabelled(value: Any, other: Any) -> Any:
    """Return a table's or a series' content, arranged so that it can be compared with `other`.

    A table becomes a list of rows if `other` is an array or a list. A series becomes a dictionary
    by label if `other` is a dictionary. Any other `value` is returned unchanged.
    """
    if not isinstance(value, Labelled):
        return value
    content = value.content
    if isinstance(content, dict) and isinstance(other, Array | list):
        columns = (_items(column) or [] for column in content.values())
        return list(map(list, zip(*columns, strict=False)))
    if isinstance(other, dict) and (labels := _items(value.index)) and (items := _items(content)):
        return dict(zip(map(str, labels), items, strict=True))
    return content


def _numbers(value: Any) -> Any:
    """Convert an array, a number or a flat list of numbers to an array, or else return None."""
    if isinstance(value, Sparse):
        return value
    if isinstance(value, Array):
        return np.frombuffer(value.content, value.dtype).reshape(value.shape)
    items = value if isinstance(value, list) else [value]
    mixed = len({isinstance(item, int) for item in items}) > 1  # Integers must stay exact.
    if not mixed and all(isinstance(item, _NUMBERS) for item in items):
        array = np.asarray(value)
        return None if array.dtype == object else array
    return None


def _items(value: Any) -> list[Any] | None:
    if isinstance(value, Array):
        return list(_numbers(value).tolist())
    return value if isinstance(value, list) else None


def _below(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _shown(value: Any) -> str:
    if isinstance(value, Array | Sparse):
        return f"an array of shape {value.shape}"
    if isinstance(value, Opaque):
        return "an object"
    if isinstance(value, dict | list):
        return f"a {'mapping' if isinstance(value, dict) else 'sequence'} of {len(value)}"
    if isinstance(value, int) and value.bit_length() > 256:
        return f"a number of {value.bit_length()} bits that ends in {value % 10**12}"
    text = without_secrets(repr(value[:10_000] if isinstance(value, str | bytes) else value))
    return text if len(text) <= 80 else text[:77] + "..."


def _versus(name: str, baseline: object, variant: object) -> str:
    return f"{name} is {variant!s}, and the baseline's is {baseline!s}"


@dataclass
class _ErrorSums:
    """Holds the running totals from which the errors under one key of an output are computed."""

    difference: float = 0  # The norm of the differences. `baseline` is the norm of its values.
    baseline: float = 0
    largest: float | None = None
    items: int = 0  # The number of texts and integers.
    differing: int = 0


def errors_of(baseline: Any, variant: Any) -> dict[str, float]:
    """Return the variant's relative and absolute output error, by the metric's name.

    Each error is computed for every key of the output, and the largest is returned. An error that
    applies to no key is left out, like the absolute error of an output with no floats.
    """
    by_key: dict[Keys, _ErrorSums] = defaultdict(_ErrorSums)
    for part in parts_of(baseline, variant, every=True):
        if isinstance(part, Numbers):
            _add_errors(by_key[part.keys], part)
        elif part.kind == "text":
            by_key[part.keys].items += 1
            by_key[part.keys].differing += not part.is_equal
    totals = by_key.values()
    errors = {
        RELATIVE_ERROR: [sums.difference / sums.baseline for sums in totals if sums.baseline]
        + [sums.differing / sums.items for sums in totals if sums.items],
        ABSOLUTE_ERROR: [sums.largest for sums in totals if sums.largest is not None],
    }
    return {name: min(_LARGEST, max(values)) for name, values in errors.items() if values}


def _add_errors(sums: _ErrorSums, part: Numbers) -> None:
    if part.are_integers:
        sums.items += part.baseline.size
        sums.differing += sum(int((x != y).sum()) for x, y in part.pieces())
        return
    for x, y in part.pieces():
        finite = np.isfinite(x) & np.isfinite(y)  # Elsewhere they are equal, or it is a mismatch.
        x, y = (x, y) if finite.all() else (x[finite], y[finite])
        wide = x.astype(np.result_type(x, y, float))
        with np.errstate(over="ignore"):
            gaps = np.minimum(abs(wide - y), _LARGEST)
        sums.difference = math.hypot(sums.difference, _norm(gaps))
        sums.baseline = math.hypot(sums.baseline, _norm(abs(wide)))
        sums.largest = max(sums.largest or 0, float(gaps.max(initial=0)))


def _norm(sizes: Any) -> float:
    """Return the Euclidean norm of `sizes`, scaling them so that their squares cannot overflow.

    `np.linalg.norm` would use BLAS, whose threads stay busy afterwards and could disturb a trial.
    """
    largest = float(sizes.max(initial=0))
    return largest * math.sqrt(np.square(sizes / largest).sum()) if largest else 0
