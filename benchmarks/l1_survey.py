"""The l1 decoders and matching pursuit on many kinds of problem, against the fastest peer."""

import contextlib
import logging
import time
import warnings
from functools import partial

import numpy as np
import scipy.sparse

import cosparse as cs
import harness
from l1 import (
    adelie,
    celer,
    columns,
    compressible_problem,
    gaussian_matrix,
    lasso_gap,
    pursuit_peers,
    skglm,
    sklearn,
    spams,
    spams_lasso,
    sparse_signal,
    spgl1,
    threads,
)
from survey import Case, duel, quick_time, summary

# A peer that has taken this many times as long as we do, and is not yet accurate, is out.
HOPELESS = 12


def problem(rows, cols, density=None, count=1, dtype=float, order="C"):
    """Correlated or sparse columns, and measurements of a sparse signal at 20 dB."""
    rng = np.random.default_rng(rows + cols)
    if density:
        entries = int(density * rows * cols)
        places = rng.integers(rows, size=entries), rng.integers(cols, size=entries)
        A = scipy.sparse.csc_matrix((rng.normal(size=entries), places), (rows, cols), dtype)
    else:
        A = gaussian_matrix(rng, rows, cols, 0.5)
        if np.dtype(dtype).kind == "c":
            A = A + 1j * gaussian_matrix(rng, rows, cols, 0.5)
        A = np.asarray(A, dtype, order)
    nonzeros = max(min(rows, cols) // 10, 2)
    y = A @ np.transpose([sparse_signal(rng, cols, nonzeros) for _ in range(count)])
    y += 0.1 * np.linalg.norm(y) / np.sqrt(y.size) * rng.normal(size=y.shape)
    return A, y.astype(dtype).squeeze()


def describe(rows, cols, density=None, count=1, dtype=float, order="C"):
    notes = [
        f"{density:.1%} dense" if density else "",
        f"{count} signals" if count > 1 else "",
        np.dtype(dtype).name if dtype is not float else "",
        "Fortran order" if order == "F" else "",
    ]
    return ", ".join(filter(None, [f"{rows}×{cols}", *notes]))


def race(name, accurate, ours, peers):
    """``peers`` maps a name to its runs, loosest first. A slow peer counts for its best time."""
    time.sleep(0.1)  # idle BLAS threads spin for a while
    our_time, times, chosen = quick_time(ours), {}, {}
    assert accurate(ours()), name
    for peer, runs in peers.items():
        for run in runs:
            limit = min([HOPELESS * our_time + 0.002, *(2 * t for t in times.values())])
            start = time.perf_counter()
            result = run()
            seconds = time.perf_counter() - start
            if seconds > limit:  # It may have been compiling, or met a slow spell.
                seconds = min(seconds, quick_time(run))
            if seconds > limit:
                times[peer] = seconds
                break
            if accurate(result):
                times[peer], chosen[peer] = min(seconds, quick_time(run)), run
                break
    fastest = min(times, key=times.get)
    case = Case(f"{name}, against {fastest}", our_time, times[fastest])
    if case.ratio < 4 and fastest in chosen:
        again = duel(case.name, ours, chosen[fastest], 0.03, pause=0.15, close=4)
        return Case(case.name, *map(min, case[1:], again[1:]))
    return case


def fortran(A):
    return A if scipy.sparse.issparse(A) else np.asfortranarray(A)


def grpnet(A, y, lams, tol):
    matrix = adelie.matrix.sparse(A) if scipy.sparse.issparse(A) else A
    options = {"intercept": False, "early_exit": False, "progress_bar": False, "tol": tol**2}
    path = (lams / len(y)).astype(A.dtype)
    return (
        adelie.grpnet(matrix, adelie.glm.gaussian(y), lmda_path=path, **options).betas.toarray().T
    )


def are_solved(A, y, lams, tol):
    """Return the check that each column of a result has a small gap."""
    A, ys = A.astype(float), columns(y).astype(float).T
    ys, lams = np.broadcast_arrays(ys, np.reshape(lams, (-1, 1)))

    def accurate(x):
        xs = columns(x).T
        triples = list(zip(ys, lams[:, 0], xs, strict=False))[:: 1 + len(xs) // 20]
        return len(xs) == len(ys) and all(lasso_gap(A, *each) <= tol for each in triples)

    return accurate


def lasso(divisor, *shape, **kind):
    A, y = problem(*shape, **kind)
    F, lam = fortran(A), float(np.abs(A.T @ y).max() / divisor)
    gap = 1e-6 if y.dtype == float else 1e-3
    tols = gap * np.array([100, 10, 1, 0.1, 0.01])

    def fit(estimator, tol, **options):
        model = estimator(alpha=lam / len(y), fit_intercept=False, tol=tol, **options)
        return model.fit(F, y).coef_.T

    peers = {}
    if not kind.get("density") and shape[1] <= 5000:
        peers["SPAMS"] = [partial(spams_lasso, F, y, lam, 2)]
    options = {"max_iter": 2000, "copy_X": False, "precompute": shape[0] > 2 * shape[1] < 2000}
    peers["scikit-learn"] = [partial(fit, sklearn.linear_model.Lasso, t, **options) for t in tols]
    if y.ndim == 1:
        lams = np.geomspace(lam * divisor, lam, 4)
        peers["adelie"] = [lambda tol=tol: grpnet(F, y, lams, tol)[:, -1] for tol in tols]
        peers["skglm"] = [partial(fit, skglm.Lasso, tol / len(y)) for tol in tols]
        peers["celer"] = [partial(fit, celer.Lasso, tol) for tol in tols[2:]]
    name = f"{describe(*shape, **kind)}, lam = max/{divisor}"
    return race(name, are_solved(A, y, lam, gap), lambda: cs.lasso(A, y, lam).x, peers)


def path(ratio, *shape, **kind):
    A, y = problem(*shape, **kind)
    F, lams = fortran(A), np.abs(A.T @ y).max() * np.geomspace(1, ratio, 100)
    tols = [1e-5, 1e-6, 1e-7, 1e-8, 1e-9]

    def by_celer(tol):
        return celer.celer_path(F, y, "lasso", alphas=lams / len(y), tol=tol)[1]

    def by_sklearn(tol):
        return sklearn.linear_model.lasso_path(F, y, alphas=lams / len(y), tol=tol, copy_X=False)[1]

    peers = {
        "adelie": [partial(grpnet, F, y, lams, tol) for tol in tols],
        "celer": [partial(by_celer, tol) for tol in tols[1:]],
    }
    if shape[0] > shape[1]:
        peers["scikit-learn"] = [partial(by_sklearn, tol) for tol in tols[1:]]
    name = f"{describe(*shape, **kind)}, to {ratio:g}"
    return race(name, are_solved(A, y, lams, 1e-6), lambda: cs.lasso_path(A, y, lams=lams).x, peers)


def constrained(decoder, *shape, **kind):
    """Race `bpdn` or `lasso_constrained`, each of which must come within 1e-4 of the optimum."""
    A, y = problem(*shape, **kind)
    F, exact = fortran(A), cs.bpdn(A, y, 0.11 * np.linalg.norm(y), tol=1e-9)
    epsilon, radius = exact.residual_norm, exact.objective

    def accurate(x):
        return max(np.linalg.norm(y - A @ x) / epsilon, np.abs(x).sum() / radius) <= 1 + 1e-4

    def spg(tol):
        bounds = {"sigma": epsilon} if decoder is cs.bpdn else {"tau": radius}
        tolerances = dict.fromkeys(("opt_tol", "bp_tol", "ls_tol", "dec_tol"), tol)
        with contextlib.redirect_stdout(None):
            return spgl1.spgl1(F, y, iscomplex=np.iscomplexobj(y), **bounds, **tolerances)[0]

    peers = {"spgl1": [partial(spg, tol) for tol in (1e-3, 1e-4, 1e-5, 1e-6, 1e-7)]}
    if not kind:
        settings = (epsilon**2, 1) if decoder is cs.bpdn else (radius, 0)
        peers["SPAMS"] = [partial(spams_lasso, F, y, *settings)]
    bound = epsilon if decoder is cs.bpdn else radius
    return race(describe(*shape, **kind), accurate, lambda: decoder(A, y, bound).x, peers)


def basis_pursuit(*shape):
    """Race on a compressible signal, whose solution has as many non-zeros as there are rows."""
    A, y = compressible_problem(*shape)
    least = cs.basis_pursuit(A, y, tol=1e-9).objective

    def accurate(x):
        fits = np.linalg.norm(y - A @ x) <= 1e-4 * np.linalg.norm(y)
        return fits and abs(np.abs(x).sum() / least - 1) <= 1e-4

    return race(describe(*shape), accurate, lambda: cs.basis_pursuit(A, y).x, pursuit_peers(A, y))


def omp(*shape, **kind):
    A, y = problem(*shape, **kind)
    F, sparsity = fortran(A), max(min(shape) // 10, 2)
    least = np.linalg.norm(y - A @ cs.omp(A, y, sparsity=sparsity).x)
    peers = {
        "SPAMS": [
            lambda: spams.omp(columns(y), F, L=sparsity, numThreads=threads(A)).toarray().squeeze()
        ],
        "scikit-learn": [
            partial(sklearn.linear_model.orthogonal_mp, F, y, n_nonzero_coefs=sparsity)
        ],
    }

    def accurate(x):
        return np.linalg.norm(y - A @ x) <= 1.05 * least

    return race(
        describe(*shape, **kind), accurate, lambda: cs.omp(A, y, sparsity=sparsity).x, peers
    )


def lassos():
    for shape in ((20, 50), (997, 101), (10_000, 300), (503, 499), (101, 20_011)):
        yield from (lasso(divisor, *shape) for divisor in (3, 100))
    yield lasso(1000, 211, 601)
    yield lasso(30, 1009, 2003, order="F")
    yield lasso(30, 1009, 2003, dtype=np.float32)
    yield lasso(30, 2003, 20_011, density=0.005)
    yield lasso(30, 20_011, 2003, density=0.005)
    yield lasso(20, 64, 256, count=2000)
    yield lasso(20, 307, 1009, count=100)


def paths():
    yield from (path(1e-2, *shape) for shape in ((50, 200), (101, 5003), (503, 2003)))
    yield from (path(1e-3, *shape) for shape in ((997, 101), (5003, 499)))
    yield path(1e-2, 1009, 5003, density=0.01)


def constraints(decoder):
    yield from (constrained(decoder, *shape) for shape in ((50, 128), (307, 1009), (2003, 211)))
    yield constrained(decoder, 1009, 3001, order="F")
    yield constrained(decoder, 211, 601, dtype=complex)
    yield constrained(decoder, 2003, 10_007, density=0.005)


def basis_pursuits():
    shapes = (31, 101), (127, 509), (251, 1021), (101, 3001), (401, 1009)
    yield from (basis_pursuit(*shape) for shape in shapes)


def matching_pursuits():
    yield from (omp(*shape) for shape in ((20, 50), (128, 512), (2003, 211), (503, 3001)))
    yield omp(307, 1009, dtype=np.float32)
    yield omp(64, 256, count=2000)


def rows(data):
    logging.disable(logging.WARNING)  # spgl1 reports each restart
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for kind in ({}, {"density": 0.2}, {"dtype": np.float32}):
            skglm.Lasso(1e-3, fit_intercept=False).fit(*problem(20, 50, order="F", **kind))
        yield summary("`basis_pursuit`", "the fastest", 2, basis_pursuits())
        yield summary("`lasso`", "the fastest", 2, lassos())
        yield summary("`lasso_path`", "the fastest", 2, paths())
        yield summary("`bpdn`", "the fastest", 2, constraints(cs.bpdn))
        yield summary("`lasso_constrained`", "the fastest", 2, constraints(cs.lasso_constrained))
        yield summary("`omp`", "the fastest", 2, matching_pursuits())


if __name__ == "__main__":
    harness.main(rows)
