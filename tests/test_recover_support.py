"""Shared supports, the probabilities of inclusion, classes and counts."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.linalg import norm
from scipy import special
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, PoissonRegressor
from sklearn.metrics import log_loss

import cosparse as cs
from cosparse.operators import DCT, Mask
from cosparse.sklearn import CompressibleClassifier, CompressibleRegressor


def rows(rng, n, count, signals, dtype=float):
    x = np.zeros((n, signals), dtype)
    values = rng.standard_normal((count, signals, 2)) @ [1, 1j if dtype is complex else 0]
    x[rng.choice(n, count, replace=False)] = values
    return x


def noisy(rng, clean, share):
    return clean + share * clean.std(axis=0) * rng.standard_normal(clean.shape)


@pytest.mark.parametrize("dtype", [float, complex])
def test_a_shared_support_is_found_where_no_signal_alone_shows_it(dtype):
    rng = np.random.default_rng(0)
    A, x = rng.standard_normal((40, 128)), rows(rng, 128, 28, 6, dtype)
    found = cs.recover(A, A @ x, joint=True)
    assert norm(found.x - x) < 1e-8 * norm(x)
    assert np.array_equal(found.inclusion > 0.5, x.any(axis=1))
    assert found.std.shape == x.shape
    assert np.ndim(found.noise_std) == 0
    assert norm(cs.recover(A, A @ x[:, 0].real).x - x[:, 0].real) > 0.1 * norm(x[:, 0].real)


MATRICES = {
    "wide": lambda rng: rng.standard_normal((80, 300)),
    "tall": lambda rng: rng.standard_normal((500, 300)),
    "banded": lambda _: sp.diags([0.3, 1, 0.5], [-1, 0, 1], (300, 300), "csr"),
    "transform": lambda rng: Mask(rng.random(6000) < 0.2) @ DCT(6000),
}


@pytest.mark.parametrize("name", MATRICES)
def test_each_algebra_comes_near_least_squares_on_the_true_rows(name):
    rng = np.random.default_rng(1)
    A = MATRICES[name](rng)
    x = rows(rng, A.shape[1], 20, 4)
    clean, support = A @ x, np.flatnonzero(x.any(axis=1))
    y = clean + 0.05 * clean.std() * rng.standard_normal(clean.shape)
    columns = A @ (np.arange(len(x))[:, None] == support).astype(float)
    found = cs.recover(A, y, joint=True)
    assert norm(found.x - x) < 1.3 * norm(np.linalg.lstsq(columns, y)[0] - x[support])
    assert norm(found.std) == pytest.approx(norm(found.x - x), rel=0.4)
    assert found.noise_std == pytest.approx(0.05 * clean.std(), rel=0.15)
    assert set(found.select()) == set(support)


def test_joint_signals_may_have_units_of_their_own():
    rng = np.random.default_rng(2)
    A, x = rng.standard_normal((60, 150)), rows(rng, 150, 25, 4) * [1, 1e3, 1e-3, 1]
    found = cs.recover(A, noisy(rng, A @ x, 0.03), joint=True)
    errors = norm(found.x - x, axis=0)
    assert np.all(errors < 0.08 * norm(x, axis=0))
    np.testing.assert_allclose(norm(found.std, axis=0), errors, rtol=0.8)


@pytest.mark.parametrize(
    "options", [{"nonnegative": True}, {"basis": "dct"}, {"noise": "white + outliers"}]
)
def test_joint_goes_with_the_other_options(options):
    rng = np.random.default_rng(3)
    A, x = rng.standard_normal((48, 96)), abs(rows(rng, 96, 12, 3))
    x = DCT(96).H @ x if "basis" in options else x
    found = cs.recover(A, noisy(rng, A @ x, 0.01), joint=True, **options)
    assert norm(found.x - x) < 0.02 * norm(x)
    assert found.inclusion.shape == (96,)
    assert len(found.select()) == 12


def test_groups_have_one_probability_each_in_the_order_of_their_labels():
    rng = np.random.default_rng(4)
    labels = rng.permutation(np.arange(240) // 6 * 7 - 20)
    chosen = rng.choice(40, 7, replace=False)
    x = rng.standard_normal(240) * np.isin(labels, np.unique(labels)[chosen])
    A = rng.standard_normal((75, 240))
    found = cs.recover(A, A @ x, groups=labels)
    assert norm(found.x - x) < 1e-8 * norm(x)
    assert sorted(found.select()) == sorted(chosen)
    both = cs.recover(A, A @ np.c_[x, -x], groups=labels)
    np.testing.assert_allclose(both.inclusion, np.c_[found.inclusion, found.inclusion], atol=1e-6)
    assert len(both.credible_sets()) == 2


def test_what_cannot_be_shared_is_refused():
    with pytest.raises(ValueError, match="groups has shape"):
        cs.recover(np.eye(4), np.ones(4), groups=[0, 1])
    with pytest.raises(ValueError, match="this prior has none"):
        cs.recover(np.eye(16), np.ones((16, 2)), joint=True, prior="image")
    with pytest.raises(ValueError, match="no probabilities"):
        cs.lasso(np.eye(4), np.ones(4), 0.1).select()
    with pytest.raises(ValueError, match="fdr must be"):
        cs.recover(np.eye(4), np.ones(4)).select(5)


@pytest.mark.parametrize(("shape", "copies"), [((150, 60), 2), ((100, 300), 40), ((900, 3000), 2)])
@pytest.mark.parametrize("share", [0, 0.3])
def test_twins_share_the_probability_and_one_credible_set(shape, copies, share):
    rng = np.random.default_rng(5)
    X = rng.standard_normal(shape)
    X[:, :copies] = X[:, :1]
    model = CompressibleRegressor().fit(X, noisy(rng, X[:, 0] - X[:, -1], share))
    shares = model.inclusion_[:copies]
    np.testing.assert_allclose(shares, shares.mean(), rtol=0.15)
    assert 0.98 < shares.sum() < 1.2 + copies / 100  # The data allow a second effect among them.
    assert model.inclusion_[-1] > 0.99
    twins, last = model.recovery_.credible_sets(0.99 if copies == 2 else 0.95)
    assert set(twins) <= set(range(copies))
    assert len(twins) >= 0.9 * copies
    assert list(last) == [shape[1] - 1]


def test_near_twins_have_the_probabilities_of_a_direct_sum():
    rng = np.random.default_rng(6)
    X = rng.standard_normal((120, 400))
    X[:, :6] = X[:, :1] + 0.08 * X[:, 1:7]
    y = X[:, 2] + X[:, 20] + rng.standard_normal(120)

    def evidence(pair):
        covariance = np.eye(120) + X[:, pair] @ X[:, pair].T
        return -0.5 * (np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y))

    direct = special.softmax([evidence(list(pair)) for pair in itertools.product(range(6), [20])])
    np.testing.assert_allclose(cs.recover(X, y, noise_std=1).inclusion[:6], direct, atol=0.08)


def test_a_selection_holds_its_false_discovery_rate():
    rng, false, chosen = np.random.default_rng(7), 0, 0
    for count in [0, 5, 15] * 6:
        X, x = rng.standard_normal((150, 200)), 0.5 * rows(rng, 200, count, 1)[:, 0]
        picks = (
            CompressibleRegressor().fit(X, X @ x + rng.standard_normal(150)).recovery_.select(0.1)
        )
        false, chosen = false + np.sum(x[picks] == 0), chosen + len(picks)
    assert chosen > 45
    assert false <= 0.1 * chosen


def test_weights_are_the_precisions_of_the_samples():
    rng = np.random.default_rng(8)
    X, deviations = rng.standard_normal((300, 4)), 10 ** rng.uniform(-1, 1, 300)
    y = X @ [1, -2, 3, 1] + 5 + deviations * rng.standard_normal(300)
    whitened = np.c_[X, np.ones(300)] / deviations[:, None]
    for features in X, sp.csr_array(X):
        model = CompressibleRegressor().fit(features, y, 1e6 / deviations**2)
        best = np.linalg.lstsq(whitened, y / deviations)[0]
        np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], best, atol=5e-3)
        bars = np.sqrt(np.diag(np.linalg.inv(whitened.T @ whitened)))[:4]
        np.testing.assert_allclose(model.coef_std_, bars, rtol=0.15)


def labelled(rng, X, classes, count):
    weights = 2 * rows(rng, X.shape[1], count, classes)
    chances = special.softmax(X @ weights + np.arange(classes), axis=1)
    return (chances.cumsum(axis=1) < rng.random((X.shape[0], 1))).sum(axis=1), weights


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("shape", "classes", "density"),
    [((120, 500), 2, 1), ((600, 40), 4, 1), ((2500, 3000), 2, 0.01)],
)
def test_classes_are_predicted_as_well_as_by_cross_validation(shape, classes, density):
    rng, m = np.random.default_rng(9), shape[0]
    X = sp.random(m + 2000, shape[1], density, "csr", rng=rng, data_rvs=rng.standard_normal)
    X = X.toarray() if density == 1 else X
    y, _ = labelled(rng, X, classes, 5 if density == 1 else 300)
    model = CompressibleClassifier().fit(X[:m], y[:m])
    chances = model.predict_proba(X[m:])
    peer = LogisticRegressionCV(Cs=5, cv=3, scoring="neg_log_loss", max_iter=1000).fit(X[:m], y[:m])
    assert log_loss(y[m:], chances) < log_loss(y[m:], peer.predict_proba(X[m:]))
    assert chances.max(axis=1).mean() == pytest.approx(model.score(X[m:], y[m:]), abs=0.07)


def test_many_labels_give_the_likeliest_coefficients_and_random_ones_no_confidence():
    rng = np.random.default_rng(10)
    X = rng.standard_normal((5000, 3)) * [1, 1e3, 1e-3] + [0, 1e4, 0]
    y = np.where(
        rng.random(5000) < special.expit((X - [0, 1e4, 0]) @ [1, 1e-3, -2e3] - 1), "a", "b"
    )
    model = CompressibleClassifier().fit(X, y)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    best = LogisticRegression(C=1e9).fit(standard, y)
    np.testing.assert_allclose(model.coef_ * X.std(axis=0), best.coef_, rtol=0.02)
    np.testing.assert_allclose(model.predict_proba(X), best.predict_proba(standard), atol=0.01)
    noise = rng.standard_normal((160, 400))
    chances = CompressibleClassifier().fit(noise[:60], y[:60]).predict_proba(noise[60:])
    assert chances[:, 0].std() < 0.1


@pytest.mark.parametrize("dispersion", [1, 6])
def test_counts_have_a_rate_and_a_scatter(dispersion):
    rng, errors = np.random.default_rng(11), []
    X = rng.standard_normal((1400, 60))
    rates = np.exp(2 + X[:, :3] @ [0.6, -0.4, 0.3])
    for y in dispersion * rng.poisson(rates / dispersion, (8, 1400)):
        model = CompressibleRegressor("poisson").fit(X[:400], y[:400])
        oracle = PoissonRegressor(alpha=0).fit(X[:400, :3], y[:400])
        mean, std = model.predict(X[400:], return_std=True)
        errors.append([mean - rates[400:], oracle.predict(X[400:, :3]) - rates[400:]])
    assert np.divide(*norm(errors, axis=(0, 2))) < 2
    assert model.noise_std_**2 == pytest.approx(dispersion, rel=0.25)
    assert np.std((y[400:] - mean) / std) == pytest.approx(1, abs=0.15)
    assert sorted(model.recovery_.select()) == [0, 1, 2]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (CompressibleRegressor("poisson"), [1, -1, 2], "entry 1 is -1"),
        (CompressibleRegressor("poisson"), [0, 0, 0], "all zero"),
        (CompressibleRegressor("huber"), [0, 1, 2], "loss must be"),
        (CompressibleClassifier(), [4, 4, 4], "one class"),
    ],
)
def test_targets_with_no_model_are_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(3), y)


def test_the_command_shares_supports_and_names_what_matters(cli):
    rng = np.random.default_rng(12)
    A, x = rng.standard_normal((40, 100)), rows(rng, 100, 24, 5)
    np.save("A.npy", A), np.save("y.npy", A @ x)
    cli("recover y.npy --matrix A.npy --joint -o x.npy --std std.npy --inclusion p.npy")
    np.testing.assert_allclose(np.load("x.npy"), x, atol=1e-7)
    np.testing.assert_allclose(np.load("p.npy"), x.any(axis=1), atol=0.01)
    assert np.load("std.npy").shape == x.shape

    table = pd.DataFrame(rng.standard_normal((400, 5)), columns=list("abcde"))
    table["twin"], z = table["b"], table["b"] - table["d"]
    targets = {
        "squared": z + rng.standard_normal(400),
        "logistic": 1 + (z > rng.logistic(size=400)),
        "poisson": rng.poisson(np.exp(z)),
    }
    for loss, target in targets.items():
        table.assign(y=target).to_csv("table.csv", index=False)
        report = cli(f"recover table.csv --target y --loss {loss} --overwrite -o fit.csv")
        assert report["selected"] == ["d"]
        assert sorted(map(sorted, report["credible_sets"])) == [["b", "twin"], ["d"]]
        fit = pd.read_csv("fit.csv", index_col="name")
        assert 0.45 < fit["inclusion"]["twin"] < 0.8  # Both may matter.
        assert fit["coefficient"]["d"] == pytest.approx(-1, abs=0.3)
