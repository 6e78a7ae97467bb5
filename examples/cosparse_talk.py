"""Repeat the experiments of "Cosparse Low-dimensional Signal Modelling".

That is the talk of Yaghoobi, Nam, Gribonval and Davies (2012). This prints the figures and draws
them in one picture. It needs matplotlib and scikit-image. The face experiment needs a folder of
8-bit grey faces, such as the Extended Yale Face Database B.

    python examples/cosparse_talk.py [--faces FOLDER] [-o talk.png]
"""

import argparse
import io
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize
from skimage.data import shepp_logan_phantom
from skimage.io import imread
from skimage.transform import resize

import cosparse as cs

ROWS, LENGTH, SIGNALS = 24, 16, 576
PATCHES = 16_384
METHODS = ["subgradient", "gradient_descent", "lbfgs", "momentum"]


def l1(omega, signals):
    return abs(signals @ np.asarray(omega).T).sum()


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def matches(omega, truth):
    """Return each true row's largest |cosine| with a row of ``omega``."""
    return abs(unit(omega.matrix) @ unit(truth.matrix).T).max(axis=0)


def spectrum(omega):
    return np.linalg.svd(omega, compute_uv=False)


def insufficient_constraints(truth, signals, rng):
    """Each weaker constraint admits a useless operator that beats the true one."""
    best_row = min(truth.matrix, key=lambda row: l1(row, signals))
    repeated = np.tile(best_row, (ROWS, 1))
    perturbed = unit(repeated + 1e-3 * rng.standard_normal(repeated.shape))
    basis = cs.learn_analysis_operator(signals, LENGTH).matrix
    print("Insufficient constraints")
    for name, omega in [
        ("row norms", repeated),
        ("row norms and full rank", perturbed * np.linalg.norm(best_row)),
        ("tight frame", np.vstack([basis, np.zeros((ROWS - LENGTH, LENGTH))])),
    ]:
        print(
            f"  {name}: l1 is {l1(omega, signals) / l1(truth, signals):.2f} of the truth's,"
            f" with rank {np.linalg.matrix_rank(omega)},"
            f" smallest singular value {spectrum(omega)[-1]:.4f}"
            f" and {np.sum(~omega.any(axis=1))} zero rows"
        )


def relax(signals, tightness, uniformity):
    """Minimise the relaxed objective. The library always applies both of its penalties."""

    def objective(flat, s):
        omega = flat.reshape(ROWS, LENGTH)
        z = omega @ signals.T
        slack = omega.T @ omega - np.eye(LENGTH)
        excess = (omega**2).sum(axis=1, keepdims=True) - LENGTH / ROWS
        value = np.sum(abs(z) - s * np.log1p(abs(z) / s)) / len(signals)
        value += tightness / 4 * np.sum(slack**2) + uniformity / 4 * np.sum(excess**2)
        gradient = z / (s + abs(z)) @ signals / len(signals)
        gradient += tightness * omega @ slack + uniformity * excess * omega
        return value, gradient.ravel()

    flat = cs.random_frame(ROWS, LENGTH).matrix.ravel()
    for s in (0.1, 0.01, 0.001):
        flat = minimize(objective, flat, (s,), "L-BFGS-B", jac=True).x
    return flat.reshape(ROWS, LENGTH)


def single_penalties(signals, axes):
    norms = np.sort(np.linalg.norm(relax(signals, 1.5, 0), axis=1))[::-1]
    values = spectrum(relax(signals, 0, 1.5))
    print("The relaxed method with one penalty")
    print(f"  tight frame alone: {np.sum(norms < 0.01)} of {ROWS} rows vanish")
    print(f"  row norms alone: {np.sum(values < 0.01)} of {LENGTH} singular values vanish")
    axes[0].stem(norms, basefmt=" ")
    axes[0].set(title="Tight-frame penalty alone", xlabel="row", ylabel="norm")
    axes[1].stem(values, basefmt=" ")
    axes[1].set(title="Row-norm penalty alone", xlabel="index", ylabel="singular value")


def synthetic_recovery(ax, trials=20):
    cosparsities = range(3, 11)
    print(f"Rows found with |cos| > 0.999 in {trials} trials, at cosparsity 3 to 10")
    for method in METHODS:
        shares = np.zeros(len(cosparsities))
        for trial in range(trials):
            truth = cs.random_frame(ROWS, LENGTH, seed=1000 + trial)
            for index, cosparsity in enumerate(cosparsities):
                signals = truth.sample(SIGNALS, cosparsity, seed=trial)
                learned = cs.learn_analysis_operator(signals, ROWS, method=method, seed=trial)
                shares[index] += 100 * np.mean(matches(learned, truth) > 0.999) / trials
        print(f"  {method:17}", *(f"{share:4.0f}%" for share in shares))
        ax.plot(cosparsities, shares, "o-", label=method)
    ax.set(title="Recovery of a 24×16 operator", xlabel="cosparsity", ylabel="rows found, %")
    ax.legend()


def cut(images, count, rng):
    """Return random 8×8 patches, less their means."""
    windows = [sliding_window_view(image, (8, 8)) for image in images]
    chosen = (windows[index] for index in rng.integers(len(windows), size=count))
    patches = np.array([w[tuple(rng.integers(w.shape[:2]))].ravel() for w in chosen], float)
    return patches - patches.mean(axis=1, keepdims=True)


def show(ax, model, title):
    ax.imshow(imread(io.BytesIO(model._repr_png_())), cmap="gray", vmin=0, vmax=255)
    ax.set_title(title)


def phantom(start, axes, rng):
    image = resize(shepp_logan_phantom(), (512, 512), order=0, anti_aliasing=False)
    patches = cut([image], PATCHES, rng)
    show(axes[0], start, "The random start")
    print("Shepp-Logan phantom")
    for ax, method in zip(axes[1:], ["subgradient", "momentum"], strict=True):
        learned = cs.learn_analysis_operator(patches, 128, remove_mean=True, method=method)
        print(f"  {method}: l1 is {l1(learned, patches) / l1(start, patches):.3f} of the start's")
        show(ax, learned, f"Phantom, {method}")


def faces(folder, start, axes, rng):
    images = [imread(path) for path in sorted(folder.iterdir())]
    patches, unseen = cut(images, PATCHES, rng), cut(images, 256, rng)
    learned = cs.learn_analysis_operator(patches, 128, remove_mean=True)
    aware = cs.learn_analysis_operator(patches, 128, remove_mean=True, method="noise_aware", lam=1)
    show(axes[0], learned, "Faces, learned")
    show(axes[1], aware, "Faces, noise-aware")

    def cleaned(omega):
        identity = cs.operators.Identity(64)
        return cs.analysis_lasso(identity, unseen.T, omega, 1.0, tol=1e-10).x.T

    print("Median cosparsity of face patches, as they are and cleaned with lam = 1")
    for name, omega in [("random", start), ("learned", learned), ("noise-aware", aware)]:
        raw, clean = omega.cosparsity(unseen), omega.cosparsity(cleaned(omega))
        print(f"  {name}: {np.median(raw):.0f} and {np.median(clean):.0f}")
        counts, label = (clean, f"{name}, cleaned") if omega is aware else (raw, name)
        axes[2].plot(np.sort(counts), label=label)
    axes[2].set(title="Cosparsity of face patches", xlabel="patch, sorted", ylabel="zeros")
    axes[2].legend()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faces", type=Path, help="a folder of 8-bit grey face images")
    parser.add_argument("-o", "--output", type=Path, default="talk.png", help="the picture")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    panels = 3 if arguments.faces else 2
    figure, axes = plt.subplots(panels, 3, figsize=(15, 3.3 * panels), layout="constrained")
    for ax in axes.flat[3:8]:
        ax.set_axis_off()

    truth = cs.random_frame(ROWS, LENGTH, seed=1)
    signals = truth.sample(SIGNALS, 10)
    insufficient_constraints(truth, signals, rng)
    single_penalties(signals, axes[0])
    synthetic_recovery(axes[0, 2])
    start = cs.random_frame(128, 64, remove_mean=True)
    phantom(start, axes[1], rng)
    if arguments.faces:
        faces(arguments.faces, start, axes[2], rng)
    figure.savefig(arguments.output, dpi=110)
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
