"""The estimators, under scikit-learn's own checks and beside its own models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import cosparse as cs


def regression(samples, features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(samples, features)) * (rng.uniform(size=(samples, features)) < 0.6) * 2
    X += X != 0
    return X, X[:, :4] @ [3, -2, 1, 0.5] - 40 + 0.5 * rng.normal(size=samples)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", cs.sklearn.__all__)
def test_passes_the_checks_of_scikit_learn(name):
    results = check_estimator(getattr(cs.sklearn, name)(), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert not failed


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
def test_lasso_agrees_with_scikit_learn(layout, weighted, options):
    X, y = regression(40, 60)
    weights = np.arange(40) % 4 if weighted else None
    for targets in (y, y[:, None], np.c_[y, 1 - y]):
        ours = cs.sklearn.Lasso(0.2, tol=1e-10, **options).fit(layout(X), targets, weights)
        theirs = linear_model.Lasso(0.2, tol=1e-13, max_iter=10**6, **options)
        theirs.fit(X, targets, weights)
        assert ours.coef_.shape == theirs.coef_.shape
        assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
        assert_allclose(ours.predict(layout(X)), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ElasticNet", {"alpha": 0.2}),
        ("ElasticNet", {"alpha": 0.2, "l1_ratio": 0.9, "positive": True}),
        ("LassoCV", {"alphas": 12, "eps": 0.01, "cv": 3}),
        ("LassoCV", {"alphas": [0.1, 1, 0.01], "fit_intercept": False}),
        ("MultiTaskLasso", {"alpha": 0.2}),
    ],
)
def test_its_relatives_agree_with_scikit_learn(layout, weighted, name, options):
    X, y = regression(40, 60)
    y, weights = (y if name == "LassoCV" else np.c_[y, X[:, 1] - y]), np.arange(40) % 4
    theirs = getattr(linear_model, name)(tol=1e-13, max_iter=10**6, **options)
    ours = getattr(cs.sklearn, name)(**theirs.get_params() | {"tol": 1e-11})
    ours.fit(layout(X), y, weights if weighted else None)
    if name == "MultiTaskLasso" and weighted:
        theirs.fit(X.repeat(weights, axis=0), y.repeat(weights, axis=0))
    else:
        theirs.fit(X, y, *[weights] * weighted)
    for attribute in {"coef_", "intercept_", "alpha_", "alphas_", "mse_path_"} & set(vars(theirs)):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), 1e-4, 1e-4)
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))


def test_lasso_restarts_warm():
    X, y = regression(40, 60)
    model = cs.sklearn.Lasso(0.05, warm_start=True).fit(X, y)
    cold, coefficients = model.n_iter_, model.coef_
    assert model.fit(X, y).n_iter_ < cold
    assert_allclose(model.coef_, coefficients, atol=1e-6)


@pytest.mark.parametrize("samples", [40, 300])
def test_regressor_predicts_within_its_error_bars(samples):
    X, y = regression(samples + 1000, 80)
    model = cs.sklearn.CompressibleRegressor().fit(X[:samples], y[:samples])
    mean, std = model.predict(X[samples:], return_std=True)
    assert_allclose([*model.coef_[:4], model.intercept_], [3, -2, 1, 0.5, -40], atol=0.4)
    assert 0.6 < np.std((y[samples:] - mean) / std) < 1.6
    assert_array_equal(model.predict(X[samples:]), mean)


def test_grid_search_in_two_processes_on_a_data_frame():
    X, y = regression(60, 12)
    frame = pd.DataFrame(X).add_prefix("sensor")
    pipeline = make_pipeline(StandardScaler(), "passthrough", cs.sklearn.Lasso())
    learners = [cs.sklearn.DictionaryLearning, cs.sklearn.AnalysisOperatorLearning]
    grid = {
        "passthrough": [cls(n_iter=50).set_output(transform="pandas") for cls in learners],
        "lasso": [cs.sklearn.Lasso(0.02), cs.sklearn.Lasso(50), cs.sklearn.CompressibleRegressor()],
    }
    pipeline.set_output(transform="pandas")
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(frame, pd.Series(y)).best_score_ > 0.9
    assert search.best_estimator_[-1].feature_names_in_[0].endswith("learning0")


def test_dictionary_codes_solve_scikit_learns_problem():
    X, _ = regression(200, 8)
    model = cs.sklearn.DictionaryLearning(12, alpha=0.5, random_state=3).fit(X)
    assert model.dictionary_ == cs.learn_dictionary(X, 12, lam=0.5, seed=3)
    expected = decomposition.sparse_encode(X, model.components_, alpha=0.5)
    assert_allclose(model.transform(X), expected, atol=1e-4)
    codes = model.set_params(transform_n_nonzero_coefs=8).transform(X)
    assert_allclose(model.inverse_transform(codes), X, atol=1e-4)


def test_analysis_operator_is_learned_and_inverts():
    truth = cs.random_frame(12, 8, seed=1)
    X = truth.sample(600, 6)
    model = cs.sklearn.AnalysisOperatorLearning(12).fit(X)
    assert np.abs(model.transform(X)).sum() < 1.02 * np.abs(X @ truth.matrix.T).sum()
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-6)


def test_lasso_takes_every_parameter_of_scikit_learns():
    X, y = regression(40, 20)
    theirs = linear_model.Lasso(0.1, precompute=True, selection="random", random_state=1, tol=1e-9)
    ours = cs.sklearn.Lasso(**theirs.get_params())
    assert ours.get_params() == theirs.get_params()
    kept = X.copy()
    ours.set_params(copy_X=False).fit(X, y, check_input=True)
    assert_array_equal(X, kept)
    assert_allclose(ours.sparse_coef_.toarray(), theirs.fit(X, y).sparse_coef_.toarray(), atol=1e-5)
    for name in "selection", "precompute", "positive", "fit_intercept":
        with pytest.raises(ValueError, match=name):
            cs.sklearn.Lasso(**{name: "no"}).fit(X, y)


def test_an_unconverged_fit_warns_as_both_libraries_do():
    X, y = regression(40, 60)
    with pytest.warns(ConvergenceWarning) as caught:
        cs.sklearn.Lasso(1e-4, max_iter=1).fit(X, y)
    assert [issubclass(each.category, cs.ConvergenceWarning) for each in caught] == [True]


@pytest.mark.parametrize("name", sorted(set(cs.sklearn.__all__) - {"DictionaryLearning"}))
def test_nan_is_refused_with_its_position(name):
    X, y = regression(20, 6)
    X[13, 2] = np.nan
    model, y = getattr(cs.sklearn, name)(), 1.0 * (y > np.median(y))
    takes_sparse = name != "AnalysisOperatorLearning"
    frames = [] if name.startswith("Compressible") else [pd.DataFrame]  # They fill in its gaps.
    for layout in (np.asarray, *frames, *[sparse.csc_array] * takes_sparse):
        with pytest.raises(ValueError, match=r"X contains NaN or infinity at index \[13, 2\]"):
            model.fit(layout(X), y)


def test_regressor_fits_each_target_of_a_sparse_table_as_it_would_alone():
    X, y = regression(50, 30)
    targets = np.c_[y, 3 * X[:, 7] + np.sin(y)]
    both = cs.sklearn.CompressibleRegressor().fit(sparse.coo_array(X), targets)
    mean, std = both.predict(sparse.csc_array(X), return_std=True)
    assert both.coef_.shape == both.coef_std_.shape == (2, 30)
    for k in range(2):
        alone = cs.sklearn.CompressibleRegressor().fit(X, targets[:, k])
        assert_allclose([mean[:, k], std[:, k]], alone.predict(X, return_std=True), rtol=1e-9)
        assert both.noise_std_[k] == pytest.approx(alone.noise_std_, rel=1e-9)


def test_dictionary_takes_scikit_learns_coding_parameters():
    X, _ = regression(100, 20)
    start = np.random.default_rng(1).normal(size=(25, 20))
    model = cs.sklearn.DictionaryLearning(dict_init=start, n_iter=5, transform_alpha=2).fit(X)
    assert model.dictionary_ == cs.learn_dictionary(X, 25, initial=start, iterations=5)
    expected = decomposition.sparse_encode(X, model.components_, alpha=2)
    assert_allclose(model.transform(X), expected, atol=1e-4)
    codes = model.set_params(transform_algorithm="omp").transform(X)
    assert set(np.count_nonzero(codes, axis=1)) == {2}


@pytest.mark.parametrize("model", [cs.sklearn.Lasso(0.1), cs.sklearn.CompressibleRegressor()])
def test_a_large_offset_in_y_costs_single_precision_features_nothing(model):
    X, y = regression(40, 10)
    plain = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X.astype("f4"), y + 1e8).predict(X) - 1e8, plain, atol=1e-2)


def test_dictionary_learns_nonnegative_parts_through_holes():
    rng = np.random.default_rng(0)
    parts = rng.random((15, 40)) * (rng.random((15, 40)) < 0.3)
    parts /= np.linalg.norm(parts, axis=1, keepdims=True)
    X = rng.exponential(size=(1000, 15)) * (rng.random((1000, 15)) < 0.2) @ parts
    holed = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    signs = {"positive_code": True, "positive_dict": True}
    model = cs.sklearn.DictionaryLearning(15, alpha=0.1, **signs).fit(holed)
    codes = model.set_params(transform_alpha=1e-3).transform(holed)
    assert model.components_.min() == codes.min() == 0
    assert (model.components_ @ parts.T).max(axis=0).min() > 0.98
    assert np.linalg.norm(model.inverse_transform(codes) - X) < 0.1 * np.linalg.norm(X)
    holed[13, 2] = np.inf
    with pytest.raises(ValueError, match=r"\[13, 2\]"):
        model.fit(holed)


def test_a_text_column_that_is_empty_in_training_plays_no_part():
    X, y = regression(30, 4)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(pool=[None] * 29 + ["good"])
    model = cs.sklearn.CompressibleRegressor().fit(frame[:29], y[:29])
    plain = cs.sklearn.CompressibleRegressor().fit(X[:29], y[:29])
    np.testing.assert_allclose(model.predict(frame), plain.predict(X))
