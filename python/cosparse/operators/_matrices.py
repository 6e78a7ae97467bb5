"""Operators whose entries are stored."""

from typing import Any

import numpy as np

from .. import _core
from .._arrays import DType, as_array, as_count, contiguous, working_dtype
from ._base import Native, Operator


class Dense(Operator):
    """A matrix in either memory order. It is borrowed, so a later change to it shows."""

    def __init__(self, matrix: object, name: str = "A") -> None:
        self.matrix = as_array(matrix, name)
        if self.matrix.ndim != 2:
            raise ValueError(f"{name} must be a matrix, but has shape {self.matrix.shape}")
        self.output_shape, self.input_shape = self.matrix.shape[:1], self.matrix.shape[1:]
        self._least_dtype = working_dtype(self.matrix.dtype)

    def _goes_stale(self, dtype: DType) -> bool:
        flags = self.matrix.flags
        is_read_in_place = flags.aligned and (flags.c_contiguous or flags.f_contiguous)
        return not (is_read_in_place and self.matrix.dtype == dtype)

    def _build(self, dtype: DType) -> Native:
        transposed = self.matrix.flags.f_contiguous
        entries = self.matrix.T if transposed else self.matrix
        return _core.operators.dense(contiguous(entries, dtype), transposed)


class Sparse(Operator):
    """A SciPy sparse matrix or array, in any format. It is copied."""

    _takes_columns = True

    def __init__(self, matrix: Any, name: str = "A") -> None:
        if len(matrix.shape) != 2:
            raise ValueError(f"{name} must be a matrix, but has shape {matrix.shape}")
        if max(matrix.shape) >= 2**32:
            raise ValueError(
                f"{name} of shape {matrix.shape} is too large: a side's limit is 2**32"
            )
        self.output_shape, self.input_shape = (int(matrix.shape[0]),), (int(matrix.shape[1]),)
        self._least_dtype = working_dtype(matrix.dtype)
        self.matrix = self._columns(matrix)

    def _columns(self, matrix: Any) -> Any:
        return _canonical_columns(matrix, self._least_dtype)

    def _build(self, dtype: DType) -> Native:
        columns = self.matrix
        starts, rows = contiguous(columns.indptr, np.uintp), columns.indices
        rows = contiguous(rows.view(np.uint32) if rows.dtype == np.int32 else rows, np.uint32)
        return _core.operators.sparse(self.shape[0], starts, rows, contiguous(columns.data, dtype))


class LentSparse(Sparse):
    """A sparse matrix that the core reads at once, so that it needs no copy of its own here."""

    def _columns(self, matrix: Any) -> Any:
        is_ready = matrix.format == "csc" and matrix.dtype == self._least_dtype
        return matrix if is_ready else super()._columns(matrix)

    def _build(self, dtype: DType) -> Native:
        try:
            return super()._build(dtype)
        except ValueError:  # The core checks that the rows rise, which is quicker than SciPy's way.
            self.matrix = _canonical_columns(self.matrix, self._least_dtype)
            return super()._build(dtype)


def _canonical_columns(matrix: Any, dtype: DType) -> Any:
    """Return a copy in CSC form, with each entry stored once and the rows in order."""
    if matrix.dtype != dtype:
        # Small integers would overflow in the sum of duplicates, which `astype` takes first.
        matrix = matrix.tocoo(copy=True)
        matrix.data = matrix.data.astype(dtype)
    columns = matrix.tocsc(copy=True)
    columns.sum_duplicates()
    return columns


class Gaussian(Operator):
    """An m×n matrix of independent real Gaussian entries with variance 1/m.

    Its columns have about unit norm. The same seed gives the same matrix on every machine.
    """

    def __init__(self, m: int, n: int, seed: int = 0) -> None:
        self.output_shape, self.input_shape = (as_count(m, "m"),), (as_count(n, "n"),)
        self.seed = as_count(seed, "seed", least=0)

    def _build(self, dtype: DType) -> Native:
        return _core.operators.gaussian(dtype, *self.shape, self.seed)
