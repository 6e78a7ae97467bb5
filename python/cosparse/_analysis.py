"""Cosparse recovery: signals for which ``omega @ x`` is sparse."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Shape, as_real_array
from ._decoders import as_settings, for_each_problem
from ._progress import ProgressArgument
from ._recovery import Problem, Recovery
from .operators import Operator, Patches, Stack, as_operator
from .operators._base import is_operator


def analysis_lasso(
    A: object,
    y: ArrayLike,
    omega: object,
    lam: ArrayLike,
    *,
    isotropic: bool = False,
    reweight: bool = False,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    x0: ArrayLike | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Minimise ``1/2 |y - A x|^2 + lam |omega x|_1``.

    ``omega`` is a matrix, an operator such as ``Gradient(shape)`` for total variation, a learned
    ``AnalysisOperator`` (applied to every patch if it has a ``patch_shape``), or a list of these.

    ``isotropic`` sums the lengths of a gradient's vectors instead of their entries. ``reweight``
    replaces each magnitude ``t`` by ``s ln(1 + t/s)``, a compressible prior whose scale ``s`` is
    learned. ``weights`` multiply the terms of the penalty. They have the shape of ``omega``'s
    output, or that without its first axis, as one for each pixel of a gradient.

    If ``A.H @ A`` is known to be the identity, as in denoising, or ``omega`` to be an orthonormal
    basis, ``tol`` bounds the relative duality gap. Otherwise it bounds the relative residuals of
    the optimality conditions, and ``gap`` is ``None``. By default it is 1e-6 to 1e-4, by the size
    and the precision. For a batch, ``lam`` may hold one value for each problem.
    """
    options = weights, nonnegative, tol, max_iter, x0
    return _solve(A, y, (omega, isotropic, reweight), ("lam", lam), options, progress)


def analysis_pursuit(
    A: object,
    y: ArrayLike,
    omega: object,
    *,
    epsilon: ArrayLike = 0,
    isotropic: bool = False,
    reweight: bool = False,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    x0: ArrayLike | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Minimise ``|omega x|_1`` subject to ``|y - A x|_2 <= epsilon``.

    The other arguments are those of `analysis_lasso`. ``tol`` also bounds how far the residual
    exceeds ``epsilon``, relative to ``|y|_2``. With ``reweight``, a signal for which ``omega x`` is
    sparse comes back exactly from fewer measurements.
    """
    options = weights, nonnegative, tol, max_iter, x0
    return _solve(A, y, (omega, isotropic, reweight), ("epsilon", epsilon), options, progress)


def _solve(
    A: object,
    y: ArrayLike,
    prior: tuple[object, bool, bool],
    parameter: tuple[str, ArrayLike],
    options: tuple[Any, ...],
    progress: ProgressArgument,
) -> Recovery:
    operator = as_operator(A)
    omega = _as_omega(prior[0], operator.input_shape)
    problem = Problem(operator, y, progress, omega)
    weights, nonnegative, tol, max_iter, x0 = options
    if weights is not None:
        weights = as_real_array(weights, "weights")
        if weights.shape == omega.output_shape[1:]:
            weights = np.broadcast_to(weights, omega.output_shape)
    settings = as_settings(problem, weights, nonnegative, tol, max_iter, x0, omega)
    native = problem.native_of(omega), bool(prior[1]), bool(prior[2])
    name, value = parameter
    values = for_each_problem(problem, name, value)
    reports = _core.analysis.decode(problem, native, name, values, settings)
    return problem.finish(reports, stacklevel=4)


def _as_omega(omega: Any, shape: Shape) -> Operator:
    patch_shape = getattr(omega, "patch_shape", None)
    if patch_shape is not None and hasattr(omega, "matrix"):
        if np.prod(patch_shape) == np.prod(shape):
            return as_operator(omega.matrix, "omega")
        return Patches(shape, patch_shape, omega.matrix)
    if isinstance(omega, list | tuple) and any(is_operator(p) or np.ndim(p) == 2 for p in omega):
        return Stack([_as_omega(part, shape) for part in omega])
    return as_operator(omega, "omega")
