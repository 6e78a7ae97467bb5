"""Reconstruct the slices of a CT scan."""

from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, working_dtype
from .._recovery import ConvergenceWarning
from .._restore import ModelArgument
from ..ct import _check_frames, _finish, _options, _scan
from ._graph import Graph, Key, Span, as_chunked, refuse_nonfinite
from ._recover import _PIECES, _client_warner


def ct(
    sinogram: object,
    angles: ArrayLike,
    center: float | None = None,
    *,
    flats: object = None,
    darks: object = None,
    source_distance: float | None = None,
    size: int | None = None,
    rings: bool | None = None,
    prior: ModelArgument = None,
) -> da.Array:
    """Spread `cosparse.ct.reconstruct` over the rows of a stack, and return its ``x`` lazily.

    ``sinogram`` is (views, rows, detectors). Each of its chunks of rows is a task, or each 64th of
    the rows if that is less. One axis is found for all. A slice that does not converge warns, on
    the client too.
    """
    stack = as_chunked(sinogram, "sinogram")
    if stack.ndim != 3 or 0 in stack.shape:
        raise ValueError(
            f"sinogram must be (views, rows, detectors) to be spread, but has shape {stack.shape}"
        )
    options, (_, rows, detectors) = (
        _options(angles, center, source_distance, size, rings, prior),
        stack.shape,
    )
    arrays: list[da.Array | None] = [stack]
    for name, value in ("flats", flats), ("darks", darks):
        frames = None if value is None else as_chunked(value, name)
        if frames is not None:
            _check_frames(name, frames.shape, stack.shape)
        arrays.append(frames if frames is None or frames.ndim == 3 else frames[None])
    graph = Graph(stack, tokenize(arrays, options))

    def read(start: int, end: int) -> list[Key | None]:
        return [
            each
            if each is None
            else graph.read(((0, len(each)), (start, end), (0, detectors)), each)
            for each in arrays
        ]

    shared, surveyed = graph.share("options", options), _core.ct.surveyed_rows(rows)
    found = graph.add(
        "survey", _survey, shared, [read(row, row + 1) for row in surveyed], rows=surveyed
    )
    step, edges = -(-rows // _PIECES), np.cumsum([0, *stack.chunks[1]]).tolist()
    spans = [
        (at, min(at + step, end))
        for start, end in pairwise(edges)
        for at in range(start, end, step)
    ]
    parts = [graph.add("ct", _slices, shared, found, read(*span), rows=span) for span in spans]
    side = options["size"] or detectors
    lengths = (tuple(end - start for start, end in spans), (side,), (side,))
    return graph.array("ct", parts, working_dtype(stack.dtype), lengths)


def _refuse_nonfinite(arrays: list[Any], row: int) -> None:
    at: Span = ((0, 0), (row, row), (0, 0))
    for name, array in zip(("sinogram", "flats", "darks"), arrays, strict=True):
        if array is not None:
            refuse_nonfinite(array, name, at)


def _survey(options: dict[str, Any], parts: list[list[Any]], rows: list[int]) -> float:
    for arrays, row in zip(parts, rows, strict=True):
        _refuse_nonfinite(arrays, row)
    columns = zip(*parts, strict=True)
    sinogram, flats, darks = (each[0] if each[0] is None else np.hstack(each) for each in columns)
    return _core.ct.survey(_scan(sinogram, flats, darks, options))


def _slices(
    options: dict[str, Any], center: float, arrays: list[Any], rows: tuple[int, int]
) -> Array:
    _refuse_nonfinite(arrays, rows[0])
    sinogram, flats, darks = arrays
    found = _finish(_scan(sinogram, flats, darks, options), center)
    if not found.converged and (warn := _client_warner()) is not None:
        warn(f"a slice among {rows[0]} to {rows[1] - 1} contradicts the scan", ConvergenceWarning)
    return found.x
