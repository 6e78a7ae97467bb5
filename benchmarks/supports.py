"""Shared supports, selection, classes and prediction intervals, with nothing tuned."""

import warnings

import numpy as np
import pandas as pd
import spgl1
from numpy.linalg import norm
from sklearn import datasets, linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

import cosparse as cs
import harness
from harness import Row
from recovery_sizes import timed


def race(workload, peer, ratio, times, most):
    ours, theirs = times
    return Row(
        workload,
        harness.duration(ours),
        f"{peer}, {harness.duration(theirs)}",
        f"{theirs / ours:.1f}×, with {ratio:.2g} of its error",
        f"2×; at most {most}",
        theirs >= 2 * ours and ratio <= most,
    )


def shared_rows(rng):
    errors = np.zeros(2)
    for _ in range(10):
        A, x = rng.standard_normal((50, 128)), np.zeros((128, 6))
        x[:32] = rng.standard_normal((32, 6))
        estimates = cs.recover(A, A @ x, joint=True).x, spgl1.spg_mmv(A, A @ x, 0)[0]
        errors += [norm(each - x) / norm(x) / 10 for each in estimates]
    workload = "`joint`: relative error, 32 rows of 128×6 from 50 exact measurements"
    ours, theirs = errors
    yield Row(
        workload, f"{ours:.0e}", f"spgl1, {theirs:.2g}", "", "a hundredth", 100 * ours < theirs
    )


def sources(rng, data):
    gains = scale(np.load(data / "regression/meg.npz")["G"], with_mean=False)
    x = np.zeros((gains.shape[1], 21))
    x[rng.choice(len(x), 3)] = np.cumsum(rng.standard_normal((3, 21)), axis=1)
    field = gains @ x
    y = field + field.std() * rng.standard_normal(field.shape)
    folds = KFold(3, shuffle=True, random_state=0)
    peer = linear_model.MultiTaskLassoCV(
        alphas=8, eps=0.05, cv=folds, fit_intercept=False, tol=1e-3
    )
    found, ours = timed(lambda: cs.recover(gains, y, joint=True).x)
    other, theirs = timed(lambda: peer.fit(gains, y).coef_.T)
    ratio = norm(gains @ found - field) / norm(gains @ other - field)
    yield race(
        "`joint`: error of the field, MEG at 0 dB", "MultiTaskLassoCV", ratio, (ours, theirs), 0.8
    )


def genotypes(rng, data):
    X, covered, sizes, right = np.load(data / "regression/genotypes.npz")["X"], [], [], []
    for _ in range(20):
        causes = rng.choice(X.shape[1], 3, replace=False)
        effect = X[:, causes] @ rng.standard_normal(3)
        y = effect + 2 * effect.std() * rng.standard_normal(len(X))
        found = cs.sklearn.CompressibleRegressor().fit(X, y).recovery_
        covered += [np.isin(each, causes).any() for each in found.credible_sets()]
        sizes += map(len, found.credible_sets())
        right += list(np.isin(found.select(0.1), causes))
    workload = "genotypes, 574×1,001, 3 causes in each of 20 traits"
    ours = f"{len(covered)} sets, of median size {np.median(sizes):.0f}"
    share = np.mean(covered)
    yield Row(
        f"95% credible sets that hold a cause: {workload}",
        ours,
        "",
        f"{share:.0%}",
        "90%",
        share >= 0.9,
    )
    share = 1 - np.mean(right)
    ours = f"{len(right)} selected"
    yield Row(
        "false discoveries at a stated 10%: the same",
        ours,
        "",
        f"{share:.0%}",
        "at most 10%",
        share <= 0.1,
    )


def classes(name, X, y):
    penalties, folds = np.logspace(-1, 3, 10), StratifiedKFold(5, shuffle=True, random_state=0)
    solver = "liblinear" if len(set(y)) == 2 else "saga"
    peer = linear_model.LogisticRegressionCV(
        Cs=penalties, l1_ratios=(1,), solver=solver, scoring="neg_log_loss"
    )
    (found, ours), (other, theirs) = (
        timed(lambda model=model: cross_val_predict(model, X, y, cv=folds, method="predict_proba"))
        for model in (cs.sklearn.CompressibleClassifier(), peer)
    )
    ratio = log_loss(y, found) / log_loss(y, other)
    workload = f"`CompressibleClassifier`: 5-fold log loss, {name}, {X.shape[0]:,}×{X.shape[1]:,}"
    return race(workload, "l1 LogisticRegressionCV", ratio, (ours, theirs), 1)


def intervals(rng, data):
    houses = pd.read_csv(data / "regression/ames.csv").drop(columns=["Order", "PID"])
    price = np.log(houses.pop("SalePrice").to_numpy())
    for count, draws in (200, 6), (2000, 2):
        scores = []
        for _ in range(draws):
            known, new = np.split(rng.permutation(len(price)), [count])
            model = cs.sklearn.CompressibleRegressor().fit(houses.iloc[known], price[known])
            mean, std = model.predict(houses.iloc[new], return_std=True)
            scores += list(abs(price[new] - mean) / std)
        half, most = (np.mean(np.less(scores, width)) for width in (0.674, 1.96))
        yield Row(
            f"`CompressibleRegressor`: cover of 50% and 95% intervals, {count:,} log prices",
            "",
            "",
            f"{half:.0%} and {most:.0%}",
            "within 5 points",
            abs(half - 0.5) <= 0.05 and most >= 0.9,
        )


def rows(data):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield from shared_rows(rng)
        for name, load in (
            ("breast cancer", datasets.load_breast_cancer),
            ("wines", datasets.load_wine),
        ):
            X, y = load(return_X_y=True)
            yield classes(name, scale(X), y)
        if data is None:
            return
        genes = np.load(data / "regression/leukemia.npz")
        yield classes("leukemia", scale(genes["X"]), genes["y"])
        labels, texts = pd.read_csv(
            data / "regression/sms.tsv", sep="\t", header=None, quoting=3
        ).T.to_numpy()
        yield classes("spam", TfidfVectorizer().fit_transform(texts), labels == "spam")
        yield from sources(rng, data)
        yield from genotypes(rng, data)
        yield from intervals(rng, data)


if __name__ == "__main__":
    harness.main(rows)
