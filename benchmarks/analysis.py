"""Total variation at other penalties, shapes and measurements, to 1e-3 of the least objective.

A peer takes ever more iterations, and is charged for one more than in its last run that fell short.
One that is still short at five times our time stops there, so these ratios are lower bounds.
"""

import time
import warnings
from functools import partial

import numpy as np
import pylops
import scipy.ndimage
from skimage.data import camera
from skimage.restoration import denoise_tv_chambolle
from sporco.admm.tvl2 import TVL2Denoise

import cosparse as cs
import harness
from cosparse import operators as ops
from survey import Case, duel, quick_time, summary
from total_variation import phantom, slopes

TOL = 1e-3
RNG = np.random.default_rng(0)


def blobs(shape):
    """Return a signal that takes a few values, in runs of about 16 entries."""
    smooth = scipy.ndimage.gaussian_filter(RNG.standard_normal(shape), 8)
    return np.round(smooth / smooth.std()) / 4


def race(name, a, y, lam, isotropic, peers):
    """``peers`` are functions of the number of iterations."""

    def objective(x):
        x = x.reshape(a.input_shape).astype(np.result_type(x, float))
        sizes = np.linalg.norm(slopes(x), axis=0) if isotropic else abs(slopes(x))
        return 0.5 * np.linalg.norm(a @ x - y) ** 2 + lam * sizes.sum()

    ours = partial(cs.analysis_lasso, a, y, ops.Gradient(a.input_shape), lam, isotropic=isotropic)
    enough = (1 + TOL) * objective(ours(tol=TOL / 10).x)
    tol = next(tol for tol in (100 * TOL, 10 * TOL, TOL) if objective(ours(tol=tol).x) <= enough)
    our_time = quick_time(partial(ours, tol=tol))
    best, charged = 5 * our_time, None
    for peer in peers:
        count, short, previous = 1, 0.0, 0
        while short < best and count < 10**6:
            start = time.perf_counter()
            x = peer(count)
            seconds = time.perf_counter() - start
            if objective(x) <= enough:
                if (short or seconds) < best:
                    best, charged = short or seconds, partial(peer, previous + 1)
                break
            count, short, previous = count + 1 + count // 2, seconds, count
    name = f"{name}, lam = {lam:g}"
    if charged is None:
        return Case(name, our_time, best)
    return duel(name, partial(ours, tol=tol), charged, close=4)


def sporco(y, lam, count):
    options = TVL2Denoise.Options({"MaxMainIter": count, "RelStopTol": 0, "gEvalY": False})
    return TVL2Denoise(y, lam, options, axes=tuple(range(y.ndim))).solve()


def split_bregman(a, y, lam, weight, count):
    """PyLops minimises mu/2 |y - A x|² + Σ eps² |D x|₁, with the splitting's weight at eps."""
    axes = range(len(a.dims))
    differences = [pylops.FirstDerivative(a.dims, k, kind="forward", dtype=a.dtype) for k in axes]
    options = {"niter_outer": count, "niter_inner": 1, "tol": 1e-12, "iter_lim": 5}
    eps = [1 / weight] * len(axes)
    return pylops.optimization.sparsity.splitbregman(
        a, y.ravel(), differences, mu=1 / (lam * weight**2), epsRL1s=eps, **options
    )[0]


def denoising():
    signals = [blobs(500), blobs(100_000), phantom(32), camera()[::2, ::2] / 255, blobs((40,) * 3)]
    for signal in signals:
        for lam, dtype in (0.01, np.float64), (0.1, np.float32), (1, np.float64):
            y = (signal + 0.1 * RNG.standard_normal(signal.shape)).astype(dtype)
            peers = [
                lambda count, y=y, lam=lam: denoise_tv_chambolle(y, lam, 0, count),
                partial(sporco, y, lam),
            ]
            name = f"{'×'.join(map(str, y.shape))} {y.dtype}"
            yield race(name, ops.Identity(y.shape), y, lam, True, peers)


def inverse_problems():
    image, line = phantom(64), blobs(400)
    bell = np.exp(-0.5 * (np.arange(-4, 5) / 1.6) ** 2) / 4
    keep = RNG.random(image.shape) < 0.3
    problems = {
        "64×64, blurred": (ops.Convolution(image.shape, np.outer(bell, bell)), image),
        "64×64, smeared": (ops.Convolution(image.shape, np.eye(8) / 8), image),
        "64×64, 30% of the pixels": (ops.Mask(keep), image),
        "400, 120 Gaussian measurements": (ops.Gaussian(120, 400), line),
    }
    for name, (a, signal) in problems.items():
        y = a @ signal + 0.01 * RNG.standard_normal(a.output_shape)
        # The peer gets our operator, which is faster than its own.
        theirs = pylops.aslinearoperator(a)
        for lam in 0.001, 0.03:
            peers = [partial(split_bregman, theirs, y, lam, weight) for weight in (10, 50)]
            yield race(name, a, y, lam, False, peers)


def rows(data):
    warnings.simplefilter("ignore")
    yield summary("isotropic denoising", "scikit-image or SPORCO", 2, denoising())
    yield summary("blurs, masks and matrices", "PyLops", 2, inverse_problems())


if __name__ == "__main__":
    harness.main(rows)
