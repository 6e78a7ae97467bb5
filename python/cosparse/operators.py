"""Linear maps: how a signal is measured, and the bases in which it is compressible."""

import math
from abc import ABC, abstractmethod

from . import _core
from ._arrays import DType, Shape, as_array, contiguous, working_dtype


class Operator(ABC):
    """A linear map from arrays of ``input_shape`` to arrays of ``output_shape``."""

    input_shape: Shape
    output_shape: Shape
    _least_dtype: DType
    """The narrowest scalar type that loses nothing of the operator."""

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of its matrix, (M, N)."""
        return math.prod(self.output_shape), math.prod(self.input_shape)

    @abstractmethod
    def _native(self, dtype: DType) -> _core.operators.Native:
        """Return the core's operator on this scalar type."""


class Dense(Operator):
    """A matrix in either memory order, which is not copied."""

    def __init__(self, matrix: object, name: str = "A") -> None:
        self.matrix = as_array(matrix, name)
        if self.matrix.ndim != 2:
            raise ValueError(f"{name} must be a matrix, but has shape {self.matrix.shape}")
        self.output_shape, self.input_shape = self.matrix.shape[:1], self.matrix.shape[1:]
        self._least_dtype = working_dtype(self.matrix.dtype)

    def _native(self, dtype: DType) -> _core.operators.Native:
        transposed = self.matrix.flags.f_contiguous
        entries = self.matrix.T if transposed else self.matrix
        return _core.operators.dense(contiguous(entries, dtype), transposed)


def as_operator(value: object, name: str = "A") -> Operator:
    """Return anything that a decoder accepts as an operator."""
    return value if isinstance(value, Operator) else Dense(value, name)
