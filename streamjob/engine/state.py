"""State is a tree of named tuples whose leaves are arrays, and constants that come from the settings.

A field called `scratch` is working memory: it is not stored, and a recommendation may write to it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
State = TypeVar("State")

_CACHE_LINE = 64


class Sizes(NamedTuple):
    """What the state must have room for during the next batch."""

    users: int
    items: int
    categories: int
    events: int  # in that batch


def zeros(length: int, dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line. Their pages take no memory until they are written."""
    size = length * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype)


def grown(array: Array, length: int, used: int | None = None) -> Array:
    """`array`, or a longer copy of its first `used` elements, with at least `length` elements."""
    if length <= len(array):
        return array
    longer = zeros(max(length, 2 * len(array)), array.dtype)
    kept = array[:used].view(np.uint8)  # numpy copies records field by field, and bytes at once
    longer.view(np.uint8)[: len(kept)] = kept
    return longer


def copied(array: Array) -> Array:
    copy = zeros(len(array), array.dtype)
    copy.view(np.uint8)[:] = np.ascontiguousarray(array).view(np.uint8)
    return copy


def counter(value: Any = 0) -> Array:
    """One number that kernels can change."""
    return np.array([value], np.int64)


def reserved(state: State, sizes: Sizes) -> State:
    """Have every table in `state` make room."""
    if hasattr(state, "reserve"):
        return state.reserve(sizes)
    if isinstance(state, tuple):
        return type(state)(*(reserved(part, sizes) for part in state))
    return state


def named_arrays(state: Any, name: str) -> dict[str, Array]:
    """The arrays of `state`, by dotted path."""
    if isinstance(state, np.ndarray):
        return {name: state}
    arrays: dict[str, Array] = {}
    for field in _stored_fields(state):
        arrays |= named_arrays(getattr(state, field), f"{name}.{field}")
    return arrays


def restored(state: Any, name: str, arrays: Mapping[str, Array]) -> Any:
    """`state` with copies of the arrays that `named_arrays` gave."""
    if isinstance(state, np.ndarray):
        return copied(arrays[name].view(state.dtype))
    parts = {key: restored(getattr(state, key), f"{name}.{key}", arrays) for key in _stored_fields(state)}
    return state._replace(**parts) if parts else state


def _stored_fields(state: Any) -> list[str]:
    return [field for field in getattr(state, "_fields", ()) if field != "scratch"]
