"""What ``recover`` finds, and which method it chooses."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.linalg import norm
from scipy import stats

import cosparse as cs
from cosparse._recover import regress
from cosparse.operators import DCT, Convolution, Fourier, Mask


def pareto(n, q, seed=0):
    return cs.priors.GeneralizedPareto(q, 1.0).sample(n, seed=seed)


def spikes(rng, n, count):
    x = np.zeros(n)
    x[rng.choice(n, count, replace=False)] = rng.standard_normal(count)
    return x


def best_lasso_error(A, y, x):
    return norm(cs.lasso_path(A, y, count=30, tol=1e-3).x - x[:, None], axis=0).min()


def test_halves_the_error_of_basis_pursuit_and_predicts_its_own():
    rng, ratios = np.random.default_rng(0), []
    for seed in range(12):
        A, x = rng.standard_normal((128, 256)), pareto(256, 0.4, seed)
        found = cs.recover(A, A @ x)
        error = norm(found.x - x)
        baseline = norm(cs.basis_pursuit(A, A @ x).x - x)
        ratios.append([error / baseline, norm(found.std) / error, found.prior.q])
        assert found.method == "expectation_propagation"
        assert found.objective == pytest.approx(norm(found.std) ** 2)
    gain, predicted, q = np.mean(ratios, 0)
    assert gain < 0.52
    assert 0.8 < predicted < 1.2
    assert 0.3 < q < 0.5


def test_finds_more_non_zeros_than_basis_pursuit_can():
    rng = np.random.default_rng(1)
    A, x = rng.standard_normal((128, 256)), spikes(rng, 256, 65)
    assert norm(cs.basis_pursuit(A, A @ x).x - x) > 0.1
    assert norm(cs.recover(A, A @ x).x - x) < 1e-9


def test_learns_the_noise_and_beats_every_lasso():
    ratios = []
    for rng in map(np.random.default_rng, range(2, 6)):
        A, x = rng.standard_normal((150, 300)), spikes(rng, 300, 20)
        y = A @ x + 0.3 * rng.standard_normal(150)
        found = cs.recover(A, y)
        assert found.noise_std == pytest.approx(0.3, rel=0.2)
        assert found.residual_norm == pytest.approx(norm(y - A @ found.x))
        assert np.mean(abs(found.x - x) < 3 * found.std) > 0.95
        ratios.append(norm(found.x - x) / best_lasso_error(A, y, x))
    assert np.mean(ratios) < 0.7
    assert max(ratios) < 0.85


@pytest.mark.parametrize("prior", [cs.priors.StudentT(2, 1), cs.priors.GeneralizedPareto(1, 0.5)])
def test_a_known_prior_gives_the_posterior_found_by_quadrature(prior):
    y, grid = np.array([-6.0, -1.0, 0.3, 2.0, 3.5]), np.linspace(-20, 20, 40001)
    weights = prior.pdf(grid) * stats.norm.pdf(y[:, None] - grid)
    mean = weights @ grid / weights.sum(1)
    std = np.sqrt(weights @ grid**2 / weights.sum(1) - mean**2)
    found = cs.recover(np.eye(5), y, prior=prior, noise_std=1)
    np.testing.assert_allclose(found.x, mean, atol=0.05)
    np.testing.assert_allclose(found.std, std, rtol=0.05)
    assert (found.prior, found.noise_std) == (prior, 1)


def test_sampling_gives_the_posterior_of_twin_columns_found_by_quadrature():
    A, y = np.array([[1.0, 0.97], [0.1, 0.1], [0.3, 0.3]]), np.array([4.0, 0.5, 1.3])
    prior, axis = cs.priors.StudentT(1, 0.3), np.linspace(-10, 10, 801)
    grid = np.stack(np.meshgrid(axis, axis)).reshape(2, -1)
    weights = prior.pdf(grid).prod(0) * stats.norm.pdf(y[:, None] - A @ grid, scale=0.3).prod(0)
    mean = grid @ weights / weights.sum()
    found = cs.recover(A, y, prior=prior, noise_std=0.3)
    assert found.method == "gibbs_sampling"
    np.testing.assert_allclose(found.x, mean, atol=0.4)
    np.testing.assert_allclose(found.std**2, grid**2 @ weights / weights.sum() - mean**2, rtol=0.2)


def collinear(kind, rng):
    if kind == "blur":
        return np.exp(-0.5 * ((np.arange(0, 96, 2)[:, None] - np.arange(96)) / 3) ** 2)
    if kind == "sums":
        return np.tri(96)[::2]
    return np.repeat(rng.standard_normal((48, 24)), 4, 1) + 0.03 * rng.standard_normal((48, 96))


@pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["blur", "sums", "twins"])
def test_collinear_columns_are_sampled_and_do_no_harm(kind):
    rng, errors = np.random.default_rng(3), []
    for seed in range(3):
        A, x = collinear(kind, rng), pareto(96, 1.2, seed)
        x /= norm(x)
        y = A @ x + 0.03 * np.std(A @ x) * rng.standard_normal(48)
        found = cs.recover(A, y)
        assert found.method == "gibbs_sampling"
        errors.append([norm(found.x - x), best_lasso_error(A, y, x)])
    ours, lasso = np.mean(errors, 0)
    assert ours < min(1.1 * lasso, 0.9)


@pytest.mark.parametrize("phase", [1, 0.6 + 0.8j])
@pytest.mark.parametrize("seed", range(4, 7))
def test_a_blurred_plateau_is_not_taken_for_spikes(seed, phase):
    rng = np.random.default_rng(seed)
    A, x = collinear("blur", rng), (abs(np.arange(96) - 40) < 5) * phase
    noise = rng.standard_normal(48) if phase == 1 else rng.standard_normal((48, 2)) @ [0.7, 0.7j]
    found = cs.recover(A, A @ x + 0.02 * noise)
    assert found.method == "expectation_propagation_of_steps"
    assert norm(found.x - x) < 0.3 * norm(x)


def test_blurred_spikes_are_not_taken_for_plateaus():
    rng, x = np.random.default_rng(4), np.zeros(96)
    A, x[[20, 47, 54, 80]] = collinear("blur", rng), 1
    found = cs.recover(A, A @ x + 0.005 * rng.standard_normal(48))
    assert found.method == "gibbs_sampling"
    assert norm(found.x - x) < 0.05 * norm(x)


@pytest.mark.parametrize("sign", [1, -1])
def test_duplicate_columns_share_their_entry_and_say_so(sign):
    A, x = np.random.default_rng(0).standard_normal((24, 48)), np.zeros(48)
    A[:, 30], x[[3, 20, 41]] = sign * A[:, 3], (2, -1, 0.5)
    found = cs.recover(A, A @ x)
    x[[3, 30]] = 1, sign
    np.testing.assert_allclose(found.x, x, atol=1e-6)
    assert found.std[3] == pytest.approx(1, abs=0.3)
    assert found.std[20] < 1e-6


def test_what_basis_pursuit_finds_exactly_is_found():
    rng, exact = np.random.default_rng(1), 0
    for _ in range(12):
        A, x = rng.standard_normal((24, 200)), 1.0 * (rng.permutation(200) < 5)
        if norm(cs.basis_pursuit(A, A @ x).x - x) < 1e-9:
            exact += 1
            assert norm(cs.recover(A, A @ x).x - x) < 1e-7
    assert exact >= 2


@pytest.mark.parametrize("n", [128, 2048])
def test_samples_of_peaks_are_filled_as_well_as_by_lines(n):
    t, errors = np.arange(n), []
    x = 10 * np.exp(-0.5 * ((t % 128 - 50) / 3) ** 2) + np.sin(t / 12) + 5
    for seed in range(4, 8):
        keep = np.random.default_rng(seed).random(n) < 0.4
        found = cs.recover(Mask(keep), x[keep], basis="db4")
        errors.append([norm(found.x - x), norm(np.interp(t, t[keep], x[keep]) - x)])
    ours, lines = np.mean(errors, 0)
    assert ours < lines


def test_samples_of_a_signal_that_is_sparse_in_the_wavelets_still_use_them():
    rng, W = np.random.default_rng(0), cs.operators.Wavelet(512, "db4")
    x, keep = W.H @ np.r_[spikes(rng, 128, 15), np.zeros(384)], rng.random(512) < 0.7
    assert norm(cs.recover(Mask(keep), x[keep], basis=W).x - x) < 1e-3 * norm(x)


def test_an_operator_is_solved_by_message_passing():
    n = 8192
    A, x = Mask(np.random.default_rng(5).permutation(n) < n // 4) @ DCT(n), pareto(n, 0.7)
    found = cs.recover(A, A @ x)
    assert found.method == "message_passing"
    assert norm(found.x - x) < 0.75 * norm(cs.basis_pursuit(A, A @ x).x - x)
    assert norm(found.std) == pytest.approx(norm(found.x - x), rel=0.25)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("n", [128, 4096])
def test_each_type_recovers_a_sparse_signal(dtype, n):
    rng = np.random.default_rng(6)
    keep, x = rng.random(n) < 0.4, spikes(rng, n, n // 12)
    if np.dtype(dtype).kind == "c":
        A, x = Fourier(keep), x * np.exp(2j * np.pi * rng.random(n))
    else:
        A = Mask(keep) @ DCT(n)
    found = cs.recover(A, (A @ x).astype(dtype))
    assert (found.x.dtype, found.std.dtype) == (dtype, np.finfo(dtype).dtype)
    assert norm(found.x - x) < 1e4 * np.finfo(dtype).eps * norm(x)


def test_a_large_blur_is_close_to_the_lasso_tuned_on_the_truth():
    rng = np.random.default_rng(7)
    A, x = Convolution(4096, np.exp(-0.5 * (np.arange(-6, 7) / 1.5) ** 2)), spikes(rng, 4096, 100)
    y = A @ x + 0.01 * rng.standard_normal(4096)
    assert norm(cs.recover(A, y).x - x) < 1.15 * best_lasso_error(A, y, x)


@pytest.mark.parametrize("seed", range(3))
def test_estimates_that_predict_alike_are_averaged_to_beat_every_lasso(seed):
    rng = np.random.default_rng(seed)
    A, x = Mask(rng.permutation(4096) < 1100) @ DCT(4096), pareto(4096, 0.7, seed)
    y = A @ x + 0.1 * np.std(A @ x) * rng.standard_normal(1100)
    assert norm(cs.recover(A, y).x - x) < best_lasso_error(A, y, x)


@pytest.mark.parametrize("n", [256, 8192])
def test_noise_on_orthonormal_rows_is_not_taken_for_small_entries(n):
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        A, x = Mask(rng.permutation(n) < n // 3) @ DCT(n), pareto(n, 0.5, seed)
        y = A @ x + 0.3 * np.std(A @ x) * rng.standard_normal(n // 3)
        ratios.append(norm(cs.recover(A, y).x - x) / best_lasso_error(A, y, x))
    assert np.mean(ratios) < 0.9


def test_a_large_sparse_matrix():
    rng = np.random.default_rng(8)
    A = scipy.sparse.random(1500, 3000, 0.004, "csr", rng=rng, data_rvs=rng.standard_normal)
    x = spikes(rng, 3000, 100)
    y = A @ x + 0.02 * rng.standard_normal(1500)
    assert norm(cs.recover(A, y).x - x) < 1.1 * best_lasso_error(A, y, x)


def test_each_band_of_a_wavelet_gets_a_prior():
    t = np.linspace(0, 1, 256)
    x = np.sin(7 * t) + (t > 0.4) + 0.1 * np.sin(40 * t)
    A, W = np.random.default_rng(9).standard_normal((64, 256)), cs.operators.Wavelet(256, "db4")
    found = cs.recover(A, A @ x, basis="db4")
    pursuit = W.H @ cs.basis_pursuit((W @ A.T).T, A @ x).x
    assert norm(found.x - x) < 0.6 * norm(pursuit - x)
    assert found.band_priors[0].scale > 30 * found.band_priors[-1].scale
    np.testing.assert_allclose(cs.recover(A, A @ x, basis=W).x, found.x)
    assert pickle.loads(pickle.dumps(found)).band_priors == found.band_priors


def test_an_image_keeps_its_shape_and_its_seen_pixels_have_no_error():
    u, v = np.ogrid[:63, :65]
    image = 100 + 50.0 * (np.hypot(u - 30, v - 30) < 18) + u
    keep = np.random.default_rng(10).random(image.shape) < 0.5
    found = cs.recover(Mask(keep), image[keep], basis="db2", noise_std=0)
    assert found.x.shape == found.std.shape == image.shape
    assert norm(found.x - image) < 0.05 * norm(image)
    assert found.std[keep].mean() < 0.05 * found.std[~keep].mean()


def test_regression_ignores_the_units_of_each_feature_and_knows_its_error():
    rng = np.random.default_rng(11)
    X = rng.standard_normal((400, 30)) + 2 * rng.standard_normal((400, 1)) + 5
    X[:, 7], X[:, 8] = 3, np.nextafter(0.1, X[:, 0] - 5)
    y = X[:, :3] @ [2, -1, 0.5] + 10 + 0.5 * rng.standard_normal(400)
    [(found, intercept, uncertainty)] = regress(X[:80], y[:80])
    scores = (X[80:] @ found.x + intercept - y[80:]) / uncertainty.predict(X[80:])
    assert np.sqrt(np.mean(scores**2)) == pytest.approx(1, abs=0.25)
    assert uncertainty.predict(X[80:]).mean() < 0.65
    assert found.x[7] == found.x[8] == 0
    units = 2.0 ** rng.integers(-20, 20, 30)
    np.testing.assert_allclose(regress(X[:80] * units, y[:80])[0][0].x * units, found.x)


@pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_too_many_entries_are_found_or_their_error_is_known(seed):
    A, x = np.random.default_rng(seed).standard_normal((32, 384)), np.zeros(384)
    x[100:108] = 1
    found = cs.recover(A, A @ x)
    assert norm(found.x - x) < max(2 * norm(found.std), 1e-8)


def test_a_matrix_with_dear_rounds_keeps_its_accuracy_and_its_error_bars():
    rng = np.random.default_rng(7)
    A, x = rng.standard_normal((200, 400)), spikes(rng, 400, 90)
    assert norm(cs.recover(A, A @ x).x - x) < 1e-8
    x = spikes(rng, 400, 30)
    y = A @ x + 0.3 * rng.standard_normal(200)
    found = cs.recover(A, y)
    assert found.method == "expectation_propagation"
    assert found.noise_std == pytest.approx(0.3, rel=0.2)
    assert norm(found.x - x) < 0.7 * best_lasso_error(A, y, x)
    assert norm(found.std) == pytest.approx(norm(found.x - x), rel=0.4)
