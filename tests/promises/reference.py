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
    A, omega = (_real_form(M, is_complex, nonnegative) for M in (problem.A / a_unit, problem.omega))
    groups = problem.groups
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


def solve_structured(problem):
    """Return Clarabel's point for a problem of `structured`, and whether it solved."""
    loss, nonnegative = problem.option("loss", "squared"), bool(problem.option("nonnegative"))
    y_unit = (norm(problem.y) or 1) if loss in ("squared", "huber") else 1
    a_unit, is_complex = norm(problem.A, axis=0).max() or 1, problem.y.dtype.kind == "c"
    is_open = ~(np.isinf(problem.weights) @ problem.members)
    A = _real_form(problem.A * is_open / a_unit, is_complex, nonnegative)
    b = (np.r_[problem.y.real, problem.y.imag] if is_complex else problem.y) / y_unit
    (m, n), held = A.shape, (problem.weights > 0) & (problem.weights < np.inf)
    members = np.tile(problem.members[held], n // len(is_open))
    # The unknowns: x, a bound on each group's length, and three for each measurement.
    x, lengths, t, u, v = np.split(
        np.eye(n + len(members) + 3 * m), np.cumsum([n, len(members), m, m])
    )
    z, linear, squares = A @ x, problem.weights[held] @ lengths, np.zeros(x.shape[1])
    cone = clarabel.SecondOrderConeT
    constraints = [
        (np.vstack([bound, x[inside]]), 0, [cone(1 + inside.sum())])
        for bound, inside in zip(lengths, members, strict=True)
    ]
    constraints += [(x, 0, [clarabel.NonnegativeConeT(n)])] * nonnegative

    def at_least_exp(power, value):
        rows = np.stack([power, 0 * power, value], axis=1).reshape(3 * m, -1)
        return rows, np.tile([0, 1, 0], m), [clarabel.ExponentialConeT()] * m

    epsilon = problem.option("epsilon", 0) / y_unit
    if "lam" not in problem.call.options:
        constraints.append((np.vstack([0 * z[0], z]), np.r_[epsilon, -b], [cone(m + 1)]))
        constraints[-1] = constraints[-1] if epsilon else (z, -b, [clarabel.ZeroConeT(m)])
    else:
        linear = linear * problem.option("lam") / y_unit / a_unit
        squares[:n] = problem.option("ridge", 0) / a_unit**2 * members.any(0)
        if loss == "logistic":
            linear = linear + t.sum(0) - b @ z
            constraints += [at_least_exp(z - t, u), at_least_exp(-t, v)]
            constraints.append((-u - v, 1, [clarabel.NonnegativeConeT(m)]))
        elif loss == "poisson":
            linear = linear + t.sum(0) - b @ z
            constraints.append(at_least_exp(z, t))
        else:
            squares += t.sum(0)
            constraints.append((z + t + (u - v) * (loss == "huber"), -b, [clarabel.ZeroConeT(m)]))
            constraints.append((np.vstack([u, v]), 0, [clarabel.NonnegativeConeT(2 * m)]))
            linear = linear + problem.option("knee", y_unit) / y_unit * (u + v).sum(0)
    result = _solve_cones(sparse.diags(squares), linear, constraints)
    found = np.nan_to_num(result.x[:n], posinf=0, neginf=0)
    found = found.clip(0) if nonnegative else found
    if "lam" not in problem.call.options:
        found = _made_feasible(A, b, epsilon, found, nonnegative)
    if n > len(is_open):
        found = found[: n // 2] + 1j * found[n // 2 :]
    return found * is_open * y_unit / a_unit, result.status == clarabel.SolverStatus.Solved


def _real_form(matrix, is_complex, nonnegative):
    """The matrix on the real and imaginary parts, of which a non-negative x has only the first."""
    if not is_complex:
        return matrix
    parts = np.vstack([matrix.real, matrix.imag])
    return parts if nonnegative else np.hstack([parts, np.vstack([-matrix.imag, matrix.real])])


def _cone_program(A, b, blocks, weights, nonnegative, goal, value):
    """The unknowns are x, the residual, a bound on its norm, and one on each block's product."""
    (m, n), (terms, width, _) = A.shape, blocks.shape
    total = n + m + 1 + terms
    x, residual, bound, lengths = np.split(np.eye(total), [n, n + m, n + m + 1])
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
    return _solve_cones(np.diag(squares), linear, constraints)


def _solve_cones(squares, linear, constraints):
    """Each constraint says that ``offset + rows @ unknowns`` lies in its cones."""
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    return clarabel.DefaultSolver(
        sparse.csc_matrix(squares),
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
