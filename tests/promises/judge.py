"""Holds a decoder's report to what the manual promises, in extended precision."""

from dataclasses import dataclass, replace

import numpy as np
from random_problems import ANALYSIS, NONCONVEX

# A recomputed figure may differ by this many roundings of the terms that make it up.
ROUNDINGS = 32
# Without a gap, the tolerance bounds residuals. The objective may then be off by this many of it.
UNCERTIFIED = 100


def length(v):
    return float(np.sqrt((abs(v) ** 2).sum()))


@dataclass
class Claim:
    """What a decoder says of one ``x``. ``goal`` names the argument whose ``value`` is given."""

    problem: object
    goal: str
    value: float
    x: np.ndarray
    status: str
    objective: float
    gap: float | None
    residual_norm: float
    dual: np.ndarray | None

    @property
    def unit(self):
        return ROUNDINGS * float(np.finfo(self.problem.y.dtype).eps)

    @property
    def tol(self):
        """The tolerance that was given, or else the default as the manual states it."""
        if "tol" in self.problem.options:
            return self.problem.options["tol"]
        is_single, is_analysis = self.unit > 1e-10, self.problem.decoder in ANALYSIS
        if is_analysis and "omega haar" not in self.problem.traits:
            return 1e-4 if is_single else 1e-6
        return 1e-3 if is_single else 1e-6 if self.problem.is_stored and not is_analysis else 1e-4

    def misfit(self, x):
        return length(self.problem.y - self.problem.A @ x.astype(np.clongdouble))

    def penalty(self, x, omega=None):
        terms = (self.problem.omega if omega is None else omega) @ x.astype(np.clongdouble)
        return float(self.problem.weights @ np.sqrt((abs(terms[self.problem.groups]) ** 2).sum(1)))

    def cost(self, x):
        if self.goal == "lam":
            return self.misfit(x) ** 2 / 2 + self.value * self.penalty(x)
        return self.penalty(x) if self.goal == "epsilon" else self.misfit(x)

    def misfit_rounding(self, x):
        """How far rounding ``x``, and the products with it, may move the residual."""
        A, size = self.problem.A, length(self.problem.y.astype(complex))
        # A fast transform spreads its errors over all of its outputs.
        reach = length(abs(A) @ abs(x)) if self.problem.is_stored else length(A) * length(x)
        return self.unit * (reach + size)

    def cost_rounding(self, x):
        misfit = self.misfit_rounding(x)
        penalty = self.unit * self.penalty(abs(x), abs(self.problem.omega))
        if self.goal == "lam":
            return misfit * (misfit + self.misfit(x)) + self.value * penalty
        return penalty if self.goal == "epsilon" else misfit

    def is_as_good_as_zero(self):
        """Whether the objective is zero to the tolerance: no gap is relative to such an optimum."""
        problem, x = self.problem, self.x
        fits = self.misfit(x) <= self.tol * length(problem.y.astype(complex))
        reach = length(problem.omega) * length(x) * length(problem.weights)
        is_free = self.penalty(x) <= self.tol * reach * (problem.decoder in ANALYSIS)
        return {"lam": fits and is_free, "epsilon": is_free, "radius": fits}[self.goal]

    def is_rounding(self):
        """Whether the penalty is all of the objective, and zero to double precision."""
        problem = self.problem
        reach = length(problem.omega) * length(self.x) * length(problem.weights)
        return self.goal == "epsilon" and self.penalty(self.x) <= ROUNDINGS * 2.0**-52 * reach

    def allowed_misfit(self):
        size = length(self.problem.y.astype(complex))
        if self.problem.decoder in ANALYSIS:
            return self.value + self.tol * size
        is_felt = self.value > self.tol * size
        return self.value + self.tol * (self.value if is_felt else size / 10)


def claims(problem, found):
    """The claims in a result: one, or one for each penalty of a path."""
    goal = next((name for name in ("lam", "radius") if name in problem.options), "epsilon")
    wide = np.result_type(found.x, float)
    if problem.decoder != "lasso_path":
        dual = None if found.dual is None else found.dual.ravel().astype(wide)
        report = found.status, found.objective, found.gap, found.residual_norm, dual
        value = problem.options.get(goal, 0.0)
        return [Claim(problem, goal, value, found.x.ravel().astype(wide), *report)]
    x, duals = (a.reshape(-1, len(found.lams)).T.astype(wide) for a in (found.x, found.dual))
    reports = found.statuses, found.objective, found.gap, found.residual_norm, duals
    return [Claim(problem, "lam", *each) for each in zip(found.lams, x, *reports, strict=True)]


def fault(claim, rival=None):
    """What is untrue in a claim, or ``None``.

    ``rival`` is another solver's point, and what it would pay for each unit of misfit past epsilon.
    """
    problem, x = claim.problem, claim.x
    if not np.isfinite(x).all():
        return "x is not finite"
    misfit, rounding = claim.misfit(x), claim.misfit_rounding(x)
    if not abs(claim.residual_norm - misfit) <= rounding + 1e-6 * misfit:
        return f"residual_norm is {claim.residual_norm:.3e}, not {misfit:.3e}"
    if problem.decoder in NONCONVEX:
        return _nonconvex_fault(claim)
    rivals = [(problem.planted, np.inf)] + ([rival] if rival else [])
    if claim.status == "infeasible":
        fits = claim.goal != "epsilon" or any(_fits(claim, point) for point, _ in rivals)
        return "infeasible, but a point fits" if fits else None
    if claim.status != "converged":
        return None
    cost = claim.cost(x)
    if not abs(claim.objective - cost) <= claim.cost_rounding(x) + 1e-6 * cost:
        return f"objective is {claim.objective:.3e}, not {cost:.3e}"
    faults = [_violation(claim), *(_beaten(claim, *each) for each in rivals)]
    if problem.decoder not in ANALYSIS:
        faults.append(_gap_fault(claim))
    return next(filter(None, faults), None)


def _fits(claim, x):
    """Whether x fits, without resting on directions that the data's precision cannot see."""
    size = length(claim.problem.y.astype(complex))
    is_tame = claim.misfit_rounding(x) <= max(claim.value, claim.tol * size)
    return is_tame and claim.misfit(x) <= claim.value + claim.unit / ROUNDINGS * size


def _violation(claim):
    x, size = claim.x, length(claim.problem.y.astype(complex))
    if claim.problem.options.get("nonnegative") and ((x.real < 0).any() or x.imag.any()):
        return "x is not nonnegative"
    if claim.goal == "epsilon" and claim.misfit(x) > claim.allowed_misfit() + claim.unit * size:
        return f"the residual passes epsilon by {(claim.misfit(x) - claim.value) / size:.1e} of y"
    if claim.goal == "radius" and claim.penalty(x) > claim.value * (1 + claim.tol + claim.unit):
        return f"the norm is {claim.penalty(x) / claim.value:.7f} of the radius"
    return None


def _beaten(claim, point, price):
    if claim.goal == "radius" and claim.penalty(point) > claim.value:
        point = np.where(claim.problem.weights > 0, claim.value / claim.penalty(point), 1) * point
    cost, best = claim.cost(claim.x), claim.cost(point) + claim.cost_rounding(point)
    if claim.goal == "epsilon" and claim.misfit(point) > claim.value:
        price = price if claim.dual is None else max(price, length(claim.dual))
        best += price * (claim.misfit(point) - claim.value)
    allowed = claim.tol * (UNCERTIFIED if claim.gap is None else 1.01)
    is_optimum_zero = claim.goal == "radius" or claim.cost(point) <= 1e-2 * cost
    if is_optimum_zero and claim.is_as_good_as_zero():
        return None
    if cost * (1 - allowed) > best + claim.cost_rounding(point) and not claim.is_rounding():
        return f"another point has an objective lower by {(cost - best) / cost:.1e}"
    return None


def _gap_fault(claim):
    """Recomputes an l1 problem's gap from its dual point."""
    problem, x, theta = claim.problem, claim.x, claim.dual.astype(np.clongdouble)
    cost = claim.cost(x)
    if not abs(claim.gap) <= claim.tol:
        return f"converged with a gap of {claim.gap:.1e}"
    if cost <= claim.cost_rounding(x) or claim.is_as_good_as_zero():
        return None
    correlations, weights = problem.A.conj().T @ theta, problem.weights
    pulls = correlations.real if problem.options.get("nonnegative") else abs(correlations)
    columns = np.linalg.norm(problem.A, axis=0) if problem.is_stored else length(problem.A)
    pulls = (pulls - claim.unit * columns * length(theta)).clip(0)
    largest = float((pulls[weights > 0] / weights[weights > 0]).max(initial=0))
    # Rounding leaves correlations with the unpenalised columns, which must not count for the bound.
    alignment = float((np.vdot(theta, problem.y) - np.vdot(correlations, x * (weights == 0))).real)
    alignment += length(theta) * claim.misfit_rounding(x)
    if claim.goal == "lam":
        share = claim.value / largest if largest > claim.value else 1
        bound = share * alignment - (share * length(theta)) ** 2 / 2
    elif claim.goal == "epsilon":
        bound = (alignment - claim.value * length(theta)) / max(largest, 1)
    else:
        # At a least-squares fit, the manual has the norm of x stand in for the radius.
        is_fit = (pulls * cost <= claim.unit * columns * length(problem.y.astype(complex))).all()
        radius = min(claim.value, claim.penalty(x)) if is_fit else claim.value
        bound = (alignment - radius * largest) / max(length(theta), 1)
    gap = (cost - claim.cost_rounding(x) - bound) / cost
    if gap > max(claim.gap, 0) + claim.tol / 100:
        return f"the gap is {gap:.1e}, not {claim.gap:.1e}"
    return None


def _nonconvex_fault(claim):
    problem, x = claim.problem, claim.x
    if np.count_nonzero(x) > problem.options.get("sparsity", len(x)):
        return "more non-zeros than asked for"
    if claim.status == "infeasible" and _fits(claim, problem.planted):
        return "infeasible, but a point fits"
    if claim.status != "converged":
        return None
    if "epsilon" in problem.options or problem.options.get("noise_std") == 0:
        loose = replace(claim, problem=replace(problem, decoder=ANALYSIS[0], traits=["omega haar"]))
        return _violation(loose)
    size = length(problem.y.astype(complex))
    return "x fits worse than zero does" if claim.misfit(x) > 1.01 * size else None


def disagrees_with_noise(found, A, y):
    """Whether what `recover` leaves of ``y`` is more than its noise and its tolerance allow.

    Outliers, and the residuals of noise that is not white, may be as large as they like.
    """
    if found.noise.kinds not in ((), ("white",)):
        return False
    (m, n), x, y = A.shape, found.x.ravel().astype(complex), y.ravel()
    gain = float(np.sqrt((abs(A).power(2) if hasattr(A, "power") else abs(A) ** 2).sum() / n))
    rounding = max(1e3 * np.finfo(y.dtype).eps, 1e-7) * (
        length(y.astype(complex)) + gain * length(x)
    )
    tolerance = 0.1 * gain * min(length(found.std.astype(float)), length(x))
    return length(y - A @ x) > found.noise_std * (1.3 * m**0.5 + 3) + tolerance + rounding
