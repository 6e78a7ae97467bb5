"""What every decoder takes and returns."""

import math
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _core
from ._arrays import Array, Shape, as_array, as_rows, contiguous, working_dtype
from ._noise import wrapped
from ._progress import ProgressArgument, as_callback
from .operators._base import Native, Operator
from .operators._convert import lend_as_operator
from .operators._parts import Parts
from .priors._arguments import refuse_nonfinite

Status: TypeAlias = Literal["converged", "iteration_limit", "stalled", "infeasible", "cancelled"]
Reports: TypeAlias = dict[str, Any]
Effects: TypeAlias = list[list[tuple[int, float]]]

_CAUSES = {
    "iteration_limit": "it reached the iteration limit: raise max_iter or tol, if there is one",
    "stalled": "rounding errors prevent further progress: raise tol, or use double precision",
    "infeasible": "no x satisfies the constraints",
    "cancelled": "it was cancelled",
}
_MISFIT = "the residual is more than the noise allows: check noise_std, if it is given"


class ConvergenceWarning(UserWarning):
    """A solve stopped before it met its tolerance."""


WARNING: ContextVar[type[Warning]] = ContextVar("WARNING", default=ConvergenceWarning)
"""The class that a solve warns with. The estimators use one that is scikit-learn's too."""


@dataclass(frozen=True, eq=False)
class Recovery:
    """An estimate, with the report on how it was found.

    For a batch, the arrays have one more axis, the last, and the numbers become arrays along it.
    """

    x: Array = field(repr=False)
    """The estimate, in the operator's input shape."""
    status: Status
    """Why the solve stopped. For a batch, the first status that is not ``converged``."""
    method: str
    """The algorithm that the decoder chose."""
    iterations: Any
    """The steps that it took."""
    objective: Any
    """The value at ``x`` of what the decoder minimises."""
    gap: Any
    """The relative duality gap, or ``None`` where the problem has none."""
    residual_norm: Any
    """``|y - A x|_2``."""
    dual: Array | None = field(default=None, repr=False)
    """The dual point that certifies ``gap``, shaped like ``y``."""
    noise_std: Any = None
    """The noise's standard deviation, where it is learned."""
    std: Array | None = field(default=None, repr=False)
    """Each entry's error bar, where they are learned."""
    prior: Any = None
    """The prior of the coefficients, where one is given or learned. For a batch, a tuple."""
    band_priors: tuple[Any, ...] = field(default=(), repr=False)
    """The prior learned for each band of a multiscale basis, coarsest first."""
    statuses: tuple[Status, ...] = field(default=(), repr=False)
    """The status of each problem of a batch."""
    noise: Any = field(default=None, repr=False)
    """The noise's model, where it is learned. For a batch, a tuple."""
    inclusion: Array | None = field(default=None, repr=False)
    """For each coefficient, or each group in the order of the labels, the probability that it
    matters, where that is learned. A joint batch has one for all its signals."""
    _effects: Any = field(default=(), repr=False)

    @property
    def converged(self) -> bool:
        """Whether the result, or every result of a batch, meets the tolerance."""
        return self.status == "converged"

    def select(self, fdr: float = 0.05) -> Any:
        """Return the most entries of which a share of at most ``fdr`` is expected not to matter.

        They are flat indices into ``inclusion``, the likeliest first. A batch has a tuple of them.
        """
        return self._each(lambda chances, _: np.array(_core.recover.select(chances, fdr), np.intp))

    def credible_sets(self, coverage: float = 0.95) -> Any:
        """Return the smallest sets in which, with this probability, at least one entry matters.

        Each is an array of flat indices into ``inclusion``, the likeliest first. Near twins that
        the data cannot tell apart share a set. A batch has a tuple of such lists.
        """

        def find(chances: Array, effects: Effects) -> list[Array]:
            return list(map(np.array, _core.recover.credible_sets(chances, effects, coverage)))

        return self._each(find)

    def _each(self, function: Callable[[Array, Effects], Any]) -> Any:
        if self.inclusion is None:
            raise ValueError(f"a result of {self.method} has no probabilities of inclusion")
        columns = self.inclusion.reshape(-1, len(self._effects)).T
        results = tuple(map(function, columns, self._effects))
        return results if self.statuses else results[0]


class Problem:
    """``A`` and ``y`` in one scalar type, as the core's decoders take them."""

    def __init__(self, A: object, y: object, progress: ProgressArgument, *others: Operator) -> None:
        """``others`` also take the signal, as a basis does."""
        self.operator = lend_as_operator(A)
        measured = as_array(y, "y")
        operators = self.operator, *others
        self.dtype = working_dtype(measured.dtype, *(each._least_dtype for each in operators))
        shape = self.operator.output_shape
        rows, self.is_batch = as_rows(measured, shape, math.prod(shape), "y")
        if self.is_batch:
            # The core sees one problem at a time, so it could not name the last coordinate.
            refuse_nonfinite(measured, "y")
        self.callback, self.parts = as_callback(progress), None
        if self.dtype.kind != "c" or all(each._is_complex_linear() for each in operators):
            self.y, self.native = contiguous(rows, self.dtype), self.operator._native(self.dtype)
        else:
            refuse_nonfinite(measured, "y")
            self.parts = parts = Parts(self.operator, others, rows, self.dtype)
            self.y = parts.split(rows, parts.splits_y)
            self.native = parts.native(self.operator, parts.splits_y)

    def native_of(self, other: Operator) -> Native:
        """Return the core's operator for one of the ``others``."""
        parts = self.parts
        return parts.native(other, parts.splits(other)) if parts else other._native(self.dtype)

    def guesses(self, x0: object) -> Array | None:
        """Return a starting point in each row, one for each right-hand side."""
        if x0 is None:
            return None
        guess = as_array(x0, "x0")
        if guess.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError("x0 is complex, but the problem is real")
        refuse_nonfinite(guess, "x0")
        rows, _ = as_rows(guess, self.operator.input_shape, self.operator.shape[1], "x0")
        if len(rows) not in (1, len(self.y)):
            raise ValueError(f"x0 holds {len(rows)} signals, but y holds {len(self.y)}")
        rows, parts = np.broadcast_to(rows, (len(self.y), rows.shape[1])), self.parts
        return parts.split(rows, parts.splits_x) if parts else contiguous(rows, self.dtype)

    def finish(self, fields: Reports, stacklevel: int = 3, batch: Shape | None = None) -> Recovery:
        """Return the core's report as a result, and warn once if it has not converged.

        ``batch`` is the shape in which the problems come, if not that of the right-hand sides.
        """
        batch = batch or ((len(self.y),) if self.is_batch else ())
        if self.parts:
            self.parts.join_reports(fields)
        signal, measured = self.operator.input_shape, self.operator.output_shape
        for name, shape in (("x", signal), ("std", signal), ("dual", measured)):
            values = fields[name]
            if values is None or (not batch and len(shape) == 1):
                continue
            values = values.reshape(batch + shape)
            if batch:
                axes = list(range(len(batch)))
                values = np.moveaxis(values, axes, [-1 - axis for axis in axes])
            fields[name] = values
        if "noise" in fields:
            models = tuple(model and wrapped(model) for model in fields["noise"])
            fields["noise"] = models if "statuses" in fields else models[0]
        # The constructor of a frozen class would take longer than a small solve.
        recovery = object.__new__(Recovery)
        vars(recovery).update(fields)
        if fields["status"] != "converged":
            is_misfit = recovery.status == "stalled" and recovery.std is not None
            cause = _MISFIT if is_misfit else _CAUSES[recovery.status]
            message = f"the solve did not converge ({recovery.status}): {cause}"
            warnings.warn(message, WARNING.get(), stacklevel)
        return recovery
