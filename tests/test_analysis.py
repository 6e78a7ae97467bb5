"""Cosparse recovery, against a linear programming solver, SciPy and scikit-image."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import pywt
import scipy.optimize
import scipy.sparse
from skimage.restoration import denoise_tv_chambolle

import cosparse as cs
from cosparse import operators as ops

SHAPE = (18, 17)
GRADIENT = ops.Gradient(SHAPE)


def draw(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def blocks(shape=SHAPE):
    image = np.zeros(shape)
    image[3:11, 2:9], image[8:15, 7:14] = 1, 0.4
    return image


def error(x, truth):
    return np.linalg.norm(x - truth) / np.linalg.norm(truth)


def opaque(matrix):
    """The matrix as a user's operator, about which nothing is known."""
    adjoint = matrix.conj().T
    return SimpleNamespace(shape=matrix.shape, matvec=matrix.dot, rmatvec=adjoint.dot)


def least_l1(a, y, omega, weights=None, nonnegative=False):
    (rows, n), eye = omega.shape, np.eye(len(omega))
    weights = np.ones(rows) if weights is None else weights
    return scipy.optimize.linprog(
        np.r_[np.zeros(n), weights, weights],
        A_eq=np.block([[a, np.zeros((len(a), 2 * rows))], [omega, -eye, eye]]),
        b_eq=np.r_[y, np.zeros(rows)],
        bounds=[(0 if nonnegative else None, None)] * n + [(0, None)] * (2 * rows),
    ).fun


def smoothed_lasso(a, y, omega, lam, components=1):
    """The least objective, by L-BFGS on a penalty whose corner is rounded less and less."""

    def objective(parts, rounding):
        x = parts.view(complex)
        z, residual = (omega @ x).reshape(components, -1), a @ x - y
        lengths = np.sqrt(np.sum(abs(z) ** 2, axis=0) + rounding**2)
        slope = a.conj().T @ residual + lam * omega.conj().T @ (z / lengths).ravel()
        return 0.5 * np.vdot(residual, residual).real + lam * lengths.sum(), slope.view(float)

    parts, options = np.zeros(2 * a.shape[1]), {"ftol": 1e-14, "gtol": 1e-10, "maxiter": 600}
    for rounding in 10.0 ** -np.arange(1, 7):
        fit = scipy.optimize.minimize(objective, parts, rounding, "L-BFGS-B", True, options=options)
        parts = fit.x
    return objective(parts, 1e-100)[0]


A, OMEGA, Y = draw(12, 20), draw(30, 20, seed=1), draw(12, seed=2)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, opaque])
@pytest.mark.parametrize("seed", range(3))
def test_pursuit_agrees_with_linear_programming(form, seed):
    a, omega, y = draw(15, 30, seed=seed), draw(45, 30, seed=seed + 10), draw(15, seed=seed + 20)
    result = cs.analysis_pursuit(form(a), y, form(omega))
    assert result.objective == pytest.approx(least_l1(a, y, omega), rel=2e-6)
    assert result.objective == pytest.approx(abs(omega @ result.x).sum())
    assert error(a @ result.x, y) < 1e-10
    assert result.gap is None
    assert result.iterations < 5000


@pytest.mark.parametrize("nonnegative", [False, True])
def test_weights_and_nonnegativity(nonnegative):
    weights, y = np.maximum(draw(30, seed=3) + 1, 0), A @ abs(draw(20))
    result = cs.analysis_pursuit(A, y, OMEGA, weights=weights, nonnegative=nonnegative)
    assert result.objective == pytest.approx(least_l1(A, y, OMEGA, weights, nonnegative), rel=1e-5)
    assert (result.x.min() >= 0) == nonnegative


def measurements(shape):
    keep, kernel = draw(*shape, seed=4) > 0, np.outer([1, 3, 1], [1, 2, 1]) / 20
    keep[0, 0] = keep[shape[0] // 2, shape[1] // 2] = True
    coils = draw(2, *shape) + 1j * draw(2, *shape, seed=1)
    return {
        "identity": ops.Identity(shape),
        "mask": ops.Mask(keep),
        "fourier": ops.Fourier(keep),
        "centred": ops.Fourier(keep, centered=True),
        "coils": ops.Fourier(keep, coils=coils),
        "reflect": ops.Convolution(shape, kernel),
        "wrap": 3 * ops.Convolution(shape, kernel[1:], "wrap"),
        "lopsided": ops.Convolution(shape, kernel[1:]),
        "gaussian": ops.Gaussian(shape[0] * shape[1] // 2, shape[0] * shape[1]),
    }


@pytest.mark.parametrize("isotropic", [False, True])
@pytest.mark.parametrize("name", measurements((5, 4)))
def test_lasso_agrees_with_a_smooth_solver(name, isotropic):
    a, gradient = measurements((5, 4))[name], ops.Gradient((5, 4))
    y = a.matvec(draw(20, seed=5))
    least = smoothed_lasso(a.toarray(), y, gradient.toarray(), 0.2, 1 + isotropic)
    result = cs.analysis_lasso(a, y, gradient, 0.2, isotropic=isotropic)
    assert result.objective == pytest.approx(least, rel=2e-5)
    # The pursuit whose bound is that residual has the same penalty.
    bounded = cs.analysis_pursuit(a, y, gradient, epsilon=result.residual_norm, isotropic=isotropic)
    penalty = (result.objective - 0.5 * result.residual_norm**2) / 0.2
    assert bounded.objective == pytest.approx(penalty, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("name", ["mask", "fourier", "centred", "coils", "wrap"])
def test_a_blocky_image_comes_back_exactly(name, dtype):
    shape = (50, 49)
    a, truth = measurements(shape)[name], np.zeros(shape, dtype)
    truth[:25] = 1 + 1j if truth.dtype.kind == "c" else 1
    if name == "mask":
        a = ops.Mask((draw(*shape) > 0) | (abs(np.arange(50) - 24.5) < 1)[:, None])
    y = a.matvec(truth.ravel())
    result = cs.analysis_pursuit(a, y, ops.Gradient(shape))
    assert result.x.dtype == y.dtype
    assert error(result.x, truth) < 1e-4
    assert result.iterations < 2000


def test_denoising_agrees_with_scikit_image():
    noisy = blocks() + 0.1 * draw(*SHAPE)
    theirs = denoise_tv_chambolle(noisy, weight=0.08, eps=0, max_num_iter=3000)
    result = cs.analysis_lasso(ops.Identity(SHAPE), noisy, GRADIENT, 0.08, isotropic=True)
    assert error(result.x, theirs) < 1e-3


@pytest.mark.parametrize(("length", "lam"), [(50, 0.1), (3000, 20.0), (3000, 1e9)])
def test_the_denoising_gap_can_be_recomputed(length, lam):
    y = np.repeat(draw(10), length // 10) + draw(length, seed=1)
    result = cs.analysis_lasso(ops.Identity(length), y, ops.Gradient(length), lam)
    primal = 0.5 * np.sum((y - result.x) ** 2) + lam * abs(np.diff(result.x)).sum()
    theta = result.dual
    assert abs(np.cumsum(theta)).max() <= lam * (1 + 1e-9)
    assert abs(theta.sum()) < 1e-9
    assert result.gap == pytest.approx(1 - (theta @ y - theta @ theta / 2) / primal, abs=1e-7)
    assert result.gap <= 1e-5


@pytest.mark.parametrize("phase", [1, 1j])
@pytest.mark.parametrize("lam", [1e-9, 0.08, 5])
def test_a_loose_gap_still_bounds_the_objective(lam, phase):
    y, a = phase * (blocks() + 0.1 * draw(*SHAPE)), ops.Identity(SHAPE)
    loose, tight = (cs.analysis_lasso(a, y, GRADIENT, lam, tol=tol) for tol in (1e-4, 1e-9))
    assert loose.x.dtype == y.dtype
    assert 1 - tight.objective / loose.objective <= loose.gap + 1e-7
    assert loose.gap <= 1e-4


def test_an_orthonormal_basis_has_a_gap():
    y, wavelet = draw(64), ops.Wavelet(64, "db2")
    result = cs.analysis_lasso(ops.Identity(64), y, wavelet, 0.5)
    assert error(result.x, wavelet.H @ pywt.threshold(wavelet @ y, 0.5)) < 1e-6
    assert cs.analysis_pursuit(draw(30, 64), y[:30], wavelet).gap < 1e-4


def test_a_stack_is_isotropic_in_its_gradient_only():
    a, dct = measurements(SHAPE)["fourier"], 0.5 * ops.DCT(SHAPE)

    def objective(x):
        penalty = abs(dct @ x).sum() + np.linalg.norm(GRADIENT @ x, axis=0).sum()
        return 0.5 * np.linalg.norm(a @ (x - blocks())) ** 2 + 0.02 * penalty

    plain, result = (
        cs.analysis_lasso(a, a @ blocks(), [dct, GRADIENT], 0.02, isotropic=on)
        for on in (False, True)
    )
    assert result.objective == pytest.approx(objective(result.x))
    assert result.objective < objective(plain.x)


def test_a_matrix_on_every_patch():
    shape, rows = (7, 6), draw(5, 4)
    a, patches = measurements(shape)["mask"], ops.Patches(shape, 2, rows)
    y = a @ draw(*shape)
    least = least_l1(a.toarray(), y, patches.toarray())
    for omega in patches, cs.AnalysisOperator(rows, patch_size=2):
        assert cs.analysis_pursuit(a, y, omega).objective == pytest.approx(least, rel=2e-6)


def test_complex_filters_on_fourier_samples():
    a, rows = measurements((5, 6))["fourier"], draw(3, 4) + 1j * draw(3, 4, seed=1)
    omega, y = ops.Patches((5, 6), 2, rows), a.matvec(draw(30))
    least = smoothed_lasso(a.toarray(), y, omega.toarray(), 0.05)
    assert cs.analysis_lasso(a, y, omega, 0.05).objective == pytest.approx(least, rel=2e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_singular_blur_matrix(dtype):
    ticks, truth = np.arange(120), np.repeat(draw(4), 30).astype(dtype)
    blur = np.exp(-((ticks[:, None] - ticks) ** 2) / 50).astype(dtype)
    assert error(cs.analysis_pursuit(blur, blur @ truth, ops.Gradient(120)).x, truth) < 1e-3


def test_a_tolerance_below_the_precision_stalls():
    single = (part.astype(np.float32) for part in (A, Y, OMEGA))
    with pytest.warns(cs.ConvergenceWarning, match="stalled"):
        result = cs.analysis_pursuit(*single, tol=1e-12)
    assert result.objective == pytest.approx(least_l1(A, Y, OMEGA), rel=1e-5)


def test_reweighting_needs_fewer_measurements():
    def successes(reweight):
        matrices = [ops.Gaussian(42, blocks().size, seed) for seed in range(8)]
        truth, options = blocks().ravel(), {"reweight": reweight, "tol": 1e-4}
        results = [cs.analysis_pursuit(a, a @ truth, GRADIENT, **options) for a in matrices]
        return sum(error(result.x, truth) < 1e-3 for result in results)

    assert successes(reweight=True) >= successes(reweight=False) + 2


def test_reweighting_keeps_the_contrast_of_edges():
    noisy, a = blocks() + 0.05 * draw(*SHAPE), ops.Identity(SHAPE)
    plain, kept = (cs.analysis_lasso(a, noisy, GRADIENT, 0.1, reweight=on) for on in (False, True))
    assert error(kept.x, blocks()) < 0.5 * error(plain.x, blocks())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_units_do_not_matter(unit, dtype, nonnegative):
    def solve(a, y, omega, lam):
        a, y, omega = (part.astype(dtype) for part in (a, y, omega))
        return cs.analysis_lasso(a, y, omega, lam, nonnegative=nonnegative).x.astype(float)

    x = solve(A, Y, OMEGA, 0.1)
    assert error(solve(A, unit * Y, OMEGA, 0.1 * unit), unit * x) < 1e-3
    assert error(solve(unit * A, Y, OMEGA, 0.1 * unit), x / unit) < 1e-3
    assert error(solve(A, Y, unit * OMEGA, 0.1 / unit), x) < 1e-3


@pytest.mark.parametrize("name", ["identity", "mask", "fourier"])
def test_scale_offset_and_phase_carry_over(name):
    a, image = measurements(SHAPE)[name], (blocks() + 0.1 * draw(*SHAPE)).astype(np.float32)

    def solve(image, unit=1):
        return cs.analysis_lasso(a, a @ image, GRADIENT, 0.05 * unit, isotropic=True).x

    x = solve(image)
    assert error(solve(image + 300) - 300, x) < 2e-3
    assert error(solve(1j * image), 1j * x) < 2e-3
    for unit in 1e-9, 1e9:
        assert error(solve(unit * image, unit) / unit, x) < 2e-3


@pytest.mark.parametrize("level", [0, 7.3])
@pytest.mark.parametrize("name", measurements(SHAPE))
def test_a_constant_image_is_unchanged(name, level):
    a = measurements(SHAPE)[name]
    y = a.matvec(np.full(a.shape[1], level))
    for result in cs.analysis_lasso(a, y, GRADIENT, 1), cs.analysis_pursuit(a, y, GRADIENT):
        np.testing.assert_allclose(result.x, level, atol=1e-10)


def test_a_signal_that_omega_annihilates():
    ramp, curvature = np.arange(20.0), np.diff(np.eye(20), 2, axis=0)
    assert error(cs.analysis_pursuit(A, A @ ramp, curvature).x, ramp) < 1e-9
    assert error(cs.analysis_lasso(A, A @ ramp, curvature, 1).x, ramp) < 1e-9


def test_extreme_penalties():
    pursuit = cs.analysis_pursuit(A, Y, OMEGA).x
    assert error(cs.analysis_lasso(A, Y, OMEGA, 1e-7).x, pursuit) < 1e-3
    assert abs(cs.analysis_lasso(A, Y, OMEGA, 1e6).x).max() < 1e-9
    assert not cs.analysis_pursuit(A, Y, OMEGA, epsilon=np.linalg.norm(Y)).x.any()
    tall, y = draw(40, 20), draw(40)
    assert error(cs.analysis_lasso(tall, y, OMEGA, 0).x, np.linalg.pinv(tall) @ y) < 1e-12


def test_degenerate_matrices():
    x = cs.analysis_pursuit(A, Y, OMEGA).x
    assert error(cs.analysis_pursuit(np.r_[A, A[:3]], np.r_[Y, Y[:3]], OMEGA).x, x) < 1e-3
    padded = cs.analysis_pursuit(np.c_[A, 0 * Y], Y, np.c_[OMEGA, np.zeros(30)]).x
    assert error(padded, np.r_[x, 0]) < 1e-3
    assert cs.analysis_pursuit([[2]], [4], [[3]]).x == pytest.approx([2])
    assert cs.analysis_pursuit([[2]], [4], ops.Gradient(1)).x == pytest.approx([2])
    one_row = cs.analysis_pursuit(A[:1], Y[:1], OMEGA).objective
    assert one_row == pytest.approx(least_l1(A[:1], Y[:1], OMEGA), rel=2e-6)


@pytest.mark.parametrize(
    ("a", "options"),
    [
        (draw(40, 20), {}),
        (draw(40, 20), {"epsilon": 0.5, "reweight": True}),
        (np.zeros((40, 20)), {}),
        (abs(draw(3, 20)), {"nonnegative": True}),
        (ops.Stack([ops.Mask(draw(3000) > 0)] * 2), {}),
    ],
)
def test_no_solution_is_reported(a, options):
    with pytest.warns(cs.ConvergenceWarning, match="infeasible"):
        result = cs.analysis_pursuit(a, draw(a.shape[0]), ops.Gradient(a.shape[1]), **options)
    assert result.status == "infeasible"


@pytest.mark.parametrize("reweight", [False, True])
def test_limits_and_cancellation(reweight):
    with pytest.warns(cs.ConvergenceWarning):
        result = cs.analysis_pursuit(A, Y, OMEGA, reweight=reweight, max_iter=7)
    assert (result.status, result.iterations) == ("iteration_limit", 7)
    with pytest.warns(cs.ConvergenceWarning):
        result = cs.analysis_lasso(
            A, Y, OMEGA, 0.1, reweight=reweight, progress=lambda at: at.iteration < 5
        )
    assert (result.status, result.iterations) == ("cancelled", 5)


def test_batches_and_warm_starts():
    ys = draw(12, 3)
    together = pickle.loads(pickle.dumps(cs.analysis_lasso(A, ys, OMEGA, [0.1, 0.2, 0.3])))
    alone = cs.analysis_lasso(A, ys[:, 1], OMEGA, 0.2)
    assert np.array_equal(together.x[:, 1], alone.x)
    assert error(cs.analysis_lasso(A, ys[:, 1], OMEGA, 0.2, x0=draw(20)).x, alone.x) < 1e-4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"omega": OMEGA[:, :5]}, "omega takes shape"),
        ({"omega": np.where(np.eye(30, 20, 4), np.nan, OMEGA)}, r"omega holds NaN .* \[0, 4\]"),
        ({"y": np.r_[Y[:11], np.inf]}, r"y holds NaN .* \[11\]"),
        ({"lam": -1}, "lam must be"),
        ({"isotropic": True}, "isotropic needs"),
        ({"weights": np.ones(20)}, "weights has 20"),
        ({"omega": ops.Gradient((4, 5)), "isotropic": True, "weights": np.arange(40)}, "equal"),
        ({"A": SimpleNamespace(shape=A.shape, matvec=A.dot, rmatvec=(2 * A.T).dot)}, "adjoint"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        cs.analysis_lasso(**({"A": A, "y": Y, "omega": OMEGA, "lam": 1} | changes))


@pytest.mark.parametrize("seed", range(20))
def test_a_line_is_denoised_exactly(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 60)
    y = rng.integers(4, size=n) + (seed % 2) * rng.normal(size=n) + np.arange(n) / n
    weights = np.maximum(rng.normal(1, 1, n), 0) if seed % 3 else np.ones(n)
    lam = rng.choice([0.05, 0.5, 50])
    result = cs.analysis_lasso(ops.Identity(n), y, ops.Gradient(n), lam, weights=weights)
    u, rises, radii = np.cumsum(result.x - y), np.r_[np.diff(result.x), 0], lam * weights
    assert abs(u[-1]) < 1e-10
    assert (abs(u) <= radii + 1e-10).all()
    np.testing.assert_allclose(u * rises, radii * abs(rises), atol=1e-10)
    assert result.gap < 1e-12


@pytest.mark.parametrize("name", measurements((5, 4)))
def test_a_nonnegative_lasso_agrees_with_a_quadratic_programme(name):
    a, omega = measurements((5, 4))[name], ops.Gradient((5, 4)).toarray()
    y, matrix, rows = a.matvec(draw(20, seed=5) + 0.3), a.toarray(), len(omega)

    def objective(point):
        residual = matrix @ point[:20] - y
        value = 0.5 * np.vdot(residual, residual).real + 0.1 * point[20:].sum()
        return value, np.r_[(matrix.conj().T @ residual).real, np.full(rows, 0.1)]

    above = np.block([[omega, np.eye(rows)], [-omega, np.eye(rows)], [np.eye(20, 20 + rows)]])
    least = scipy.optimize.minimize(
        objective,
        np.zeros(20 + rows),
        method="SLSQP",
        jac=True,
        constraints=scipy.optimize.LinearConstraint(above, 0),
        tol=1e-10,
    ).fun
    result = cs.analysis_lasso(a, y, ops.Gradient((5, 4)), 0.1, nonnegative=True)
    assert result.objective == pytest.approx(least, rel=1e-5)
    assert result.x.real.min() >= 0
    assert not result.x.imag.any()


def blur_matrix(n, width):
    return np.exp(-((np.arange(n)[:, None] - np.arange(n)) ** 2) / width)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_nonnegativity_under_a_singular_blur(offset):
    truth, blur = np.repeat([0, 2, 0, 0.5], 30), blur_matrix(120, 50)
    result = cs.analysis_pursuit(blur, blur @ (truth + offset), ops.Gradient(120), nonnegative=True)
    assert error(result.x - offset, truth) < 1e-3
    assert result.iterations < 3000


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 3e3), (np.float64, 1e6)])
def test_an_offset_does_not_hide_that_nothing_fits(dtype, offset):
    a = draw(60, 20)
    y = a @ np.full(20, offset) + draw(60, seed=1)
    with pytest.warns(cs.ConvergenceWarning, match="infeasible"):
        cs.analysis_pursuit(a.astype(dtype), y.astype(dtype), ops.Gradient(20))


@pytest.mark.parametrize("n", range(4, 12))
def test_exact_data_in_single_precision_are_feasible(n):
    a, truth = blur_matrix(n, 18).astype(np.float32), draw(n, seed=n).astype(np.float32)
    assert cs.analysis_pursuit(a, a @ truth, ops.Gradient(n)).converged


def test_an_absurd_guess_is_dropped():
    x = cs.analysis_pursuit(A, Y, OMEGA).x
    assert error(cs.analysis_pursuit(A, Y, OMEGA, x0=np.full(20, 1e30)).x, x) < 1e-6


@pytest.mark.parametrize("boundary", ["reflect", "wrap"])
def test_exact_data_under_a_strong_blur(boundary):
    bell = np.exp(-0.5 * (np.arange(-4, 5) / 1.6) ** 2)
    a, truth = ops.Convolution((48, 48), np.outer(bell, bell), boundary), blocks((48, 48))
    assert error(cs.analysis_pursuit(a, a @ truth, ops.Gradient(truth.shape)).x, truth) < 1e-4


@pytest.mark.parametrize("shape", [(5000,), (70, 71), (17, 18, 19)])
@pytest.mark.parametrize("lam", [0.01, 0.5])
def test_a_loose_tolerance_holds_and_a_weak_penalty_meets_it_at_once(shape, lam):
    y, gradient = 0.1 * draw(*shape) + (np.indices(shape)[0] > 9), ops.Gradient(shape)
    found = cs.analysis_lasso(ops.Identity(shape), y, gradient, lam, isotropic=True, tol=1e-3)

    def objective(x):
        return 0.5 * np.sum((x - y) ** 2) + lam * np.linalg.norm(gradient @ x, axis=0).sum()

    assert found.converged
    assert found.objective == pytest.approx(objective(found.x))
    assert found.objective <= 1.001 * objective(denoise_tv_chambolle(y, lam, 0, 300))
    assert lam > 0.01 or found.iterations <= 4
