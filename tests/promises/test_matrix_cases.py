"""Awkward matrices and operators, against every public function that takes one."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.linalg import norm
from random_problems import FORMS
from registry import DECODERS, REGRESSORS, assert_close, decoder, measurements, penalty, planted
from scipy.sparse.linalg import LinearOperator

import cosparse as cs

pytestmark = pytest.mark.filterwarnings("error")


def encode(A, y, **options):
    return cs.Dictionary(A.T).encode(y, **options).toarray()[0]


CODERS = [
    replace(decoder("Dictionary lasso", encode, penalty), kind="coder"),
    replace(decoder("Dictionary epsilon", encode, lambda u, _: {"epsilon": u / 1e4}), kind="coder"),
]
SOLVERS = {entry.name: entry for entry in DECODERS + REGRESSORS + CODERS}
# The options under which each fits the data exactly, or all but.
EXACT = {
    "basis_pursuit": {},
    "bpdn": {"epsilon": 0},
    "omp": {"epsilon": 0},
    "reweighted": {},
    "reweighted s=2": {},
    "lomax_map": {"noise_std": 0},
    "recover": {"noise_std": 0},
    "analysis_pursuit": {},
}
NEARLY_EXACT = EXACT | {
    "lasso": {"lam": 0},
    "lasso_constrained": {"radius": 1e3},
    "lasso_path": {"lams": [0]},
    "analysis_lasso": {"lam": 0},
    "Dictionary epsilon": {},
}


def each_form(names=SOLVERS):
    """Runs a test on these solvers, with each form of matrix that they take."""
    pairs = [
        pytest.param(SOLVERS[name], FORMS[form], id=f"{name}, {form}")
        for name in names
        for form in (["rows", "sparse", "scipy"] if SOLVERS[name].kind == "decoder" else ["rows"])
    ]
    return pytest.mark.parametrize(("entry", "form"), pairs)


def solve(entry, A, y, unit=1.0, gain=1.0, **options):
    """The estimate; of a path, the last."""
    x = entry.answer({"y": y, "A": A}, unit, gain, **options)
    return x[:, -1] if x.ndim > 1 else x


def tolerance(entry, form):
    return 1e-3 if form is FORMS["scipy"] else 10 * entry.tolerance


@each_form()
def test_the_units_of_the_matrix_do_not_matter(entry, form):
    y, A = measurements(24).values()
    expected = solve(entry, form(A), y)
    for unit, gain in [(1, 1e-9), (1, 1e9), (1e-9, 1e9), (1e9, 1e9)]:
        x = solve(entry, form(gain * A), unit * y, unit, gain)
        assert_close(x * gain / unit, expected, tolerance(entry, form))


TINY_PENALTIES = {
    "lasso": lambda lam: {"lam": lam},
    "lasso_path": lambda lam: {"ratio": 1e-6},
    "analysis_lasso": lambda lam: {"lam": lam},
    "lomax_map": lambda lam: {"noise_std": np.sqrt(lam / 10)},
    "sklearn.Lasso": lambda lam: {"alpha": lam / 24},
    "Dictionary lasso": lambda lam: {"lam": lam},
}


@each_form(TINY_PENALTIES)
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_tiny_penalty_is_close_to_pursuit_or_warns(entry, form, dtype):
    y, A = measurements(24).values()
    options = TINY_PENALTIES[entry.name](1e-6 * abs(A.T @ y).max())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cs.ConvergenceWarning)
        x = solve(entry, form(A.astype(dtype)), y.astype(dtype), **options)
    if not (caught and dtype == "f4"):
        assert not caught
        assert_close(x, planted(48), 1e-3)


@each_form()
def test_a_zero_column_gets_zero(entry, form):
    y, A = measurements(24).values()
    x = solve(entry, form(np.insert(A, 5, 0, axis=1)), y)
    # An analysis decoder makes omega @ x sparse, and x only to its tolerance.
    assert abs(x[5]) <= 1e-6 * entry.name.startswith("analysis")
    assert_close(np.delete(x, 5), solve(entry, form(A), y), 1e-3)


@each_form()
def test_duplicated_columns_share_a_coefficient(entry, form):
    y, A = measurements(24).values()
    # A prior may depend on the number of columns, so keep that the same.
    twins, expected = [3, 7], solve(entry, form(np.pad(A, [(0, 0), (0, 2)])), y)
    assert planted(48)[twins].tolist() == [2, 0]
    x = solve(entry, form(np.hstack([A, A[:, twins]])), y)
    assert norm(x, 1) == pytest.approx(norm(expected, 1), rel=1e-3)
    x[twins] += x[48:]
    assert_close(x[:48], expected[:48], 1e-3)


@each_form(EXACT)
def test_dependent_rows_change_nothing(entry, form):
    _, A = measurements(24).values()
    A = np.vstack([A, A[0], A[1] - 3 * A[2], 0 * A[0]])
    x = solve(entry, form(A), A @ planted(48), **EXACT[entry.name])
    assert_close(x, planted(48), tolerance(entry, form))


@each_form(EXACT)
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
def test_no_solution_is_infeasible(entry, form, dtype):
    y, A = measurements(24).values()
    for matrix, data in [(A.T, np.arange(48)), (A[[0, *range(24)]], [9, *y]), (0 * A, y)]:
        arrays = {"y": np.array(data, dtype), "A": form(matrix.astype(dtype))}
        with pytest.warns(cs.ConvergenceWarning, match="infeasible") as caught:
            found = entry.result(arrays, **EXACT[entry.name])
        assert (found.status, found.converged, len(caught)) == ("infeasible", False, 1)


def test_a_code_that_cannot_fit_warns():
    with pytest.warns(cs.ConvergenceWarning, match="cannot reach"):
        encode(measurements(24)["A"].T, np.arange(48.0), epsilon=0)


UNPENALISED = {"basis_pursuit": {}, "lasso": {"lam": 0.01}, "lasso_constrained": {"radius": 3.5}}


@each_form(UNPENALISED)
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e7), ("f4", 3e4)])
def test_a_large_unpenalised_offset_does_not_hide_the_signal(entry, form, dtype, offset):
    y, A = measurements(24).values()
    A, weights = np.insert(A, 0, 1, axis=1).astype(dtype), 1.0 * (np.arange(49) > 0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cs.ConvergenceWarning)
        options = UNPENALISED[entry.name] | {"weights": weights}
        x = solve(entry, form(A), (y + offset).astype(dtype), **options)
    if not (caught and dtype == "f4"):
        assert not caught
        assert_close(x[1:], planted(48), 0.1 if dtype == "f4" else 1e-2)


@each_form(NEARLY_EXACT)
def test_any_shape_is_solved(entry, form):
    rng = np.random.default_rng(2)
    for shape in [(40, 10), (500, 3), (12, 12), (1, 9), (9, 1), (1, 1)]:
        A = rng.normal(size=shape)
        y = A @ rng.normal(size=shape[1])
        assert_close(A @ solve(entry, form(A), y, **NEARLY_EXACT[entry.name]), y, 1e-4)


@pytest.mark.parametrize("entry", REGRESSORS, ids=lambda entry: entry.name)
def test_any_shape_is_regressed(entry):
    rng = np.random.default_rng(2)
    for shape in [(500, 3), (40, 10), (9, 1)]:
        X, weights = rng.normal(size=shape), rng.choice([-1.0, 2.0], shape[1])
        assert_close(solve(entry, X, X @ weights + 5, 1e-4), weights, 1e-4)
    # The intercept explains a single sample.
    assert not solve(entry, np.ones((1, 9)), np.ones(1)).any()


def as_matrix(entry):
    y, A = measurements(24).values()
    return A, lambda given: entry.result({"y": y, "A": given})


def other_uses():
    y, A = measurements(24).values()
    Q = cs.operators.DCT(48).toarray()
    return {
        "analysis_lasso omega": (Q, lambda given: cs.analysis_lasso(A, y, given, 1)),
        "analysis_pursuit omega": (Q, lambda given: cs.analysis_pursuit(A, y, given)),
        "recover basis": (Q, lambda given: cs.recover(A, y, basis=given)),
        "compressibility basis": (Q, lambda given: cs.compressibility(A[0], basis=given)),
        "recover image": (A[:, :36], lambda given: cs.recover(given, y, prior="image")),
        "product": (A, lambda given: cs.lasso(cs.operators.DCT(24) @ given, y, 1)),
        "stack": (A, lambda given: cs.lasso(cs.operators.Stack([given, A]), [*y, *y], 1)),
    }


USES = {entry.name: as_matrix(entry) for entry in DECODERS} | other_uses()
each_use = pytest.mark.parametrize(("matrix", "use"), USES.values(), ids=USES)


@each_use
def test_a_wrong_adjoint_is_named(matrix, use):
    slightly_off = matrix.copy()
    slightly_off[-1] = 0
    phases = np.exp(1j * np.arange(matrix.shape[1]))
    for forward, backward in [
        (matrix, 2 * matrix.T),
        (matrix, slightly_off.T),
        (matrix * phases, (matrix * phases).T),
    ]:
        with pytest.raises(ValueError, match="adjoint"):
            use(LinearOperator(matrix.shape, forward.dot, backward.dot))


class OwnError(Exception):
    pass


class Faulty:
    """An operator that counts its calls, and from one of them on does something else."""

    def __init__(self, matrix, sound_calls=np.inf, fault=None):
        self.shape, self.matrix, self.calls = matrix.shape, matrix, 0
        self.sound_calls, self.fault = sound_calls, fault

    def matvec(self, x):
        return self.counted(self.matrix @ x)

    def rmatvec(self, y):
        return self.counted(self.matrix.T @ y)

    def counted(self, product):
        self.calls += 1
        return self.fault(product) if self.calls > self.sound_calls else product


def raise_own(product):
    raise OwnError


@each_use
def test_an_operator_s_own_exception_comes_through_at_any_stage(matrix, use):
    sound = Faulty(matrix)
    use(sound)
    for calls in np.linspace(0, sound.calls - 1, 6).astype(int):
        with pytest.raises(OwnError):
            use(Faulty(matrix, calls, raise_own))


@each_use
def test_an_operator_that_returns_nan_at_any_stage_is_an_error(matrix, use):
    sound = Faulty(matrix)
    use(sound)
    for calls in np.linspace(0, sound.calls - 1, 6).astype(int):
        with pytest.raises(ValueError, match="NaN"):
            use(Faulty(matrix, calls, lambda product: np.nan * product))
