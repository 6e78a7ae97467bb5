"""Whatever users pass as an operator, as one of ours."""

import math
from collections.abc import Iterable

import numpy as np

from .. import _core
from .._arrays import DType, Shape, working_dtype
from ._base import WRAPPERS, Native, Operator, as_operator, is_sparse
from ._foreign import Foreign
from ._matrices import Dense, LentSparse, Sparse
from ._transforms import Basis

WRAPPERS.update({"dense": Dense, "sparse": Sparse, "foreign": Foreign})


def lend_as_operator(value: object) -> Operator:
    """Return :func:`as_operator` of a value that stays unchanged while the operator is in use."""
    if type(value) is np.ndarray:
        return Dense(value)
    return LentSparse(value) if is_sparse(value) else as_operator(value)


def as_basis(value: object, shape: Shape) -> Operator:
    """Return an operator on signals of this shape, given one or a name such as ``"db4"``."""
    basis = Basis(shape, value) if isinstance(value, str) else as_operator(value, "basis")
    if basis.shape[1] != math.prod(shape):
        raise ValueError(f"basis takes shape {basis.input_shape}, but the signal's is {shape}")
    return basis


class Stack(Operator):
    """Operators one above another. The output is flat: each one's in turn."""

    def __init__(self, operators: Iterable[object]) -> None:
        self.operators = tuple(as_operator(part, "a stacked operator") for part in operators)
        self._least_dtype = working_dtype(*(part._least_dtype for part in self.operators))
        self._parts = self.operators
        self._settle()

    def _build(self, dtype: DType) -> Native:
        return _core.operators.stack(dtype, [part._native(dtype) for part in self.operators])
