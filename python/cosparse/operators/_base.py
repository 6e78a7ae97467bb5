"""What every operator can do, and the operators that arithmetic makes."""

from __future__ import annotations

import math
import numbers
from abc import ABC, abstractmethod
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, DType, Shape, as_array, as_count, as_rows, contiguous, working_dtype

Native: TypeAlias = _core.operators.Native

REAL: DType = np.dtype(np.float32)
COMPLEX: DType = np.dtype(np.complex64)


class Operator(ABC):
    """A linear map from arrays of ``input_shape`` to arrays of ``output_shape``.

    ``A @ x`` applies it, ``A.H`` is its adjoint, and ``A @ B`` and ``2 * A`` are operators too.
    ``x`` has the input shape, or is flat and gives a flat result; one more axis, the last, makes a
    batch. SciPy's and PyLops's solvers accept an operator.
    """

    input_shape: Shape
    output_shape: Shape
    _least_dtype: DType = REAL
    """The narrowest scalar type that loses nothing of the operator."""

    # Makes NumPy hand `matrix @ A` and `number * A` over to this class.
    __array_ufunc__ = None

    @abstractmethod
    def _build(self, dtype: DType) -> Native:
        """Return a new operator of the core, on this scalar type."""

    def _native(self, dtype: DType) -> Native:
        """Return the core's operator on this scalar type, which keeps its plans and buffers."""
        built: dict[DType, Native] = vars(self).setdefault("_built", {})
        if dtype not in built:
            built[dtype] = self._build(dtype)
        return built[dtype]

    def _settle(self) -> None:
        """Let the core check the arguments and work out the shapes."""
        native = self._native(self._least_dtype)
        self.input_shape, self.output_shape = tuple(native.input_shape), tuple(native.output_shape)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_built"}

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lstrip('_')}: {self.input_shape} -> {self.output_shape}>"

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of its matrix, (M, N)."""
        return math.prod(self.output_shape), math.prod(self.input_shape)

    @property
    def dtype(self) -> DType:
        """float64 or complex128, for other solvers. Results have the precision of the input."""
        return working_dtype(self._least_dtype, np.dtype(np.float64))

    @property
    def H(self) -> Operator:
        """The adjoint, or conjugate transpose."""
        return _Adjoint(self)

    @property
    def bands(self) -> Array | None:
        """For a multiscale transform, the band of each output; band 0 is the coarsest."""
        labels = self._native(self._least_dtype).bands()
        return None if labels is None else labels.reshape(self.output_shape)

    def toarray(self) -> Array:
        """Return its matrix."""
        return self.matmat(np.eye(self.shape[1]))

    def _apply(self, x: object, adjoint: bool, flat: bool) -> Array:
        signals = as_array(x, "x")
        taken, given = self.input_shape, self.output_shape
        if adjoint:
            taken, given = given, taken
        rows, is_batch = as_rows(signals, taken, math.prod(taken), "x")
        dtype = working_dtype(self._least_dtype, signals.dtype)
        out = np.empty((len(rows), math.prod(given)), dtype)
        self._native(dtype).apply(contiguous(rows, dtype), out, adjoint)
        is_shaped = (signals.shape[:-1] if is_batch else signals.shape) == taken
        shape = given if is_shaped and not flat else out.shape[1:]
        return out.T.reshape((*shape, len(rows))) if is_batch else out.reshape(shape)

    @overload
    def __matmul__(self, other: Operator) -> Operator: ...
    @overload
    def __matmul__(self, other: ArrayLike) -> Array: ...
    def __matmul__(self, other: object) -> Operator | Array:
        from ._convert import as_operator, is_operator

        if is_operator(other):
            return _Product(self, as_operator(other))
        return self._apply(other, adjoint=False, flat=False)

    def __rmatmul__(self, matrix: object) -> Operator:
        from ._convert import as_operator

        return _Product(as_operator(matrix, "the left factor"), self)

    def __mul__(self, factor: complex) -> Operator:
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return _Scaled(complex(factor), self)

    __rmul__ = __mul__

    def __truediv__(self, divisor: complex) -> Operator:
        return self * (1 / divisor)

    def __neg__(self) -> Operator:
        return self * -1

    def matvec(self, x: ArrayLike) -> Array:
        """Return ``A x``, flat, as SciPy and PyLops expect."""
        return self._apply_flat(x, self.shape[1], adjoint=False)

    def rmatvec(self, y: ArrayLike) -> Array:
        """Return ``A.H y``, flat, as SciPy and PyLops expect."""
        return self._apply_flat(y, self.shape[0], adjoint=True)

    def _apply_flat(self, x: ArrayLike, size: int, adjoint: bool) -> Array:
        signals = as_array(x, "x")
        # A column is a batch of one here, even if the operator's own shape is a column too.
        if signals.shape == (size, 1):
            return self._apply(signals[:, 0], adjoint, flat=True)[:, None]
        return self._apply(signals, adjoint, flat=True)

    # The other names by which SciPy and PyLops know an operator.
    matmat = _matvec = matvec
    rmatmat = _rmatvec = rmatvec

    def eigs(
        self, neigs: int = 6, symmetric: bool = False, niter: int | None = None, **options: Any
    ) -> Any:
        """Return the largest eigenvalues, from which PyLops's solvers take their step sizes."""
        from scipy.sparse import linalg

        solve: Any = linalg.eigsh if symmetric else linalg.eigs
        values = solve(self, k=neigs, maxiter=niter, return_eigenvectors=False, **options)
        return values[np.argsort(-abs(values))]

    @property
    def dims(self) -> Shape:
        """PyLops's name for ``input_shape``."""
        return self.input_shape

    @property
    def dimsd(self) -> Shape:
        """PyLops's name for ``output_shape``."""
        return self.output_shape


class _Adjoint(Operator):
    def __init__(self, operator: Operator) -> None:
        self._operator, self._least_dtype = operator, operator._least_dtype
        self.input_shape, self.output_shape = operator.output_shape, operator.input_shape

    @property
    def H(self) -> Operator:
        return self._operator

    def _build(self, dtype: DType) -> Native:
        return _core.operators.adjoint(dtype, self._operator._native(dtype))


class _Product(Operator):
    def __init__(self, outer: Operator, inner: Operator) -> None:
        self._outer, self._inner = outer, inner
        self._least_dtype = working_dtype(outer._least_dtype, inner._least_dtype)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        outer, inner = self._outer._native(dtype), self._inner._native(dtype)
        return _core.operators.product(dtype, outer, inner)


class _Scaled(Operator):
    def __init__(self, factor: complex, operator: Operator) -> None:
        self._factor, self._operator = factor, operator
        self._least_dtype = working_dtype(operator._least_dtype, COMPLEX if factor.imag else REAL)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        native = self._operator._native(dtype)
        return _core.operators.scaled(dtype, self._factor.real, self._factor.imag, native)


def as_shape(value: Any, name: str = "shape") -> Shape:
    """Return the lengths of some axes; a bare integer is one axis."""
    return tuple(as_count(n, name) for n in (value if np.ndim(value) else [value]))


def own_copy(value: object, name: str) -> Array:
    """Return a frozen copy, so that an operator cannot change after it is built."""
    array = np.array(as_array(value, name), order="C")
    array.flags.writeable = False
    return array


def kind_of(array: Array) -> DType:
    """Return the least type of an operator that follows its signal's precision."""
    return COMPLEX if array.dtype.kind == "c" else REAL
