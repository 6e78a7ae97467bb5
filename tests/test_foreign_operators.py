"""Users' operators in ours, and ours in SciPy's and PyLops's solvers."""

import os
import signal
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pylops
import pytest
import scipy.sparse.linalg
from pylops.optimization import leastsquares, sparsity
from pylops.optimization.basic import cg, cgls, lsqr
from pylops.optimization.sparsity import fista

import cosparse as cs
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


def diagonal(size):
    return pylops.Diagonal(np.linspace(1, 2, size))


SOLVERS = {
    "cg": lambda A, y: cg(A.H @ A, A.H @ y, niter=5),
    "cgls": lambda A, y: cgls(A, y, niter=5),
    "lsqr": lambda A, y: lsqr(A, y, niter=5),
    "normal": lambda A, y: leastsquares.normal_equations_inversion(
        A, y, [diagonal(20)], Weight=diagonal(12), epsI=0.1, epsRs=[0.1], rtol=1e-12
    ),
    "regularized": lambda A, y: leastsquares.regularized_inversion(A, y, [A], Weight=diagonal(12)),
    "preconditioned": lambda A, y: leastsquares.preconditioned_inversion(A, y, diagonal(20)),
    **{
        f"irls {kind}": lambda A, y, kind=kind: sparsity.irls(A, y, nouter=3, epsI=0.3, kind=kind)
        for kind in ["data", "model", "datamodel"]
    },
    "omp": lambda A, y: sparsity.omp(A, y, niter_outer=3, normalizecols=True),
    "ista": lambda A, y: sparsity.ista(A, y, niter=5, eigsdict={"tol": 1e-12}),
    "fista": lambda A, y: sparsity.fista(A, y, niter=5, eigsdict={"tol": 1e-12}),
    "splitbregman": lambda A, y: sparsity.splitbregman(A, y, [diagonal(20)], epsRL1s=[0.1]),
    "arithmetic": lambda A, y: [(pylops.aslinearoperator(A.H * A) ** 2 - A.H * A) * (A / y)],
}


@pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
def test_each_of_pylops_solvers_takes_ours(solve):
    ours = ops.Gaussian(12, 20)
    y = ours @ np.bincount([3, 11], [1.0, -2.0], 20)
    expected = solve(pylops.MatrixMult(ours.toarray()), y)[0]
    np.testing.assert_allclose(solve(ours, y)[0], expected, atol=1e-4)


def test_sums_and_powers():
    first, second = ops.DCT((2, 3)), ops.Wavelet((2, 3), "haar")
    expected = np.linalg.matrix_power(first.toarray() - 2 * second.toarray(), 2)
    np.testing.assert_allclose(((first - 2 * second) ** 2).toarray(), expected, atol=1e-12)
    with pytest.raises(ValueError, match="no sum"):
        first + ops.DCT(5)


@pytest.mark.parametrize("wrap", [lambda a: a, lambda a: ops.DCT(6) @ a], ids=["bare", "composed"])
def test_their_operator_is_freed_after_the_call(wrap):
    matrix = MATRIX.copy()
    alive = weakref.ref(matrix)
    operator = wrap(own(matvec=matrix.__matmul__))
    cs.lasso(operator, ops.as_operator(operator) @ X.real, 0.1)
    del matrix, operator
    assert alive() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_may_use_an_operator_that_another_thread_was_inside():
    inside, go = threading.Event(), threading.Event()

    def waiting(y):
        if threading.current_thread() is thread:
            inside.set()
            go.wait()
        return MATRIX.T @ y

    arguments = own(rmatvec=waiting), MATRIX[:, 0], 0.1
    thread = threading.Thread(target=cs.lasso, args=arguments)
    thread.start()
    inside.wait()
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(30)
        try:
            os._exit(int(cs.lasso(*arguments).x.argmax()))
        finally:
            os._exit(1)
    go.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


PHASE = 2 * np.pi * np.arange(128) / 128
TONES = np.sin(10 * PHASE) + 0.5 * np.cos(31 * PHASE)
KEEP = np.random.default_rng(0).random(128) < 0.4
REAL_FFT = pylops.signalprocessing.FFT(128, real=True, dtype="float64")


@pytest.mark.parametrize(
    "decode",
    [
        lambda A, y: cs.lasso(A, y, 1e-3, weights=np.ones(65), x0=np.ones(65)).x,
        lambda A, y: cs.lasso_path(A, y, count=5).x[:, -1],
        lambda A, y: cs.basis_pursuit(A, np.c_[y, y]).x[:, 1],
        lambda A, y: cs.omp(A, y, sparsity=2).x,
        lambda A, y: cs.recover(A, y).x,
        lambda A, y: cs.reweighted(A, y).x,
    ],
)
@pytest.mark.parametrize("is_declared", [True, False])
def test_an_operator_that_is_linear_over_the_reals_only(decode, is_declared):
    A = ops.Mask(KEEP) @ REAL_FFT.H
    if not is_declared:
        A = own(shape=A.shape, matvec=A.matvec, rmatvec=A.rmatvec)
    np.testing.assert_allclose(decode(A, TONES[KEEP]), REAL_FFT @ TONES, atol=0.05)


def test_a_real_fft_as_the_measurement_or_the_basis():
    spikes = np.bincount([5, 70], [1.0, -2.0], 128)
    for A, x, decode in [
        (ops.Mask(KEEP[:65]) @ REAL_FFT, spikes, cs.basis_pursuit),
        (ops.Mask(KEEP), TONES, lambda A, y: cs.recover(A, y, basis=REAL_FFT)),
        (ops.Mask(KEEP), TONES, lambda A, y: cs.analysis_pursuit(A, y, REAL_FFT)),
    ]:
        np.testing.assert_allclose(decode(A, A @ x).x, x, atol=0.01, strict=True)
