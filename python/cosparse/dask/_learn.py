"""Learn a model from signals or patches that are drawn across all chunks."""

import math
import uuid
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.base import compute

from .. import _learn
from .._arrays import Array, Shape, as_array, as_count
from .._models import AnalysisOperator, Dictionary
from .._signals import PatchSize, patch_shape_for
from ._graph import Graph, Span, as_chunked, refuse_nonfinite

Source: TypeAlias = tuple[da.Array, da.Array | None]
"""An array, and its mask."""

_NUMBERS, _FEWEST = 1 << 24, 4096
"""By default, signals are drawn until they hold so many numbers; but at least so many signals."""


def learn_dictionary(
    signals: object,
    atoms: int,
    missing: object = None,
    *,
    patch_size: PatchSize | None = None,
    max_signals: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Dictionary:
    """Draw rows or patches evenly from all chunks, and run `cosparse.learn_dictionary` on them.

    ``max_signals`` is how many to draw; by default, as many as hold 2²⁴ numbers. The model does
    not depend on the chunks. If every signal is drawn, it is the one that the plain function
    learns, which also takes the other ``options``.
    """
    drawn, masks, patch = _drawn(signals, missing, patch_size, max_signals, seed)
    return _learn.learn_dictionary(drawn, atoms, masks, patch_size=patch, seed=seed, **options)


def learn_analysis_operator(
    signals: object,
    rows: int,
    *,
    patch_size: PatchSize | None = None,
    max_signals: int | None = None,
    seed: int = 0,
    **options: Any,
) -> AnalysisOperator:
    """The same as `learn_dictionary`, for `cosparse.learn_analysis_operator`."""
    drawn, _, patch = _drawn(signals, None, patch_size, max_signals, seed)
    return _learn.learn_analysis_operator(drawn, rows, patch_size=patch, seed=seed, **options)


def _drawn(
    signals: object, missing: object, size: PatchSize | None, most: int | None, seed: int
) -> tuple[Array, Array | None, Shape | None]:
    """Return a signal in each row, or a stack of patches; its mask; and the shape of a patch."""
    sources = _sources(signals, missing, several=size is not None)
    shapes = [array.shape for array, _ in sources]
    if size is None and len(shapes[0]) != 2:
        raise ValueError(
            f"signals has shape {shapes[0]}: give a signal in each row, or else patch_size"
        )
    patch = shapes[0][1:] if size is None else patch_shape_for(size, shapes)
    counts = [math.prod(_corners(shape, patch)) for shape in shapes]
    if not sum(counts) * math.prod(patch):
        raise ValueError(f"no signal of shape {patch} fits in an array of shape {shapes[0]}")
    most = max(_NUMBERS // math.prod(patch), _FEWEST) if most is None else most
    wanted = min(as_count(most, "max_signals"), sum(counts))
    generator = np.random.default_rng(as_count(seed, "seed", 0))
    chosen = np.sort(generator.choice(sum(counts), wanted, replace=False))
    starts = np.cumsum([0, *counts])
    shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    pending = [
        _gathered(*source, patch, share - start)
        for source, share, start in zip(sources, shares, starts, strict=False)
        if len(share)
    ]
    found, masks = zip(*compute(*pending), strict=True)
    mask = None if missing is None else np.concatenate(masks)
    return np.concatenate(found), mask, None if size is None else patch


def _sources(signals: object, missing: object, several: bool) -> list[Source]:
    # Nested lists of numbers spell out one image.
    if not (several and isinstance(signals, list | tuple) and all(map(_has_axes, signals))):
        signals, missing = [signals], None if missing is None else [missing]
    masks: Any = [None] * len(signals) if missing is None else missing
    if len(masks) != len(signals) or not signals:
        raise ValueError(f"there are {len(signals)} images, and {len(masks)} masks")
    sources: list[Source] = []
    for image, given in zip(signals, masks, strict=True):
        array = as_chunked(image, "signals")
        mask = None if given is None else as_chunked(given, "missing")
        if mask is not None and (mask.shape != array.shape or mask.dtype != bool):
            raise ValueError(
                f"missing must be boolean and of shape {array.shape},"
                f" but is {mask.dtype} of shape {mask.shape}"
            )
        sources.append((array, mask))
    return sources


def _has_axes(value: object) -> bool:
    return bool(getattr(value, "shape", ()))


def _window(shape: Shape, patch: Shape) -> Shape:
    """Return a patch's sides along all of an array's axes."""
    return (1,) * (len(shape) - len(patch)) + patch


def _corners(shape: Shape, patch: Shape) -> Shape:
    """Return how many places a patch has along each axis."""
    if len(shape) < len(patch):
        raise ValueError(f"an image of shape {shape} has fewer axes than a patch of {patch}")
    return tuple(max(n - side + 1, 0) for n, side in zip(shape, _window(shape, patch), strict=True))


def _gathered(array: da.Array, mask: da.Array | None, patch: Shape, chosen: Array) -> object:
    """Return the lazy patches with these indices, in order, and their mask."""
    graph, window = Graph(array, uuid.uuid4().hex), _window(array.shape, patch)
    corners = np.stack(np.unravel_index(chosen, _corners(array.shape, patch)), axis=1)
    homes = graph.homes(corners)
    order = np.argsort(homes, kind="stable")
    keys = []
    for members in np.split(order, np.flatnonzero(np.diff(homes[order])) + 1):
        # A patch belongs to the chunk that holds its corner, and may reach into the next ones.
        first, last = corners[members].min(axis=0), corners[members].max(axis=0)
        at = tuple(zip(first.tolist(), (last + window).tolist(), strict=True))
        boxes = [graph.read(at)] if mask is None else [graph.read(at), graph.read(at, mask)]
        keys.append(
            graph.add(
                "patches", _cut, *boxes, at=at, corners=corners[members] - first, window=window
            )
        )
    return graph.delayed(graph.add("ordered", _ordered, keys, order=order, patch=patch))


def _cut(
    box: Array, mask: Array | None = None, *, at: Span, corners: Array, window: Shape
) -> list[Array]:
    box = as_array(box, "signals")
    refuse_nonfinite(box if mask is None else np.where(mask, 0, box), "signals", at)
    views = [
        np.lib.stride_tricks.sliding_window_view(a, window) for a in (box, mask) if a is not None
    ]
    return [view[tuple(corners.T)] for view in views]


def _ordered(parts: list[list[Array]], order: Array, patch: Shape) -> tuple[Array, Array | None]:
    back = np.argsort(order)
    found = [np.concatenate(each)[back].reshape(-1, *patch) for each in zip(*parts, strict=True)]
    return found[0], found[1] if len(found) > 1 else None
