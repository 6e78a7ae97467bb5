"""The peers' parameters, converted as docs/coming-from.md says."""

import celer
import numpy as np
import pylops
import skglm
import spams
import spgl1
from pylops.optimization import sparsity
from skimage.restoration import denoise_tv_chambolle
from sklearn import decomposition, linear_model

import cosparse as cs
import harness
from cosparse.operators import Gradient, Identity

M, N = 30, 60
rng = np.random.default_rng(0)
A = np.asfortranarray(rng.normal(size=(M, N)))
A /= np.linalg.norm(A, axis=0)
y = A[:, :5] @ [3, -2, 2, 1, -1] + 0.1 * rng.normal(size=M)
Y, labels = np.c_[y, A[:, :5].sum(axis=1)], np.arange(N) // 3
steps = np.repeat([0.0, 2, 1, 3], 8) + 0.3 * rng.normal(size=32)
image = np.outer(steps[::2], steps[1::2])


def by_spgl1():
    tight = dict.fromkeys(("opt_tol", "bp_tol", "ls_tol", "dec_tol"), 1e-6) | {"iter_lim": 10**4}
    exact = A[:, :5].sum(axis=1)
    yield "`spg_bp`", spgl1.spg_bp(A, exact, **tight)[0], cs.basis_pursuit(A, exact).x
    yield "`spg_bpdn`", spgl1.spg_bpdn(A, y, 0.6, **tight)[0], cs.bpdn(A, y, 0.6).x
    yield "`spg_lasso`", spgl1.spg_lasso(A, y, 6, **tight)[0], cs.lasso_constrained(A, y, 6).x
    yield "`spg_mmv`", spgl1.spg_mmv(A, Y, 0.9, **tight)[0], cs.bpdn(A, Y, 0.9, joint=True).x


def by_spams():
    def code(function, **options):
        return function(y[:, None], D=A, **options).toarray()[:, 0]

    yield "`lasso` in mode 2", code(spams.lasso, lambda1=0.3), cs.lasso(A, y, 0.3).x
    yield "mode 1", code(spams.lasso, lambda1=0.4, mode=1), cs.bpdn(A, y, np.sqrt(0.4)).x
    yield "mode 0", code(spams.lasso, lambda1=6, mode=0), cs.lasso_constrained(A, y, 6).x
    ours = cs.lasso(A, y, 0.3, nonnegative=True).x
    yield "`pos`", code(spams.lasso, lambda1=0.3, pos=True), ours
    ours = cs.lasso(A, y, 0.3, ridge=0.2, tol=1e-10).x
    yield "`lambda2`", code(spams.lasso, lambda1=0.3, lambda2=0.2), ours
    yield "`omp` with `L`", code(spams.omp, L=7), cs.omp(A, y, sparsity=7).x
    yield "with `eps`", code(spams.omp, eps=0.05), cs.omp(A, y, epsilon=np.sqrt(0.05)).x


def by_scikit_learn():
    for name, module in {"`Lasso`": linear_model, "skglm's": skglm, "celer's": celer}.items():
        theirs = module.Lasso(0.01, fit_intercept=False, tol=1e-12).fit(A, y).coef_
        yield name, theirs, cs.lasso(A, y, M * 0.01).x
    exact = {"fit_intercept": False, "tol": 1e-12}
    theirs = linear_model.ElasticNet(0.01, l1_ratio=0.7, **exact).fit(A, y).coef_
    yield "`ElasticNet`", theirs, cs.lasso(A, y, M * 0.007, ridge=M * 0.003, tol=1e-10).x
    theirs = linear_model.MultiTaskLasso(0.01, **exact).fit(A, Y).coef_.T
    yield "`MultiTaskLasso`", theirs, cs.lasso(A, Y, M * 0.01, joint=True).x
    theirs = skglm.GroupLasso(3, 0.01, **exact).fit(A, y).coef_
    yield "`GroupLasso`", theirs, cs.lasso(A, y, M * 0.01, groups=labels).x
    model = linear_model.LogisticRegression(C=5, l1_ratio=1, solver="liblinear", **exact)
    theirs = model.fit(A, y > 0).coef_[0]
    yield "`LogisticRegression`", theirs, cs.lasso(A, y > 0, 1 / 5, loss="logistic").x
    alphas, path, _ = linear_model.lasso_path(A, y, alphas=[0.03, 0.01], tol=1e-12)
    yield "`lasso_path`", path, cs.lasso_path(A, y, lams=M * alphas).x
    ours = cs.Dictionary(A.T).encode(y, lam=0.3).toarray()
    yield "`sparse_encode`", decomposition.sparse_encode(y[None], A.T, alpha=0.3), ours
    # On orthonormal columns the two kinds of matching pursuit pick alike.
    basis = np.linalg.qr(A)[0]
    ours = cs.omp(basis, y, epsilon=np.sqrt(0.05)).x
    yield "`orthogonal_mp`", linear_model.orthogonal_mp(basis, y, tol=0.05), ours


def by_pylops():
    operator, lasso = pylops.MatrixMult(A), cs.lasso(A, y, 0.6 / 2).x
    for solver in sparsity.fista, sparsity.ista:
        yield f"`{solver.__name__}`", solver(operator, y, niter=5000, eps=0.6, tol=0)[0], lasso
    settings = {"niter_outer": 300, "niter_inner": 1, "tol": 1e-12, "atol": 1e-12, "btol": 1e-12}
    derivative = [pylops.FirstDerivative(32, kind="forward")]
    theirs = sparsity.splitbregman(
        pylops.Identity(32), steps, derivative, mu=0.4, epsRL1s=[0.5], **settings
    )[0]
    ours = cs.analysis_lasso(Identity(32), steps, Gradient(32), 0.5**2 / 0.4).x
    yield "`splitbregman`", theirs, ours


def by_scikit_image():
    theirs = denoise_tv_chambolle(image, weight=0.4, eps=0, max_num_iter=20_000)
    operators = Identity(image.shape), image, Gradient(image.shape)
    yield "`denoise_tv_chambolle`", theirs, cs.analysis_lasso(*operators, 0.4, isotropic=True).x


def learners():
    """Minima differ, so see which of a peer's penalties gives the best atoms for ours."""
    signals, lam = rng.laplace(size=(300, 8)) * np.geomspace(2, 0.3, 8), 1.0
    start = signals[:12] / np.linalg.norm(signals[:12], axis=1, keepdims=True)

    def objective(atoms):
        codes = cs.Dictionary(atoms).encode(signals, lam=lam)
        return np.sum((signals - codes @ atoms) ** 2) / 2 + lam * abs(codes).sum()

    def train_dl(penalty):
        options = {"lambda1": penalty, "iter": 500, "numThreads": 1, "verbose": False}
        return spams.trainDL(signals.T, D=np.asfortranarray(start.T), **options).T

    def dict_learning(penalty):
        options = {"alpha": penalty, "dict_init": start, "max_iter": 12}
        codes = cs.Dictionary(start).encode(signals, lam=penalty).toarray()
        return decomposition.dict_learning(signals, 12, code_init=codes, **options)[1]

    for peer, learn in {"SPAMS": train_dl, "scikit-learn": dict_learning}.items():
        best = min((0.5, 1, 2), key=lambda factor: objective(learn(factor * lam)))
        workload = "dictionary learning: which of 0.5, 1 and 2 times `lam` suits our objective best"
        yield harness.Row(workload, "", peer, f"{best:g}", "1", best == 1)


def rows(data):
    peers = {
        "spgl1": by_spgl1,
        "SPAMS": by_spams,
        "scikit-learn": by_scikit_learn,
        "PyLops": by_pylops,
        "scikit-image": by_scikit_image,
    }
    for peer, pairs in peers.items():
        gaps = {name: np.linalg.norm(a - b) / np.linalg.norm(a) for name, a, b in pairs()}
        workload, worst = f"{', '.join(gaps)}: largest relative difference", max(gaps.values())
        yield harness.Row(workload, "", peer, f"{worst:.0e}", "at most 1e-03", worst <= 1e-3)
    yield from learners()


if __name__ == "__main__":
    harness.main(rows)
