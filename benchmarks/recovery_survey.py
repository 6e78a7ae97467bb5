"""The speed of ``recover`` on every shape and kind of matrix."""

import time
import warnings

import numpy as np
import scipy.sparse
from sklearn.linear_model import LassoCV

import cosparse as cs
import harness
from recovery_problems import MATRICES, add_noise, gaussian, pareto, regressions
from survey import Case, duel, quick_time, summary

SHAPES = [(10, 20), (61, 127), (200, 200), (50, 2003), (2003, 50), (400, 1000), (1500, 600)]
LARGE_SHAPES = [(800, 800), (500, 3000)]
COLLINEAR = [("blur 2", 150, 300), ("correlated 0.99", 200, 500), ("near twins", 100, 1000)]


def race(name, A, y):
    """LassoCV runs at its defaults, in its own memory order, on one thread or on all."""
    stored = A.tocsc() if scipy.sparse.issparse(A) else np.asfortranarray(A)
    peer = LassoCV(fit_intercept=False, n_jobs=-1 if min(A.shape) > 200 else None)
    ours = quick_time(lambda: cs.recover(A, y))
    start = time.perf_counter()
    peer.fit(stored, y)
    theirs = time.perf_counter() - start
    case = Case(f"{name}, {A.shape[0]}×{A.shape[1]}", ours, theirs)
    if theirs < 0.1 or case.ratio < 3:
        case = duel(case.name, lambda: cs.recover(A, y), lambda: peer.fit(stored, y), 0.01, 0.1, 3)
    # The peer's idle threads spin for a while.
    time.sleep(0.1)
    return case


def measured(name, A, rng):
    y = add_noise(rng, A @ pareto(rng, A.shape[1], 0.8), 30)
    return race(name, A, (y / y.std()).astype(A.dtype))


def shapes(rng):
    for m, n in SHAPES + LARGE_SHAPES:
        yield measured("Gaussian", gaussian(rng, m, n), rng)
    yield measured("float32", gaussian(rng, 128, 256).astype(np.float32), rng)
    yield measured("Fortran order", np.asfortranarray(gaussian(rng, 128, 256)), rng)
    sparse = scipy.sparse.random(1000, 2000, 0.01, "csr", rng=rng, data_rvs=rng.standard_normal)
    yield measured("sparse storage", sparse, rng)


def kinds(rng):
    for name, m, n in [(name, 64, 128) for name in MATRICES] + COLLINEAR:
        yield measured(name, MATRICES[name](rng, m, n), rng)


def rows(data):
    rng = np.random.default_rng(0)
    centred = ((name, X - X.mean(0), y - y.mean()) for name, X, y in regressions(data))
    for workload, cases in [
        ("tall, square and wide matrices", shapes(rng)),
        ("collinear and other hard matrices", kinds(rng)),
        ("real regressions", (race(*regression) for regression in centred)),
    ]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            row = summary(f"`recover` on {workload}", "LassoCV", 2, cases)
        yield row


if __name__ == "__main__":
    harness.main(rows)
