"""Reconstruct a stack of MRI slices."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.typing import ArrayLike

from .._arrays import Array, working_dtype
from .._mri import Geometry, reconstruct
from .._recovery import ConvergenceWarning
from .._restore import ModelArgument
from ..operators._base import COMPLEX
from ._graph import Graph, Span, as_chunked, refuse_nonfinite
from ._recover import _client_warner


def mri(
    kspace: object,
    trajectory: ArrayLike | None = None,
    shape: Sequence[int] | None = None,
    maps: object = None,
    *,
    slice_axis: int = 0,
    prior: ModelArgument = None,
) -> da.Array:
    """Spread `cosparse.mri.reconstruct` over a stack's slices, and return its ``x`` lazily.

    Each slice is a task. One that does not converge warns, on the client too.
    """
    stack = as_chunked(kspace, "kspace")
    geometry = Geometry(stack.shape, trajectory, shape, slice_axis)
    given = None if maps is None else as_chunked(maps, "maps")
    if given is not None:
        geometry.check_maps(given.shape)
    options = {"trajectory": geometry.trajectory, "shape": geometry.shape, "prior": prior}
    graph, axis = Graph(stack, tokenize(stack, given, options, slice_axis)), slice_axis % stack.ndim
    shared, parts = graph.share("options", options), []
    for index in range(geometry.slices):
        at = _slice(stack, axis, index)
        own = None if given is None else graph.read(_slice(given, 0, index), given)
        parts.append(graph.add("mri", _solve, shared, graph.read(at), own, at=at, axis=axis))
    lengths = ((1,) * geometry.slices, *((side,) for side in geometry.image))
    images = graph.array("mri", parts, working_dtype(COMPLEX, stack.dtype), lengths)
    moved: da.Array = da.moveaxis(images, 0, geometry.image_axis)
    return moved


def _slice(array: da.Array, axis: int, index: int) -> Span:
    return tuple((index, index + 1) if k == axis else (0, n) for k, n in enumerate(array.shape))


def _solve(
    options: dict[str, Any], kspace: Array, maps: Array | None, at: Span, axis: int
) -> Array:
    refuse_nonfinite(kspace, "kspace", at)
    found = reconstruct(np.moveaxis(kspace, axis, 0), maps=maps, slice_axis=0, **options)
    if not found.converged and (warn := _client_warner()) is not None:
        warn(f"slice {at[axis][0]} did not converge ({found.status})", ConvergenceWarning)
    return found.x
