"""The decoders for compressible priors, against their definitions."""

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.optimize import linprog

import cosparse as cs
from cosparse.priors import GeneralizedPareto, MultivariateLomax

PRIOR = GeneralizedPareto(0.4, 257**-2.5)


def experiment(seed, m=128, n=256, prior=PRIOR):
    A, x = np.random.default_rng(seed).standard_normal((m, n)), prior.sample(n, seed=seed)
    return A, x, A @ x


@pytest.mark.parametrize("prior", [None, PRIOR])
@pytest.mark.parametrize(("s", "bound"), [(0.5, 0.7), (1, 0.66), (1.5, 0.58), (2, 0.55)])
def test_beats_basis_pursuit_on_the_papers_experiment(s, bound, prior):
    ratios = []
    for seed in range(6):
        A, x, y = experiment(seed)
        found = cs.reweighted(A, y, s=s, prior=prior)
        assert found.residual_norm < 1e-7 * norm(y)
        ratios.append(norm(found.x - x) / norm(cs.basis_pursuit(A, y).x - x))
    assert np.mean(ratios) < bound


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.4}, {"tail_probability": 0.05}])
def test_learns_the_decay(rule):
    found = [cs.reweighted(A, y, **rule).prior.q for A, _, y in map(experiment, range(6))]
    assert np.mean(found) == pytest.approx(0.4, abs=0.08)


def test_a_fixed_smoothing_is_five_linear_programs():
    A, _, y = experiment(0, 20, 40, GeneralizedPareto(1, 1))
    x = np.zeros(40)
    for _ in range(5):
        parts = linprog(np.tile(1 / (0.7 + abs(x)), 2), A_eq=np.c_[A, -A], b_eq=y).x
        x = parts[:40] - parts[40:]
    found = cs.reweighted(A, y, smoothing=0.7)
    np.testing.assert_allclose(found.x, x, atol=1e-5)
    assert found.objective == pytest.approx(np.log1p(abs(x) / 0.7).sum())


def test_s_2_ends_where_the_gradient_is_normal_to_the_constraints():
    A, _, y = experiment(1, 20, 40, GeneralizedPareto(1, 1))
    x = cs.reweighted(A, y, s=2, smoothing=2).x
    gradient = x / (4 + x**2)
    assert norm(gradient - np.linalg.pinv(A) @ A @ gradient) < 0.02 * norm(gradient)


@pytest.mark.parametrize("s", [0.7, 1, 2])
@pytest.mark.parametrize("n", [256, 4096])
def test_noise_on_an_operator(s, n):
    rng = np.random.default_rng(2)
    A = cs.operators.Mask(rng.permutation(n) < n // 2) @ cs.operators.DCT(n)
    x = rng.standard_normal(n) * (rng.random(n) < 0.06)
    noise = 0.02 * rng.standard_normal(n // 2)
    y, epsilon = A @ x + noise, norm(noise)
    found = cs.reweighted(A, y, s=s, epsilon=epsilon)
    assert norm(y - A @ found.x) == pytest.approx(epsilon, rel=2e-3)
    assert norm(found.x - x) < 0.9 * norm(cs.bpdn(A, y, epsilon).x - x)


@pytest.mark.parametrize("s", [1, 2])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_an_operator_finds_a_sparse_signal(s, dtype):
    rng = np.random.default_rng(3)
    A = cs.operators.Mask(rng.random(4096) < 0.4) @ cs.operators.DCT(4096)
    x = (rng.standard_normal(4096) * (rng.random(4096) < 0.05)).astype(dtype)
    found = cs.reweighted(A, A @ x, s=s)
    assert found.x.dtype == dtype
    assert norm(found.x - x) < 1e-4 * norm(x)


def test_the_last_solve_on_an_operator_meets_the_constraint():
    A = cs.operators.Mask(np.random.default_rng(0).random(512) < 0.4) @ cs.operators.DCT(512)
    y = A @ GeneralizedPareto(0.7, 1).sample(512)
    assert norm(y - A @ cs.reweighted(A, y).x) < 1e-4 * norm(y)


@pytest.mark.parametrize("largest", [1e8, 1e9, 1e10])
def test_one_huge_entry_does_not_stall_it(largest):
    A, x, _ = experiment(7)
    x[0] = largest
    found = cs.reweighted(A, A @ x)
    assert found.converged
    assert norm(found.x - x) < 1e-3


@pytest.mark.parametrize("largest", [1e7, 1e8, 1e10])
def test_one_huge_entry_stalls_it_under_no_rounding(largest):
    for seed in range(25):
        A, x, _ = experiment(seed)
        x[0] = largest
        assert cs.reweighted(A, A @ x).converged, seed


@pytest.mark.parametrize("scale", [0.5, np.linspace(0.2, 2, 60)])
def test_lomax_map_is_a_stationary_point(scale):
    A, _, y = experiment(4, 30, 60, GeneralizedPareto(1, 1))
    found = cs.lomax_map(A, y, MultivariateLomax(1.5, scale), 2.0)
    size, residual = np.sum(abs(found.x) / scale), y - A @ found.x
    slopes = (A.T @ residual) * scale / (4 * 61.5 / (1 + size))
    support = found.x != 0
    assert support.any()
    np.testing.assert_allclose(slopes[support], np.sign(found.x[support]), atol=2e-3)
    assert abs(slopes).max() < 1.002
    assert found.objective == pytest.approx(norm(residual) ** 2 + 8 * 61.5 * np.log1p(size))


def test_lomax_map_without_noise_is_basis_pursuit():
    A, _, y = experiment(5, 30, 60)
    np.testing.assert_allclose(cs.lomax_map(A, y, PRIOR, 0).x, cs.basis_pursuit(A, y).x)


def test_recover_takes_a_lomax_prior():
    (A, _, y), prior = experiment(6, 30, 60, GeneralizedPareto(1, 1)), MultivariateLomax(1, 1)
    found = cs.recover(A, y, prior=prior, noise_std=1)
    np.testing.assert_allclose(found.x, cs.lomax_map(A, y, prior, 1).x)


def test_the_last_solve_through_a_transform_has_steps_enough():
    A = cs.operators.Mask(np.random.default_rng(1).random(8192) < 0.3) @ cs.operators.DCT(8192)
    x = cs.priors.GeneralizedPareto(0.7).sample(8192, seed=1)
    found, pursuit = cs.reweighted(A, A @ x), cs.basis_pursuit(A, A @ x)
    assert found.converged
    assert np.linalg.norm(found.x - x) < np.linalg.norm(pursuit.x - x)
