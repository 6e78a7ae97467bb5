"""Users' operators in ours, and ours in SciPy's and PyLops's solvers."""

from types import SimpleNamespace

import numpy as np
import pylops
import pytest
import scipy.sparse.linalg
from pylops.optimization.basic import cgls
from pylops.optimization.sparsity import fista

from cosparse import operators as ops

RNG = np.random.default_rng(0)
MATRIX = RNG.normal(size=(6, 10))
X = RNG.normal(size=10) + 1j * RNG.normal(size=10)


def own(**changes):
    parts = {"shape": (6, 10), "matvec": MATRIX.__matmul__, "rmatvec": MATRIX.T.__matmul__}
    return SimpleNamespace(**(parts | changes))


def test_a_real_operator_never_sees_complex_data():
    def real_only(matrix):
        return lambda x: matrix @ x.astype(float, casting="safe")

    operator = ops.as_operator(own(matvec=real_only(MATRIX), rmatvec=real_only(MATRIX.T)))
    np.testing.assert_allclose(operator @ X, MATRIX @ X)
    np.testing.assert_allclose(operator.H @ X[:6], MATRIX.T @ X[:6])


def test_a_complex_operator_is_noticed_whatever_it_declares():
    operator = ops.as_operator(own(matvec=(1j * MATRIX).__matmul__, dtype=float))
    np.testing.assert_allclose(operator @ X.real, 1j * MATRIX @ X.real)


def test_an_operator_may_overwrite_its_input_and_reuse_its_output():
    buffer = np.empty(6)

    def careless(x):
        np.matmul(MATRIX, x, out=buffer)
        x[:] = 0
        return buffer

    batch = RNG.normal(size=(10, 4000))
    np.testing.assert_allclose(ops.as_operator(own(matvec=careless)) @ batch, MATRIX @ batch)


def test_pylops_shapes_are_kept():
    theirs, image = pylops.Gradient((4, 5), kind="forward"), RNG.normal(size=(4, 5))
    operator = ops.as_operator(theirs)
    assert (operator.input_shape, operator.output_shape) == ((4, 5), (2, 4, 5))
    np.testing.assert_allclose(operator @ image, ops.Gradient((4, 5)) @ image)


def test_pylops_may_ask_for_flat_arrays():
    assert ops.as_operator(pylops.Identity((4, 5), forceflat=True)).input_shape == (20,)


def test_composition_with_theirs():
    dct = ops.DCT(10)
    for matrix in MATRIX, scipy.sparse.csr_array(MATRIX):
        np.testing.assert_allclose((matrix @ dct) @ X, MATRIX @ (dct @ X))
    theirs = scipy.sparse.linalg.aslinearoperator(MATRIX.T)
    np.testing.assert_allclose((dct @ theirs) @ X[:6], dct @ (MATRIX.T @ X[:6]))


def test_their_own_exception_comes_through():
    def broken(y):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        (ops.DCT(6) @ own(rmatvec=broken)).H @ np.ones(6)


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        (SimpleNamespace(shape=(6, 10), matvec=None), TypeError, "adjoint"),
        (own(matvec=lambda x: x), ValueError, "6 entries are needed"),
        (own(matvec=lambda x: None), TypeError, "must hold numbers"),
        (own(matvec=lambda x: np.r_[x[:5], np.nan]), ValueError, r"NaN .* \[5\]"),
        (own(shape=(6,)), ValueError, r"\(M, N\)"),
        (own(clinear=False), ValueError, "over the reals"),
    ],
)
def test_a_faulty_operator_is_refused(source, error, cause):
    with pytest.raises(error, match=cause):
        ops.as_operator(source)


@pytest.fixture
def problem():
    keep = np.random.default_rng(1).random((16, 12)) < 0.6
    operator = ops.Fourier(keep) @ ops.Wavelet(keep.shape, "db2").H
    truth = np.zeros(operator.shape[1])
    truth[[3, 70, 150]] = 1
    return operator, operator.matvec(truth), truth


def test_scipy_solves_with_ours(problem):
    operator, y, _ = problem
    least_norm = np.linalg.pinv(operator.toarray()) @ y
    np.testing.assert_allclose(scipy.sparse.linalg.lsqr(operator, y)[0], least_norm, atol=1e-9)
    wrapped = scipy.sparse.linalg.aslinearoperator(ops.Gradient((4, 5)))
    matrix = ops.Gradient((4, 5)).toarray()
    np.testing.assert_allclose(wrapped.H @ (wrapped @ np.eye(20)), matrix.T @ matrix)


@pytest.mark.parametrize("wrap", [lambda a: a, pylops.aslinearoperator], ids=["bare", "wrapped"])
def test_pylops_solves_with_ours(problem, wrap):
    operator, y, truth = problem
    least_norm = cgls(wrap(operator), y, niter=1)[0]
    np.testing.assert_allclose(least_norm.ravel(), operator.rmatvec(y), atol=1e-9)
    sparse = fista(wrap(operator), y, niter=300, eps=0.01)[0]
    np.testing.assert_allclose(sparse.ravel(), truth, atol=0.02)
