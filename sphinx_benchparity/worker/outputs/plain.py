"""Turns what a variant returns into built-in types, for the runner to compare."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import io
import numbers
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

from . import lazy

MOST_ARRAY_BYTES = 256 * 2**20
MOST_ITEMS = 5_000_000
MOST_NESTING = 50

# These packages' objects are never lazy, so the time to copy one is no part of the variant's work.
_EAGER_PACKAGES = {
    *("builtins", "collections", "array", "numpy", "torch", "pandas", "polars", "pyarrow"),
    *("xarray", "jax", "jaxlib", "tensorflow", "PIL"),
}


@dataclass
class Array:
    dtype: str
    shape: tuple[int, ...]
    content: bytes


@dataclass
class Sparse:
    shape: tuple[int, ...]
    positions: Array  # Indices into the flattened array, with no repeats.
    values: Array


@dataclass
class Labelled:
    """A converted table or series, like one from pandas: its values and its index."""

    content: Any  # The columns by name, or the series' values.
    index: Any  # None, in a library that has none.


@dataclass
class Opaque:
    why: str  # Why the value cannot be compared.


_TOO_LARGE = Opaque("is too large to compare")


class Converted(NamedTuple):
    value: Any
    traits: dict[str, str]  # What the plain form no longer tells, like its dtypes.
    is_unread: bool  # Whether it holds a mapped file that nobody had read.


def plain(output: Any, timed: float = 0, reads_any_class: bool = True) -> Converted:
    """Convert `output` to built-in types, or raise if its work is not done.

    `timed` is the seconds of the timed region. `reads_any_class` allows reading objects of unknown
    classes. That may take minutes, so it is only for an output that was returned to be compared.
    """
    converter = _Converter(timed, reads_any_class)
    try:
        value = converter.convert(output, 0)
    except _OverLimitError as error:
        value = Opaque(str(error))
    traits = {name: " and ".join(sorted(seen)) for name, seen in converter.traits.items()}
    return Converted(value, traits, converter.is_unread)


class _OverLimitError(Exception):
    pass


class _Converter:
    def __init__(self, timed: float, reads_any_class: bool) -> None:
        self.traits: dict[str, set[str]] = defaultdict(set)
        self.is_unread = False
        self._timed = timed
        self._reads_any_class = reads_any_class
        self._bytes_left = MOST_ARRAY_BYTES
        self._items_left = MOST_ITEMS

    def convert(self, value: Any, depth: int) -> Any:
        self._items_left -= 1
        if self._items_left < 0:
            raise _OverLimitError("has too many items to compare")
        if depth > MOST_NESTING:
            raise _OverLimitError("is nested too deeply to compare")
        if value is None or type(value) in (bool, int, float, complex):
            return value
        if isinstance(value, (io.BytesIO, io.StringIO)) and not value.closed:
            value = value.getvalue()
        if isinstance(value, (str, bytes, bytearray)):
            text = str.__str__(value) if isinstance(value, str) else bytes(value)
            return text if self._fits(len(text)) else _TOO_LARGE
        if type(value) not in (list, tuple, dict):
            lazy.refuse_if_lazy(value)
            with suppress(TypeError, ValueError, RuntimeError):  # It refuses to be copied.
                if (array := self._from_library(value, depth + 1)) is not NotImplemented:
                    return array
        return self._container(value, depth + 1)

    def _container(self, value: Any, depth: int) -> Any:
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
            if not set(names) <= getattr(value, "__dict__", {}).keys():  # Reading may run code.
                self._check_may_read(value)
            value = {name: getattr(value, name) for name in names}
        if isinstance(value, SimpleNamespace):
            value = vars(value)
        if isinstance(value, Mapping):
            pairs = self._read(value, lambda mapping: list(mapping.items()), "dict() of it")
            return self._mapping(pairs, depth)
        if isinstance(value, (Set, Sequence, ValuesView)):
            items = [self.convert(item, depth) for item in self._read(value, list, "list() of it")]
            return sorted(items, key=repr) if isinstance(value, Set) else items
        return _scalar(value)

    def _mapping(self, items: list[tuple[Any, Any]], depth: int) -> Any:
        converted = {str(key): self.convert(item, depth) for key, item in items}
        return converted if len(converted) == len(items) else Opaque("has keys with the same text")

    def _from_library(self, value: Any, depth: int) -> Any:
        if _is(value, "pandas", "DataFrame", "Series"):
            index = self.convert(value.index, depth)
            if value.ndim == 1:
                return Labelled(self.convert(_pandas_values(value), depth), index)
            columns = [(name, _pandas_values(column)) for name, column in value.items()]
            return Labelled(self._mapping(columns, depth), index)
        if _is(value, "polars", "DataFrame"):
            return Labelled(self._mapping([(column.name, column) for column in value], depth), None)
        if _is(value, "polars", "Series"):
            as_list = value.null_count() or value.dtype.is_nested() or "numpy" not in sys.modules
            return self.convert(value.to_list() if as_list else value.to_numpy(), depth)
        if _is(value, "pyarrow", "Table"):
            chunks = (chunk for column in value.columns for chunk in column.chunks)
            buffers = filter(None, (buffer for chunk in chunks for buffer in chunk.buffers()))
            self.is_unread |= any(lazy.is_unread_file(b.address, b.size) for b in buffers)
            return Labelled(self.convert(value.to_pydict(), depth), None)
        if _is(value, "xarray", "DataArray"):
            labels = {"dimensions": value.dims, **value.indexes}
            return Labelled(self.convert(value.data, depth), self.convert(labels, depth))
        if _is(value, "numpy.ma", "MaskedArray") and value.mask.any():
            parts = {"mask": value.mask, "values": value.filled(value.dtype.type())}
            return self.convert(parts, depth)
        if _is(value, "scipy.sparse", "sparray", "spmatrix"):
            (entries := value.tocoo(copy=True)).sum_duplicates()
            places = getattr(entries, "coords", None) or (entries.row, entries.col)
            return self._sparse(value.shape, places, entries.data, depth)
        if _is(value, "torch", "Tensor"):
            if value.is_floating_point():
                self.traits["autograd for outputs"].add("on" if value.requires_grad else "off")
            return self._tensor(value.detach(), depth)
        if _is(value, "cupy", "ndarray"):
            fits = value.nbytes <= self._bytes_left
            return self._array(value.get(), depth) if fits else _TOO_LARGE
        if hasattr(type(value), "__array__"):
            numpy = import_module("numpy")
            return self._array(self._read(value, numpy.asarray, "numpy.asarray() of it"), depth)
        return NotImplemented

    def _tensor(self, tensor: Any, depth: int) -> Any:
        if "sparse" in str(tensor.layout) and not tensor.dense_dim() and "numpy" in sys.modules:
            entries = tensor.cpu().to_sparse().coalesce()
            places = tuple(entries.indices().numpy())
            return self._sparse(tensor.shape, places, entries.values(), depth)
        if tensor.numel() * tensor.element_size() > self._bytes_left:
            return _TOO_LARGE
        tensor = tensor.to_dense().cpu().resolve_conj()
        size = tensor.numel() * tensor.element_size() if tensor.is_contiguous() else 0
        self._note_storage(str(tensor.dtype).removeprefix("torch."), tensor.data_ptr(), size)
        if tensor.is_floating_point() and tensor.element_size() < 4:
            tensor = tensor.float()  # NumPy knows no bfloat16.
        if "numpy" not in sys.modules:
            return self.convert(tensor.tolist(), depth)
        return self._contents(tensor.numpy(), depth)

    def _sparse(self, shape: Any, places: Any, values: Any, depth: int) -> Any:
        positions = sys.modules["numpy"].ravel_multi_index(places, tuple(shape))
        parts = self._contents(positions, depth), self.convert(values, depth)
        fits = all(isinstance(part, Array) for part in parts)
        return Sparse(tuple(shape), *parts) if fits else _TOO_LARGE

    def _note_storage(self, dtype: str, address: int, size: int) -> None:
        if "float" in dtype or "int" in dtype:
            self.traits["output dtype" if "float" in dtype else "integer dtype"].add(dtype)
        self.is_unread = self.is_unread or lazy.is_unread_file(address, size)

    def _array(self, array: Any, depth: int) -> Any:
        is_contiguous_view = array.flags.forc and not array.flags.owndata
        borrowed = array.nbytes if is_contiguous_view else 0
        self._note_storage(array.dtype.name, array.__array_interface__["data"][0], borrowed)
        return self._contents(array, depth)

    def _contents(self, array: Any, depth: int) -> Any:
        if array.dtype.names:
            return self._mapping([(name, array[name]) for name in array.dtype.names], depth)
        if array.dtype.kind == "V" and "float" in array.dtype.name:  # JAX's bfloat16 and float8.
            array = array.astype("float32")
        if array.dtype.kind == "M":  # Equal times may be stored in different units.
            coarse = array.astype("M8[us]")
            numpy, is_in_ns = sys.modules["numpy"], "ns" in array.dtype.str
            is_finer = is_in_ns and (coarse.astype("M8[ns]").view("i8") != array.view("i8")).any()
            texts = numpy.datetime_as_string(array if is_finer else coarse)
            return self.convert(numpy.where(texts == "NaT", None, texts), depth)
        if array.dtype.kind == "m":
            array = array.astype("m8[us]").astype("int64")
        if array.ndim == 0 or array.dtype.kind not in "biufc":
            return self.convert(array.tolist(), depth)
        if not self._fits(array.nbytes):
            return _TOO_LARGE
        return Array(array.dtype.str, tuple(array.shape), array.tobytes())

    def _read(self, value: Any, convert: Callable[[Any], Any], how: str) -> Any:
        """Return `convert(value)`, and have `lazy.read` check that `value` had no work left to do.

        The check is skipped if the value's `__array__` or `__getitem__` method is defined in one of
        `_EAGER_PACKAGES`, whose objects never put off their work.
        """
        method = "__array__" if hasattr(type(value), "__array__") else "__getitem__"
        owner = next((base for base in type(value).__mro__ if method in vars(base)), type(value))
        if str(owner.__module__).partition(".")[0] in _EAGER_PACKAGES:
            return convert(value)
        self._check_may_read(value)
        return lazy.read(value, convert, how, self._timed)

    def _check_may_read(self, value: Any) -> None:
        if not self._reads_any_class:
            name = lazy.with_article(type(value).__name__)
            raise _OverLimitError(f"holds {name}, which cannot be compared")

    def _fits(self, size: int) -> bool:
        if size > self._bytes_left:
            return False
        self._bytes_left -= size
        return True


def _is(value: Any, module: str, *names: str) -> bool:
    """Return whether `value` is an instance of one of the classes `names` in `module`.

    This never imports `module`.
    """
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, name, ())) for name in names)


def _pandas_values(series: Any) -> Any:
    if isinstance(series.dtype, sys.modules["numpy"].dtype) and series.dtype.kind != "O":
        return series.to_numpy()
    return series.astype(object).where(series.notna(), None).tolist()


def _scalar(value: Any) -> Any:
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) or _is(value, "decimal", "Decimal"):
        return float(value)
    if type(value).__name__ in ("NaTType", "NAType"):  # pandas' missing values.
        return None
    if isinstance(value, datetime.date):
        return _datetime_text(value)
    if isinstance(value, datetime.timedelta):
        return value // datetime.timedelta(microseconds=1)
    if isinstance(value, datetime.time) or _is(value, "pandas", "Period", "Interval"):
        return str(value)
    if isinstance(value, (enum.Enum, os.PathLike)) or _is(value, "uuid", "UUID"):
        return str(value)
    return Opaque(f"is {lazy.with_article(type(value).__name__)}, which cannot be compared")


def _datetime_text(value: datetime.date) -> str:
    """Format a date or datetime as NumPy does. One with a time zone is converted to UTC first."""
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    utc = value.astimezone(datetime.timezone.utc) if value.tzinfo else value
    return utc.replace(tzinfo=None).isoformat(timespec="microseconds")
