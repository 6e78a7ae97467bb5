"""Operators under which signals are compressible."""

from collections.abc import Sequence

from .. import _core
from .._arrays import DType, as_count
from ._base import Native, Operator, as_shape


class Basis(Operator):
    """An orthonormal basis, by its name."""

    def __init__(self, shape: int | Sequence[int], name: str) -> None:
        self.input_shape, self.name = as_shape(shape), name
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.basis(dtype, self.name, self.input_shape)


class DCT(Basis):
    """``scipy.fft.dctn(x, norm="ortho")``. Its ``bands`` are half-octaves of frequency."""

    def __init__(self, shape: int | Sequence[int]) -> None:
        super().__init__(shape, "dct")


class Wavelet(Operator):
    """An orthogonal wavelet transform: ``haar``, ``db1`` to ``db38``, or ``sym2`` to ``sym20``.

    The coefficients have the signal's shape, and ``W.H`` is the exact inverse at any size. Where
    ``2**levels`` divides the shape, they equal PyWavelets's ``coeffs_to_array`` of ``wavedecn`` in
    the mode ``"periodization"``. The default ``levels`` is also PyWavelets's, except that axes too
    short for one level do not count, and that it is at least 1.
    """

    def __init__(self, shape: int | Sequence[int], name: str, levels: int | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a string such as 'db4', not {name!r}")
        self.input_shape, self.name = as_shape(shape), name
        self._levels = None if levels is None else as_count(levels, "levels", least=0)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.wavelet(dtype, self.input_shape, self.name, self._levels)


class Hadamard(Operator):
    """``scipy.linalg.hadamard(n) / sqrt(n)``, for a power of two."""

    def __init__(self, n: int) -> None:
        self.input_shape = (as_count(n, "n"),)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.hadamard(dtype, self.input_shape[0])


class Gradient(Operator):
    """Forward differences, 0 at the far edge. The output has the shape ``(ndim, *shape)``."""

    def __init__(self, shape: int | Sequence[int]) -> None:
        self.input_shape = as_shape(shape)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.gradient(dtype, self.input_shape)
