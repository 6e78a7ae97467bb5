"""Users' signals and images, as the core's trainers and coders read them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ._arrays import Array, Shape, as_array, as_count, contiguous, working_dtype

PatchSize: TypeAlias = int | Sequence[int]
Grid: TypeAlias = tuple[Array, Array | None, bool]
"""C-contiguous samples, their mask, and whether they are the transpose of what is meant."""


class Signals(NamedTuple):
    """The rows of one table, or the patches of images."""

    grids: list[Grid]
    patch_shape: Shape | None
    remove_mean: bool


def as_table(signals: object, missing: object = None, remove_mean: bool = False) -> Signals:
    """Return the rows of an array; a vector is one row."""
    return Signals([_grid(signals, missing, "signals", least_axes=2)], None, remove_mean)


def as_patches(images: object, missing: object, size: PatchSize, remove_mean: bool) -> Signals:
    """Return the patches of an array, or of each of a list of arrays."""
    if isinstance(images, list | tuple) and not _is_one_array(images):
        masks = [None] * len(images) if missing is None else missing
        if not isinstance(masks, list | tuple | np.ndarray) or len(masks) != len(images):
            raise ValueError(f"missing must hold a mask for each of the {len(images)} images")
        pairs = enumerate(zip(images, masks, strict=True))
        grids = [_grid(image, mask, f"image {index}") for index, (image, mask) in pairs]
    else:
        grids = [_grid(images, missing, "the image")]
    shapes = [array.shape[::-1] if transposed else array.shape for array, _, transposed in grids]
    return Signals(grids, patch_shape_for(size, shapes), remove_mean)


def patch_shape_for(size: PatchSize, shapes: Sequence[Shape]) -> Shape:
    """Return the shape of the patches of images of these shapes."""
    for shape in () if isinstance(size, Sequence) else shapes:
        if len(shape) > 2 and shape[-1] in (3, 4) and shape[-2] > 4:
            raise ValueError(
                f"an image of shape {shape} seems to have colour channels: move them to the first"
                f" axis for grey patches, or give patch_size=({size}, {size}, {shape[-1]})"
            )
    return as_patch_shape(size, 1 if all(len(shape) == 1 for shape in shapes) else 2)


def as_patch_shape(size: PatchSize, axes: int) -> Shape:
    """Return a patch's sides; one number stands for all of ``axes`` sides."""
    sides = size if isinstance(size, Sequence) else (size,) * axes
    return tuple(as_count(side, "patch_size") for side in sides)


def _is_one_array(values: Sequence[object]) -> bool:
    """Whether a list spells out one signal or image, rather than holding several."""
    while len(values) and isinstance(values[0], list | tuple):
        values = values[0]
    return len(values) > 0 and np.isscalar(values[0])


def _grid(value: object, missing: object, name: str, least_axes: int = 1) -> Grid:
    array = as_array(value, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real: models hold no complex numbers")
    mask = None if missing is None else as_array(missing, "missing")
    if mask is not None and (mask.shape != array.shape or mask.dtype != bool):
        raise ValueError(
            f"missing must be boolean and of shape {array.shape},"
            f" but is {mask.dtype} of shape {mask.shape}"
        )
    if array.ndim < least_axes:
        array, mask = array[None], None if mask is None else mask[None]
    # The core reads these integers as they are, which saves a copy of up to eight times the size.
    dtype = np.dtype(array.dtype.char) if array.dtype.char in "BHh" else working_dtype(array.dtype)
    transposed = array.flags.f_contiguous and not array.flags.c_contiguous
    if mask is not None:
        # Pillow's booleans are bytes of 255, which Rust's may not be.
        mask = contiguous(mask.T if transposed else mask, bool)
    return contiguous(array.T if transposed else array, dtype), mask, transposed
