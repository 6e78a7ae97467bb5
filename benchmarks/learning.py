"""Sparse coding and dictionary learning against SPAMS; operator learning against NumPy.

The NumPy algorithm is timed on 200 steps, which all cost the same, and scaled to 10,000. Set
COSPARSE_FULL_BASELINE=1 to run every step, which takes minutes.
"""

import os
import time

import numpy as np
import spams
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data as pictures
from skimage.io import imread
from skimage.transform import resize

import cosparse as cs
import harness

LAM = 0.15
BASELINE_STEPS = 10_000


def cut(image, count, rng):
    """Return random 8×8 patches, less their means."""
    windows = sliding_window_view(image, (8, 8))
    corners = rng.integers(windows.shape[0], size=count), rng.integers(windows.shape[1], size=count)
    patches = windows[corners].reshape(count, 64).astype(float)
    return patches - patches.mean(axis=1, keepdims=True)


def unit_patches(data, count, rng):
    """Return unit patches of the Berkeley images or, without them, of scikit-image's."""
    if data is None:
        images = [pictures.camera(), pictures.coins(), pictures.brick(), pictures.gravel()]
    else:
        images = [imread(path) for path in sorted((data / "berkeley").glob("*.png"))]
    patches = np.vstack([cut(image, 2 * count // len(images), rng) for image in images])
    patches = rng.permutation(patches[patches.any(axis=1)])[:count]
    return patches / np.linalg.norm(patches, axis=1, keepdims=True)


def dct_atoms():
    """Return the 256 atoms of the twice overcomplete DCT."""
    waves = np.cos(np.outer(np.arange(16), np.arange(8)) * np.pi / 16)
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return np.kron(waves, waves)


def objective(signals, codes, atoms, lam):
    return 0.5 * np.sum((signals - codes @ atoms) ** 2) + lam * abs(codes).sum()


def spams_lasso(signals, atoms):
    return spams.lasso(signals.T, D=atoms.T, lambda1=LAM).T


def coding(signals):
    atoms = dct_atoms()

    def spams_omp():
        return spams.omp(signals.T, atoms.T, L=8).T

    best = objective(signals, spams_omp(), atoms, 0)
    yield harness.race(
        "OMP, 8 atoms of 256, 50,000 patches",
        2,
        lambda codes: (
            codes.nnz <= 8 * len(signals) and objective(signals, codes, atoms, 0) <= 1.001 * best
        ),
        lambda: cs.Dictionary(atoms).encode(signals, sparsity=8),
        {"SPAMS": [spams_omp]},
    )
    least = objective(signals, spams_lasso(signals, atoms), atoms, LAM)
    yield harness.race(
        "lasso coding of the same, lam = 0.15",
        2,
        lambda codes: objective(signals, codes, atoms, LAM) <= (1 + 1e-5) * least,
        lambda: cs.Dictionary(atoms).encode(signals, lam=LAM),
        {"SPAMS": [lambda: spams_lasso(signals, atoms)]},
    )


def dictionary(signals, held_out):
    def peer():
        settings = {"K": 256, "lambda1": LAM, "batchsize": 512, "iter": 400, "verbose": False}
        return spams.trainDL(signals.T, **settings).T

    def score(atoms):
        assert np.linalg.norm(atoms, axis=1).max() <= 1 + 1e-9
        return objective(held_out, spams_lasso(held_out, atoms), atoms, LAM)

    reference = score(peer())
    return harness.race(
        "dictionary of 256 atoms from 100,000 patches",
        3,
        lambda atoms: score(atoms) <= 1.001 * reference,
        lambda: cs.learn_dictionary(signals, 256, lam=LAM).atoms,
        {"SPAMS": [peer]},
    )


def projected_subgradient(omega, signals, steps):
    """The algorithm of Yaghoobi, Nam, Gribonval and Davies, in the basis of zero-mean patches."""
    basis = np.linalg.svd(np.ones((1, 64)))[2][1:]
    omega, signals = omega @ basis.T, signals @ basis.T
    signals /= np.linalg.norm(signals, axis=1).sum()
    products, signs = np.empty((2, len(omega), len(signals)))
    for rate in np.geomspace(1, 1e-3, steps):
        np.matmul(omega, signals.T, out=products)
        omega = omega - rate * (np.sign(products, out=signs) @ signals)
        values, vectors = np.linalg.eigh(omega.T @ omega)
        omega = omega @ (vectors / np.sqrt(values)) @ vectors.T
        omega *= np.sqrt(63 / len(omega)) / np.linalg.norm(omega, axis=1, keepdims=True)
    return omega @ basis


def analysis_operator(rng):
    phantom = resize(pictures.shepp_logan_phantom(), (512, 512), order=0, anti_aliasing=False)
    patches = cut(phantom, 16_384, rng)
    start = cs.random_frame(128, 64, remove_mean=True).matrix

    def share(omega):
        return abs(patches @ omega.T).sum() / abs(patches @ start.T).sum()

    def ours():
        return cs.learn_analysis_operator(patches, 128, remove_mean=True).matrix

    reached, our_time = share(ours()), harness.best_time(ours)
    steps = BASELINE_STEPS if os.environ.get("COSPARSE_FULL_BASELINE") else 200
    projected_subgradient(start, patches, 5)
    begin = time.perf_counter()
    baseline = projected_subgradient(start, patches, steps)
    peer_time = (time.perf_counter() - begin) * BASELINE_STEPS / steps
    note = f"l1 {share(baseline):.3f}" if steps == BASELINE_STEPS else f"scaled from {steps} steps"
    return harness.Row(
        "analysis operator, 128 rows, 16,384 phantom patches",
        f"{harness.duration(our_time)}, l1 {reached:.3f} of a random frame's",
        f"10,000 subgradient steps in NumPy, {harness.duration(peer_time)} ({note})",
        f"{peer_time / our_time:.0f}×",
        "50×, l1 0.47",
        peer_time >= 50 * our_time and reached <= 0.47,
    )


def rows(data):
    rng = np.random.default_rng(0)
    patches = unit_patches(data, 110_000, rng)
    yield from coding(patches[:50_000])
    yield dictionary(patches[:100_000], patches[100_000:])
    yield analysis_operator(rng)


if __name__ == "__main__":
    harness.main(rows)
