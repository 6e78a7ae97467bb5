"""Random problems with groups, a shared support, a ridge or another loss, and their judge.

The judge sees a joint problem as one, with a block-diagonal matrix.
"""

from dataclasses import dataclass

import numpy as np
from judge import ROUNDINGS, length
from numpy.linalg import norm
from random_problems import WEIGHTS, draw, gaussian, pick
from scipy.special import entr, expit, huber, xlogy

KINDS = ["ridge", "groups", "joint", "logistic", "poisson", "huber", "group pursuit"]


@dataclass
class Structured:
    """A call, and the same problem as plain arrays in which the tasks come one after the other."""

    decoder: str
    """One of `KINDS`."""
    call: object
    A: np.ndarray
    y: np.ndarray
    members: np.ndarray
    """For each group, which unknowns it holds."""
    weights: np.ndarray

    def solve(self):
        return self.call.solve()

    def option(self, name, default=None):
        return self.call.options.get(name, default)

    def __str__(self):
        flags = {"ridge", "groups", "joint", "loss"} & set(self.call.options)
        return ", ".join([str(self.call), *sorted(flags)])

    def lengths(self, x):
        return np.sqrt(self.members @ abs(x) ** 2)

    def norm(self, x):
        return float(np.nan_to_num(self.weights, posinf=0) @ self.lengths(x))

    def cost(self, x):
        if self.option("lam") is None:
            return self.norm(x)
        ridge = self.option("ridge", 0) * (self.lengths(x)[self.weights > 0] ** 2).sum() / 2
        return float(self.loss(self.A @ x) + self.option("lam") * self.norm(x) + ridge)

    def loss(self, z):
        y, name = self.y, self.option("loss")
        if name == "logistic":
            return np.logaddexp(0, (1 - 2 * y) * z).sum()
        if name == "poisson":
            return (np.exp(z.clip(max=700)) - y * z - y + xlogy(y, y)).sum()
        return huber(self.option("knee", np.inf), abs(y - z)).sum()

    def dual_loss(self, theta):
        """Minus the conjugate at minus theta."""
        y, name = self.y, self.option("loss")
        if name == "logistic":
            rare = abs(theta)
            return (entr(rare) - (1 - rare) * np.log1p(-rare.clip(max=1 - 1e-16))).sum()
        if name == "poisson":
            return (entr((y - theta).clip(0)) - theta + xlogy(y, y)).sum()
        return np.vdot(theta, y - theta / 2).real

    def trespass(self, theta):
        """How far theta lies outside the conjugate's domain, for its size."""
        y, knee = self.y.real, self.option("knee", np.inf)
        ends = {"logistic": (y - 1, y), "poisson": (-np.inf, y), "huber": (-knee, knee)}
        return norm(theta.real - theta.real.clip(*ends.get(self.option("loss"), (-knee, knee))))


def problem_for(seed):
    """The campaign's problem, made of an l1 problem."""
    rng = np.random.default_rng([1, seed])
    kind = pick(rng, KINDS)
    decoders = ["basis_pursuit", "bpdn"] if kind == "group pursuit" else ["lasso"]
    call = draw(seed, decoders, 40)
    has_loss = kind in ("logistic", "poisson", "huber")
    while has_loss and call.y.dtype.kind == "c":
        call = draw(rng.integers(2**32), decoders, 40)
    options, (_m, n), dtype = call.options, call.A.shape, call.y.dtype
    y, labels = call.y[:, None], np.arange(n)
    if kind == "joint" or rng.random() < 0.25:
        shares = rng.random((n, pick(rng, [1, 2])))
        y = np.c_[y, call.A @ (call.planted[:, None] * shares)].astype(dtype)
        options["joint"] = True
    if kind in ("groups", "group pursuit") or rng.random() < 0.25:
        labels = options["groups"] = rng.integers(-2, n // pick(rng, [2, 5]), n)
    members = np.unique(labels)[:, None] == labels
    weights = np.ones(len(members))
    if options.pop("weights", None) is not None:
        weights = WEIGHTS[pick(rng, WEIGHTS)](rng, len(members))
        weights[rng.random(len(members)) < 0.1 * ("lam" in options)] = np.inf
        options["weights"] = weights[members.argmax(0)]
    slope = y
    if has_loss:
        z = pick(rng, [0.5, 2]) * y / (abs(y).mean() or 1)
        options["loss"] = kind
        if kind == "huber":
            y = y + 10 * abs(y).max() * gaussian(rng, y.shape) * (rng.random(y.shape) < 0.1)
            options["knee"] = float(abs(y).mean() or 1) * pick(rng, [0.03, 0.3, 1])
            slope = y.clip(-options["knee"], options["knee"])
        elif kind == "logistic":
            y = rng.random(y.shape) < expit(z)
            slope = y - 0.5
        else:
            y = rng.poisson(np.exp(z.clip(max=6) + pick(rng, [0, 0, 5])))
            slope = y - 1
    if "lam" in options:
        useful = np.sqrt(members @ (abs(call.A.conj().T @ slope) ** 2).sum(1)).max()
        options["lam"] = float(useful * 10 ** rng.uniform(-5 if rng.random() < 0.2 else -2.5, 0.1))
        if kind == "ridge" or rng.random() < 0.25:
            options["ridge"] = float(norm(call.A) ** 2 / n * 10 ** rng.uniform(-6, 1))
    y = y.astype(dtype)
    call.y = y if "joint" in options else y[:, 0]
    whole, flat = np.kron(np.eye(y.shape[1]), call.A), y.T.ravel().astype(np.result_type(y, float))
    return Structured(kind, call, whole, flat, np.tile(members, y.shape[1]), weights)


def flat(problem, values):
    """The tasks' values, one task after the other."""
    values = np.moveaxis(values, -1, 0) if problem.option("joint") else values
    return values.ravel().astype(problem.y.dtype)


def fault(problem, found, rival=None):
    """What is untrue in a report, or ``None``."""
    x, A, y, epsilon = flat(problem, found.x), problem.A, problem.y, problem.option("epsilon", 0)
    unit, is_lasso = ROUNDINGS * float(np.finfo(found.x.dtype).eps), "lam" in problem.call.options
    tol = problem.option("tol", 1e-3 if unit > 1e-10 else 1e-6 if problem.call.is_stored else 1e-4)
    size = (
        length(y) if problem.option("loss", "huber") == "huber" else max(length(y), len(y) ** 0.5)
    )
    rounding = lambda x: unit * (length(A) * length(x) + size)  # noqa: E731
    fits = lambda x: length(y - A @ x) <= epsilon + unit / ROUNDINGS * size  # noqa: E731
    if not np.isfinite(x).all() or problem.lengths(x)[np.isinf(problem.weights)].any():
        return "x is not finite, or not zero where it is barred"
    if found.status == "infeasible":
        is_tame = rival is not None and rounding(rival) <= max(epsilon, tol * size)
        is_wrong = is_lasso or (is_tame and fits(rival))
        return "infeasible, but a point fits" if is_wrong else None
    if found.status != "converged":
        return None
    theta, cost = flat(problem, found.dual), problem.cost(x)
    noise = rounding(x) * (length(theta) + rounding(x) * is_lasso) + unit * cost
    if problem.option("loss") == "poisson":
        noise += unit * xlogy(y, y).sum()
    if problem.option("nonnegative") and ((x.real < 0).any() or x.imag.any()):
        return "x is not nonnegative"
    if not is_lasso and length(y - A @ x) > epsilon + tol * max(epsilon, size / 10) + rounding(x):
        return "the residual passes epsilon"
    if not abs(found.objective - cost) <= noise + 1e-6 * cost:
        return f"objective is {found.objective:.3e}, not {cost:.3e}"
    if not abs(found.gap) <= tol or problem.trespass(theta) > unit * size:
        return f"converged with a gap of {found.gap:.1e}, or an infeasible dual point"
    # A probability or a rate that misses by rounding costs as much, and not its square.
    exact = (tol * size) ** 2 if problem.option("loss", "huber") == "huber" else 32 * unit * size
    if cost <= noise or (problem.norm(x) == 0 and cost <= exact):
        return None
    if rival is not None and (is_lasso or fits(rival)):
        best = problem.cost(rival) + 2 * rounding(rival) * (
            length(theta) + rounding(rival) * is_lasso
        )
        if cost * (1 - 1.01 * tol) > best + noise:
            return f"another point has an objective lower by {(cost - best) / cost:.1e}"
    gap = (cost - noise - bound(problem, theta, x, unit)) / cost
    return f"the gap is {gap:.1e}, not {found.gap:.1e}" if gap > found.gap + tol / 100 else None


def bound(problem, theta, x, unit):
    """The lower bound that theta proves, as the manual states it."""
    A, weights, lam = problem.A, problem.weights, problem.option("lam", 1)
    correlations = A.conj().T @ theta
    leftover = np.vdot(correlations, x * ((weights == 0) @ problem.members)).real
    pulls = correlations.real.clip(0) if problem.option("nonnegative") else correlations
    pulls = (problem.lengths(pulls) - unit * length(A) * length(theta)).clip(0)
    held = (weights > 0) & (weights < np.inf)
    largest = (pulls[held] / weights[held]).max(initial=0)
    share = lam / largest if largest > lam else 1
    if "lam" not in problem.call.options:
        slack = problem.option("epsilon", 0) * length(theta)
        return share * (np.vdot(theta, problem.y).real - leftover - slack)
    scaled = problem.dual_loss(share * theta) - share * leftover
    if not problem.option("ridge"):
        return scaled
    price = ((pulls[held] - lam * weights[held]).clip(0) ** 2).sum() / 2 / problem.option("ridge")
    return max(scaled, problem.dual_loss(theta) - leftover - price)
