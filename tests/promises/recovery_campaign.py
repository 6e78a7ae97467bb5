"""Holds `recover` to ridge and the lasso tuned on the truth, on problems of up to 5,000 unknowns.

Its error bars are held to the true error, and its status to the residual. One draw can be unlucky,
so the exit status is 1 after any untrue status, or if too many answers are poor or overconfident.
"""

import argparse
import sys
import time
import warnings
from collections import defaultdict

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from judge import disagrees_with_noise
from numpy.linalg import norm
from random_problems import MATRICES, SIGNALS, gaussian, pick

import cosparse as cs

POOR, OVERCONFIDENT, MOST_SHARE = 2, 5, 0.05
"""The error over the tuned one, the error over its bars, and the share of problems beyond each."""
EXACT = 1e-4
"""A relative error that counts as none."""


def banded(rng, m, n):
    t = np.arange(-12, 13) / rng.uniform(1, 3)
    kernel = np.exp(-(t**2) / 2) * pick(rng, [1, 1 - t**2, rng.normal(size=len(t))])
    square = scipy.sparse.diags(kernel, range(-12, 13), (n, n), "csr")
    return square[np.sort(rng.choice(n, min(m, n), replace=False))]


def scattered(rng, m, n):
    density = min(rng.uniform(4, 30) / m, 1)
    return scipy.sparse.random(m, n, density, "csr", rng=rng, data_rvs=rng.standard_normal)


KINDS = {
    "banded": banded,
    "scattered": scattered,
    **{
        name: lambda rng, m, n, make=make: make(rng, gaussian(rng, (m, n)))
        for name, make in MATRICES.items()
        if name not in ("condition 1e9", "condition 1e12")
    },
}
ENTRIES = {
    **{name: SIGNALS[name] for name in ("sparse", "ties", "heavy tails")},
    "very sparse": lambda rng, n: rng.normal(size=n) * (rng.permutation(n) < 2 + n // 50),
    "compressible": lambda rng, n: rng.standard_t(2, n),
    "dense": lambda rng, n: rng.normal(size=n),
}


def draw(seed, largest):
    """Return ``A``, the same as `recover` gets it, ``x``, ``y``, the options, and a description."""
    rng = np.random.default_rng(seed)
    n, shape = int(40 * (largest / 40) ** rng.random()), pick(rng, [0.2, 0.4, 0.6, 1, 1.5])
    kind = pick(rng, [*KINDS, "banded", "banded", "scattered"])
    if kind.startswith("condition"):
        n = min(n, 1500)
    A, signal = KINDS[kind](rng, int(shape * n), n), pick(rng, ENTRIES)
    x = ENTRIES[signal](rng, n)
    share = pick(rng, [0, *10 ** rng.uniform(-3, -0.7, 3)])
    level = share * norm(A @ x) / np.sqrt(A.shape[0])
    y = A @ x + level * rng.normal(size=A.shape[0])
    options = pick(rng, [{}, {}, {"noise_std": level}])
    is_operator = scipy.sparse.issparse(A) and rng.random() < 0.3
    given = scipy.sparse.linalg.aslinearoperator(A) if is_operator else A
    traits = [kind, "×".join(map(str, A.shape)), signal, f"noise {share:.2g}", *options]
    return A, given, x, y, options, traits + is_operator * ["operator"]


def tuned_error(A, y, x):
    """The least error of ridge and of the lasso on unit columns, as the truth tunes them."""
    norms = np.sqrt(np.asarray((A.power(2) if scipy.sparse.issparse(A) else A**2).sum(0))).ravel()
    norms[norms == 0] = 1
    unit = A @ scipy.sparse.diags(1 / norms)
    top = norm(unit.T @ y) / norm(y)
    ridge = [
        scipy.sparse.linalg.lsqr(unit, y, damp=top * damp, iter_lim=100)[0]
        for damp in np.geomspace(1e-3, 3, 6)
    ]
    lasso = cs.lasso_path(unit, y, count=12, ratio=1e-3, tol=1e-3, max_iter=2000).x.T
    return min(norm(each / norms - x) for each in [*ridge, *lasso])


def trial(seed, largest=5000):
    """Return the error over the tuned one, over its bars, the status, the time and the traits."""
    A, given, x, y, options, traits = draw(seed, largest)
    start = time.process_time()
    found = cs.recover(given, y, **options)
    seconds, floor, error = time.process_time() - start, EXACT * norm(x), norm(found.x - x)
    status = found.status
    if status == "infeasible" or (found.converged and disagrees_with_noise(found, A, y)):
        status = "untrue"
    ratio = max(error, floor) / max(tuned_error(A, y, x), floor)
    return ratio, max(error, floor) / max(norm(found.std), floor), status, seconds, traits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=400, help="how many seeds to try")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--largest", type=int, default=5000, help="the most unknowns")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cs.ConvergenceWarning)
    rows = defaultdict(list)
    for seed in range(arguments.first, arguments.first + arguments.count):
        ratio, bars, status, seconds, traits = trial(seed, arguments.largest)
        marks = [ratio > POOR, bars > OVERCONFIDENT, status == "untrue", status != "converged"]
        if any(marks):
            figures = f"{ratio:.2f} of the tuned error, {bars:.2f} of its bars, {seconds:.2f} s"
            print(f"seed {seed}, {status}: {figures}; {', '.join(traits)}", flush=True)
        for row in (traits[0], "all"):
            rows[row].append([ratio, *marks])
    print(
        "\n| matrix | problems | error ÷ tuned, median | poor | overconfident | untrue | gave up |"
    )
    print("| --- " * 7 + "|")
    for name in filter(rows.get, [*KINDS, "all"]):
        ratios, *marks = np.transpose(rows[name])
        counts = " | ".join(f"{mark.sum():.0f}" for mark in marks)
        print(f"| {name} | {len(ratios)} | {np.median(ratios):.2f} | {counts} |")
    return bool(marks[2].any() or max(marks[0].mean(), marks[1].mean()) > MOST_SHARE)


if __name__ == "__main__":
    sys.exit(main())
