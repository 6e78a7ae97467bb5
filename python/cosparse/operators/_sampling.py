"""Operators that measure a signal."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, DType, Shape, as_real_array, contiguous, working_dtype
from ._base import COMPLEX, Native, Operator, as_shape, kind_of, own_copy


class Identity(Operator):
    """The operator that changes nothing."""

    def __init__(self, shape: int | Sequence[int]) -> None:
        self.input_shape = as_shape(shape)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.basis(dtype, "identity", self.input_shape)


class Mask(Operator):
    """``x[keep]``, for a boolean array ``keep`` of the signal's shape."""

    def __init__(self, keep: ArrayLike) -> None:
        self.keep = _as_mask(keep)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.mask(dtype, self.keep)


class Fourier(Operator):
    """``numpy.fft.fftn(x, norm="ortho")[keep]``, for a boolean ``keep`` of the signal's shape.

    With ``centered``, the transform is ``fftshift(fftn(ifftshift(x), norm="ortho"))``, as is usual
    in MRI. ``coils`` holds sensitivity maps, with the shape ``(count, *keep.shape)``: the signal is
    measured times each, and the output has the shape ``(count, samples)``.
    """

    _least_dtype = COMPLEX
    _takes_reals = True

    def __init__(
        self, keep: ArrayLike, centered: bool = False, coils: ArrayLike | None = None
    ) -> None:
        self.keep, self.centered = _as_mask(keep), bool(centered)
        self.coils, self._least_dtype = _as_coils(coils, self.keep.shape)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        coils = None if self.coils is None else contiguous(self.coils, dtype)
        return _core.operators.fourier(dtype, self.keep, self.centered, coils)


class NUFFT(Operator):
    """The Fourier transform of a signal of 1 to 3 axes, at any frequencies.

    ``trajectory`` has the shape ``(*samples, axes)``, in cycles across the field of view; the
    output has the shape ``samples``. On whole frequencies this is ``Fourier(centered=True)``, whose
    ``coils`` it takes too. The relative error is about 1e-5, or 1e-10 in double precision.
    """

    _least_dtype = COMPLEX

    def __init__(
        self, shape: int | Sequence[int], trajectory: ArrayLike, coils: ArrayLike | None = None
    ) -> None:
        self.input_shape = as_shape(shape)
        self.trajectory = own_copy(as_real_array(trajectory, "trajectory"), "trajectory")
        if self.trajectory.ndim < 2 or self.trajectory.shape[-1] != len(self.input_shape):
            raise ValueError(
                f"the trajectory has shape {self.trajectory.shape}, but needs the samples' axes and"
                f" then a coordinate for each axis of {self.input_shape}"
            )
        self.coils, self._least_dtype = _as_coils(coils, self.input_shape)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        coils = None if self.coils is None else contiguous(self.coils, dtype)
        return _core.operators.nufft(dtype, self.input_shape, self.trajectory, coils)


class Convolution(Operator):
    """``scipy.ndimage.convolve(x, kernel, mode=boundary)``; the kernel may be complex."""

    def __init__(
        self,
        shape: int | Sequence[int],
        kernel: ArrayLike,
        boundary: Literal["reflect", "wrap"] = "reflect",
    ) -> None:
        if boundary not in ("reflect", "wrap"):
            raise ValueError(f"boundary must be 'reflect' or 'wrap', not {boundary!r}")
        self.input_shape, self.boundary = as_shape(shape), boundary
        self.kernel = own_copy(kernel, "kernel")
        self._least_dtype = kind_of(self.kernel)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        kernel = contiguous(self.kernel, dtype)
        return _core.operators.convolution(self.input_shape, kernel, self.boundary == "wrap")


class Patches(Operator):
    """Every patch that lies wholly inside the signal, flat in one row of the output each.

    ``size`` is the patch's side, or its shape. With ``matrix``, such as a learned analysis
    operator's, the output is ``patches @ matrix.T``, and the patches are never all stored.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        size: int | Sequence[int],
        matrix: ArrayLike | None = None,
    ) -> None:
        self.input_shape = as_shape(shape)
        self.size = as_shape(size, "size") * (1 if np.ndim(size) else len(self.input_shape))
        self.matrix = None if matrix is None else own_copy(matrix, "matrix")
        if self.matrix is not None:
            if self.matrix.shape[1:] != (math.prod(self.size),):
                raise ValueError(
                    f"matrix has shape {self.matrix.shape}, but needs one column for each entry"
                    f" of a patch of shape {self.size}"
                )
            self._least_dtype = kind_of(self.matrix)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        matrix = None if self.matrix is None else contiguous(self.matrix, dtype)
        return _core.operators.patches(dtype, self.input_shape, self.size, matrix)


def _as_coils(coils: ArrayLike | None, shape: Shape) -> tuple[Array | None, DType]:
    """Return any maps, and the least type of an operator that has them."""
    if coils is None:
        return None, COMPLEX
    maps = own_copy(coils, "coils")
    if maps.shape[1:] != shape:
        raise ValueError(
            f"coils has shape {maps.shape}, but must hold maps of shape {shape}"
            " along its first axis"
        )
    return maps, working_dtype(COMPLEX, kind_of(maps))


def _as_mask(keep: ArrayLike) -> Array:
    marks = own_copy(keep, "keep")
    # Masks come from files as 0 and 1, or 0 and 255. Other values suggest a list of indices.
    if marks.dtype != bool and not any(np.isin(marks, (0, on)).all() for on in (1, 255)):
        raise ValueError(
            "keep must be a boolean array of the signal's shape, not indices or weights"
        )
    return own_copy(marks != 0, "keep")
