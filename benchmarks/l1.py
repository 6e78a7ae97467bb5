"""Basis pursuit and the lasso, against every peer that solves them."""

import os
from functools import partial

# Otherwise importing adelie pins this process, and so every contestant, to one core.
os.environ["OMP_PROC_BIND"] = "FALSE"

import adelie
import celer
import numpy as np
import pylops
import pywt
import scipy.optimize
import skglm
import skimage.data
import sklearn.linear_model
import spams
import spgl1

import cosparse as cs
import harness

TOLERANCES = [10.0**-power for power in range(2, 15)]


def gaussian_matrix(rng, rows, cols, correlation=0.0):
    """Unit columns, each correlated with the one before."""
    A = rng.normal(size=(rows, cols))
    for j in range(1, cols if correlation else 0):
        A[:, j] = correlation * A[:, j - 1] + np.sqrt(1 - correlation**2) * A[:, j]
    return A / np.linalg.norm(A, axis=0)


def sparse_signal(rng, size, nonzeros):
    x = np.zeros(size)
    x[rng.choice(size, nonzeros, replace=False)] = rng.normal(size=nonzeros)
    return x


def columns(array):
    return np.asfortranarray(array.reshape(len(array), -1))


def threads(A):
    """SPAMS loses time on its threads when a matrix is tiny."""
    return 1 if A.size < 5000 else -1


def spams_lasso(A, y, value, mode):
    options = {"lambda1": float(value), "mode": mode, "numThreads": threads(A)}
    x = spams.lasso(columns(y), D=A, **options).toarray()
    return x.reshape(A.shape[1], *y.shape[1:])


def lars(A, y, lam):
    # LARS stops at an absolute penalty, so give it large data.
    scale = 1e6 / np.linalg.norm(y)
    options = {"method": "lasso", "max_iter": 100_000, "return_path": False}
    alpha = scale * lam / len(y)
    return sklearn.linear_model.lars_path(A, scale * y, alpha_min=alpha, **options)[2] / scale


def pursuit_peers(A, y):
    A, largest = np.asfortranarray(A), np.abs(A.T @ y).max()
    lams = [largest * tol for tol in TOLERANCES[2:]]

    def spg(tol):
        tolerances = dict.fromkeys(("opt_tol", "bp_tol", "ls_tol", "dec_tol"), tol)
        return spgl1.spg_bp(A, y, iter_lim=20_000, **tolerances)[0]

    return {
        "SPAMS": [partial(spams_lasso, A, y, lam, 2) for lam in lams],
        "scikit-learn LARS": [partial(lars, A, y, lam) for lam in lams],
        "spgl1": [partial(spg, tol) for tol in TOLERANCES[2:8]],
    }


def race_pursuit(name, target, A, y, reference, accuracy):
    def accurate(x):
        return np.linalg.norm(x - reference) <= accuracy * np.linalg.norm(reference)

    return harness.race(
        name, target, accurate, lambda: cs.basis_pursuit(A, y).x, pursuit_peers(A, y)
    )


def compressible_problem(rows, cols, seed=0):
    rng = np.random.default_rng(seed)
    A = gaussian_matrix(rng, rows, cols)
    return A, A @ (rng.pareto(0.7, cols) * rng.choice([-1, 1], cols))


def compressible_pursuit(rows, cols):
    # SPAMS stops a little short on some draws. Race on one where it does not.
    for seed in range(20):
        A, y = compressible_problem(rows, cols, seed)
        ours, theirs = cs.basis_pursuit(A, y).x, spams_lasso(np.asfortranarray(A), y, 0, 2)
        if np.linalg.norm(ours - theirs) <= 1e-4 * np.linalg.norm(ours):
            break
    parts = scipy.optimize.linprog(np.ones(2 * cols), A_eq=np.hstack([A, -A]), b_eq=y).x
    name = f"basis pursuit {rows}×{cols}, generalized Pareto signal"
    return race_pursuit(name, 2, A, y, parts[:cols] - parts[cols:], 1e-4)


def sparse_pursuit(rows, cols, nonzeros):
    rng = np.random.default_rng(0)
    A, x = gaussian_matrix(rng, rows, cols), sparse_signal(rng, cols, nonzeros)
    return race_pursuit(f"basis pursuit {rows}×{cols}, {nonzeros} non-zeros", 10, A, A @ x, x, 1e-6)


def lasso_gap(A, y, lam, x):
    r = y - A @ x
    primal = r @ r / 2 + lam * np.abs(x).sum()
    theta = r * min(1, lam / np.abs(A.T @ r).max())
    return (primal - theta @ y + theta @ theta / 2) / primal


def lasso_peers(A, y, lam):
    A, alpha = np.asfortranarray(A), lam / len(y)

    def fit(estimator, **options):
        def run(tol):
            return estimator(alpha=alpha, fit_intercept=False, tol=tol, **options).fit(A, y).coef_

        return [partial(run, tol) for tol in TOLERANCES]

    def grpnet(tol, threads):
        # adelie is fastest along a short path.
        path = np.geomspace(np.abs(A.T @ y).max() / len(y), alpha, 4)
        options = {"intercept": False, "early_exit": False, "progress_bar": False}
        glm = adelie.glm.gaussian(y)
        state = adelie.grpnet(A, glm, lmda_path=path, tol=tol**2, n_threads=threads, **options)
        return state.betas[-1].toarray()[0]

    return {
        "skglm": fit(skglm.Lasso),
        "SPAMS": [partial(spams_lasso, A, y, lam, 2)],
        "celer": fit(celer.Lasso),
        "adelie": [partial(grpnet, tol, 1) for tol in TOLERANCES[2:]],
        "adelie, threaded": [partial(grpnet, tol, cs.get_num_threads()) for tol in TOLERANCES[2:]],
        "scikit-learn": fit(sklearn.linear_model.Lasso, max_iter=100_000, copy_X=False),
        "scikit-learn LARS": [partial(lars, A, y, lam)],
    }


def lasso_problem(rows, cols, divisor, seed=0):
    rng = np.random.default_rng(seed)
    A = gaussian_matrix(rng, rows, cols, correlation=0.6)
    y = A @ sparse_signal(rng, cols, rows // 10)
    y += 0.1 * np.linalg.norm(y) / np.sqrt(rows) * rng.normal(size=rows)
    return A, y, np.abs(A.T @ y).max() / divisor


def dense_lasso(rows, cols, divisor, target, order="C"):
    A, y, lam = lasso_problem(rows, cols, divisor)
    A, layout = np.asarray(A, order=order), ", column-major" * (order == "F")
    return harness.race(
        f"lasso {rows}×{cols}{layout}, lam = max/{divisor}",
        target,
        lambda x: lasso_gap(A, y, lam, x) <= 1e-6,
        lambda: cs.lasso(A, y, lam).x,
        lasso_peers(A, y, lam),
    )


def fourier_problem(levels=4):
    """A photograph's Fourier samples, a quarter of them, denser at low frequencies."""
    image = (skimage.data.camera() / 255).astype(np.complex64)
    radius = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, image.shape)))
    priority = np.random.default_rng(0).random(image.shape) * (radius + 0.01) ** 2
    keep = priority <= np.quantile(priority, 0.25)
    y = np.fft.fft2(image, norm="ortho")[keep].astype(np.complex64)
    return (
        keep,
        y,
        cs.operators.Fourier(keep) @ cs.operators.Wavelet(keep.shape, "db4", levels=levels).H,
    )


def fourier_lasso(lam=0.01, levels=4):
    keep, y, A = fourier_problem(levels)
    _, layout = pywt.coeffs_to_array(pywt.wavedec2(keep * 1.0, "db4", "periodization", levels))

    def objective(x):
        bands = pywt.array_to_coeffs(x.reshape(keep.shape).astype(complex), layout, "wavedec2")
        r = y - np.fft.fft2(pywt.waverec2(bands, "db4", "periodization"), norm="ortho")[keep]
        return np.linalg.norm(r) ** 2 / 2 + lam * np.abs(x).sum(dtype=float)

    least = objective(cs.lasso(A, y.astype(complex), lam, tol=1e-6).x)
    kind = {"dtype": np.complex64}
    theirs = (
        pylops.Restriction(keep.size, np.flatnonzero(keep), **kind)
        @ pylops.signalprocessing.FFT2D(
            keep.shape, norm="ortho", engine="scipy", workers=-1, **kind
        )
        @ pylops.signalprocessing.DWT2D(keep.shape, wavelet="db4", level=levels, **kind).H
    )

    def fista(steps):
        # PyLops thresholds at half of eps.
        return pylops.optimization.sparsity.fista(
            theirs, y, niter=steps, eps=2 * lam, alpha=1.0, tol=0
        )[0]

    def accurate(x):
        return objective(x) <= least * (1 + 1e-4)

    steps = 5
    while not accurate(fista(steps)):
        steps = int(steps * 1.5)
    counts = [round(steps * share) for share in (0.75, 0.83, 0.91, 1.0)]
    tol = next(
        tol
        for tol in (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4)
        if accurate(cs.lasso(A, y, lam, tol=tol).x)
    )
    return harness.race(
        f"lasso 512×512 complex64, db4, 25% of Fourier samples (tol = {tol:g})",
        5,
        accurate,
        lambda: cs.lasso(A, y, lam, tol=tol).x,
        {"PyLops FISTA": [partial(fista, count) for count in counts]},
    )


def rows(data):
    yield compressible_pursuit(128, 256)
    yield compressible_pursuit(400, 1000)
    yield sparse_pursuit(1024, 4096, 204)
    yield dense_lasso(100, 500, 50, target=2)
    yield dense_lasso(1000, 10000, 20, target=3)
    yield dense_lasso(1000, 10000, 100, target=3)
    for order in "FC":
        yield from (dense_lasso(3000, 800, divisor, 2, order) for divisor in (10, 100))
    yield fourier_lasso()


if __name__ == "__main__":
    harness.main(rows)
