"""The Radon transform against exact line integrals, and under every decoder."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cosparse as cs
from cosparse.operators import Gradient, Radon
from ellipses import arc, error, picture, sinogram
from test_operators import check

ANGLES = np.r_[np.arange(8) * np.pi / 4, np.random.default_rng(0).uniform(-7, 7, 140)]
each_beam = pytest.mark.parametrize("distance", [None, 150], ids=["parallel", "fan"])


@each_beam
@pytest.mark.parametrize(("detectors", "center"), [(128, None), (151, 80.3), (60, 20)])
def test_it_gives_the_exact_line_integrals(distance, detectors, center):
    A = Radon((128, 128), ANGLES, detectors, center, source_distance=distance and 1.5 * distance)
    exact = sinogram(ANGLES, detectors, center, distance and 1.5 * distance, radius=64)
    assert error(A @ picture(128), exact) < 0.006


@each_beam
def test_an_oblong_image_is_a_square_one_with_zeros(distance):
    image = np.random.default_rng(0).random((14, 40))
    for x, margins in (image, ((13, 13), (0, 0))), (image.T, ((0, 0), (13, 13))):
        own, square = (Radon(s, ANGLES, 50, source_distance=distance) for s in (x.shape, (40, 40)))
        assert_allclose(own @ x, square @ np.pad(x, margins), atol=1e-10)


@each_beam
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (16, 16), (37, 70)], ids=str)
def test_the_adjoint_is_exact_for_each_type(distance, shape):
    for angles, detectors, center in (ANGLES, None, None), ([0.3], 1, None), (ANGLES[:9], 33, -4):
        A = Radon(shape, angles, detectors, center, source_distance=distance)
        check(A, lambda x, A=A: A @ x.real + 1j * (A @ x.imag) if x.dtype.kind == "c" else A @ x)


def test_each_view_holds_the_whole_mass_and_no_weight_is_negative():
    matrix = Radon((9, 12), ANGLES, 19).toarray()
    assert matrix.min() > -1e-12
    assert_allclose(matrix.reshape(len(ANGLES), 19, -1).sum(axis=1), 1)


def test_it_pickles():
    A, x = Radon((20, 20), ANGLES, 25, 11, source_distance=90), picture(20)
    assert_array_equal(pickle.loads(pickle.dumps(A)) @ x, A @ x)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (((8, 8), np.arange(180)), {}, "radians"),
        (((8, 8), []), {}, "empty"),
        (((8, 8), [[0, 1]]), {}, "one axis"),
        (((8, 8), [0, np.nan]), {}, r"angles.*\[1\]"),
        (((8, 8, 8), [0]), {}, "two axes"),
        (((8, 8), [0], 0), {}, "detectors"),
        (((8, 8), [0], 2**40), {}, "too large"),
        (((8, 8), [0], 8, np.inf), {}, "center"),
        (((8, 8), [0]), {"source_distance": 3}, "at least 6"),
        (((8, 8), [0]), {"source_distance": np.nan}, "finite"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        Radon(*arguments, **options)


SPARSE_DECODERS = {
    "basis_pursuit": cs.basis_pursuit,
    "bpdn": lambda A, y: cs.bpdn(A, y, 0.01),
    "lasso": lambda A, y: cs.lasso(A, y, 0.01),
    "lasso_constrained": lambda A, y: cs.lasso_constrained(A, y, 6),
    "omp": cs.omp,
    "reweighted": cs.reweighted,
    "lomax_map": lambda A, y: cs.lomax_map(A, y, cs.priors.MultivariateLomax(1, 1), 0.01),
    "recover": cs.recover,
}


@each_beam
@pytest.mark.parametrize("decoder", SPARSE_DECODERS.values(), ids=SPARSE_DECODERS)
def test_each_decoder_finds_a_few_points(decoder, distance):
    A, x = Radon((16, 16), arc(7), 23, source_distance=distance), np.zeros((16, 16))
    x[[3, 8, 12], [5, 13, 2]] = 1, 2, 3
    assert error(decoder(A, A @ x).x, x) < 0.02


def test_total_variation_and_the_image_prior_find_a_phantom():
    A, x = Radon((32, 32), arc(16)), picture(32)
    assert error(cs.analysis_pursuit(A, A @ x, Gradient(x.shape), tol=1e-2).x, x) < 0.1
    assert error(cs.analysis_lasso(A, A @ x, Gradient(x.shape), 0.01, tol=1e-2).x, x) < 0.1
    assert error(cs.recover(A, A @ x, prior="image").x, x) < 0.1
