"""The convex decoders, against an LP solver and against gaps recomputed in NumPy."""

import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg

import cosparse as cs

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "sparse": scipy.sparse.csr_array,
    "operator": scipy.sparse.linalg.aslinearoperator,
}


def draw(rng, shape, dtype=np.float64):
    values = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.normal(size=shape)
    return values.astype(dtype)


def problem(rows=40, cols=90, nonzeros=6, noise=0.0, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    A, x = draw(rng, (rows, cols), dtype), np.zeros(cols, dtype)
    x[rng.choice(cols, nonzeros, replace=False)] = draw(rng, nonzeros, dtype)
    return A, x, A @ x + noise * draw(rng, rows, dtype)


def error(x, truth):
    return np.linalg.norm(x - truth) / np.linalg.norm(truth)


def lp(A, y, weights=None, nonnegative=False):
    cost = np.ones(A.shape[1]) if weights is None else weights
    if nonnegative:
        return scipy.optimize.linprog(cost, A_eq=A, b_eq=y).x
    parts = scipy.optimize.linprog(np.tile(cost, 2), A_eq=np.hstack([A, -A]), b_eq=y).x
    return np.subtract(*np.split(parts, 2))


def lasso_gap(A, y, lam, x, weights=None):
    A, y, x = (np.asarray(each, complex) for each in (A, y, x))
    weights = np.ones(len(x)) if weights is None else weights
    r = y - A @ x
    primal = np.linalg.norm(r) ** 2 / 2 + lam * weights @ np.abs(x)
    free = A[:, weights == 0]
    r = r - free @ np.linalg.lstsq(free, r, rcond=None)[0]
    pulls = np.abs(A.conj().T @ r)[weights > 0] / weights[weights > 0]
    theta = r * min(1, lam / pulls.max())
    return (primal - np.vdot(theta, y).real + np.linalg.norm(theta) ** 2 / 2) / primal


def pursuit_gap(A, y, epsilon, found):
    theta = found.dual / np.abs(A.conj().T @ found.dual).max()
    primal = np.abs(found.x).sum()
    return (primal - np.vdot(theta, y).real + epsilon * np.linalg.norm(theta)) / primal


def default_gap(dtype, form):
    return 1e-3 if np.finfo(dtype).bits == 32 else 1e-4 if form == "operator" else 1e-6


def awkward_matrix(kind, rng, rows=30, cols=70):
    gaussian = rng.normal(size=(rows, cols))
    if kind == "ill-conditioned":
        return np.linalg.qr(rng.normal(size=(rows, rows)))[0] * np.logspace(0, -5, rows) @ gaussian
    return {
        "gaussian": gaussian,
        "signs": np.sign(gaussian),
        "binary": 1.0 * (gaussian > 0.5),
        "duplicates": np.tile(gaussian[:, : cols // 2], 2),
        "dependent rows": np.tile(gaussian[: rows // 2], (2, 1)),
        "correlated": np.cumsum(gaussian, axis=1),
        "uneven": gaussian * np.logspace(-3, 3, cols),
        "zero columns": gaussian * (np.arange(cols) % 5 > 0),
    }[kind]


KINDS = ["gaussian", "signs", "binary", "duplicates", "dependent rows", "correlated", "uneven"]
KINDS += ["zero columns", "ill-conditioned"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", DTYPES)
class TestEveryTypeAndForm:
    def test_pursuit_finds_a_sparse_signal(self, dtype, form):
        A, x, y = problem(dtype=dtype)
        found = cs.basis_pursuit(FORMS[form](A), y)
        assert found.x.dtype == dtype
        assert error(found.x, x) < min(default_gap(dtype, form), 1e-4)
        assert abs(pursuit_gap(A, y, 0, found)) <= default_gap(dtype, form)

    def test_the_lasso_reports_the_gap_that_users_recompute(self, dtype, form):
        A, _, y = problem(noise=0.1, dtype=dtype)
        found = cs.lasso(FORMS[form](A), y, 0.7)
        gap = lasso_gap(A, y, 0.7, found.x)
        assert gap <= default_gap(dtype, form)
        assert found.gap == pytest.approx(gap, abs=1e3 * float(np.finfo(dtype).eps))
        assert found.residual_norm == pytest.approx(np.linalg.norm(y - A @ found.x), rel=1e-4)

    def test_the_three_forms_share_a_solution(self, dtype, form):
        A, _, y = problem(noise=0.1, dtype=dtype)
        lasso = cs.lasso(A, y, 0.7)
        bounded = cs.bpdn(FORMS[form](A), y, lasso.residual_norm)
        inside = cs.lasso_constrained(FORMS[form](A), y, np.abs(lasso.x).sum())
        assert error(bounded.x, lasso.x) < 10 * default_gap(dtype, form)
        assert error(inside.x, lasso.x) < 10 * default_gap(dtype, form)

    def test_zero_weights_are_unpenalised(self, dtype, form):
        A, _, y = problem(noise=0.1, dtype=dtype)
        weights = np.random.default_rng(1).uniform(0.3, 3, 90) * (np.arange(90) > 3)
        found = cs.lasso(FORMS[form](A), y, 2.0, weights=weights)
        assert lasso_gap(A, y, 2.0, found.x, weights) <= default_gap(dtype, form)

    def test_nonnegative_pursuit(self, dtype, form):
        A, x, _ = problem(nonzeros=14, dtype=dtype)
        found = cs.basis_pursuit(FORMS[form](A), A @ np.abs(x), nonnegative=True)
        assert (found.x.real >= 0).all()
        assert not found.x.imag.any()
        assert error(found.x, np.abs(x)) < 1e-4

    @pytest.mark.parametrize(("a_unit", "y_unit"), [(1e9, 1e-9), (1e-9, 1e-9), (1e-9, 1e9)])
    def test_units_do_not_matter(self, dtype, form, a_unit, y_unit):
        A, _, y = problem(noise=0.1, dtype=dtype)
        scaled, data = FORMS[form]((A * a_unit).astype(dtype)), (y * y_unit).astype(dtype)
        for decoder, value, unit in [
            (cs.lasso, 0.7, a_unit * y_unit),
            (cs.bpdn, 0.5, y_unit),
            (cs.lasso_constrained, 3.0, y_unit / a_unit),
        ]:
            x = decoder(scaled, data, value * unit).x * (a_unit / y_unit)
            assert error(x, decoder(A, y, value).x) < 10 * default_gap(dtype, form)

    def test_no_solution_is_infeasible(self, dtype, form):
        A, _, y = problem(rows=60, cols=20, noise=0.1, dtype=dtype)
        with pytest.warns(cs.ConvergenceWarning) as caught:
            found = cs.basis_pursuit(FORMS[form](A), y)
        assert (found.status, found.converged, len(caught)) == ("infeasible", False, 1)

    def test_zero_data_gives_zeros(self, dtype, form):
        A, x, y = problem(dtype=dtype)
        A = FORMS[form](A)
        for found in (
            cs.basis_pursuit(A, 0 * y, x0=x),
            cs.lasso(A, 0 * y, 1.0),
            cs.lasso_constrained(A, 0 * y, 1.0),
            cs.lasso_constrained(A, y, 0.0),
            cs.bpdn(A, y, 2 * np.linalg.norm(y)),
            cs.lasso(A, y, 1e30),
            cs.lasso_path(A, 0 * y),
            cs.omp(A, 0 * y),
        ):
            assert found.converged
            assert not found.x.any()

    def test_omp_picks_the_column_that_lowers_the_residual_most(self, dtype, form):
        A, _, y = problem(noise=0.3, dtype=dtype)
        A = A * np.logspace(-2, 2, 90).astype(dtype)
        support = []

        def misfit(j):
            columns = A[:, [*support, j]].astype(complex)
            return np.linalg.norm(y - columns @ np.linalg.lstsq(columns, y, rcond=None)[0])

        for _ in range(8):
            best = min(set(range(90)) - set(support), key=misfit)
            least = misfit(best)
            support.append(best)
        found = cs.omp(FORMS[form](A), y, sparsity=8)
        assert set(np.flatnonzero(found.x)) == set(support)
        assert found.residual_norm == pytest.approx(least, rel=1e-4)
        assert np.count_nonzero(cs.omp(FORMS[form](A), y, epsilon=1.001 * least).x) == 8


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
class TestAwkwardMatrices:
    def test_pursuit_agrees_with_an_lp_solver(self, kind, seed):
        rng = np.random.default_rng(seed)
        A = awkward_matrix(kind, rng)
        # Whole numbers make ties.
        x = rng.integers(0, 3, 70) * (rng.random(70) < 0.4) if seed % 2 else rng.pareto(0.7, 70)
        weights = rng.uniform(0, 2, 70) * (rng.random(70) > 0.05) if seed > 1 else np.ones(70)
        for nonnegative in (False, True):
            found = cs.basis_pursuit(A, A @ x, weights=weights, nonnegative=nonnegative)
            exact = lp(A, A @ x, weights, nonnegative)
            assert weights @ np.abs(found.x) == pytest.approx(weights @ np.abs(exact), rel=1e-6)
            assert error(A @ found.x, A @ x) < 1e-10
            if kind in ("gaussian", "correlated", "dependent rows"):
                assert error(found.x, exact) < 1e-6

    def test_the_lasso_closes_its_gap(self, kind, seed):
        rng = np.random.default_rng(seed)
        A = awkward_matrix(kind, rng).astype(complex if seed % 2 else float)
        y = draw(rng, 30, A.dtype)
        for share in (0.3, 1e-2, 1e-4):
            lam = share * np.abs(A.conj().T @ y).max()
            assert lasso_gap(A, y, lam, cs.lasso(A, y, lam).x) <= 1e-6

    def test_complex_pursuit_closes_its_gap(self, kind, seed):
        rng = np.random.default_rng(seed)
        A = awkward_matrix(kind, rng) * np.exp(7j * rng.random(70))
        y = A @ (rng.pareto(0.7, 70) * np.exp(7j * rng.random(70)))
        epsilon = seed % 2 * 1e-2 * np.linalg.norm(y)
        found = cs.bpdn(A, y, epsilon)
        assert abs(pursuit_gap(A, y, epsilon, found)) <= 1e-6
        assert np.linalg.norm(y - A @ found.x) <= epsilon + 1e-6 * np.linalg.norm(y)


def test_pursuit_resolves_entries_over_many_decades():
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(40, 100)), np.zeros(100)
    x[:10] = np.logspace(0, -11, 10)
    assert np.abs(cs.basis_pursuit(A, A @ x).x - x).max() < 1e-14


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_a_tiny_penalty_is_close_to_pursuit(dtype):
    A, x, y = problem(dtype=dtype)
    assert error(cs.lasso(A, y, 1e-6 * np.abs(A.conj().T @ y).max()).x, x) < 1e-4


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (12, 12), (30, 5)])
def test_odd_shapes(shape, form):
    rng = np.random.default_rng(0)
    A = rng.normal(size=shape)
    y = A @ rng.normal(size=shape[1])
    assert error(cs.basis_pursuit(FORMS[form](A), y).x, lp(A, y)) < 1e-3
    assert error(A @ cs.omp(FORMS[form](A), y).x, y) < 1e-12
    assert error(A @ cs.lasso(FORMS[form](A), y, 0).x, y) < 1e-6
    assert error(A @ cs.lasso_constrained(FORMS[form](A), y, 1e3).x, y) < 1e-4


def test_no_penalty_is_least_squares():
    A, _, y = problem(rows=60, cols=20, noise=1.0)
    assert error(cs.lasso(A, y, 0).x, np.linalg.lstsq(A, y, rcond=None)[0]) < 1e-3
    assert error(cs.lasso_constrained(A, y, 1e3).x, np.linalg.lstsq(A, y, rcond=None)[0]) < 1e-3
    assert error(cs.lasso(A, y, 0, nonnegative=True).x, scipy.optimize.nnls(A, y)[0]) < 1e-3


def test_a_change_of_phase_carries_through():
    A, _, y = problem(noise=0.1, dtype=np.complex128)
    assert error(cs.basis_pursuit(A, 1j * y).x, 1j * cs.basis_pursuit(A, y).x) < 1e-6


@pytest.mark.parametrize("form", ["rows", "operator"])
def test_a_warm_start_saves_steps(form):
    A, _, y = problem(noise=0.1)
    cold = cs.lasso(FORMS[form](A), y, 0.3)
    assert cs.lasso(FORMS[form](A), y, 0.3, x0=cold.x).iterations < cold.iterations
    exact = cs.basis_pursuit(A, y).x
    for guess in (exact, cold.x, np.ones(90), 1e20 * exact):
        assert error(cs.basis_pursuit(FORMS[form](A), y, x0=guess).x, exact) < 1e-2


def test_a_batch_is_its_problems_one_by_one():
    A, _, y = problem(noise=0.1)
    Y = np.stack([y, 0 * y, y[::-1]], axis=1)
    found = cs.lasso(A, Y, [0.5, 1.0, 2.0])
    assert found.statuses == ("converged",) * 3
    for x, y, lam in zip(found.x.T, Y.T, [0.5, 1.0, 2.0], strict=True):
        assert np.array_equal(x, cs.lasso(A, y, lam).x)


@pytest.mark.parametrize("form", ["rows", "operator"])
def test_a_path_solves_each_lasso(form):
    A, _, y = problem(noise=0.1)
    path = pickle.loads(pickle.dumps(cs.lasso_path(FORMS[form](A), y, count=20)))
    assert path.lams[0] == pytest.approx(np.abs(A.T @ y).max())
    assert np.abs(path.x[:, 0]).max() < 1e-12
    for x, lam in zip(path.x.T, path.lams, strict=True):
        assert lasso_gap(A, y, lam, x) <= default_gap(float, form)


def test_a_path_keeps_the_order_of_its_penalties_and_batch():
    A, _, y = problem(noise=0.1)
    path = cs.lasso_path(A, np.stack([y, -2 * y], axis=1), lams=[1.0, 30.0, 4.0])
    assert (path.x.shape, path.lams.shape, path.gap.shape) == ((90, 3, 2), (3, 2), (3, 2))
    assert error(path.x[:, 2, 1], cs.lasso(A, -2 * y, 4.0).x) < 1e-5


def test_a_path_starts_where_the_first_penalised_entry_enters():
    A, _, y = problem(noise=0.1)
    weights = 1.0 * (np.arange(90) > 1)
    path = cs.lasso_path(A, y, weights=weights, count=2, ratio=0.99)
    assert np.abs(path.x[2:, 0]).max() < 1e-9
    assert np.count_nonzero(path.x[2:, 1]) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_operator_needs_no_matrix(dtype):
    rng = np.random.default_rng(0)
    size = 1 << 14
    A = cs.operators.Mask(rng.random(size) < 0.25) @ cs.operators.DCT((size,))
    x = (rng.normal(size=size) * (rng.random(size) < 0.03)).astype(dtype)
    found = cs.basis_pursuit(A, A @ x)
    assert (found.method, found.iterations < 500) == ("primal-dual", True)
    assert error(found.x, x) < 1e-4


def test_a_large_operator_without_a_solution_is_infeasible():
    A = cs.operators.Mask(np.arange(1 << 14) % 2 == 0).H
    with pytest.warns(cs.ConvergenceWarning, match="infeasible"):
        cs.basis_pursuit(A, np.ones(1 << 14))
