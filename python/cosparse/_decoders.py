"""The convex l1 decoders, and orthogonal matching pursuit."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_count, as_labels, as_real_array
from ._progress import ProgressArgument
from ._recovery import Problem, Recovery
from .operators import Operator

Loss: TypeAlias = Literal["squared", "logistic", "poisson", "huber"]
Structure: TypeAlias = tuple[Array | None, bool, float, str, float | None]
Settings: TypeAlias = tuple[
    Array | None, bool, float | None, int | None, Array | None, Structure | None
]


def basis_pursuit(
    A: object,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    joint: bool = False,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    x0: ArrayLike | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Minimise ``|x|_1`` subject to ``A x = y``.

    If no ``x`` fits, the status is ``infeasible``: use :func:`bpdn` for noisy data.
    The arguments are those of :func:`lasso`.
    """
    problem = Problem(A, y, progress)
    structure = _as_structure(problem, groups, joint)
    settings = as_settings(problem, weights, nonnegative, tol, max_iter, x0, None, structure)
    return _solve(problem, "epsilon", 0.0, settings, joint)


def bpdn(
    A: object,
    y: ArrayLike,
    epsilon: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    joint: bool = False,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    x0: ArrayLike | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Minimise ``|x|_1`` subject to ``|y - A x|_2 <= epsilon``.

    ``epsilon`` bounds the norm, not its square: for M measurements with noise of deviation
    ``sigma``, it is about ``sigma * sqrt(M)``. The other arguments are those of :func:`lasso`.
    """
    problem = Problem(A, y, progress)
    structure = _as_structure(problem, groups, joint)
    settings = as_settings(problem, weights, nonnegative, tol, max_iter, x0, None, structure)
    return _solve(problem, "epsilon", epsilon, settings, joint)


def lasso(
    A: object,
    y: ArrayLike,
    lam: ArrayLike,
    *,
    ridge: float = 0.0,
    groups: ArrayLike | None = None,
    joint: bool = False,
    loss: Loss = "squared",
    knee: float | None = None,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    x0: ArrayLike | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Minimise ``|y - A x|^2 / 2 + lam * |x|_1``.

    Args:
        A: An array, a SciPy sparse matrix, one of ``cosparse.operators``, or any object with
            ``shape``, ``matvec`` and ``rmatvec``.
        y: The measurements. One more axis, the last, is a batch of independent problems.
        lam: The penalty, or one for each problem of a batch. It is not divided by M.
        ridge: Adds ``ridge * |x|^2 / 2``, over the penalised entries: the elastic net.
        groups: An integer label for each unknown. ``|x|_1`` becomes the sum of the Euclidean
            lengths of the groups with equal labels.
        joint: Solves a batch as one problem, in which each row of ``x``, or each group of rows,
            is one group. The report's numbers are then those of that one problem.
        loss: With ``z = A x``, ``"logistic"`` sums ``log(1 + exp(z)) - y z`` for ``y`` from 0 to 1,
            or -1 and 1; ``"poisson"`` sums ``exp(z) - y z``. Each is less its least value.
            ``"huber"`` is squared up to the ``knee``, and linear beyond.
        knee: By default 1.345 robust standard deviations of ``y``.
        weights: Replaces ``|x|_1`` by ``sum(weights * |x|)``. Zero leaves an entry unpenalised,
            and infinity makes it zero. The entries of a group must share one weight.
        nonnegative: Restricts ``x`` to real numbers that are not negative.
        tol: The relative duality gap to reach: by default 1e-6 for a matrix and 1e-4 for a
            matrix-free operator, or up to 1e-3 where single precision can do no better.
        max_iter: The most iterations to take.
        x0: A guess to start from.
        progress: A function of a :class:`Progress`, which may return ``False`` to cancel;
            or ``True`` to print.
    """
    problem = Problem(A, y, progress)
    structure = _as_structure(problem, groups, joint, ridge, loss, knee)
    settings = as_settings(problem, weights, nonnegative, tol, max_iter, x0, None, structure)
    return _solve(problem, "lam", lam, settings, joint)


def lasso_constrained(
    A: object,
    y: ArrayLike,
    radius: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    x0: ArrayLike | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Minimise ``|y - A x|_2`` subject to ``|x|_1 <= radius``.

    The other arguments are those of :func:`lasso`.
    """
    problem = Problem(A, y, progress)
    settings = as_settings(problem, weights, nonnegative, tol, max_iter, x0)
    return _solve(problem, "radius", radius, settings)


@dataclass(frozen=True, eq=False)
class LassoPath(Recovery):
    """The lasso at several penalties: a :class:`Recovery` with an axis for them.

    That axis is the last, or the one before a batch's.
    """

    lams: Array = field(kw_only=True, repr=False)
    """The penalties."""


def lasso_path(
    A: object,
    y: ArrayLike,
    *,
    lams: ArrayLike | None = None,
    count: int = 100,
    ratio: float = 1e-3,
    ridge: float = 0.0,
    groups: ArrayLike | None = None,
    joint: bool = False,
    loss: Loss = "squared",
    knee: float | None = None,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    x0: ArrayLike | None = None,
    progress: ProgressArgument = None,
) -> LassoPath:
    """Solve the :func:`lasso` at each of ``lams``; ``x[..., i]`` belongs to ``lams[i]``.

    By default there are ``count`` penalties, falling geometrically from the smallest one that
    leaves every penalised entry zero to ``ratio`` times that. ``max_iter`` is for each of them.
    """
    problem = Problem(A, y, progress)
    structure = _as_structure(problem, groups, joint, ridge, loss, knee)
    settings = as_settings(problem, weights, nonnegative, tol, max_iter, x0, None, structure)
    given = None if lams is None else as_real_array(lams, "lams")
    if given is not None and given.ndim != 1:
        raise ValueError(f"lams must be a vector, but has shape {given.shape}")
    values = None if given is None else given.tolist()
    count = as_count(count, "count")
    lists, report = _core.decoders.lasso_path(problem, values, count, ratio, settings)
    penalties = np.array(lists if problem.is_batch and not joint else lists[0])
    for name in ("iterations", "objective", "gap", "residual_norm"):
        if report[name] is not None:
            report[name] = report[name].reshape(penalties.shape).T
    if not (joint and problem.is_batch):
        return LassoPath(**vars(problem.finish(report, batch=penalties.shape)), lams=penalties.T)
    fields = vars(problem.finish(report, batch=(len(penalties), len(problem.y))))
    for name in ("x", "dual"):
        fields[name] = None if fields[name] is None else fields[name].swapaxes(-1, -2)
    return LassoPath(**fields, lams=penalties)


def omp(
    A: object,
    y: ArrayLike,
    *,
    sparsity: int | None = None,
    epsilon: float | None = None,
    progress: ProgressArgument = None,
) -> Recovery:
    """Orthogonal matching pursuit: add the column that lowers the residual most, and refit.

    It stops at ``sparsity`` columns or at ``|y - A x|_2 <= epsilon``, whichever comes first; with
    neither, when no column lowers the residual. The other arguments are those of :func:`lasso`.
    """
    problem = Problem(A, y, progress)
    count = None if sparsity is None else as_count(sparsity, "sparsity", 0)
    return problem.finish(_core.decoders.omp(problem, count, epsilon))


def as_settings(
    problem: Problem,
    weights: ArrayLike | None,
    nonnegative: bool,
    tol: float | None,
    max_iter: int | None,
    x0: ArrayLike | None,
    omega: Operator | None = None,
    structure: Structure | None = None,
) -> Settings:
    """Return the options of an l1 decoder, whose weights have the signal's shape by default."""
    shape = omega.output_shape if omega else problem.operator.input_shape
    weighting = None if weights is None else as_real_array(weights, "weights")
    if weighting is not None and weighting.ndim > 1 and weighting.shape != shape:
        raise ValueError(f"weights has shape {weighting.shape}, but needs {shape}")
    if parts := problem.parts:
        if nonnegative and parts.splits_x:
            raise ValueError("nonnegative needs a real x, but A takes a real part or a conjugate")
        if weighting is not None and (parts.splits(omega) if omega else parts.splits_x):
            weighting = weighting.repeat(2)
    limit = None if max_iter is None else as_count(max_iter, "max_iter")
    return weighting, bool(nonnegative), tol, limit, problem.guesses(x0), structure


def _as_structure(
    problem: Problem,
    groups: ArrayLike | None,
    joint: bool,
    ridge: float = 0.0,
    loss: str = "squared",
    knee: float | None = None,
) -> Structure:
    labels = None if groups is None else as_labels(groups, problem.operator.input_shape)
    if parts := problem.parts:
        if loss != "squared" and parts.splits_y:
            raise ValueError("only the squared loss takes complex data")
        if labels is not None and parts.splits_x:
            labels = labels.repeat(2)
    return labels, bool(joint), ridge, loss, knee


def for_each_problem(problem: Problem, name: str, value: ArrayLike) -> list[float]:
    """Return a parameter's value for each right-hand side."""
    values = [value] if isinstance(value, float) else as_real_array(value, name).ravel().tolist()
    if len(values) == 1:
        values *= len(problem.y)
    if len(values) != len(problem.y):
        raise ValueError(f"{name} has {len(values)} values, but y holds {len(problem.y)} problems")
    return values


def _solve(
    problem: Problem, name: str, value: ArrayLike, settings: Settings, joint: bool = False
) -> Recovery:
    values = as_real_array(value, name).ravel().tolist() if joint else None
    values = values or for_each_problem(problem, name, value)
    return problem.finish(_core.decoders.convex(problem, name, values, settings), stacklevel=4)
