"""Denoise, inpaint and deblur chunked arrays."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, DType, Shape, as_array, as_real_array, working_dtype
from .._noise import NoiseArgument, as_native_noise
from .._restore import (
    ModelArgument,
    as_channel_axis,
    as_flags,
    as_native_model,
    as_samples,
    mask_shape,
    with_nan,
)
from ._graph import Graph, Key, Span, as_chunked, sides


@dataclass(frozen=True)
class Plan:
    """The whole array and the job, as the core takes them with each block."""

    shape: Shape
    channel_axis: int | None
    is_complex: bool
    prior: ModelArgument
    noise: NoiseArgument
    noise_std: float | None = None
    inpaints: bool = False
    kernel: Array | None = None

    @property
    def native_prior(self) -> _core.learn.Model | None:
        return None if self.prior is None else as_native_model(self.prior)

    @property
    def native_noise(self) -> _core.noise.Noise | None:
        return as_native_noise(self.noise)


def denoise(
    image: object,
    *,
    noise: NoiseArgument = None,
    noise_std: float | None = None,
    prior: ModelArgument = None,
    channel_axis: int | None = None,
) -> da.Array:
    """Return the lazy array that equals `cosparse.denoise` of the whole, with the same chunks.

    The call itself reads the array once, to check it and to learn the noise of the whole.
    """
    array = as_chunked(image, "image")
    return _whole(array, replace(_plan(array, channel_axis, prior, noise), noise_std=noise_std))


def deblur(
    image: object,
    kernel: ArrayLike,
    *,
    noise: NoiseArgument = None,
    noise_std: float | None = None,
    prior: ModelArgument = None,
    channel_axis: int | None = None,
) -> da.Array:
    """Return a lazy array, with the same chunks, that is as good as `cosparse.deblur` of the whole.

    The call itself reads the array once, to check it and to learn the noise of the whole.
    """
    array, taps = as_chunked(image, "image"), as_real_array(kernel, "kernel")
    plan = _plan(array, channel_axis, prior, noise)
    return _whole(array, replace(plan, noise_std=noise_std, kernel=taps))


def _whole(array: da.Array, plan: Plan) -> da.Array:
    """Restore an array that has no holes."""
    axis, _, lengths = _core.restore.arrange(plan, array.chunks)
    samples = array.map_blocks(_checked, meta=_meta(array))
    return _restored(array, samples, plan, axis, lengths)


def inpaint(
    image: object,
    missing: object = None,
    *,
    noise: NoiseArgument = None,
    prior: ModelArgument = None,
    channel_axis: int | None = None,
) -> da.Array:
    """Return the lazy array that equals `cosparse.inpaint` of the whole, with the same chunks.

    The call itself reads the array once, to find its contrast and its holes. A chunk's overlap
    grows with the holes near it. If the holes are whole rows or columns, the call also restores
    their surroundings once, to learn how far to trust interpolation across them.
    """
    array = as_chunked(image, "image")
    plan = replace(_plan(array, channel_axis, prior, noise), inpaints=True)
    axis, has_alpha, lengths = _core.restore.arrange(plan, array.chunks)
    masks = [] if missing is None else [_mask(missing, array, axis, has_alpha)]
    meta = _meta(array)
    samples = da.map_blocks(partial(_marked, dtype=meta.dtype), array, *masks, meta=meta)
    return _restored(array, samples, plan, axis, lengths)


def _plan(array: da.Array, axis: int | None, prior: ModelArgument, noise: NoiseArgument) -> Plan:
    axis, is_complex = as_channel_axis(axis, array.shape), array.dtype.kind == "c"
    return Plan(array.shape, axis, is_complex, prior, noise)


def _mask(missing: object, array: da.Array, axis: int | None, has_alpha: bool) -> da.Array:
    """Return a flag for each sample, chunked like the array."""
    flags = as_chunked(missing, "missing").map_blocks(as_flags, dtype=bool)
    if len(mask_shape(flags.shape, array.shape, axis)) < array.ndim:
        assert axis is not None
        flags = da.expand_dims(flags, axis)
        if has_alpha:
            colours = da.repeat(flags, array.shape[axis] - 1, axis)
            flags = da.concatenate([colours, da.zeros_like(flags)], axis)
    pairs = zip(flags.shape, array.shape, array.chunks, strict=True)
    flags = flags.rechunk(tuple(chunks if own == full else -1 for own, full, chunks in pairs))
    spread: da.Array = da.broadcast_to(flags, array.shape, chunks=array.chunks)
    return spread


def _restored(
    array: da.Array, samples: da.Array, plan: Plan, axis: int | None, lengths: list[list[int]]
) -> da.Array:
    samples = samples.rechunk(tuple(map(tuple, lengths)))
    token, dtype = tokenize(samples, plan), working_dtype(array.dtype)
    surveys = _surveys(Graph(samples, tokenize(token, "survey")), plan, axis)
    graph = Graph(samples, token)
    shared, results = graph.share("plan", plan), {}
    for statistics, windows in surveys:
        known = graph.share("statistics", statistics)
        # The blocks inside a wide hole have the same window.
        restored: dict[Span, Key] = {}
        for block, window in windows.items():
            if window is None:
                results[block] = graph.read(block)
                continue
            if window not in restored:
                noisy = graph.read(window)
                restored[window] = graph.add("restore", _restore, shared, known, noisy, at=window)
            results[block] = graph.cut(restored[window], block, window)
    keys = [results[block] for _, block in graph.chunks()]
    result = graph.array("restored", keys, samples.dtype, graph.lengths)
    as_given: da.Array = result.rechunk(array.chunks).astype(dtype)
    return as_given


def _surveys(
    graph: Graph, plan: Plan, axis: int | None
) -> list[tuple[object, dict[Span, Span | None]]]:
    """Return the statistics of each range of channels, and the window of each of its blocks."""
    shared = graph.share("plan", plan)
    ranges: dict[int, list[Span]] = {}
    for index, block in graph.chunks():
        ranges.setdefault(0 if axis is None else index[axis], []).append(block)
    tasks = []
    for blocks in ranges.values():
        summaries = [
            graph.add("summarise", _summarise, shared, graph.read(b), at=b) for b in blocks
        ]
        tasks.append(graph.add("survey", _survey, shared, summaries))
    statistics, windows, blends = [], [], {}
    for blocks, (found, spans, has_lines) in zip(
        ranges.values(), graph.compute(tasks), strict=True
    ):
        statistics.append(found)
        windows.append({b: span and tuple(span) for b, span in zip(blocks, spans, strict=True)})
        if has_lines:
            blends[len(windows) - 1] = _blend(graph, shared, found, windows[-1])
    if blends:
        for at, learned in zip(blends, graph.compute([*blends.values()]), strict=True):
            statistics[at] = learned
    return list(zip(statistics, windows, strict=True))


def _blend(graph: Graph, plan: Key, statistics: object, windows: dict[Span, Any]) -> Key:
    """Return the key of the statistics once dead lines have been validated."""
    known = graph.share("statistics", statistics)
    validations = [
        graph.add("validate", _validate, plan, known, graph.read(window), at=window, block=block)
        for block, window in windows.items()
        if window is not None
    ]
    return graph.add("learn", _learn, known, validations)


def _meta(array: da.Array) -> Array:
    return as_samples(np.empty((0,) * array.ndim, array.dtype))


def _checked(chunk: object) -> Array:
    return as_samples(as_array(chunk, "image"))


def _marked(chunk: object, missing: Array | None = None, *, dtype: DType) -> Array:
    # A masked array of integers would come out in another type than the other chunks.
    samples = with_nan(chunk).astype(dtype, copy=False)
    return samples if missing is None else np.where(missing, dtype.type(np.nan), samples)


# The core's functions do not pickle, so tasks call them through these.


def _summarise(plan: Plan, block: Array, at: Span) -> object:
    return _core.restore.summarise(plan, as_samples(block), at)


def _survey(plan: Plan, summaries: list[object]) -> object:
    return _core.restore.survey(plan, summaries)


def _validate(plan: Plan, statistics: object, window: Array, at: Span, block: Span) -> object:
    return _core.restore.validate(plan, statistics, as_samples(window), at, block)


def _learn(statistics: object, validations: list[object]) -> object:
    return _core.restore.learn_blend(statistics, validations)


def _restore(plan: Plan, statistics: object, window: Array, at: Span) -> Array:
    return _core.restore.restore_window(plan, statistics, as_samples(window), at).reshape(sides(at))
