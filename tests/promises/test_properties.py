"""What holds for every problem, tried on random shapes, conditioning, sparsity and scalar types."""

import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import judge
import numpy as np
import pytest
import structured
from numpy.linalg import norm
from numpy.testing import assert_array_equal
from random_problems import (
    ANALYSIS,
    DTYPES,
    FORMS,
    L1,
    NONCONVEX,
    OMEGAS,
    OPERATORS,
    conditioned,
    draw,
    gaussian,
    half,
    pick,
    problem_for,
)
from registry import assert_close

import cosparse as cs
from cosparse import operators

may_stop_short = pytest.mark.filterwarnings("ignore::cosparse.ConvergenceWarning")


def random_operator(rng, shape, dtype, depth=2):
    """A built-in operator on this shape, or a product, stack or multiple of such."""
    n, side = int(np.prod(shape)), [int(rng.integers(1, length + 1)) for length in shape]
    leaves = [
        *OPERATORS.values(),
        *OMEGAS.values(),
        lambda *_: operators.Wavelet(shape, pick(rng, ["db2", "db7", "sym4", "db20"])),
        lambda *_: operators.Convolution(shape, gaussian(rng, np.add(side, 2), dtype)),
        lambda *_: operators.Fourier(half(rng, shape), True, gaussian(rng, (2, *shape), dtype)),
        lambda *_: operators.Patches(shape, side, gaussian(rng, (3, np.prod(side)), dtype)),
        lambda *_: operators.as_operator(FORMS[pick(rng, FORMS)](gaussian(rng, (7, n), dtype))),
        lambda *_: operators.Gaussian(5, n),
    ]
    if depth == 0 or len(shape) > 3:
        return pick(rng, leaves)(rng, shape)
    first = random_operator(rng, shape, dtype, depth - 1)
    combinations = [
        lambda: first,
        lambda: complex(*rng.normal(size=2)) * first,
        lambda: first.H @ first,
        lambda: operators.Stack([first, random_operator(rng, shape, dtype, 0)]),
        lambda: random_operator(rng, (first.shape[0],), dtype, 0) @ first,
    ]
    return pick(rng, combinations[: 5 if first.shape[0] < 300 else 4])()


@pytest.mark.parametrize("dtype", DTYPES)
def test_adjoints_hold_and_operators_pickle(dtype):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        axes = rng.integers(1, 4)
        A = random_operator(rng, tuple(rng.integers(1, [0, 70, 14, 7][axes], axes)), dtype)
        x, y = gaussian(rng, A.shape[1], dtype), gaussian(rng, A.shape[0], dtype)
        there, back = A @ x, A.H @ y
        size = norm(there) * norm(y) + norm(x) * norm(back)
        assert abs(np.vdot(y, there) - np.vdot(back, x)) <= 20 * np.finfo(dtype).eps * size, seed
        assert_array_equal(pickle.loads(pickle.dumps(A)) @ x, there)


@may_stop_short
@pytest.mark.parametrize("decoder", L1 + ANALYSIS + NONCONVEX)
def test_a_report_is_true_and_its_gap_can_be_recomputed(decoder):
    for seed in range(120 if decoder in L1 else 50):
        problem = draw(seed, [decoder], largest=30)
        for claim in judge.claims(problem, problem.solve()):
            assert judge.fault(claim) is None, f"seed {seed}: {problem}"


@may_stop_short
@pytest.mark.parametrize("decoder", L1[:-1] + ANALYSIS)
def test_a_solve_that_is_cut_short_is_not_called_converged(decoder):
    for seed in range(200, 260):
        problem = draw(seed, [decoder], largest=30)
        (whole,) = judge.claims(problem, problem.solve())
        limited = replace(problem, options=problem.options | {"max_iter": 1 + seed % 12})
        (cut,) = judge.claims(limited, limited.solve())
        assert judge.fault(cut, (whole.x, np.inf)) is None, f"seed {seed}: {problem}"


@may_stop_short
@pytest.mark.parametrize(
    ("seed", "least"),
    [
        (1010, 6.8663e9),
        (5861, 0.95957),
        (9546, 1.9553e10),
        (106978, 3.0293e-4),
        (133280, 8.474e-4),
        (16982, 3255.24),
    ],
)
def test_a_penalty_that_hardly_sees_the_signal_excuses_no_poor_objective(seed, least):
    """The least objectives are Clarabel's, and the last HiGHS's."""
    found = problem_for(seed).solve()
    assert not found.converged or found.objective == pytest.approx(least, rel=0.02)


@may_stop_short
@pytest.mark.parametrize("seed", [7901, 20500, 21948, 23932, 27613, 29522, 132856, 170672])
def test_the_rounding_of_single_precision_proves_nothing_infeasible(seed):
    assert problem_for(seed).solve().status in ("converged", "stalled")


def test_an_unpenalised_column_of_rounding_errors_fits_nothing():
    """Haar's details of duplicated columns vanish. The least objective is Clarabel's."""
    found = problem_for(100077).solve()
    assert found.converged
    assert found.objective == pytest.approx(6.648935e18, rel=1e-4)


def test_unpenalised_columns_that_fit_everything_leave_no_dual_point():
    assert problem_for(117823).solve().objective == 0


def test_recover_fits_exact_data_however_ill_conditioned():
    problem = problem_for(176452)
    assert norm(problem.y - problem.A @ problem.solve().x) < 1e-6 * norm(problem.y)


def posed(seed, dtype=None):
    """A problem with one solution, which is only moderately sensitive to the data."""
    rng = np.random.default_rng(seed)
    dtype, m = dtype or pick(rng, DTYPES), int(rng.integers(8, 30))
    n = int(m * rng.uniform(0.6, 2.5))
    A = conditioned(gaussian(rng, (m, n), dtype), rng.uniform(0, 1.5)).astype(dtype)
    x = gaussian(rng, n, dtype) * (np.arange(n) <= rng.integers(m // 3))
    return rng, A, A @ x


def call(decoder, A, y, omega=None):
    """Each parameter follows the data's units."""
    lam, epsilon = 0.03 * float(abs(A.conj().T @ y).max()), 0.02 * float(norm(y))
    options = {
        "bpdn": {"epsilon": epsilon},
        "lasso": {"lam": lam},
        "lasso_constrained": {"radius": float(norm(y) / norm(A, 2))},
        "lasso_path": {"count": 3, "ratio": 0.03},
        "analysis_lasso": {"omega": omega, "lam": lam},
        "analysis_pursuit": {"omega": omega, "epsilon": epsilon},
        "omp": {"sparsity": 3},
    }
    return getattr(cs, decoder)(A, y, **options.get(decoder, {})).x


@pytest.mark.parametrize("decoder", [*L1, *ANALYSIS, "omp", "reweighted"])
def test_units_the_order_of_rows_and_columns_and_phases_change_nothing(decoder):
    for seed in range(20):
        rng, A, y = posed(seed)
        (m, n), dtype = A.shape, A.dtype
        omega = gaussian(rng, (n + 3, n), dtype)
        rows, columns = rng.permutation(m), rng.permutation(n)
        phases = np.exp(7j * rng.random(n + 1)) if dtype.kind == "c" else rng.choice([-1, 1], n + 1)
        unit, gain = 10 ** rng.uniform(-6, 6, 2)
        other_A, other_omega = (gain * A[rows] * phases[1:]), omega * phases[1:]
        other = call(
            decoder,
            other_A[:, columns].astype(dtype),
            (unit * phases[0] * y[rows]).astype(dtype),
            other_omega[:, columns].astype(dtype),
        )
        restored = other[np.argsort(columns)].T * phases[1:] * gain / unit / phases[0]
        tolerance = 1e-2 if np.finfo(dtype).bits == 32 else 1e-3
        assert_close(restored.T, call(decoder, A, y, omega), tolerance)


@pytest.mark.parametrize("dtype", DTYPES)
def test_different_algorithms_agree_on_the_lasso(dtype):
    for seed in range(15):
        _, A, y = posed(seed, dtype)
        lam, identity = 0.03 * float(abs(A.conj().T @ y).max()), np.eye(A.shape[1], dtype=dtype)
        found = cs.lasso(A, y, lam)
        others = [cs.lasso_path(A, y, lams=[9 * lam, lam]).x[:, 1]]
        for form in FORMS.values():
            others.append(cs.lasso(form(A), y, lam).x)
            others.append(cs.bpdn(form(A), y, found.residual_norm).x)
            others.append(cs.lasso_constrained(form(A), y, norm(found.x, 1)).x)
        others.append(cs.analysis_lasso(A, y, identity, lam).x)
        others.append(cs.analysis_pursuit(A, y, identity, epsilon=found.residual_norm).x)
        if A.dtype.kind == "f":
            others.append(cs.Dictionary(A.T).encode(y, lam=lam).toarray()[0])
            others.append(cs.sklearn.Lasso(lam / len(A), fit_intercept=False).fit(A, y).coef_)
        for x in others:
            objective = norm(y - A @ x) ** 2 / 2 + lam * norm(x, 1)
            assert objective == pytest.approx(found.objective, rel=1e-3), seed
            assert_close(x, found.x, 3e-2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_two_matching_pursuits_agree(dtype):
    for seed in range(30):
        rng, A, _ = posed(seed, dtype)
        y, sparsity = gaussian(rng, len(A), dtype), min(A.shape) // 2
        code = cs.Dictionary(A.T).encode(y, sparsity=sparsity).toarray()[0]
        for form in FORMS.values():
            assert_close(cs.omp(form(A), y, sparsity=sparsity).x, code, 1e-3)


def random_model(rng):
    patch = tuple(rng.integers(1, 5, rng.integers(1, 4)))
    matrix = gaussian(rng, (rng.integers(1, 40), np.prod(patch)), pick(rng, ["f4", "f8"]))
    matrix *= 10 ** rng.uniform(-15, 15)
    if rng.random() < 0.3:
        return cs.learn_dictionary(matrix, 3, iterations=2)
    kind = pick(rng, [cs.AnalysisOperator, cs.Dictionary])
    return kind(np.array(matrix, order=pick(rng, "CF")), patch_size=pick(rng, [None, patch]))


def test_a_saved_model_loads_identical(tmp_path):
    for seed in range(60):
        model = random_model(np.random.default_rng(seed))
        model.save(tmp_path / "model.npz")
        for copy in (cs.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
            assert (type(copy), copy.patch_shape) == (type(model), model.patch_shape)
            assert getattr(copy, "lam", None) == getattr(model, "lam", None)
            assert_array_equal(np.asarray(copy), np.asarray(model), strict=True)


def test_a_saved_cascade_denoises_identically(tmp_path):
    image = np.random.default_rng(0).random((40, 40))
    model = cs.learn_denoiser([image], steps=2)
    model.save(tmp_path / "model.npz")
    copy = cs.load(tmp_path / "model.npz")
    assert copy == model != cs.Cascade()
    assert_array_equal(cs.denoise(image, prior=copy), cs.denoise(image, prior=model))


def test_a_cascade_of_version_1_still_loads(tmp_path):
    # Its weights repeat -3 to 3, so that the file is small.
    model = cs.load(Path(__file__).parents[1] / "data" / "cascade_v1.npz")
    assert isinstance(model, cs.Cascade)
    model.save(tmp_path / "again.npz")
    with np.load(tmp_path / "again.npz") as file:
        for weights in (file[f"weights_{index}"] for index in range(16)):
            assert_array_equal(weights, np.resize(np.arange(-3, 4), weights.shape))


@may_stop_short
def test_reports_on_groups_ridges_and_losses_are_true():
    converged = 0
    for problem in map(structured.problem_for, range(1, 151)):
        found = problem.solve()
        assert not structured.fault(problem, found), problem
        converged += found.converged
    assert converged >= 140


ROUNDED = [102167, 103012, 105837, 118805, 141756, 153212, 159296, 159744, 168150, 174499]


@pytest.mark.parametrize("seed", [*ROUNDED, 1020084, 1036340, 2030097])
def test_rounding_never_passes_for_a_solution(seed):
    """In each of these it can hide a better point, or one that fits; those are Clarabel's."""
    better = {103012: 17.1, 118805: 1.386e-5, 153212: 9.28e13, 168150: 7.31e-8}
    better |= {1036340: 1e-10, 2030097: 4.876e-3}
    problem = problem_for(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cs.ConvergenceWarning)
        found = problem.solve()
    assert found.status != "infeasible"
    assert not any(map(judge.fault, judge.claims(problem, found)))
    assert not (found.converged and np.max(found.objective) > 1.01 * better.get(seed, np.inf))
