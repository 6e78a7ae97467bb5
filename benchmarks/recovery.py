"""The accuracy and speed of ``recover`` and ``reweighted``, with nothing tuned."""

import warnings

import numpy as np
from sklearn.linear_model import LassoCV

import cosparse as cs
import harness
from harness import Row
from recovery_problems import add_noise, gaussian, pareto, sparse


def error(recovery, x):
    return np.linalg.norm(recovery.x - x)


def at_most(workload, figure, peer, target):
    return Row(workload, "", peer, f"{figure:.3f}", f"at most {target:.2f}", figure <= target)


def papers_experiment():
    rng = np.random.default_rng(0)
    decoders = {
        "`reweighted`": (cs.reweighted, 0.60),
        "`reweighted`, s = 2": (lambda A, y: cs.reweighted(A, y, s=2), 0.50),
        "`recover`": (cs.recover, 0.48),
    }
    ratios, predicted = [], []
    for _ in range(300):
        A, x = rng.standard_normal((128, 256)), pareto(rng, 256, 0.4)
        found = [decode(A, A @ x) for decode, _ in decoders.values()]
        baseline = error(cs.basis_pursuit(A, A @ x), x)
        ratios.append([error(recovery, x) / baseline for recovery in found])
        predicted.append(np.linalg.norm(found[-1].std) / error(found[-1], x))
    for (name, (_, target)), ratio in zip(decoders.items(), np.mean(ratios, 0), strict=True):
        yield at_most(f"{name}: error ÷ peer's, 128×256, q = 0.4", ratio, "basis pursuit", target)
    ratio = np.mean(predicted)
    workload = "`recover`: predicted ÷ true error, the same trials"
    yield Row(workload, "", "", f"{ratio:.2f}", "0.75 to 1.25", abs(ratio - 1) <= 0.25)


def matrix_free():
    rng, n, ratios = np.random.default_rng(1), 65536, []
    for _ in range(3):
        A = cs.operators.Mask(rng.permutation(n) < n // 4) @ cs.operators.DCT(n)
        x = pareto(rng, n, 0.7)
        y = A @ x
        ratios.append(error(cs.recover(A, y), x) / error(cs.basis_pursuit(A, y), x))
    workload = "N = 65,536, a quarter of the DCT rows, q = 0.7"
    yield at_most(f"`recover`: error ÷ peer's, {workload}", np.mean(ratios), "basis pursuit", 0.75)
    ours = harness.best_time(lambda: cs.recover(A, y))
    pursuit = harness.best_time(lambda: cs.basis_pursuit(A, y))
    yield Row(
        "`recover`: time on the same",
        harness.duration(ours),
        f"our basis pursuit, {harness.duration(pursuit)}",
        f"{ours / pursuit:.1f} times as long",
        "at most 10",
        ours <= 10 * pursuit,
    )


def unknown_noise():
    rng = np.random.default_rng(2)
    for decibels in (20, 40):
        ratios = []
        for _ in range(300):
            A, x = gaussian(rng, 128, 256), pareto(rng, 256, 0.4)
            y = add_noise(rng, A @ x, decibels)
            path = cs.lasso_path(A, y, count=100, ratio=1e-4)
            best = np.linalg.norm(path.x - x[:, None], axis=0).min()
            ratios.append(error(cs.recover(A, y), x) / best)
        workload = f"`recover`: error ÷ peer's, q = 0.4, unknown noise at {decibels} dB"
        yield at_most(workload, np.mean(ratios), "lasso tuned on the truth", 0.80)


def exact_recovery():
    rng = np.random.default_rng(3)
    for count in (130, 150):
        exact = 0
        for _ in range(20):
            A, x = gaussian(rng, 256, 512), sparse(rng, 512, count)
            exact += error(cs.recover(A, A @ x), x) < 1e-6 * np.linalg.norm(x)
        workload = f"`recover`: {count} non-zeros found exactly, 256×512"
        target, met = ("9 in 10", exact >= 18) if count == 130 else ("", True)
        yield Row(workload, "", "", f"{exact} in 20", target, met)


def against_cross_validation(m, n):
    """Both start from the same data; ours must be at least as accurate."""
    rng = np.random.default_rng(4)
    A, x = gaussian(rng, m, n), pareto(rng, n, 0.7)
    y = add_noise(rng, A @ x, 20)
    columns = np.asfortranarray(A)

    def peer():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return (
                LassoCV(fit_intercept=False, n_jobs=-1 if m > 200 else None).fit(columns, y).coef_
            )

    accurate = error(cs.recover(A, y), x) <= np.linalg.norm(peer() - x)
    ours, theirs = harness.best_time(lambda: cs.recover(A, y)), harness.best_time(peer)
    return Row(
        f"`recover` {m}×{n}, q = 0.7, 20 dB",
        harness.duration(ours) + ("" if accurate else ", not accurate enough"),
        f"scikit-learn LassoCV, {harness.duration(theirs)}",
        f"{theirs / ours:.1f}×",
        "2×",
        accurate and theirs >= 2 * ours,
    )


def real_signals(data):
    rng = np.random.default_rng(5)
    ecg = np.load(data / "real" / "ecg_1024.npy").astype(float)
    brain = np.load(data / "real" / "mri_brain.npy")
    matrices = [gaussian(rng, 307, 1024) for _ in range(3)]
    masks = [cs.operators.Mask(rng.permutation(1024) < 307) for _ in range(3)]
    k_space = cs.operators.Fourier(np.load(data / "real" / "mri_mask_30.npy") > 0)
    for name, x, operators, basis in [
        ("ECG from 30% Gaussian measurements", ecg, matrices, "db4"),
        ("ECG from 30% Gaussian measurements", ecg, matrices, "dct"),
        ("ECG from 30% of its samples", ecg, masks, "db4"),
        ("ECG from 30% of its samples", ecg, masks, "dct"),
        ("brain slice from 30% of k-space", brain, [k_space], "db4"),
    ]:
        synthesis, errors = cs.operators.as_basis(basis, x.shape).H, []
        for A in map(cs.operators.as_operator, operators):
            pursuit = synthesis @ cs.basis_pursuit(A @ synthesis, A @ x).x
            errors.append(
                [error(cs.recover(A, A @ x, basis=basis), x), np.linalg.norm(pursuit - x)]
            )
        ours, theirs = np.mean(errors, 0) / np.linalg.norm(x)
        workload = f"`recover`: relative error, {name}, {basis}"
        peer = f"basis pursuit, {theirs:.3f}"
        yield Row(workload, f"{ours:.3f}", peer, f"{ours / theirs:.2f}", "below 1", ours < theirs)


def against_lines(data):
    ecg, t, errors = np.load(data / "real" / "ecg_1024.npy").astype(float), np.arange(1024), []
    for seed in range(20):
        keep = np.random.default_rng(seed).permutation(1024) < 307
        found = cs.recover(cs.operators.Mask(keep), ecg[keep], basis="db4")
        errors.append([error(found, ecg), np.linalg.norm(np.interp(t, t[keep], ecg[keep]) - ecg)])
    ours, theirs = np.array(errors).T / np.linalg.norm(ecg)
    return Row(
        "`recover`: relative error, ECG from 30% of its samples, db4, 20 draws",
        f"{ours.mean():.3f}",
        f"linear interpolation, {theirs.mean():.3f}",
        f"{ours.mean() / theirs.mean():.2f} (worst {max(ours / theirs):.2f})",
        "below 1",
        ours.mean() < theirs.mean(),
    )


def rows(data):
    yield from papers_experiment()
    yield from matrix_free()
    yield from unknown_noise()
    yield from exact_recovery()
    yield against_cross_validation(128, 256)
    yield against_cross_validation(1000, 4000)
    if data:
        yield from real_signals(data)
        yield against_lines(data)


if __name__ == "__main__":
    harness.main(rows)
