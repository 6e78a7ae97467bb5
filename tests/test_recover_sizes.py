"""``recover`` on large and structured problems, and across its changes of algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import norm
from scipy import signal, stats
from scipy.sparse.linalg import aslinearoperator

import cosparse as cs
from cosparse.operators import DCT, Convolution, Fourier, Identity, Mask, Sparse


def spikes(rng, n, count):
    x = np.zeros(n)
    x[rng.choice(n, count, replace=False)] = rng.standard_normal(count)
    return x


def measured(rng, A, x, share):
    clean = A @ x
    level = share * clean.std()
    return clean + level * rng.standard_normal(clean.shape), level


def relative(found, x):
    return norm(found.x - x) / norm(x)


def ricker(n):
    t = np.arange(-20, 21) / 4
    return sp.diags((1 - 2 * t**2) * np.exp(-(t**2)), range(-20, 21), (n, n), "csr")


def collinear(rng, m, n):
    return signal.lfilter([0.31], [1, -0.95], rng.standard_normal((m, n)), axis=1)


def oracle_error(A, y, x):
    """That of least squares on the true support."""
    columns = A[:, x != 0].toarray() if sp.issparse(A) else A[:, x != 0]
    return norm(np.linalg.lstsq(columns, y)[0] - x[x != 0]) / norm(x)


LARGE = {
    "tall": lambda rng: rng.standard_normal((1500, 750)) + 3 * rng.standard_normal((1500, 1)),
    "square": lambda rng: rng.standard_normal((800, 800)),
    "wide": lambda rng: rng.standard_normal((700, 2500)),
    "collinear": lambda rng: collinear(rng, 450, 1200),
    "banded": lambda rng: sp.diags([-1, 2.01, -1], [-1, 0, 1], (20_000, 20_000), "csr"),
    "scattered": lambda rng: sp.random(
        4000, 10_000, 0.005, "csr", rng=rng, data_rvs=rng.standard_normal
    ),
}


@pytest.mark.parametrize("kind", LARGE)
def test_every_structure_comes_near_knowing_the_support_and_knows_its_error(kind):
    rng = np.random.default_rng(0)
    A = LARGE[kind](rng)
    x = spikes(rng, A.shape[1], A.shape[1] // 50)
    y, level = measured(rng, A, x, 0.01)
    found = cs.recover(A, y)
    assert found.converged
    assert relative(found, x) < 2.2 * oracle_error(A, y, x)
    assert 0.6 < norm(found.std) / norm(found.x - x) < 1.8
    assert found.noise_std == pytest.approx(level, rel=0.15)


@pytest.mark.parametrize("shape", [(100, 300), (400, 300)])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_gaussian_prior_gives_the_posterior_of_ridge(shape, form):
    rng = np.random.default_rng(1)
    A = rng.standard_normal(shape) * (abs(np.subtract(*np.indices(shape))) < 9)
    y = A @ rng.standard_normal(300) + 0.5 * rng.standard_normal(shape[0])
    covariance = np.linalg.inv(A.T @ A / 0.25 + np.eye(300))
    found = cs.recover(form(A), y, prior=cs.priors.StudentT(1000, 1000**0.5), noise_std=0.5)
    seen = A.any(0)
    assert relative(found, covariance @ A.T @ y / 0.25) < 0.12
    assert np.median(found.std[seen] ** 2 / np.diag(covariance)[seen]) == pytest.approx(1, abs=0.15)


def test_a_band_gives_one_answer_as_an_array_a_sparse_matrix_or_an_operator():
    rng, A = np.random.default_rng(2), ricker(1500)
    x = spikes(rng, 1500, 20)
    y, _ = measured(rng, A, x, 0.02)
    found = cs.recover(A, y)
    assert relative(found, x) < 2 * oracle_error(A, y, x)
    for same in (A.toarray(), aslinearoperator(A)):
        assert relative(cs.recover(same, y), found.x) < 0.002


def test_a_band_in_any_order_is_found():
    rng, A = np.random.default_rng(3), ricker(3000)
    x, order = spikes(rng, 3000, 30), rng.permutation(3000)
    y, _ = measured(rng, A, x, 0.02)
    assert relative(cs.recover(A[:, order], y), x[order]) < 2 * oracle_error(A, y, x)


def test_a_close_pair_is_told_from_several_spikes():
    x = np.zeros(300)
    x[[40, 100, 150, 151, 200, 260]] = 1, -1, -0.9, 1.4, 0.7, -1.2
    errors = []
    for rng in map(np.random.default_rng, range(5)):
        errors.append(relative(cs.recover(ricker(300), measured(rng, ricker(300), x, 0.005)[0]), x))
    assert np.median(errors) < 0.02


@pytest.mark.parametrize("n", [300, 6000])
def test_blurred_plateaus_are_found_at_any_size(n):
    rng, A = np.random.default_rng(4), Convolution(n, stats.norm.pdf(np.arange(-9, 10) / 2.5))
    x = np.repeat(rng.standard_normal(n // 50), 50)
    found = cs.recover(A, measured(rng, A, x, 0.01)[0])
    assert found.method == "expectation_propagation_of_steps"
    assert relative(found, x) < 0.03


def test_simulation_agrees_with_the_exact_algebra():
    rng, n = np.random.default_rng(5), 3000
    A = sp.diags([0.5, 1, 0.5], [-1, 0, 1], (n, n), "csr")[:, rng.permutation(n)]
    x = spikes(rng, n, 150)
    y, _ = measured(rng, A, x, 0.05)
    # A rotation changes nothing but hides the band.
    exact, hidden = cs.recover(A, y), cs.recover(DCT(n) @ Sparse(A), DCT(n) @ y)
    assert relative(hidden, x) == pytest.approx(relative(exact, x), rel=0.25)
    assert norm(hidden.std) == pytest.approx(norm(exact.std), rel=0.25)


def test_badly_scaled_columns_are_recovered_exactly():
    rng = np.random.default_rng(6)
    A, x = (
        rng.standard_normal((410, 1500)) * 10 ** rng.uniform(-1.5, 1.5, 1500),
        spikes(rng, 1500, 40),
    )
    assert relative(cs.recover(A, A @ x), x) < 1e-8


@pytest.mark.parametrize("n", [50, 2000])
def test_an_exact_square_system_is_solved(n):
    rng = np.random.default_rng(7)
    A = sp.block_diag([rng.standard_normal((10, 10)) + 5 * np.eye(10) for _ in range(n // 10)])
    x = rng.standard_normal(n)
    for options in ({}, {"noise_std": 0}):
        found = cs.recover(A, A @ x, **options)
        assert found.converged
        assert relative(found, x) < (1e-9 if options else 0.1)


@pytest.mark.parametrize("n", [200, 3000])
@pytest.mark.parametrize("draw", ["normal", "uniform", "laplace"])
def test_what_cannot_be_told_from_noise_stays_close_to_the_data(n, draw):
    y = getattr(np.random.default_rng(8), draw)(size=n)
    found = cs.recover(Identity(n), y)
    assert found.converged
    assert relative(found, y) < 0.02


def test_spikes_stand_out_of_their_noise_with_no_operator():
    rng = np.random.default_rng(9)
    x = spikes(rng, 3000, 60)
    y, level = measured(rng, Identity(3000), x, 0.3)
    found = cs.recover(Identity(3000), y)
    assert found.noise_std == pytest.approx(level, rel=0.1)
    assert relative(found, x) < 0.3 * norm(y - x) / norm(x)


@pytest.mark.parametrize("shape", [(60, 20), (2000, 700)])
def test_a_residual_beyond_the_given_noise_is_no_convergence(shape):
    rng = np.random.default_rng(10)
    A = rng.standard_normal(shape)
    y, level = measured(rng, A, rng.standard_normal(shape[1]), 0.1)
    assert cs.recover(A, y, noise_std=level).converged
    with pytest.warns(cs.ConvergenceWarning, match="stalled"):
        cs.recover(A, y, noise_std=level / 5)


def test_max_iter_ends_the_rounds():
    rng = np.random.default_rng(11)
    A, x = rng.standard_normal((120, 300)), spikes(rng, 300, 30)
    with pytest.warns(cs.ConvergenceWarning, match="iteration_limit"):
        found = cs.recover(A, A @ x, max_iter=3)
    assert found.iterations == 3
    assert relative(found, x) < 1
    with pytest.raises(ValueError, match="max_iter"):
        cs.recover(A, A @ x, max_iter=0)


def test_a_nonnegative_prior_gives_the_posterior_found_by_quadrature():
    prior, y = cs.priors.StudentT(2, 1), np.array([-3.0, -1.0, 0.3, 2.0, 6.0])
    grid = np.linspace(0, 30, 60001)
    weights = prior.pdf(grid) * stats.norm.pdf(y[:, None] - grid)
    mean = weights @ grid / weights.sum(1)
    found = cs.recover(np.eye(5), y, prior=prior, noise_std=1, nonnegative=True)
    np.testing.assert_allclose(found.x, mean, atol=0.05)
    std = np.sqrt(weights @ grid**2 / weights.sum(1) - mean**2)
    np.testing.assert_allclose(found.std, std, rtol=0.07)


def test_knowing_the_sign_recovers_more():
    rng = np.random.default_rng(0)
    A, x = rng.standard_normal((120, 400)), abs(spikes(rng, 400, 60))
    assert relative(cs.recover(A, A @ x), x) > 0.1
    assert relative(cs.recover(A, A @ x, nonnegative=True), x) < 1e-8


@pytest.mark.parametrize("basis", [None, "db2"])
def test_a_nonnegative_signal_is_real_under_a_complex_operator(basis):
    rng = np.random.default_rng(12)
    keep = (rng.random(4096) < 0.3) | (abs(np.fft.fftfreq(4096)) < 0.03)
    A, x = Fourier(keep), np.repeat(abs(spikes(rng, 512, 30)), 8)
    found = cs.recover(A, A @ x, basis=basis, nonnegative=True)
    assert not found.x.imag.any()
    assert found.x.real.min() >= 0
    assert relative(found, x) < 0.1
    assert found.residual_norm == pytest.approx(norm(A @ (found.x - x)), abs=1e-9)


def test_half_a_million_unknowns_through_a_fast_transform():
    rng, n = np.random.default_rng(13), 1 << 19
    A, x = Mask(rng.random(n) < 0.25) @ DCT(n), spikes(rng, n, n // 40)
    found = cs.recover(A, measured(rng, A, x, 0.03)[0])
    assert relative(found, x) < 0.015
    assert norm(found.std) == pytest.approx(norm(found.x - x), rel=0.1)


def test_the_command_takes_both_options(cli):
    rng = np.random.default_rng(14)
    A, x = rng.standard_normal((60, 120)), abs(spikes(rng, 120, 10))
    np.save("A.npy", A), np.save("y.npy", A @ x)
    cli("recover y.npy --matrix A.npy --nonnegative --max-iter 200 -o x.npy")
    np.testing.assert_allclose(np.load("x.npy"), x, atol=1e-8)
    assert np.load("x.npy").min() >= 0


def table(rng, m, n, noise):
    X = signal.lfilter([1], [1, -0.5], rng.standard_normal((m, n)), axis=1)
    return X, X @ spikes(np.random.default_rng(0), n, 12) + 3 + noise


@pytest.mark.parametrize("m", [200, 2000])
@pytest.mark.parametrize("tails", [4, 100])
def test_prediction_intervals_cover_their_share(m, tails):
    scores = []
    for rng in map(np.random.default_rng, range(4)):
        X, y = table(rng, m + 2000, 150, rng.standard_t(tails, m + 2000))
        mean, std = cs.sklearn.CompressibleRegressor().fit(X[:m], y[:m]).predict(X[m:], True)
        scores.extend(abs(y[m:] - mean) / std)
    for share in (0.5, 0.95):
        covered = np.mean(np.array(scores) < stats.norm.isf((1 - share) / 2))
        assert covered == pytest.approx(share, abs=0.05)


def test_gross_errors_in_the_targets_do_no_harm():
    rng = np.random.default_rng(15)
    X, y = table(rng, 600, 100, 0.3 * rng.standard_normal(600))
    clean, spoilt = (
        cs.sklearn.CompressibleRegressor().fit(X, each)
        for each in (y, y + 40 * (np.arange(600) % 33 == 0))
    )
    assert norm(spoilt.coef_ - clean.coef_) < 0.5 * norm(clean.coef_std_)
    assert spoilt.intercept_ == pytest.approx(3, abs=0.05)


def test_a_sparse_table_stays_sparse():
    rng, shape = np.random.default_rng(16), (30_000, 40_000)
    X = sp.random(*shape, 0.0005, "csr", rng=rng)
    x = 5 * spikes(rng, shape[1], 200)
    model = cs.sklearn.CompressibleRegressor().fit(
        X, X @ x + 7 + 0.1 * rng.standard_normal(shape[0])
    )
    assert norm(model.coef_ - x) < 0.02 * norm(x)
    assert model.intercept_ == pytest.approx(7, abs=0.01)
    assert np.median(model.predict(X[:100], return_std=True)[1]) == pytest.approx(0.1, rel=0.15)


def test_fourier_samples_of_a_cropped_field_are_not_taken_for_gaps():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:32, :32]
    inside = np.hypot(y - 16, x - 16) < 13
    image = (inside * (1 + (x > 12) + 0.5 * (y > 19))).astype(complex)
    A = cs.operators.Fourier(rng.random((32, 32)) < 0.5, coils=inside[None].astype(complex))
    found = cs.recover(A, A @ image, basis="haar")
    assert found.method != "interpolation"
    assert np.linalg.norm((found.x - image)[inside]) < 0.02 * np.linalg.norm(image)


def test_an_interpolation_that_is_cut_short_says_so():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 512)
    keep = cs.operators.Mask(rng.random(512) < 0.3)
    y = keep @ np.sin(40 * t**2)
    whole = cs.recover(keep, y, basis="db4")
    assert (whole.method, whole.status) == ("interpolation", "converged")
    with pytest.warns(cs.ConvergenceWarning):
        assert cs.recover(keep, y, basis="db4", max_iter=2).status == "iteration_limit"
