"""The NUFFT against a direct sum."""

import pickle

import numpy as np
import pytest

import cosparse as cs
from cosparse.operators import NUFFT, Fourier, Gradient, Wavelet
from phantoms import coil_maps, direct_sum, miss, phantom, spokes, with_noise

ERRORS = {np.complex64: 4e-5, np.complex128: 1e-9}


def assert_near(found, expected, error):
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) <= error * np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", ERRORS)
@pytest.mark.parametrize(
    "shape", [(1,), (2,), (301,), (1, 50), (50, 1), (2, 3), (127, 64), (9, 1, 20), (30, 17, 24)]
)
def test_it_is_the_direct_sum_with_an_exact_adjoint(shape, dtype):
    # Some of the frequencies lie beyond the highest, where the transform repeats.
    trajectory = np.random.default_rng(0).uniform(-0.7, 0.7, (30, 70, len(shape))) * shape
    A, x = NUFFT(shape, trajectory), with_noise(np.zeros(shape), 1).astype(dtype)
    y = A @ x
    assert y.dtype == dtype
    assert_near(y, direct_sum(x, trajectory), ERRORS[dtype])
    v = with_noise(np.zeros(y.shape), 1, seed=1).astype(dtype)
    assert abs(np.vdot(y, v) - np.vdot(x, A.H @ v)) < ERRORS[dtype] * np.linalg.norm(y)


@pytest.mark.parametrize("shape", [(16, 21), (7, 8, 9)])
def test_on_the_grid_it_is_the_centred_fourier_transform(shape):
    keep, maps, x = np.ones(shape, bool), coil_maps(shape, 3), phantom(shape)
    trajectory = np.argwhere(keep) - np.array(shape) // 2
    assert_near(NUFFT(shape, trajectory) @ x, Fourier(keep, True) @ x, 1e-9)
    copy = pickle.loads(pickle.dumps(NUFFT(shape, trajectory, maps)))
    assert_near(copy @ x, Fourier(keep, True, maps) @ x, 1e-9)


def test_the_decoders_take_it():
    trajectory = np.random.default_rng(0).uniform(-8, 8, (90, 2))
    A, x = NUFFT((16, 16), trajectory), np.zeros((16, 16), complex)
    x[3, 4], x[9, 12], x[14, 1] = 1, -2j, 0.5
    y = direct_sum(x, trajectory)
    for found in cs.basis_pursuit(A, y), cs.omp(A, y), cs.recover(A, y), cs.lasso(A, y, 1e-4):
        assert_near(found.x, x, 0.01)
    truth, trajectory = phantom((32, 32)), spokes(32, 30)
    A, y, W = NUFFT((32, 32), trajectory), direct_sum(truth, trajectory), Wavelet((32, 32), "db2")
    assert miss(cs.analysis_lasso(A, y, Gradient((32, 32)), 0.01, tol=0.01).x, truth) < 0.05
    assert miss(W.H @ cs.lasso(A @ W.H, y, 0.01, tol=0.01).x, truth) < 0.1
    assert miss(cs.recover(A, y, prior="image").x, truth) < 0.05


@pytest.mark.parametrize(
    ("shape", "trajectory", "message"),
    [
        ((8, 8), np.zeros((5, 3)), "a coordinate for each axis"),
        ((8, 8), np.zeros(2), "the samples' axes"),
        ((8, 8), np.zeros((0, 2)), "empty"),
        ((8, 8), [[0, 0], [0, np.nan]], r"\[1, 1\]"),
        ((2, 2, 2, 2), np.zeros((5, 4)), "1 to 3 axes"),
        ((60_000, 60_000), np.zeros((5, 2)), "too large"),
    ],
)
def test_bad_arguments_are_named(shape, trajectory, message):
    with pytest.raises(ValueError, match=message):
        NUFFT(shape, trajectory)
