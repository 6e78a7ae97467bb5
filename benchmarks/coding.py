"""Sparse coding and dictionary learning at other sizes, against SPAMS; and the second core."""

import time
from functools import partial

import numpy as np
import spams
from skimage import data as pictures

import cosparse as cs
import harness
from learning import dct_atoms, objective, unit_patches
from survey import Case, against_one_thread, duel, quick_time, summary

# Atoms, their samples, the atoms in a greedy code, and the signals.
SIZES = [(16, 8, 2, 50_000), (50, 20, 3, 30_000), (256, 64, 8, 5000), (1024, 256, 16, 1000)]
RNG = np.random.default_rng(0)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def planted(atoms, length, sparsity, count, dtype):
    """Return a random dictionary, and unit signals of a few of its atoms with noise at 20 dB."""
    truth = unit(RNG.standard_normal((atoms, length)))
    signals = unit(
        sum(
            RNG.standard_normal((count, 1)) * truth[RNG.integers(atoms, size=count)]
            for _ in range(sparsity)
        )
    )
    signals += 0.1 * unit(RNG.standard_normal(signals.shape))
    return truth.astype(dtype), unit(signals).astype(dtype)


def race(atoms, signals, **coding):
    ((name, value),) = coding.items()
    peer = {
        "sparsity": partial(spams.omp, L=value, eps=0.0, lambda1=0.0),
        "epsilon": partial(spams.omp, eps=value**2, lambda1=0.0),
        "lam": partial(spams.lasso, lambda1=value),
    }[name]
    runs = (
        lambda: cs.Dictionary(atoms).encode(signals, **coding),
        lambda: peer(signals.T, atoms.T),
    )
    ours, theirs = runs[0]()[:500], runs[1]().T.tocsr()[:500]
    assert abs(ours.nnz - theirs.nnz) <= 0.01 * theirs.nnz + 1
    if name != "epsilon":
        score = partial(objective, signals[:500].astype(float), atoms=atoms.astype(float))
        lam, slack = (value, 1e-5) if name == "lam" else (0, 1e-3)
        assert score(ours, lam=lam) <= (1 + slack) * score(theirs, lam=lam)
    size = f"{len(signals)} in {len(atoms)}×{atoms.shape[1]} {atoms.dtype}"
    return duel(f"{name} = {value:.2g}, {size}", *runs, 0.1, close=2.5)


def coding(single):
    for size in SIZES:
        for dtype in np.float32, np.float64:
            atoms, signals = planted(*size, dtype)
            signals = signals[:1] if single else signals
            yield race(atoms, signals, sparsity=size[2])
            yield race(atoms, signals, lam=0.15)
            if not single:
                yield race(atoms, signals, epsilon=0.2)
                yield race(atoms, signals[: len(signals) // 4], lam=0.01)


def learning(patches):
    """Our held-out objective must be within 0.1% of SPAMS's after 400 batches of 512."""
    sets = [
        (planted(50, 20, 3, 6000, np.float64)[1], 50),
        (patches[:22_000], 32),
        (patches[:22_000].astype(np.float32), 128),
        (planted(200, 100, 5, 12_000, np.float32)[1], 200),
        (planted(512, 128, 6, 22_000, np.float64)[1], 512),
    ]
    for signals, atoms in sets:
        training, held_out = signals[:-2000], signals[-2000:].astype(float)

        def score(learned, held_out=held_out):
            codes = spams.lasso(held_out.T, np.asfortranarray(learned.T, float), lambda1=0.15)
            return objective(held_out, codes.T, learned, 0.15)

        start, settings = time.perf_counter(), {"batchsize": 512, "iter": 400, "verbose": False}
        theirs = spams.trainDL(training.T, K=atoms, lambda1=0.15, **settings).T
        seconds = time.perf_counter() - start
        ours = partial(cs.learn_dictionary, training, atoms, lam=0.15)
        name = f"{atoms}×{signals.shape[1]} {signals.dtype}"
        assert score(ours().atoms) <= 1.001 * score(theirs), name
        yield Case(name, quick_time(ours), seconds)


def share_of_peak(patches):
    """Count the multiply-adds that OMP needs, and compare their rate with a matrix product's."""
    atoms, (count, length), steps = dct_atoms().astype(patches.dtype), patches.shape, 8
    # The correlations; then each step but the last updates a line by the earlier ones, and 3 more.
    per_signal = len(atoms) * (length + sum(earlier + 3 for earlier in range(steps - 1)))
    dictionary, square = cs.Dictionary(atoms), np.ones((2000, 2000), patches.dtype)
    seconds = harness.best_time(lambda: dictionary.encode(patches, sparsity=steps), 0.5)
    rate = 2e-9 * count * per_signal / seconds
    peak = 2e-9 * len(square) ** 3 / harness.best_time(lambda: square @ square, 0.5)
    return harness.Row(
        f"arithmetic of OMP, 8 atoms of 256, {patches.dtype}",
        f"{rate:.0f} GFLOP/s",
        f"a 2000×2000 product in NumPy, {peak:.0f} GFLOP/s",
        f"{rate / peak:.0%} of the peak",
        "",
        True,
    )


def second_core(patches):
    image, dictionary = pictures.camera(), cs.Dictionary(dct_atoms())
    every_patch = cs.operators.Patches(image.shape, 8, dct_atoms()[:128])
    missing = RNG.random((5000, 64)) < 0.3
    jobs = {
        "OMP": lambda: dictionary.encode(patches, sparsity=8),
        "lasso coding": lambda: dictionary.encode(patches, lam=0.15),
        "coding with missing samples": lambda: dictionary.encode(patches[:5000], missing, lam=0.1),
        "`learn_dictionary`": lambda: cs.learn_dictionary(patches, 256, iterations=100),
        "`learn_dictionary`, 32 atoms": lambda: cs.learn_dictionary(patches, 32),
        "`learn_analysis_operator`": lambda: cs.learn_analysis_operator(
            image, 128, patch_size=8, iterations=200
        ),
        "`Patches` with a matrix": lambda: every_patch.H @ (every_patch @ image),
    }
    for name, job in jobs.items():
        yield against_one_thread(name, job)


def rows(data):
    patches = unit_patches(data, 50_000, RNG)
    yield summary("coding batches", "SPAMS", 2, coding(single=False))
    yield summary("coding one signal", "SPAMS", 2, coding(single=True))
    yield summary("dictionary learning", "SPAMS", 2, learning(patches))
    yield summary("two threads", "one thread", 1.6, second_core(patches))
    for dtype in np.float64, np.float32:
        yield share_of_peak(patches.astype(dtype))


if __name__ == "__main__":
    harness.main(rows)
