"""Task graphs that read any box of a chunked array.

Dask's ``map_overlap`` takes one depth for all chunks, and rechunks to fit it. Here each window has
its own size, and starts on the denoiser's grid wherever the chunks do.
"""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from .._arrays import Array, DType, Shape, as_array

Span: TypeAlias = tuple[tuple[int, int], ...]
"""A box of an array: its start and its end along each axis."""
Lengths: TypeAlias = tuple[tuple[int, ...], ...]
"""The lengths of the chunks along each axis."""
Key: TypeAlias = tuple[Any, ...]


def as_chunked(value: object, name: str) -> da.Array:
    """Return a Dask array of numbers. A Zarr or HDF5 array is read chunk by chunk."""
    source: Any = da.asanyarray(value) if is_dask_collection(value) else value
    if not (hasattr(source, "shape") and hasattr(source, "dtype")):
        source = as_array(source, name)
    as_array(np.empty(0, source.dtype), name)
    # Unlike asanyarray, this does not make one chunk of a stored array.
    array: da.Array = source if isinstance(source, da.Array) else da.from_array(source)
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    return array


def sides(span: Span) -> Shape:
    """Return a box's shape."""
    return tuple(end - start for start, end in span)


def refuse_nonfinite(samples: Array, name: str, at: Span) -> None:
    """Name the position, in the whole array, of a NaN or an infinity in one of its boxes."""
    if len(faults := np.argwhere(~np.isfinite(samples))):
        position = [int(index) + start for index, (start, _) in zip(faults[0], at, strict=True)]
        raise ValueError(f"{name} holds NaN or infinity at index {position}")


class Graph:
    """Tasks on top of a chunked array. Their keys follow from ``token`` and their order."""

    def __init__(self, array: da.Array, token: str) -> None:
        self.lengths: Lengths = array.chunks
        self._array, self._token = array, token
        self._inputs = {array.name: (array, _edges(array))}
        self._tasks: dict[Key, Any] = {}

    def chunks(self) -> Iterator[tuple[Shape, Span]]:
        """Yield each chunk's index and box, in row-major order."""
        edges = _edges(self._array)
        return ((index, _span(edges, index)) for index in np.ndindex(self._array.numblocks))

    def homes(self, points: Array) -> Array:
        """Return the row-major number of the chunk that holds each row of coordinates."""
        pairs = zip(_edges(self._array), points.T, strict=True)
        indices = [np.searchsorted(edges, along, "right") - 1 for edges, along in pairs]
        return np.asarray(np.ravel_multi_index(indices, self._array.numblocks))

    def add(self, kind: str, call: Callable[..., object], /, *keys: object, **fixed: Any) -> Key:
        """Add the task ``call(*results of keys, **fixed)``."""
        key = (f"{kind}-{self._token}", len(self._tasks))
        self._tasks[key] = (partial(call, **fixed), *keys)
        return key

    def share(self, kind: str, value: object) -> Key:
        """Add a value that many tasks take, so that it is sent to each worker once."""
        return self.add(kind, _identity, value=value)

    def read(self, span: Span, other: da.Array | None = None) -> Key:
        """Return the key of a box of the array, or of another. Only its samples leave a worker."""
        array = self._array if other is None else other
        if array.name not in self._inputs:
            self._inputs[array.name] = array, _edges(array)
        edges = self._inputs[array.name][1]
        ranges = [
            range(bisect.bisect_right(along, start) - 1, bisect.bisect_left(along, end))
            for along, (start, end) in zip(edges, span, strict=True)
        ]
        pieces, places = [], []
        for index in itertools.product(*ranges):
            chunk, key = _span(edges, index), (array.name, *index)
            pairs = zip(span, chunk, strict=True)
            shared = tuple((max(a[0], b[0]), min(a[1], b[1])) for a, b in pairs)
            pieces.append(self.cut(key, shared, chunk))
            places.append(_slices(shared, span))
        if len(pieces) == 1:
            return pieces[0]
        return self.add("window", _assemble, pieces, places=places, shape=sides(span))

    def cut(self, key: Key, inner: Span, outer: Span) -> Key:
        """Return the key of part of a box."""
        return key if inner == outer else self.add("cut", _copy, key, part=_slices(inner, outer))

    def delayed(self, key: Key) -> Delayed:
        """Return the lazy result of a task."""
        return Delayed(key, self._graph(), layer=self._token)

    def compute(self, keys: Sequence[Key]) -> list[Any]:
        """Return some results, from the current scheduler."""
        results: list[Any] = self.delayed(self.add("gather", list, list(keys))).compute()
        return results

    def array(
        self,
        kind: str,
        keys: Sequence[Key],
        dtype: DType,
        lengths: Lengths,
        call: Callable[[Any], object] | None = None,
    ) -> da.Array:
        """Return the lazy array whose chunks, in row-major order, are ``call`` of these results."""
        name, indices = f"cosparse-{kind}-{self._token}", np.ndindex(*map(len, lengths))
        pairs = zip(indices, keys, strict=True)
        chunks = {(name, *at): (call or _identity, key) for at, key in pairs}
        below = self._graph()
        layers: dict[str, Any] = {**below.layers, name: chunks}
        needs = {**below.dependencies, name: {self._token}}
        meta = np.empty((0,) * len(lengths), dtype)
        return da.Array(HighLevelGraph(layers, needs), name, lengths, meta=meta)

    def _graph(self) -> HighLevelGraph:
        inputs: list[Any] = [array for array, _ in self._inputs.values()]
        return HighLevelGraph.from_collections(self._token, dict(self._tasks), dependencies=inputs)


def _edges(array: da.Array) -> list[list[int]]:
    return [[0, *itertools.accumulate(lengths)] for lengths in array.chunks]


def _span(edges: list[list[int]], index: Shape) -> Span:
    return tuple((along[i], along[i + 1]) for along, i in zip(edges, index, strict=True))


def _slices(inner: Span, outer: Span) -> tuple[slice, ...]:
    return tuple(slice(a - at, b - at) for (a, b), (at, _) in zip(inner, outer, strict=True))


def _identity(value: object) -> object:
    return value


def _copy(samples: Array, part: tuple[slice, ...]) -> Array:
    # A view would keep the whole chunk in memory.
    return samples[part].copy()


def _assemble(pieces: list[Array], places: list[tuple[slice, ...]], shape: Shape) -> Array:
    window = np.empty(shape, pieces[0].dtype)
    for piece, place in zip(pieces, places, strict=True):
        window[place] = as_array(piece, "the array")
    return window
