"""Users' own operators, which follow SciPy's or PyLops's protocol."""

import math
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array, DType, Shape, as_array, contiguous, working_dtype
from ._base import COMPLEX, REAL, Native, Operator, as_shape

# A batch is solved on several threads, and a source may have buffers of its own. So each has one
# lock, however many times it is wrapped.
_TURNS: "weakref.WeakValueDictionary[int, threading.RLock]" = weakref.WeakValueDictionary()
if hasattr(os, "register_at_fork"):
    # The threads that held them are not in the child.
    os.register_at_fork(after_in_child=_TURNS.clear)


class Foreign(Operator):
    """An object with ``shape``, ``matvec`` and ``rmatvec``, which work on flat arrays."""

    def __init__(self, source: Any, name: str) -> None:
        for needed, role in (("shape", "(M, N)"), ("rmatvec", "its adjoint")):
            if not hasattr(source, needed):
                raise TypeError(f"{name} has matvec, but needs {needed} too: {role}")
        shape = as_shape(source.shape, f"the shape of {name}")
        if len(shape) != 2:
            raise ValueError(f"the shape of {name} must be (M, N), but is {shape}")
        self._source, self._name = source, name
        self.output_shape = _own_shape(source, "dimsd", shape[0])
        self.input_shape = _own_shape(source, "dims", shape[1])
        # A declared type may be missing, or be a real default on a complex operator: so try it.
        declared = getattr(source, "dtype", None)
        stated = REAL if declared is None else working_dtype(np.dtype(declared))
        answer = self._call("matvec", np.ones(shape[1], stated), shape[0])
        shown = declared is None or answer.dtype.kind == "c"
        self._least_dtype = working_dtype(stated, answer.dtype if shown else stated)
        self._commutes = bool(getattr(source, "clinear", True)) and self._commutes_with_i()
        if not self._commutes:
            self._least_dtype = working_dtype(self._least_dtype, COMPLEX)

    def _commutes_with_i(self) -> bool:
        if self._least_dtype.kind != "c":
            return True
        x = np.random.default_rng(0).normal(size=self.shape[1]).astype(self._least_dtype)
        turned = self._call("matvec", 1j * x, self.shape[0]).astype(self._least_dtype)
        plain = self._call("matvec", x, self.shape[0])
        return bool(abs(turned - 1j * plain).max() <= 1e-3 * abs(plain).max())

    def _is_complex_linear(self) -> bool:
        return self._commutes

    def _goes_stale(self, dtype: DType) -> bool:
        # The core's operator refers back to this one, out of the garbage collector's sight.
        return True

    def _call(self, method: str, x: Array, size: int) -> Array:
        label = f"the result of {self._name}.{method}"
        result = as_array(getattr(self._source, method)(x), label)
        if result.size != size:
            raise ValueError(f"{label} has shape {result.shape}, but {size} entries are needed")
        result = result.reshape(size)
        if not np.isfinite(result).all() and np.isfinite(x).all():
            raise ValueError(
                f"{label} holds NaN or infinity at index [{np.isfinite(result).argmin()}]"
            )
        return result

    def _build(self, dtype: DType) -> Native:
        turn = _TURNS.setdefault(id(self._source), threading.RLock())
        by_parts = dtype.kind == "c" and self._least_dtype.kind != "c"

        def call_real(method: str, x: Array, size: int) -> Array:
            result = self._call(method, x, size)
            if result.dtype.kind == "c" and result.imag.any():
                raise TypeError(f"{self._name}.{method} is complex: give it a complex dtype")
            return result.real

        def wrap(method: str, size: int) -> Callable[[Array], Array]:
            def run(x: Array) -> Array:
                with turn:
                    if not by_parts:
                        call = self._call if dtype.kind == "c" else call_real
                        return contiguous(call(method, x, size), dtype).copy()
                    result = np.empty(size, dtype)
                    result.real = call_real(method, x.real.copy(), size)
                    result.imag = call_real(method, x.imag.copy(), size)
                    return result

            return run

        forward, adjoint = wrap("matvec", self.shape[0]), wrap("rmatvec", self.shape[1])
        return _core.operators.foreign(dtype, self.input_shape, self.output_shape, forward, adjoint)


def _own_shape(source: object, attribute: str, size: int) -> Shape:
    dims = None if getattr(source, "forceflat", None) else getattr(source, attribute, None)
    shape = (size,) if dims is None else as_shape(dims, "dims")
    return shape if math.prod(shape) == size else (size,)
