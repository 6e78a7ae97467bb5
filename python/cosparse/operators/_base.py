"""What every operator can do, and the operators that arithmetic makes."""

from __future__ import annotations

import math
import numbers
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Array, DType, Shape, as_array, as_count, as_rows, contiguous, working_dtype
from . import _pylops

Native: TypeAlias = _core.operators.Native

REAL: DType = np.dtype(np.float32)
COMPLEX: DType = np.dtype(np.complex64)
_MOST_ROUTES = 32

Kind: TypeAlias = Literal["dense", "sparse", "foreign"]
WRAPPERS: dict[Kind, Callable[[Any, str], Operator]] = {}
"""What makes an operator of each kind of value. Those are subclasses, so ``_convert`` fills it."""


class Operator(ABC):
    """A linear map from arrays of ``input_shape`` to arrays of ``output_shape``.

    ``A @ x`` applies it, ``A.H`` is its adjoint, and ``A @ B``, ``A + B`` and ``2 * A`` are
    operators too. ``x`` has the input shape, or is flat and gives a flat result; one more axis, the
    last, makes a batch. SciPy's and PyLops's solvers accept an operator.
    """

    input_shape: Shape
    output_shape: Shape
    _least_dtype: DType = REAL
    """The narrowest scalar type that loses nothing of the operator."""
    _parts: tuple[Operator, ...] = ()
    _takes_reals = False
    """Whether the core is faster on a real signal than on the same one made complex."""
    _takes_columns = False
    """Whether the core takes a batch with its signals side by side."""

    # Makes NumPy hand `matrix @ A` and `number * A` over to this class.
    __array_ufunc__ = None

    def __new__(cls, *_arguments: Any, **_options: Any) -> Any:
        _pylops.enrol(Operator)
        return super().__new__(cls)

    if not TYPE_CHECKING:  # It would hide every misspelt attribute.
        __getattr__ = _pylops.borrow

    @abstractmethod
    def _build(self, dtype: DType) -> Native:
        """Return a new operator of the core, on this scalar type."""

    def _native(self, dtype: DType) -> Native:
        """Return the core's operator on this scalar type, which keeps its plans and buffers."""
        built: dict[DType, Native] = vars(self).setdefault("_built", {})
        native = built.get(dtype) or self._build(dtype)
        if not self._goes_stale(dtype):
            built[dtype] = native
        return native

    def _goes_stale(self, dtype: DType) -> bool:
        """Whether the core's operator must not be kept, as if it copied what may yet change."""
        return any(part._goes_stale(dtype) for part in self._parts)

    def _is_complex_linear(self) -> bool:
        """Whether ``A(i x) = i A(x)``, which fails where a real part or a conjugate is taken."""
        return all(part._is_complex_linear() for part in self._parts)

    def _settle(self) -> None:
        """Let the core check the arguments and work out the shapes."""
        native = self._native(self._least_dtype)
        self.input_shape, self.output_shape = tuple(native.input_shape), tuple(native.output_shape)

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name not in ("_built", "_routes")}

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lstrip('_')}: {self.input_shape} -> {self.output_shape}>"

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of its matrix, (M, N)."""
        _pylops.enrol(Operator)  # PyLops may have been imported since it was made.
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
    def T(self) -> Operator:
        """The transpose of a real operator."""
        if self._least_dtype.kind == "c":
            raise AttributeError("a complex operator has its adjoint as H, and no plain transpose")
        return self.H

    @property
    def bands(self) -> Array | None:
        """For a multiscale transform, the band of each output; band 0 is the coarsest."""
        labels = self._native(self._least_dtype).bands()
        return None if labels is None else labels.reshape(self.output_shape)

    def toarray(self) -> Array:
        """Return its matrix."""
        rows, cols = self.shape
        return self.matmat(np.eye(cols)) if cols <= rows else self.rmatmat(np.eye(rows)).T.conj()

    @cached_property
    def _routes(self) -> dict[object, Callable[[Array], Array]]:
        """How to apply it to each kind of array that it has met, which takes time to work out."""
        return {}

    def _apply(self, x: object, adjoint: bool, flat: bool) -> Array:
        is_ready = type(x) is np.ndarray and x.dtype.kind in "fc"
        signals: Any = x if is_ready else as_array(x, "x")
        kind = signals.dtype, signals.shape, adjoint, flat
        route = self._routes.get(kind)
        if route is None:
            dtype = working_dtype(self._least_dtype, signals.dtype)
            route = self._route(signals, dtype, adjoint, flat)
            if len(self._routes) < _MOST_ROUTES and not self._goes_stale(dtype):
                self._routes[kind] = route
        return route(signals)

    def _route(
        self, signals: Array, dtype: DType, adjoint: bool, flat: bool
    ) -> Callable[[Array], Array]:
        taken, given = self.input_shape, self.output_shape
        if adjoint:
            taken, given = given, taken
        size = math.prod(taken)
        # To SciPy a column is a batch of one, even if the operator's own shape is a column too.
        is_column = flat and signals.shape == (size, 1)
        rows, is_batch = as_rows(signals, (size,) if is_column else taken, size, "x")
        is_shaped = (signals.shape[:-1] if is_batch else signals.shape) == taken
        shape, count = given if is_shaped and not flat else (math.prod(given),), len(rows)
        stays_real = self._takes_reals and not adjoint and signals.dtype.kind != "c"
        read_as = np.dtype(dtype.char.lower()) if stays_real else dtype
        native = self._native(dtype)

        def one_by_one(x: Array) -> Array:
            out = np.empty((count, math.prod(shape)), dtype)
            native.apply(contiguous(x.reshape(size, count).T, read_as), out, count, adjoint)
            return out.T.reshape(*shape, count)

        def as_given(x: Array) -> Array:
            out = np.empty(whole, dtype)
            run(contiguous(x, read_as), out, count, adjoint)
            return out

        whole = (*shape, count) if is_batch else shape
        run = native.apply if count == 1 else native.multiply
        return as_given if count == 1 or self._takes_columns else one_by_one

    @overload
    def __matmul__(self, other: Operator) -> Operator: ...
    @overload
    def __matmul__(self, other: ArrayLike) -> Array: ...
    def __matmul__(self, other: object) -> Operator | Array:
        if type(other) is not np.ndarray and is_operator(other):
            return _Product(self, as_operator(other))
        return self._apply(other, False, False)

    dot = __matmul__

    def __rmatmul__(self, matrix: object) -> Operator:
        return _Product(as_operator(matrix, "the left factor"), self)

    @overload
    def __mul__(self, other: complex | Operator) -> Operator: ...
    @overload
    def __mul__(self, other: Array) -> Array: ...
    def __mul__(self, other: Any) -> Operator | Array:
        multiple = self.__rmul__(other)
        # As in SciPy and PyLops.
        return self @ other if multiple is NotImplemented else multiple

    def __rmul__(self, factor: complex) -> Operator:
        if isinstance(factor, np.ndarray) and not factor.ndim:
            factor = factor.item()
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return _Scaled(complex(factor), self)

    def __truediv__(self, divisor: Any) -> Any:
        # To PyLops, dividing by an array is solving.
        return _pylops.borrow(self, "div")(divisor) if np.ndim(divisor) else self * (1 / divisor)

    def __pow__(self, power: int) -> Any:
        if power < 1:
            return NotImplemented
        return reduce(_Product, [self] * power)

    def __add__(self, other: object) -> Operator:
        return _Sum(self, as_operator(other)) if is_operator(other) else NotImplemented

    def __sub__(self, other: object) -> Operator:
        return self + -as_operator(other) if is_operator(other) else NotImplemented

    def __neg__(self) -> Operator:
        return self * -1

    def matvec(self, x: ArrayLike) -> Array:
        """Return ``A x``, flat, as SciPy and PyLops expect."""
        return self._apply(x, False, True)

    def rmatvec(self, y: ArrayLike) -> Array:
        """Return ``A.H y``, flat, as SciPy and PyLops expect."""
        return self._apply(y, True, True)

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
        self._parts = (operator,)

    def _apply(self, x: object, adjoint: bool, flat: bool) -> Array:
        return self._operator._apply(x, not adjoint, flat)

    @property
    def H(self) -> Operator:
        return self._operator

    def _build(self, dtype: DType) -> Native:
        return _core.operators.adjoint(dtype, self._operator._native(dtype))


class _Product(Operator):
    def __init__(self, outer: Operator, inner: Operator) -> None:
        self._parts = outer, inner
        self._least_dtype = working_dtype(outer._least_dtype, inner._least_dtype)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        outer, inner = (part._native(dtype) for part in self._parts)
        return _core.operators.product(dtype, outer, inner)


class _Sum(Operator):
    def __init__(self, first: Operator, second: Operator) -> None:
        if first.shape != second.shape:
            raise ValueError(f"operators of shapes {first.shape} and {second.shape} have no sum")
        self._parts = first, second
        self._least_dtype = working_dtype(first._least_dtype, second._least_dtype)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        make = _core.operators
        one = make.basis(dtype, "identity", self._parts[0].output_shape)
        both = make.stack(dtype, [part._native(dtype) for part in self._parts])
        return make.product(dtype, make.adjoint(dtype, make.stack(dtype, [one, one])), both)


class _Scaled(Operator):
    def __init__(self, factor: complex, operator: Operator) -> None:
        self._factor, self._parts = factor, (operator,)
        own = kind_of(np.array(factor if factor.imag else factor.real))
        self._least_dtype = working_dtype(operator._least_dtype, own)
        self._settle()

    def _build(self, dtype: DType) -> Native:
        native = self._parts[0]._native(dtype)
        return _core.operators.scaled(dtype, self._factor.real, self._factor.imag, native)


def as_operator(value: object, name: str = "A") -> Operator:
    """Return an array, a sparse matrix, or an object with ``matvec``, as an operator."""
    if isinstance(value, Operator):
        return value
    kind: Kind = "sparse" if is_sparse(value) else "foreign" if is_operator(value) else "dense"
    return WRAPPERS[kind](value, name)


def is_operator(value: object) -> bool:
    """Return whether the value can only be an operator, and not a signal."""
    return hasattr(value, "matvec") or is_sparse(value)


def is_sparse(value: object) -> bool:
    """Return whether the value is one of SciPy's sparse matrices or arrays."""
    # scipy.sparse is slow to import, and whoever holds a sparse matrix has done so.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def as_shape(value: Any, name: str = "shape") -> Shape:
    """Return the lengths of some axes; a bare integer is one axis."""
    return tuple(as_count(n, name) for n in (value if np.ndim(value) else [value]))


def own_copy(value: object, name: str) -> Array:
    """Return a frozen copy, so that an operator cannot change after it is built."""
    array = np.array(as_array(value, name), order="C")
    array.flags.writeable = False
    return array


def kind_of(array: Array) -> DType:
    """Return the least type of an operator that follows its signal's precision, if it can."""
    single = COMPLEX if array.dtype.kind == "c" else REAL
    largest = float(abs(array).max(initial=0))
    is_in_range = largest == 0 or 1e-30 < largest < 1e30
    return single if is_in_range else working_dtype(single, np.dtype(np.float64))
