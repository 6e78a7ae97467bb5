"""``recover`` against basis pursuit, LassoCV and ARD, on matrices and data that break others."""

import itertools
import time
import warnings

import numpy as np
from sklearn.linear_model import ARDRegression, LassoCV
from sklearn.model_selection import KFold

import cosparse as cs
import harness
from harness import Row
from recovery_problems import MATRICES, NOISE_LEVELS, SIGNALS, problem, regressions

TRIALS = 2


def other_matrices():
    """For each signal and noise level, the peer is the one with the lower mean error there."""
    for matrix in MATRICES:
        ratios = []
        for signal, decibels in itertools.product(SIGNALS, NOISE_LEVELS):
            errors = []
            for trial in range(TRIALS):
                A, x, y = problem(matrix, signal, decibels, trial)
                tuned = LassoCV(fit_intercept=False, alphas=25).fit(A, y / y.std()).coef_ * y.std()
                found = (cs.recover(A, y).x, cs.basis_pursuit(A, y).x, tuned)
                errors.append([np.linalg.norm(estimate - x) for estimate in found])
            # Below this floor a recovery is exact, and the ratio would be one of rounding errors.
            ours, *peers = np.maximum(np.mean(errors, 0), 1e-6)
            ratios.append(ours / min(peers))
        over = sum(ratio > 1.1 for ratio in ratios)
        yield Row(
            f"`recover`: error ÷ peer's over {len(ratios)} signals and noise levels, {matrix}",
            "",
            "the better of basis pursuit and LassoCV",
            f"{np.mean(ratios):.2f} (worst {max(ratios):.2f}; {over} over 1.1)",
            "mean at most 1.1",
            np.mean(ratios) <= 1.1,
        )


def against_ard():
    """The other method that learns a sparse prior and the noise, on each kind of matrix."""
    ratios, seconds = [], np.zeros(2)
    for matrix, signal in itertools.product(MATRICES, ("q = 1.2", "sparse")):
        A, x, y = problem(matrix, signal, 30, 0, 200, 400)
        start = time.perf_counter()
        ours = cs.recover(A, y).x
        middle = time.perf_counter()
        theirs = ARDRegression(fit_intercept=False).fit(A, y / y.std()).coef_ * y.std()
        seconds += middle - start, time.perf_counter() - middle
        ratios.append(np.linalg.norm(ours - x) / np.linalg.norm(theirs - x))
    return Row(
        f"`recover`: error ÷ peer's on {len(ratios)} problems of about 200×400, 30 dB",
        harness.duration(seconds[0]),
        f"scikit-learn ARDRegression, {harness.duration(seconds[1])}",
        f"{np.mean(ratios):.2f} (worst {max(ratios):.2f}), {seconds[1] / seconds[0]:.0f}× as fast",
        "below 1",
        np.mean(ratios) < 1,
    )


def real_regressions(data):
    ratios = []
    for name, X, y in regressions(data):
        errors = []
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            centre, mean = X[train].mean(0), y[train].mean()
            features, targets = X[train] - centre, y[train] - mean
            found = (cs.recover(features, targets).x, LassoCV().fit(features, targets).coef_)
            errors.append([np.mean(((X[test] - centre) @ w + mean - y[test]) ** 2) for w in found])
        ours, theirs = np.mean(errors, 0)
        ratios.append(ours / theirs)
        yield Row(
            f"`recover`: 5-fold squared error, {name}",
            f"{ours:.3g}",
            f"LassoCV, {theirs:.3g}",
            f"{ratios[-1]:.2f}",
            "at most 1.15",
            ratios[-1] <= 1.15,
        )
    mean = np.mean(ratios)
    yield Row("`recover`: the mean of those ratios", "", "", f"{mean:.2f}", "below 1", mean < 1)


def rows(data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [*other_matrices(), against_ard(), *real_regressions(data)]
    yield from found


if __name__ == "__main__":
    harness.main(rows)
