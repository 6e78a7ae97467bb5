"""The elastic net, groups, shared supports and other losses, against the peers that solve them."""

import os
from functools import partial

# Otherwise importing adelie pins this process, and so every contestant, to one core.
os.environ["OMP_PROC_BIND"] = "FALSE"

import adelie
import celer
import numpy as np
import scipy.sparse
import skglm
import sklearn.linear_model
import spams
from skglm import datafits, penalties, solvers

import cosparse as cs
import harness

TOLERANCES = [10.0**-power for power in range(1, 13)]
SHAPES = {"wide": (700, 6000), "tall": (5000, 500), "sparse": (5000, 20_000)}
GROUP, TASKS = 5, 8


def design(rng, kind):
    """Unit columns. Dense neighbours correlate at 0.6; sparse ones have 25 entries."""
    rows, cols = SHAPES[kind]
    if kind == "sparse":
        A = scipy.sparse.random(rows, cols, 25 / rows, "csc", rng=rng, data_rvs=rng.standard_normal)
        sizes = scipy.sparse.linalg.norm(A, axis=0)
        return (A @ scipy.sparse.diags(1 / sizes, format="csc")).sorted_indices()
    A = np.asfortranarray(rng.normal(size=(rows, cols)))
    for j in range(1, cols):
        A[:, j] = 0.6 * A[:, j - 1] + 0.8 * A[:, j]
    return A / np.linalg.norm(A, axis=0)


def response(rng, A, group=1, tasks=()):
    """Measurements of unit variance, at 20 dB, of a tenth as many non-zeros as the rank."""
    x = rng.normal(size=(A.shape[1], *tasks))
    x[rng.permutation(len(x) // group).repeat(group) >= min(A.shape) / 10 / group] = 0
    z = A @ x
    return z / z.std() + 0.1 * rng.normal(size=z.shape)


def fitted(estimator, A, y):
    """Return the runs of ``estimator(tol=...)``, loosest first."""
    return [lambda tol=tol: estimator(tol=tol).fit(A, y).coef_.T for tol in TOLERANCES]


def by_skglm(A, y, datafit, penalty, solver):
    def run(tol):
        return solver(tol=tol, fit_intercept=False, max_iter=200).solve(A, y, datafit, penalty)[0]

    return [partial(run, tol) for tol in TOLERANCES]


def by_adelie(A, glm, lams, **options):
    """It is made for paths, so it may take the penalty alone or at the end of one."""
    X = adelie.matrix.sparse(A) if scipy.sparse.issparse(A) else A
    options |= {"intercept": False, "early_exit": False, "progress_bar": False}

    def run(path, tol):
        # Its Newton steps may never settle on counts.
        limits = {"irls_tol": tol, "irls_max_iters": 30, "max_iters": 1000}
        extra = {} if "gaussian" in glm.name else limits
        state = adelie.grpnet(X, glm, lmda_path=np.array(path), tol=tol, **options, **extra)
        return state.betas[-1].toarray() if state.betas.shape[0] else np.zeros(state.betas.shape[1])

    paths = {"adelie, along a path": lams, "adelie": lams[-1:]}
    return {name: [partial(run, path, t) for t in TOLERANCES[3:]] for name, path in paths.items()}


def by_spams(A, y, lam, regul, loss="square", **options):
    """Its accelerated proximal gradient, for ever more steps."""
    Y = np.asfortranarray(y.reshape(len(y), -1))
    start = np.zeros((A.shape[1], Y.shape[1]), order="F")
    options |= {"lambda1": lam, "regul": regul, "loss": loss, "it0": 10**6}
    steps = np.geomspace(10, 2000, 16).astype(int).tolist()
    return [partial(spams.fistaFlat, Y, A, start, max_it=count, **options) for count in steps]


def elastic_net(rng, A, share):
    y, m = response(rng, A), A.shape[0]
    lam, ridge = share * abs(A.T @ y).max(), 0.1
    alpha, ratio = (lam + ridge) / m, lam / (lam + ridge)
    common = {"alpha": alpha, "l1_ratio": ratio, "fit_intercept": False}
    scikit = partial(sklearn.linear_model.ElasticNet, **common, max_iter=10**5, copy_X=False)
    peers = {
        "scikit-learn": fitted(scikit, A, y),
        "celer": fitted(partial(celer.ElasticNet, **common), A, y),
        "skglm": fitted(partial(skglm.ElasticNet, **common), A, y),
        **by_adelie(A, adelie.glm.gaussian(y), descent(alpha, share), alpha=ratio),
        "SPAMS": by_spams(A, y, lam, "elastic-net", lambda2=ridge),
    }
    if not scipy.sparse.issparse(A):
        lars = partial(spams.lasso, y[:, None], D=A, lambda1=lam, lambda2=ridge)
        peers["SPAMS, LARS"] = [lambda: lars().toarray()]
    if A.shape[0] > A.shape[1]:
        peers["scikit-learn, Gram"] = fitted(partial(scikit, precompute=True), A, y)

    def cost(x):
        return squares(y - A @ x) + lam * abs(x).sum() + ridge * squares(x)

    return y, lam, {"ridge": ridge}, cost, peers


def groups(rng, A, share):
    y, (m, n) = response(rng, A, GROUP), A.shape

    def lengths(x):
        return np.linalg.norm(x.reshape(-1, GROUP), axis=1)

    lam = share * lengths(A.T @ y).max()
    common = {"groups": GROUP, "alpha": lam / m, "fit_intercept": False}
    layout = {"groups": np.arange(0, n, GROUP), "penalty": np.ones(n // GROUP)}
    peers = {
        **by_adelie(A, adelie.glm.gaussian(y), descent(lam / m, share), **layout),
        "celer": fitted(partial(celer.GroupLasso, **common), A, y),
        "skglm": fitted(partial(skglm.GroupLasso, **common), A, y),
        "SPAMS": by_spams(A, y, lam, "group-lasso-l2", size_group=GROUP),
    }

    def cost(x):
        return squares(y - A @ x) + lam * lengths(x).sum()

    return y, lam, {"groups": np.arange(n) // GROUP}, cost, peers


def joint(rng, A, share):
    y, (m, n) = response(rng, A, tasks=(TASKS,)), A.shape
    lam = share * np.linalg.norm(A.T @ y, axis=1).max()
    common = {"alpha": lam / m, "fit_intercept": False}
    glm, lams = adelie.glm.multigaussian(y), descent(lam / m / TASKS, share)
    peers = {"skglm": fitted(partial(skglm.MultiTaskLasso, **common), A, y)}
    if not scipy.sparse.issparse(A):
        scikit = partial(sklearn.linear_model.MultiTaskLasso, **common, copy_X=False)
        peers["scikit-learn"] = fitted(scikit, A, y)
        # Its estimator fails with this release of scikit-learn.
        path = partial(celer.homotopy.mtl_path, A, y, alphas=np.array([lam / m]))
        peers["celer"] = [lambda tol=tol: path(tol=tol)[1][..., 0].T for tol in TOLERANCES]
    peers |= by_adelie(A, glm, lams, penalty=np.ones(n))
    peers["SPAMS"] = by_spams(A, y, lam, "l1l2")

    def cost(x):
        return squares(y - A @ x) + lam * np.linalg.norm(x, axis=1).sum()

    return y, lam, {"joint": True}, cost, peers


def logistic(rng, A, share):
    y, m = 1.0 * (3 * response(rng, A) > rng.logistic(size=A.shape[0])), A.shape[0]
    lam, signs = share * abs(A.T @ (y - 0.5)).max(), 2 * y - 1
    common = {"C": 1 / lam, "fit_intercept": False}
    liblinear = partial(sklearn.linear_model.LogisticRegression, l1_ratio=1, solver="liblinear")
    peers = {
        **by_adelie(A, adelie.glm.binomial(y), descent(lam / m, share)),
        "celer": fitted(partial(celer.LogisticRegression, **common), A, y),
        "skglm": by_skglm(A, signs, datafits.Logistic(), penalties.L1(lam / m), solvers.ProxNewton),
        "scikit-learn": fitted(partial(liblinear, **common), A, y),
        "SPAMS": by_spams(A, signs, lam / m, "l1", "logistic", L0=0.25 / m),
    }

    def cost(x):
        return np.logaddexp(0, -signs * (A @ x)).sum() + lam * abs(x).sum()

    return y, lam, {"loss": "logistic"}, cost, peers


def poisson(rng, A, share):
    y, m = 1.0 * rng.poisson(np.exp(0.7 * response(rng, A))), A.shape[0]
    lam, least = share * abs(A.T @ (y - 1)).max(), (y - scipy.special.xlogy(y, y)).sum()
    peers = {
        **by_adelie(A, adelie.glm.poisson(y), descent(lam / m, share)),
        "skglm": by_skglm(A, y, datafits.Poisson(), penalties.L1(lam / m), solvers.ProxNewton),
    }

    def cost(x):
        return (np.exp(A @ x) - y * (A @ x)).sum() - least + lam * abs(x).sum()

    return y, lam, {"loss": "poisson"}, cost, peers


def huber(rng, A, share):
    m, knee = A.shape[0], 0.5
    y = response(rng, A) + 10 * rng.normal(size=m) * (rng.random(m) < 0.05)
    lam = share * abs(A.T @ y.clip(-knee, knee)).max()
    peers = {
        "skglm": by_skglm(A, y, datafits.Huber(knee), penalties.L1(lam / m), solvers.AndersonCD)
    }

    def cost(x):
        return scipy.special.huber(knee, y - A @ x).sum() + lam * abs(x).sum()

    return y, lam, {"loss": "huber", "knee": knee}, cost, peers


def squares(values):
    return np.vdot(values, values) / 2


def descent(lam, share):
    """Five penalties, from below the largest useful one down to ``lam``."""
    return list(np.geomspace(lam / share, lam, 6)[1:])


def race(problem, kind, share):
    rng = np.random.default_rng(0)
    A = design(rng, kind)
    y, lam, options, cost, peers = problem(rng, A, share)

    def ours(**more):
        return cs.lasso(A, y, lam, **options, **more).x

    best = ours(tol=1e-10)

    def accurate(x):
        return cost(np.reshape(x, best.shape)) <= cost(best) * (1 + 1e-6)

    name = problem.__name__.replace("_", " ")
    title = f"{name}, {kind} {A.shape[0]}×{A.shape[1]}, lam = max/{1 / share:g}"
    return harness.race(title, 2, accurate, ours, peers, seconds=0.1)


def rows(data):
    for problem in (elastic_net, groups, joint, logistic, poisson, huber):
        for kind in SHAPES:
            yield race(problem, kind, 0.05)


if __name__ == "__main__":
    harness.main(rows)
