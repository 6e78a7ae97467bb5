"""The routes that tall matrices, batches and single precision take, against the plain route."""

import numpy as np
import pytest
import scipy.sparse

import cosparse as cs
from test_l1 import DTYPES, FORMS, draw, error, lasso_gap, problem, pursuit_gap

REDUCED = "reduction to a square matrix"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", ["rows", "columns"])
def test_a_tall_matrix_is_reduced_for_every_goal(dtype, form):
    A, _, y = problem(700, 130, 60, noise=0.3, dtype=dtype)
    weights = np.random.default_rng(0).uniform(0.5, 2, 130) * (np.arange(130) > 1)
    tol = 1e-3 if dtype in (np.float32, np.complex64) else 1e-6
    found = cs.lasso(FORMS[form](A), y, 30.0, weights=weights)
    assert found.method == REDUCED
    assert lasso_gap(A, y, 30.0, found.x, weights) <= tol
    # The three goals share this solution.
    bounded = cs.bpdn(FORMS[form](A), y, found.residual_norm, weights=weights)
    inside = cs.lasso_constrained(FORMS[form](A), y, weights @ abs(found.x), weights=weights)
    assert max(error(bounded.x, found.x), error(inside.x, found.x)) < 10 * tol


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(("cols", "count"), [(100, 12), (140, 45)])
def test_a_tall_path_is_certified_at_every_penalty(dtype, cols, count):
    A, _, y = problem(600, cols, 20, noise=1.0, dtype=dtype)
    A[:, 7] = 0
    path = cs.lasso_path(1e-9 * A, y, count=count)
    assert path.method == REDUCED
    assert all(
        lasso_gap(1e-9 * A, y, lam, x) <= 1e-6 for lam, x in zip(path.lams, path.x.T, strict=True)
    )


def test_dependent_columns_of_a_tall_matrix_take_the_plain_route():
    A, _, y = problem(600, 50, 20, noise=1.0)
    doubled = cs.lasso(np.hstack([A, A]), y, 5.0)
    assert doubled.method != REDUCED
    assert doubled.objective == pytest.approx(cs.lasso(A, y, 5.0).objective, rel=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_batch_agrees_with_its_problems_one_by_one(dtype):
    rng = np.random.default_rng(0)
    A, Y = (
        draw(rng, (20, 50), dtype) * np.geomspace(0.1, 10, 50, dtype=dtype),
        draw(rng, (20, 40), dtype),
    )
    A[:, 3], Y[:, 5], Y[:, 6] = 0, 0, A[:, 9]
    tol = 1e-3 if dtype == np.float32 else 1e-7
    for decode in (
        lambda y: cs.lasso(A, y, 2.0),
        lambda y: cs.omp(A, y, sparsity=4),
        lambda y: cs.omp(A, y, epsilon=1.0),
    ):
        batch, singles = decode(Y), [decode(y) for y in Y.T]
        assert batch.converged
        np.testing.assert_allclose(batch.x.T, [each.x for each in singles], atol=tol)
        np.testing.assert_allclose(batch.objective, [each.objective for each in singles], atol=tol)
    Y[4, 30] = np.nan
    with pytest.raises(ValueError, match=r"\[4, 30\]"):
        cs.lasso(A, Y, 2.0)


@pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")
@pytest.mark.parametrize("form", ["rows", "operator"])
@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.float32, 3e4), (np.float64, 1e5), (np.float64, 1e7)]
)
def test_an_offset_that_a_free_column_absorbs_loosens_no_tolerance(form, dtype, offset):
    A, x, _ = problem(60, 100, 5)
    A, x = np.c_[np.ones(60), A], np.r_[0, x]
    y, weights = (A @ x + offset).astype(dtype), np.arange(101) > 0
    B = FORMS[form](A.astype(dtype))
    for found in (
        cs.lasso(B, y, 0.1, weights=weights),
        cs.lasso_constrained(B, y, abs(x).sum(), weights=weights),
        cs.basis_pursuit(B, y, weights=weights),
    ):
        assert found.converged or dtype == np.float32
        assert error(found.x[1:], x[1:]) < 0.02 or not found.converged


def test_a_sparse_complex_matrix_is_stored_under_a_sign_constraint():
    A, x, _ = problem(dtype=np.complex128)
    found = cs.basis_pursuit(scipy.sparse.csc_array(A), A @ abs(x), nonnegative=True)
    assert found.method == "active set"
    assert error(found.x, abs(x)) < 1e-9


def test_complex_bpdn_closes_its_gap_in_few_steps():
    A, _, y = problem(100, 300, 10, noise=0.3, dtype=np.complex128)
    found = cs.bpdn(A, y, 4.5)
    assert found.iterations < 30
    assert abs(pursuit_gap(A, y, 4.5, found)) <= 1e-6


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_a_matrix_too_large_for_the_cache_gives_the_same_answers(dtype, order):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(203, 2603)) * rng.uniform(0.5, 2, 2603)
    if dtype is np.complex128:
        A = A * np.exp(7j * rng.random(A.shape))
    A = np.asarray(A, order=order)
    y = A[:, :20] @ rng.normal(size=20) + 0.1 * rng.normal(size=203)

    support, outside, residual = [], A, y
    for _ in range(25):
        lengths = np.linalg.norm(outside, axis=0)
        lengths[support] = np.inf
        support.append(np.argmax(abs(residual.conj() @ outside) / lengths))
        unit = outside[:, support[-1]] / lengths[support[-1]]
        outside = outside - np.outer(unit, unit.conj() @ outside)
        residual = residual - unit * np.vdot(unit, residual)
    greedy = cs.omp(A, y, sparsity=25)
    assert set(np.flatnonzero(greedy.x)) == set(support)
    assert greedy.residual_norm == pytest.approx(np.linalg.norm(residual))

    # At zero, the dual point rests on the first product alone.
    largest = abs(y.conj() @ A).max()
    assert not cs.lasso(A, y, 1.0001 * largest).x.any()
    assert np.flatnonzero(cs.lasso(A, y, 0.99 * largest).x)[0] == abs(y.conj() @ A).argmax()


@pytest.mark.parametrize("share", [0.5, 0.2, 0.05, 0.01])
def test_a_tiny_problem_has_one_solution_whether_or_not_it_starts_with_sweeps(share):
    A, _, y = problem(60, 150, 35, noise=0.1)
    lam = share * abs(y @ A).max()
    direct, swept = cs.lasso(A, y, lam), cs.lasso(A, y, lam, max_iter=10_000)
    assert lasso_gap(A, y, lam, direct.x) <= 1e-6
    bounded = cs.bpdn(A, y, swept.residual_norm)
    inside = cs.lasso_constrained(A, y, abs(swept.x).sum())
    assert max(error(each.x, swept.x) for each in (direct, bounded, inside)) < 1e-6


@pytest.mark.parametrize("dtype", DTYPES)
def test_where_a_matrix_lies_in_memory_changes_no_digit(dtype):
    A, _, y = problem(43, 203, 8, noise=0.1, dtype=dtype)
    room, results = np.zeros(A.size + 16, dtype), set()
    for offset in range(16):
        moved = room[offset:][: A.size].reshape(A.shape)
        moved[:] = A
        product = cs.operators.Dense(moved).H @ y
        assert error(product, y @ A.conj()) < 10 * np.finfo(dtype).eps
        results.add(product.tobytes() + cs.omp(moved, y, sparsity=8).x.tobytes())
    assert len(results) == 1


def test_a_sparse_matrix_with_unsorted_and_repeated_rows_is_solved_and_kept():
    rows = np.array([1, 0, 1, 2], np.int32)
    A = scipy.sparse.csc_array(([1.0, 2.0, 4.0, 3.0], rows, [0, 3, 4]), shape=(3, 2))
    np.testing.assert_allclose(cs.basis_pursuit(A, [2.0, 5.0, 6.0]).x, [1, 2])
    assert A.indices.tolist() == [1, 0, 1, 2]
