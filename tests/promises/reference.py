"""The convex problems as cone programs, solved by Clarabel's interior-point method."""

import clarabel
import numpy as np
import scipy.sparse as sparse
from numpy.linalg import lstsq, norm


def solve(claim):
    """Return Clarabel's point with the price of a unit of misfit, and whether it solved."""
    problem = claim.problem
    nonnegative = bool(problem.options.get("nonnegative"))
    y = problem.y.astype(np.result_type(problem.y, float))
    y_unit, a_unit = norm(y) or 1, norm(problem.A, axis=0).max() or 1
    x_unit, is_complex = y_unit / a_unit, y.dtype.kind == "c"

    def real_form(matrix):
        if not is_complex:
            return matrix
        parts = np.vstack([matrix.real, matrix.imag])
        return parts if nonnegative else np.hstack([parts, np.vstack([-matrix.imag, matrix.real])])

    A, omega, groups = real_form(problem.A / a_unit), real_form(problem.omega), problem.groups
    b = (np.concatenate([y.real, y.imag]) if is_complex else y) / y_unit
    if is_complex:
        groups = np.hstack([groups, groups + len(problem.omega)])
    weights, groups = problem.weights[problem.weights > 0], groups[problem.weights > 0]
    unit = {"lam": y_unit * a_unit, "epsilon": y_unit, "radius": x_unit}[claim.goal]
    value = claim.value / unit
    result = _cone_program(A, b, omega[groups], weights, nonnegative, claim.goal, value)
    x = np.nan_to_num(result.x[: A.shape[1]], posinf=0, neginf=0)
    x = x.clip(0) if nonnegative else x
    if claim.goal == "epsilon":
        x = _made_feasible(A, b, value, x, nonnegative)
    is_solved = result.status == clarabel.SolverStatus.Solved
    price = norm(result.z[: len(A)]) / a_unit if is_solved else np.inf
    if claim.goal == "epsilon" and value == 0 and nonnegative and (misfit := b - A @ x).any():
        # A misfit that the sign keeps in a faint direction is worth more than Clarabel's dual says.
        price = max(price, norm(lstsq(A, misfit, rcond=1e-15)[0]) / norm(misfit) / a_unit)
    if is_complex and not nonnegative:
        x = x[: len(x) // 2] + 1j * x[len(x) // 2 :]
    return (x * x_unit, price), is_solved


def _cone_program(A, b, blocks, weights, nonnegative, goal, value):
    """The unknowns are x, the residual, a bound on its norm, and one on each block's product."""
    (m, n), (terms, width, _) = A.shape, blocks.shape
    total = n + m + 1 + terms
    x, residual, bound, lengths = np.split(np.eye(total), [n, n + m, n + m + 1])
    # Each constraint says that ``offset + rows @ unknowns`` lies in its cones.
    constraints = [(A @ x + residual, -b, [clarabel.ZeroConeT(m)])]
    paired = np.concatenate([lengths[:, None], blocks @ x], axis=1).reshape(-1, total)
    constraints.append((paired, 0, [clarabel.SecondOrderConeT(1 + width)] * terms))
    if nonnegative:
        constraints.append((x, 0, [clarabel.NonnegativeConeT(n)]))
    penalty, squares = weights @ lengths, np.zeros(total)
    if goal == "lam":
        # Dividing by a small penalty keeps the objective near 1, where the tolerances are relative.
        scale = min(value, 1) or 1
        linear, squares = value / scale * penalty, residual.sum(0) / scale
        constraints.append((bound, 0, [clarabel.ZeroConeT(1)]))
    elif goal == "epsilon" and value == 0:
        linear = penalty
        constraints.append((np.vstack([bound, residual]), 0, [clarabel.ZeroConeT(m + 1)]))
    else:
        linear, limited = (penalty, bound[0]) if goal == "epsilon" else (bound[0], penalty)
        constraints.append((np.vstack([bound, residual]), 0, [clarabel.SecondOrderConeT(m + 1)]))
        constraints.append((-limited[None], value, [clarabel.NonnegativeConeT(1)]))
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    return clarabel.DefaultSolver(
        sparse.csc_matrix(np.diag(squares)),
        linear,
        sparse.csc_matrix(-np.vstack([rows for rows, _, _ in constraints])),
        np.concatenate([np.broadcast_to(offset, len(rows)) for rows, offset, _ in constraints]),
        [cone for _, _, cones in constraints for cone in cones],
        settings,
    ).solve()


def _made_feasible(A, b, epsilon, x, nonnegative):
    """Removes the misfit that an interior-point method leaves, by the least change."""
    for _ in range(2):
        residual = b - A @ x
        if norm(residual) > epsilon:
            freedom = x if nonnegative else np.ones_like(x)
            step = freedom * lstsq(A * freedom, residual, rcond=1e-15)[0]
            reached = norm(A @ step) ** 2
            needed = max(epsilon**2 * (1 - 1e-9) - norm(residual - A @ step) ** 2, 0)
            x = x + step * (1 - np.sqrt(needed / reached) if reached else 0)
            x = x.clip(0) if nonnegative else x
    return x
