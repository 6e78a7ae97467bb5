"""``recover`` from 400 to 100,000 unknowns: dense, sparse, banded, and PyLops's operators."""

import time
import warnings

import numpy as np
import pylops
import scipy.sparse as sp
from scipy import signal
from sklearn.linear_model import LassoCV

import cosparse as cs
import harness
from harness import Row
from recovery_problems import add_noise, gaussian, sparse

TIMES = np.arange(-20, 21) / 4
RICKER = (1 - 2 * TIMES**2) * np.exp(-(TIMES**2))


def collinear(rng, m, n):
    return signal.lfilter([0.31], [1, -0.95], rng.standard_normal((m, n)), axis=1)


def scattered(rng, m, n):
    return sp.random(m, n, 20 / m, "csc", rng=rng, data_rvs=rng.standard_normal)


def banded(_rng, m, n):
    return sp.diags(RICKER, range(-20, 21), (m, n), "csc")


def second_differences(_rng, m, n):
    return sp.diags([-1, 2.01, -1], [-1, 0, 1], (m, n), "csc")


def blur(_rng, _m, n):
    return pylops.signalprocessing.Convolve1D(n, RICKER, offset=20)


def sums(_rng, _m, n):
    return pylops.CausalIntegration(n)


RACES = {
    "dense": (gaussian, [(200, 400), (2000, 1000), (1000, 3000), (200, 30_000)]),
    "dense and collinear": (collinear, [(200, 400), (400, 1200)]),
    "sparse": (scattered, [(200, 400), (1000, 3000), (30_000, 100_000)]),
    "a banded wavelet": (banded, [(400, 400), (3000, 3000)]),
    "tridiagonal": (second_differences, [(400, 400), (100_000, 100_000)]),
    "PyLops's convolution": (blur, [(400, 400), (10_000, 10_000)]),
    "PyLops's running sum": (sums, [(400, 400), (3000, 3000)]),
}


def timed(call):
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    return result, harness.best_time(call) if seconds < 1 else seconds


def fista(A, y):
    """Ten penalties, each from the last one's answer."""
    x, path, top = None, [], 2 * abs(A.H @ y).max()
    step = 1 / abs((A.H @ A).eigs(1, symmetric=True, tol=1e-2)[0])
    for penalty in top * np.geomspace(0.5, 1e-3, 10):
        x = pylops.optimization.sparsity.fista(A, y, x0=x, niter=300, eps=penalty, alpha=step)[0]
        path.append(x)
    return path


def problem(rng, make, m, n):
    A, x = make(rng, m, n), sparse(rng, n, min(m // 10, n // 30))
    return A, x, add_noise(rng, A @ x, 30)


def race(name, make, m, n):
    A, x, y = problem(np.random.default_rng(0), make, m, n)
    found, ours = timed(lambda: cs.recover(A, y))
    if isinstance(A, pylops.LinearOperator):
        peer, (path, theirs) = "FISTA at 10 penalties", timed(lambda: fista(A, y))
    else:
        stored = A if sp.issparse(A) else np.asfortranarray(A)
        model = LassoCV(fit_intercept=False, n_jobs=-1 if m > 200 else None)
        peer, (path, theirs) = "LassoCV", timed(lambda: [model.fit(stored, y).coef_])
    ratio = np.linalg.norm(found.x - x) / min(np.linalg.norm(each - x) for each in path)
    return Row(
        f"`recover`, {name}, {m:,}×{n:,}",
        harness.duration(ours),
        f"{peer}, {harness.duration(theirs)}",
        f"{theirs / ours:.1f}×, with {ratio:.2f} of its error",
        "2×",
        theirs >= 2 * ours and ratio <= 1,
    )


def rows(data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, (make, shapes) in RACES.items():
            yield from (race(name, make, *shape) for shape in shapes)


if __name__ == "__main__":
    harness.main(rows)
