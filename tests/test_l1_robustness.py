"""The convex decoders on bad input, and among threads, forks and interrupts."""

import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse.linalg

import cosparse as cs
from test_l1 import problem

DECODERS = {
    "basis_pursuit": cs.basis_pursuit,
    "bpdn": lambda A, y, **options: cs.bpdn(A, y, 0.1, **options),
    "lasso": lambda A, y, **options: cs.lasso(A, y, 0.1, **options),
    "lasso_constrained": lambda A, y, **options: cs.lasso_constrained(A, y, 3, **options),
    "lasso_path": lambda A, y, **options: cs.lasso_path(A, y, count=4, **options),
    "omp": cs.omp,
}


@pytest.mark.parametrize("decode", DECODERS.values(), ids=DECODERS)
class TestEveryDecoder:
    @pytest.mark.parametrize("order", "CF")
    @pytest.mark.parametrize("bad", [np.nan, np.inf])
    def test_a_non_finite_entry_is_named(self, decode, order, bad):
        A, _, y = problem()
        spoilt, batch = A.copy(order), np.stack([y, y], axis=1)
        spoilt[3, 7] = batch[5, 1] = bad
        with pytest.raises(ValueError, match=r"A holds NaN or infinity at index \[3, 7\]"):
            decode(spoilt, y)
        with pytest.raises(ValueError, match=r"y holds NaN or infinity at index \[5\]"):
            decode(A, batch[:, 1])
        with pytest.raises(ValueError, match=r"y holds NaN or infinity at index \[5, 1\]"):
            decode(A, batch)

    def test_wrong_shapes_and_types_are_refused(self, decode):
        A, _, y = problem()
        with pytest.raises(ValueError, match="shape"):
            decode(A, y[1:])
        with pytest.raises(ValueError, match="empty"):
            decode(A[:0], y[:0])
        with pytest.raises(TypeError, match="numbers"):
            decode(A, y.astype(str))

    def test_layout_does_not_matter_and_inputs_stay(self, decode, tmp_path):
        A, _, y = problem(noise=0.1)
        A, y = np.round(10 * A), np.round(10 * y)
        expected = decode(A, y).x
        np.save(tmp_path / "A.npy", A)
        mapped = np.load(tmp_path / "A.npy", mmap_mode="r")
        reversed_view = A[::-1].copy()[::-1]
        for same in (
            A.tolist(),
            A.astype(np.int16),
            A.astype(">f8"),
            A.T.copy().T,
            reversed_view,
            mapped,
        ):
            assert np.allclose(decode(same, y.astype(int)).x, expected, atol=1e-6)
        assert np.array_equal(A, mapped)

    def test_a_wrong_adjoint_is_named(self, decode):
        A, _, y = problem()
        wrong = scipy.sparse.linalg.LinearOperator(A.shape, A.dot, lambda r: 2 * A.T @ r)
        with pytest.raises(ValueError, match="adjoint"):
            decode(wrong, y)

    def test_progress_can_cancel_or_raise(self, decode):
        A, _, y = problem(noise=0.1)
        with pytest.warns(cs.ConvergenceWarning):
            assert decode(A, y, progress=lambda step: step.iteration < 1).status == "cancelled"
        with pytest.raises(ZeroDivisionError):
            decode(A, y, progress=lambda step: 1 / 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": -1}, "lam must be finite"),
        ({"lam": np.nan}, "lam must be finite"),
        ({"lam": [1, 2]}, "lam has 2 values"),
        ({"weights": -np.ones(90)}, "weights must not be negative"),
        ({"weights": np.ones(89)}, "weights has 89 entries"),
        ({"tol": 0}, "tol must lie"),
        ({"max_iter": 0}, "max_iter must be at least"),
        ({"x0": np.ones(3)}, "x0 has shape"),
        ({"x0": np.full(90, np.nan)}, "x0 holds NaN"),
    ],
)
def test_bad_options_are_named(options, message):
    A, _, y = problem()
    with pytest.raises(ValueError, match=message):
        cs.lasso(A, y, **{"lam": 1.0, **options})


def test_a_solution_beyond_its_type_is_an_error():
    A, _, y = problem(dtype=np.float32)
    for unit in np.float32([1e-25, 1e25]):
        with pytest.raises(ValueError, match="out of the range"):
            cs.basis_pursuit(A * unit, y / unit)


def test_the_iteration_limit_is_a_status():
    A, _, y = problem(noise=0.1)
    with pytest.warns(cs.ConvergenceWarning, match="iteration limit") as caught:
        found = cs.basis_pursuit(A, y, max_iter=2)
    assert (found.status, found.iterations) == ("iteration_limit", 2)
    assert caught[0].filename == __file__


def solve_on_threads(_=None):
    A, _, y = problem(rows=400, cols=1500, nonzeros=40, noise=0.1)
    return cs.lasso(A, y, 5.0).x


def test_the_answer_does_not_depend_on_threads():
    expected = solve_on_threads()
    try:
        for count in (1, 3):
            cs.set_num_threads(count)
            assert np.array_equal(solve_on_threads(), expected)
    finally:
        cs.set_num_threads(None)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(x, expected) for x in pool.map(solve_on_threads, range(4)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_solves_too():
    expected = solve_on_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(solve_on_threads).get(120), expected)


def test_a_signal_stops_a_long_batch():
    A, _, y = problem(rows=300, cols=900, noise=1.0)
    minutes_of_work = np.repeat(y[:, None], 20_000, axis=1)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with pytest.raises(KeyboardInterrupt):
            cs.basis_pursuit(A, minutes_of_work)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
