"""Groups, shared supports, the ridge, other losses and barred entries."""

import numpy as np
import pytest
import scipy.sparse
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.sparse.linalg import aslinearoperator
from scipy.special import expit, huber, xlogy

import cosparse as cs

FORMS = [np.ascontiguousarray, np.asfortranarray, scipy.sparse.csc_array, aslinearoperator]
LABELS = np.random.default_rng(0).permutation(60) // 4 * 7 - 30


def problem(tasks=(), rows=40):
    rng = np.random.default_rng(1)
    A = rng.normal(size=(rows, 60))
    x = (rng.normal(size=(*tasks, 60)) * np.isin(LABELS, [-30, 5])).T
    return A, x, A @ x + 0.1 * rng.normal(size=(rows, *tasks))


def lengths(x, labels):
    return np.array([norm(x[labels == label]) for label in np.unique(labels)])


def assert_optimal(x, slopes, labels, lam):
    """Minus the smooth part's gradient must be a subgradient of the penalty."""
    assert 0 < np.count_nonzero(x) < x.size
    for inside in labels == np.unique(labels)[:, None]:
        if x[inside].any():
            assert_allclose(slopes[inside], lam * x[inside] / norm(x[inside]), atol=1e-4 * lam)
        else:
            assert norm(slopes[inside]) <= lam * (1 + 1e-4)


LOSSES = {
    "squared": (lambda y: y, lambda y, z: y - z, lambda y, z: (y - z) ** 2 / 2),
    "huber": (lambda y: y, lambda y, z: (y - z).clip(-1, 1), lambda y, z: huber(1, y - z)),
    "logistic": (
        lambda y: y > 0,
        lambda y, z: y - expit(z),
        lambda y, z: np.logaddexp(0, z) - y * z,
    ),
    "poisson": (
        lambda y: np.round(np.exp(y / 3)),
        lambda y, z: y - np.exp(z),
        lambda y, z: np.exp(z) - y * z - y + xlogy(y, y),
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("ridge", "groups", "tasks"),
    [(2, None, ()), (0, LABELS, ()), (0, None, (3,)), (1, LABELS, (2,))],
)
def test_the_lasso_meets_the_optimality_conditions(form, loss, ridge, groups, tasks):
    (A, _, y), (observe, slope, value) = problem(tasks), LOSSES[loss]
    y, labels = 1.0 * observe(y), np.arange(60) if groups is None else groups
    lam = 0.1 * lengths(A.T @ slope(y, 0), labels).max()
    options = {"ridge": ridge, "groups": groups, "joint": bool(tasks), "loss": loss, "tol": 1e-11}
    found = cs.lasso(form(A), y, lam, knee=1 if loss == "huber" else None, **options)
    x, z = found.x, A @ found.x
    assert_optimal(x, A.T @ slope(y, z) - ridge * x, labels, lam)
    cost = value(y, z).sum() + lam * lengths(x, labels).sum() + ridge * norm(x) ** 2 / 2
    assert_allclose(found.objective, cost)
    assert found.dual.shape == y.shape


@pytest.mark.parametrize("loss", ["logistic", "poisson", "huber"])
@pytest.mark.parametrize("options", [{}, {"groups": np.arange(20) // 2}, {"nonnegative": True}])
def test_a_loss_converges_on_raw_features_with_a_large_common_offset(loss, options):
    rng, (observe, slope, _) = np.random.default_rng(2), LOSSES[loss]
    spread = rng.normal(size=(200, 20)) @ np.triu(np.ones((20, 20))) / 4
    A, truth = (spread + 300) * np.geomspace(0.01, 100, 20), spread[:, 12] - spread[:, 5]
    y = 1.0 * observe(truth + 1 + rng.normal(size=200))
    found = cs.lasso(A, y, 0.01, loss=loss, knee=1 if loss == "huber" else None, **options)
    slopes, labels = A.T @ slope(y, A @ found.x), options.get("groups", np.arange(20))
    assert found.iterations < 100
    assert lengths(slopes.clip(0) if "nonnegative" in options else slopes, labels).max() < 0.0102
    assert_allclose(slopes @ found.x, 0.01 * lengths(found.x, labels).sum(), rtol=0.02)


def test_complex_groups():
    (A, _, y), phases = problem((2,)), np.exp(1j * np.arange(60 * 40) ** 2).reshape(40, 60)
    found = cs.lasso(A * phases, y, 30, groups=LABELS, joint=True, tol=1e-10)
    assert_optimal(found.x, (A * phases).conj().T @ (y - (A * phases) @ found.x), LABELS, 30)


@pytest.mark.parametrize("loss", ["logistic", "poisson", "huber"])
def test_a_path_starts_at_the_intercept_alone(loss):
    (A, _, y), (observe, _, value) = problem(), LOSSES[loss]
    A, y, weights = np.c_[A, np.ones(40)], 1.0 * observe(y + 2), np.r_[np.ones(60), 0]
    options = {"weights": weights, "loss": loss, "knee": 1 if loss == "huber" else None}
    path = cs.lasso_path(A, y, count=30, ratio=0.05, **options)
    alone = minimize(lambda b: value(y, b).sum(), [0.0]).fun
    assert_allclose(path.objective[0], alone, rtol=1e-6)
    assert abs(path.x[:60, 0]).max() < 1e-5 < abs(path.x[:60, 1]).max()
    assert_allclose(path.objective[-1], cs.lasso(A, y, path.lams[-1], **options).objective, 2e-6)


def test_a_joint_path_has_its_penalties_before_its_tasks():
    A, _, y = problem((3,))
    path = cs.lasso_path(A, y, count=5, ratio=0.01, joint=True, tol=1e-10)
    assert (path.x.shape, path.dual.shape, path.gap.shape) == ((60, 5, 3), (40, 5, 3), (5,))
    assert_allclose(path.lams[0], norm(A.T @ y, axis=1).max())
    assert_optimal(path.x[:, 3], A.T @ (y - A @ path.x[:, 3]), np.arange(60), path.lams[3])


@pytest.mark.parametrize("form", FORMS)
def test_structure_recovers_what_the_l1_norm_cannot(form):
    A, x, _ = problem((8,), rows=20)
    assert norm(cs.basis_pursuit(A, A @ x).x - x) > 0.05 * norm(x)
    assert_allclose(cs.basis_pursuit(form(A), A @ x, joint=True, tol=1e-8).x, x, atol=1e-5)
    found = cs.bpdn(form(A), A @ x, 0.5, joint=True, groups=LABELS, tol=1e-8)
    assert_allclose(norm(A @ (x - found.x)), 0.5)
    assert_optimal(found.x, A.T @ found.dual, LABELS, 1)


def test_a_ridge_alone_is_ridge_regression():
    A, _, y = problem()
    expected = np.linalg.solve(A.T @ A + 3 * np.eye(60), A.T @ y)
    assert_allclose(cs.lasso(A, y, 0, ridge=3, tol=1e-13).x, expected, atol=1e-5)


def test_labels_of_either_convention_and_the_default_knee():
    A, _, y = problem()
    by_signs = cs.lasso(A, np.sign(y), 1, loss="logistic").x
    assert_array_equal(cs.lasso(A, y > 0, 1, loss="logistic").x, by_signs)
    y[::10] += 100
    knee = 1.345 * 1.4826 * np.median(abs(y - np.median(y)))
    expected = cs.lasso(A, y, 9, loss="huber", knee=knee).x
    assert_allclose(1e9 * cs.lasso(A, y / 1e9, 9e-9, loss="huber").x, expected, atol=1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("decoder", "value"), [(cs.lasso, 2), (cs.lasso, 0), (cs.bpdn, 20), (cs.lasso_constrained, 2)]
)
def test_an_infinite_weight_bars_an_entry(form, decoder, value):
    (A, _, y), is_open = problem((2,)), np.arange(60) % 2 == 1
    found = decoder(form(A), y, value, weights=np.where(is_open, 1, np.inf), tol=1e-9)
    assert not found.x[~is_open].any()
    assert_allclose(found.x[is_open], decoder(A[:, is_open], y, value).x, atol=1e-3)


def test_every_entry_may_be_barred():
    (A, _, y), weights = problem(), np.full(60, np.inf)
    assert_array_equal(cs.lasso_path(A, y, count=2, weights=weights).x, np.zeros((60, 2)))
    with pytest.warns(cs.ConvergenceWarning, match="infeasible"):
        cs.basis_pursuit(A, y, weights=weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ridge": -1}, "ridge must be finite"),
        ({"groups": LABELS[1:]}, "groups has shape"),
        ({"groups": LABELS / 2}, "integer label"),
        ({"groups": LABELS, "weights": np.arange(60)}, "equal within a group"),
        ({"loss": "hinge"}, "loss must be"),
        ({"loss": "logistic"}, "from 0 to 1"),
        ({"loss": "poisson"}, "from 0 to"),
        ({"loss": "huber", "knee": 0}, "knee must be"),
        ({"knee": 1}, "only the huber"),
        ({"joint": True, "lam": [1, 2]}, "one lam"),
    ],
)
def test_bad_options_are_named(options, message):
    A, _, y = problem((2,))
    with pytest.raises((TypeError, ValueError), match=message):
        cs.lasso(A, y, **{"lam": 1} | options)


def test_the_command_line_poses_the_same_problems(cli, tmp_path):
    A, _, y = problem((2,))
    paths = {name: tmp_path / f"{name}.npy" for name in ("A", "y", "groups", "x")}
    for name, values in ("A", A), ("y", y), ("groups", LABELS):
        np.save(paths[name], values)
    words = [paths["y"], "--matrix", paths["A"], "--groups", paths["groups"], "-o", paths["x"]]
    flags = ["--joint", "--lam", "9", "--ridge", "1", "--loss", "huber", "--knee", "0.5"]
    assert cli.run(["recover", *map(str, words), *flags])[0] == 0
    expected = cs.lasso(A, y, 9, ridge=1, groups=LABELS, joint=True, loss="huber", knee=0.5)
    assert_allclose(np.load(paths["x"]), expected.x, atol=1e-5)
