"""Problems that are linear over the reals only, laid out as real ones."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._arrays import Array, DType, contiguous
from ._base import Native, Operator
from ._foreign import Foreign


class Parts:
    """Each complex number as two real ones, side by side. What is always real stays one."""

    def __init__(self, A: Operator, others: tuple[Operator, ...], y: Array, dtype: DType) -> None:
        """``others`` also take the signal, as a basis does. ``dtype`` is complex."""
        self.complex, self.real = dtype, np.dtype(dtype.char.lower())
        self.splits_x = all(
            each._is_complex_linear() or self._is_complex(each.H, True) for each in (A, *others)
        )
        self.splits_y = bool(y.imag.any()) or self.splits(A)

    def _is_complex(self, operator: Operator, takes_complex: bool) -> bool:
        size = operator.shape[1] * (1 + takes_complex)
        probe = np.random.default_rng(0).normal(size=size).astype(self.real)
        return bool(operator.matvec(self.joined(probe, takes_complex)).imag.any())

    def splits(self, operator: Operator) -> bool:
        """Return whether the operator makes complex numbers of the signal."""
        return self._is_complex(operator, self.splits_x)

    def split(self, values: Array, in_two: bool) -> Array:
        """Return the real numbers that stand for the values, along the last axis."""
        if in_two:
            return contiguous(values, self.complex).view(self.real)
        return contiguous(values.real, self.real)

    def joined(self, parts: Array, in_two: bool) -> Array:
        """Undo `split`."""
        return parts.view(self.complex) if in_two else parts

    def join_reports(self, fields: dict[str, Any]) -> None:
        """Make the arrays in the core's report those of the user's problem."""
        for name, in_two in ("x", self.splits_x), ("dual", self.splits_y):
            if fields[name] is not None:
                fields[name] = self.joined(fields[name], in_two)
        if fields["std"] is not None:
            fields["std"] = abs(self.joined(fields["std"], self.splits_x))

    def native(self, operator: Operator, splits_output: bool) -> Native:
        """Return the core's operator from the signal's parts to those of the output."""
        if not self.splits_x and operator._least_dtype.kind != "c" and not splits_output:
            return operator._native(self.real)
        x, y = self.splits_x, splits_output
        dims, dimsd = operator.input_shape + (2,) * x, operator.output_shape + (2,) * y
        source = SimpleNamespace(
            shape=(math.prod(dimsd), math.prod(dims)),
            dims=dims,
            dimsd=dimsd,
            dtype=self.real,
            matvec=lambda parts: self.split(operator.matvec(self.joined(parts, x)), y),
            rmatvec=lambda parts: self.split(operator.rmatvec(self.joined(parts, y)), x),
        )
        return Foreign(source, "A")._native(self.real)
