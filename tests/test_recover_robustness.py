"""Awkward input to ``recover``, ``reweighted`` and ``lomax_map``."""

import numpy as np
import pytest
import scipy.sparse
from numpy.linalg import norm
from scipy.sparse.linalg import LinearOperator

import cosparse as cs
from cosparse.operators import DCT, Mask

LOMAX = cs.priors.MultivariateLomax(1, 1)
DECODERS = {
    "recover": cs.recover,
    "l1": cs.reweighted,
    "l2": lambda A, y, **options: cs.reweighted(A, y, s=2, **options),
}
each_decoder = pytest.mark.parametrize("decode", DECODERS.values(), ids=DECODERS)


def problem(kind="dense"):
    rng = np.random.default_rng(0)
    if kind == "large":
        A = Mask(rng.random(4096) < 0.3) @ DCT(4096)
    elif kind == "collinear":
        A = np.tri(48)[::2]
    else:
        A = rng.standard_normal((24, 48))
    return A, A @ cs.priors.GeneralizedPareto(0.7, 1).sample(A.shape[1])


def sparse_problem():
    x = np.zeros(48)
    x[[3, 20, 41]] = 2, -1, 0.5
    return problem()[0], x


def assert_close(actual, expected, tolerance=1e-6):
    assert norm(actual - expected) <= tolerance * norm(expected)


@each_decoder
@pytest.mark.parametrize("kind", ["dense", "large"])
def test_units_do_not_matter(decode, kind):
    A, y = problem(kind)
    x = decode(A, y).x
    assert_close(decode(A, 1e-9 * y).x, 1e-9 * x)
    assert_close(decode(1e9 * A, y).x, 1e-9 * x, 1e-6 if kind == "dense" else 2e-3)
    assert_close(decode(A, 1j * y).x, 1j * decode(A, y + 0j).x)


@pytest.mark.parametrize("kind", ["dense", "collinear", "large"])
@pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")
def test_the_whole_report_scales_and_threads_change_nothing(kind):
    A, y = problem(kind)
    found = cs.recover(A, y)
    threads = cs.get_num_threads()
    cs.set_num_threads(1)
    try:
        np.testing.assert_array_equal(cs.recover(A, y).x, found.x)
    finally:
        cs.set_num_threads(threads)
    scaled = cs.recover(A, 1e9 * y)
    assert_close(scaled.x, 1e9 * found.x, 1e-4)
    assert_close(scaled.std, 1e9 * found.std, 1e-4)
    assert scaled.noise_std == pytest.approx(1e9 * found.noise_std, rel=1e-3)
    assert scaled.prior.scale == pytest.approx(1e9 * found.prior.scale, rel=1e-3)


@each_decoder
@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_single_precision_keeps_its_range(decode, scale):
    A, x = sparse_problem()
    found = decode((scale * A).astype(np.float32), (A @ x).astype(np.float32))
    assert_close(found.x.astype(float) * scale, x, 1e-4)


@each_decoder
def test_zero_and_twin_columns_and_dependent_rows(decode):
    A, x = sparse_problem()
    A[:, 5], A[:, 6] = 0, A[:, 7]
    A = np.vstack([A, A[0], A[1] + A[2]])
    found = decode(A, A @ x)
    assert found.x[5] == 0
    assert_close(found.x, x)


@each_decoder
@pytest.mark.parametrize("kind", ["dense", "large"])
def test_zero_measurements_give_zeros(decode, kind):
    A, y = problem(kind)
    assert not decode(A, 0 * y).x.any()


@pytest.mark.parametrize("size", [20, 80])
def test_a_constant_image(size):
    keep = np.random.default_rng(1).random((size, size)) < 0.5
    found = cs.recover(Mask(keep), np.full(keep.sum(), 7.0), basis="dct")
    np.testing.assert_allclose(found.x, 7, rtol=1e-5)


@each_decoder
@pytest.mark.parametrize("shape", [(40, 10), (2000, 3), (12, 12), (1, 9), (9, 1), (1, 1)])
def test_any_shape_fits_exact_data(decode, shape):
    rng = np.random.default_rng(2)
    A = rng.standard_normal(shape)
    y = A @ rng.standard_normal(shape[1])
    options = {"noise_std": 0} if decode is cs.recover and shape[0] <= shape[1] else {}
    assert_close(A @ decode(A, y, **options).x, y)


@each_decoder
def test_inconsistent_exact_data_is_infeasible(decode):
    A, _ = problem()
    options = {"noise_std": 0} if decode is cs.recover else {}
    with pytest.warns(cs.ConvergenceWarning, match="infeasible"):
        assert decode(A.T, np.arange(48.0), **options).status == "infeasible"


def test_pure_noise_is_reported_as_noise():
    rng = np.random.default_rng(3)
    A, y = rng.standard_normal((200, 100)), rng.standard_normal(200)
    found = cs.recover(A, y)
    assert found.noise_std == pytest.approx(1, rel=0.15)
    assert norm(A @ found.x) < 0.3 * norm(y)


@each_decoder
def test_storage_does_not_matter(decode):
    A, y = problem()
    expected = decode(A, y).x
    for same in (np.asfortranarray(A), A[::-1].copy()[::-1], A.tolist(), scipy.sparse.csr_array(A)):
        assert_close(decode(same, y).x, expected, 1e-5)


@each_decoder
def test_a_batch_is_its_problems(decode):
    A, y = problem()
    found = decode(A, np.stack([y, 0 * y, A[:, 0]], axis=1))
    assert found.x.shape == (48, 3)
    assert len(found.prior) == 3
    assert_close(found.x[:, 0], decode(A, y).x)
    assert_close(found.x[:, 2], np.eye(48)[0])


@pytest.mark.parametrize("kind", ["dense", "collinear", "large"])
@pytest.mark.parametrize("steps", [0, 1])
@pytest.mark.parametrize(
    "decode", [*DECODERS.values(), lambda A, y, **options: cs.lomax_map(A, y, LOMAX, 1, **options)]
)
def test_cancelling(decode, kind, steps):
    seen = []

    def progress(state):
        seen.append(state.iteration)
        return len(seen) <= steps

    with pytest.warns(cs.ConvergenceWarning, match="cancelled"):
        found = decode(*problem(kind), progress=progress)
    assert seen == list(range(steps + 1))
    assert np.isfinite(found.x).all()


@each_decoder
def test_faults_are_named(decode):
    A, y = problem()
    with pytest.raises(ValueError, match=r"y holds NaN.*\[4\]"):
        decode(A, np.where(np.arange(24) == 4, np.nan, y))
    with pytest.raises(ValueError, match="adjoint"):
        decode(LinearOperator(A.shape, lambda x: A @ x, lambda y: 2 * A.T @ y), y)
    with pytest.raises(ValueError, match="empty"):
        decode(np.zeros((0, 4)), [])


@pytest.mark.parametrize(
    ("decode", "options", "message"),
    [
        (cs.recover, {"noise_std": -1}, "noise_std"),
        (cs.recover, {"basis": "db99"}, "db99"),
        (cs.recover, {"basis": 2 * np.eye(48)}, "orthonormal"),
        (cs.recover, {"basis": np.eye(47)}, "47"),
        (cs.recover, {"prior": 3}, "prior"),
        (cs.reweighted, {"s": 2.5}, "s must"),
        (cs.reweighted, {"epsilon": np.nan}, "epsilon"),
        (cs.reweighted, {"smoothing": 0}, "smoothing"),
        (cs.reweighted, {"threshold": -1}, "threshold"),
        (cs.reweighted, {"threshold": 1, "tail_probability": 0.1}, "not both"),
        (cs.lomax_map, {"prior": cs.priors.MultivariateLomax(1, [1, 2]), "noise_std": 1}, "scales"),
    ],
)
def test_bad_options(decode, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        decode(*problem(), **options)
