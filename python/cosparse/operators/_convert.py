"""Whatever users pass as an operator, as one of ours."""

import math
import sys
from collections.abc import Iterable

import numpy as np

from .. import _core
from .._arrays import DType, Shape, working_dtype
from ._base import Native, Operator
from ._foreign import Foreign
from ._matrices import Dense, LentSparse, Sparse
from ._transforms import Basis


def as_operator(value: object, name: str = "A") -> Operator:
    """Return an array, a sparse matrix, or an object with ``matvec``, as an operator."""
    if isinstance(value, Operator):
        return value
    if _is_sparse(value):
        return Sparse(value, name)
    return Foreign(value, name) if hasattr(value, "matvec") else Dense(value, name)


def lend_as_operator(value: object) -> Operator:
    """Return :func:`as_operator` of a value that stays unchanged while the operator is in use."""
    if type(value) is np.ndarray:
        return Dense(value)
    return LentSparse(value) if _is_sparse(value) else as_operator(value)


def as_basis(value: object, shape: Shape) -> Operator:
    """Return an operator on signals of this shape, given one or a name such as ``"db4"``."""
    basis = Basis(shape, value) if isinstance(value, str) else as_operator(value, "basis")
    if basis.shape[1] != math.prod(shape):
        raise ValueError(f"basis takes shape {basis.input_shape}, but the signal's is {shape}")
    return basis


def is_operator(value: object) -> bool:
    """Return whether the value can only be an operator, and not a signal."""
    return hasattr(value, "matvec") or _is_sparse(value)


def _is_sparse(value: object) -> bool:
    # scipy.sparse is slow to import, and whoever holds a sparse matrix has done so.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


class Stack(Operator):
    """Operators one above another. The output is flat: each one's in turn."""

    def __init__(self, operators: Iterable[object]) -> None:
        self.operators = tuple(as_operator(part, "a stacked operator") for part in operators)
        self._least_dtype = working_dtype(*(part._least_dtype for part in self.operators))
        self._parts = self.operators
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.stack(dtype, [part._native(dtype) for part in self.operators])
