"""Runs each benchmark's job on its own amount of data and on ten times that, with one thread.

It prints CPU time, the growth of peak memory, and the longest time for which Ctrl-C would wait.
"""

import argparse
import sys
import time

import numpy as np
import skimage.data
from scipy import ndimage, sparse
from watching import in_a_fork, peak_memory, signalled

import cosparse as cs
from cosparse.operators import DCT, Fourier, Gradient, Identity, Mask, Patches, Wavelet

# A job is within its need if it grows at most this much faster. Caches alone can cost that.
SLACK = 2


def rng():
    return np.random.default_rng(0)


def sides(shape, times):
    return tuple(round(side * times ** (1 / len(shape))) for side in shape)


def photograph(shape, times):
    """More of the same picture, in [0, 1]."""
    tile = skimage.data.camera()[: shape[0], : shape[1]] / 255
    return np.pad(
        tile, [(0, b - a) for a, b in zip(shape, sides(shape, times), strict=True)], "symmetric"
    )


def dense(decode, shape, nonzeros=None, noise=0.0):
    def make(times):
        m, n = sides(shape, times)
        A, x = rng().normal(size=(m, n)) / np.sqrt(m), cs.priors.GeneralizedPareto(0.7).sample(n)
        if nonzeros:
            x = rng().normal(size=n) * (np.arange(n) < nonzeros * m)
        y = A @ x
        y += noise * y.std() * np.random.default_rng(1).normal(size=m)
        return A, lambda: decode(A, y)

    return make


def lasso(A, y):
    return cs.lasso(A, y, abs(A.T @ y).max() / 100)


def cosines(decode):
    def make(times):
        x = cs.priors.GeneralizedPareto(0.7).sample(65_536 * times)
        A = Mask(rng().random(len(x)) < 0.25) @ DCT(len(x))
        y = A @ x
        return x, lambda: decode(A, y)

    return make


def k_space(side, decode):
    def make(times):
        image = photograph((side, side), times).astype("c8")
        radius = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, image.shape)))
        A = Fourier(rng().random(image.shape) < 0.06 / (radius + 1e-9))
        y = A @ image
        return image, lambda: decode(A, y)

    return make


def wavelet_lasso(A, y):
    return cs.lasso(A @ Wavelet(A.input_shape, "db4", 4).H, y, 0.01, tol=0.1)


def patches(count, job):
    def make(times):
        table = rng().choice(Patches((512, 512), 8) @ photograph((512, 512), 1), count * times)
        table -= table.mean(axis=1, keepdims=True)
        table /= np.linalg.norm(table, axis=1, keepdims=True) + 1e-9
        return table, lambda: job(table)

    return make


def cosine_atoms():
    waves = np.cos(np.outer(np.arange(16), np.arange(8)) * np.pi / 16)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return cs.Dictionary(np.kron(waves, waves))


def picture(job, damage, shape=(321, 481)):
    def make(times):
        damaged = damage(photograph(shape, times))
        return damaged, lambda: job(damaged)

    return make


def noise(level):
    return lambda image: image + level * rng().normal(size=image.shape)


def total_variation(x):
    return cs.analysis_lasso(
        Identity(x.shape), x, Gradient(x.shape), 0.08, isotropic=True, tol=1e-3
    )


def structured(**options):
    def decode(A, y):
        y = np.sign(y).clip(0) if options.get("loss") == "logistic" else y
        groups = np.arange(A.shape[1]) // 5 if options.get("groups") else None
        lam = abs(A.T @ (y - y.mean())).max() / 10
        return cs.lasso(A, y, lam, **options | {"groups": groups})

    return dense(decode, (700, 6000), 0.1, 0.1)


def banded(times):
    spikes = rng().normal(size=10_000 * times) * (rng().random(10_000 * times) < 0.02)
    A = sparse.diags([1.0, 4, 6, 4, 1], range(-2, 3), (len(spikes),) * 2, "csr")
    y = noise(0.1)(A @ spikes)
    return A.data, lambda: cs.recover(A, y)


def recording(job, damage):
    def make(times):
        t = np.arange(100_000 * times) / 44_100
        phase = 2 * np.pi * (220 * t + 3 * np.sin(5 * t))
        notes = sum(np.sin(k * phase) / k for k in range(1, 9)) * np.sin(6 * t) ** 2
        damaged = damage(noise(1e-3)(notes))
        return damaged, lambda: job(damaged)

    return make


def every(period, length, value):
    return lambda sound: np.where(np.arange(len(sound)) % period >= period - length, value, sound)


def coils(times):
    image = photograph((192, 192), times)
    y, x = np.meshgrid(*[np.linspace(-1, 1, len(image))] * 2)
    maps = [np.exp(-((x - np.cos(a)) ** 2) - (y - np.sin(a)) ** 2 + 1j * a) for a in range(6)]
    kspace = np.fft.fftshift(np.fft.fft2(noise(0.01)(image * maps)), (1, 2)).astype("c8")
    line = np.arange(len(image)) - len(image) // 2
    kspace *= (line % 3 == 0) | (abs(line) < 12)
    return kspace, lambda: cs.mri.reconstruct(kspace)


def scan(times):
    (side, views) = sides((128, 40), times)
    angles, image = np.arange(views) * np.pi / views, photograph((128, 128), times)
    image *= np.hypot(*np.meshgrid(*[np.linspace(-1, 1, side)] * 2)) < 0.9
    sinogram = noise(0.3)(cs.operators.Radon(image.shape, angles) @ image)
    return sinogram, lambda: cs.ct.reconstruct(sinogram, angles)


def volume(times):
    stack = noise(0.1)(np.array([photograph((96, 96), 1)] * 24 * times))
    return stack, lambda: cs.denoise(stack)


BLUR = ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.6)
# Each with the growth in time that it needs: 10^1.5 where a factor is kept, or the views grow too.
JOBS = {
    "basis pursuit 400×1000": (dense(cs.basis_pursuit, (400, 1000)), 32),
    "basis pursuit 1024×4096, sparse": (dense(cs.basis_pursuit, (1024, 4096), 0.2), 32),
    "lasso 100×500": (dense(lasso, (100, 500), 0.1, 0.1), 10),
    "lasso 1000×10000": (dense(lasso, (1000, 10_000), 0.1, 0.1), 10),
    "lasso 512×512, Fourier and db4": (k_space(512, wavelet_lasso), 10),
    "elastic net 700×6000": (structured(ridge=0.1), 10),
    "group lasso 700×6000": (structured(groups=True), 10),
    "logistic lasso 700×6000": (structured(loss="logistic"), 10),
    "reweighted 128×256": (dense(cs.reweighted, (128, 256)), 32),
    "recover 128×256": (dense(cs.recover, (128, 256), noise=0.1), 32),
    "recover 1000×4000": (dense(cs.recover, (1000, 4000), noise=0.1), 10),
    "recover 65,536, DCT rows": (cosines(cs.recover), 10),
    "recover 10,000, banded": (banded, 10),
    "recover 128×256, joint": (
        dense(
            lambda A, y: cs.recover(A, noise(0.1)(np.outer(y, [1, 2, 1])), joint=True), (128, 256)
        ),
        32,
    ),
    "classifier 200×400": (
        dense(lambda A, y: cs.sklearn.CompressibleClassifier().fit(A, y > 0), (200, 400), 0.05),
        32,
    ),
    "OMP, 50,000 patches": (patches(50_000, lambda x: cosine_atoms().encode(x, sparsity=8)), 10),
    "lasso, 50,000 patches": (patches(50_000, lambda x: cosine_atoms().encode(x, lam=0.15)), 10),
    "dictionary, 100,000 patches": (patches(100_000, lambda x: cs.learn_dictionary(x, 256)), 10),
    "analysis operator, 16,384 patches": (
        patches(16_384, lambda x: cs.learn_analysis_operator(x, 128, remove_mean=True)),
        10,
    ),
    "total variation 512×512": (picture(total_variation, noise(0.1), (512, 512)), 10),
    "compressibility 512×512": (
        picture(lambda x: cs.compressibility(x, basis="db2"), noise(0), (512, 512)),
        10,
    ),
    "denoise 321×481": (picture(cs.denoise, noise(0.1)), 10),
    "inpaint 321×481": (
        picture(cs.inpaint, lambda x: np.where(rng().random(x.shape) < 0.8, np.nan, x)),
        10,
    ),
    "deblur 321×481": (
        picture(lambda x: cs.deblur(x, BLUR), lambda x: noise(0.008)(ndimage.convolve(x, BLUR))),
        10,
    ),
    "denoise 24×96×96": (volume, 10),
    "denoise 100,000 samples": (recording(cs.denoise, noise(0.05)), 10),
    "inpaint 100,000 samples": (recording(cs.inpaint, every(9000, 400, np.nan)), 10),
    "despike 100,000 samples": (recording(cs.despike, every(3000, 3, 2.0)), 10),
    "declip 100,000 samples": (recording(cs.declip, lambda sound: sound.clip(-1, 1)), 10),
    "recover 256×256, image prior": (
        k_space(256, lambda A, y: cs.recover(A, y, prior="image")),
        10,
    ),
    "MRI 192×192, 6 coils": (coils, 10),
    "CT 128×128, 40 views": (scan, 32),
}


def measure(job):
    """Returns the CPU time, the memory, and the longest CPU time between two looks for a signal."""
    cs.set_num_threads(1)
    before, looks = peak_memory(), [time.thread_time()]
    with signalled(lambda _: looks.append(time.thread_time())):
        job()
    looks.append(time.thread_time())
    seconds, memory = looks[-1] - looks[0], peak_memory() - before
    # A first call pays for paging the code in, which only a quick job feels.
    for _ in range(3 if seconds < 0.2 else 0):
        start = time.thread_time()
        job()
        seconds = min(seconds, time.thread_time() - start)
    return seconds, memory, np.diff(looks).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="only jobs whose names hold one")
    words, has_missed = parser.parse_args().words, False
    print("| job | time | at 10× | growth | need | memory | at 10× | ÷ data | Ctrl-C | |")
    print("|" + " --- |" * 10)
    for name, (make, need) in JOBS.items():
        if not any(word in name for word in words):
            continue
        runs = []
        for times in (1, 10):
            data, job = make(times)
            runs.append(in_a_fork(lambda job=job: measure(job), cpu_seconds=300))
        (short, small, _), (long, large, wait) = runs
        limits = {"time": long / short / need / SLACK, "memory": large / small / 10 / SLACK}
        misses = [what for what, share in (limits | {"Ctrl-C": wait}).items() if share > 1]
        has_missed |= bool(misses)
        print(
            f"| {name} | {short:.3g} s | {long:.3g} s | {long / short:.1f} | {need} "
            f"| {small / 1e6:.0f} MB | {large / 1e6:.0f} MB | {large / data.nbytes:.1f} "
            f"| {wait:.2f} s | {'**missed**: ' * bool(misses)}{', '.join(misses)} |",
            flush=True,
        )
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
