"""Inpainting, deblurring, MRI and signals, against peers that are tuned on the truth."""

import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path

import bm3d
import numpy as np
from scipy import ndimage, optimize
from scipy.io import wavfile
from skimage import restoration

import cosparse as cs
import harness
from harness import Row, best_time, duration
from pictures import berkeley, margin, middle, noisy, psnr


def tuned(score, low, high):
    """Return the best score of a parameter: on a logarithmic grid, then near its best point."""
    grid = np.linspace(np.log(low), np.log(high), 11)
    scores = [score(np.exp(point)) for point in grid[1:-1]]
    around = grid[np.argmax(scores) + np.array([0, 2])]
    best = optimize.minimize_scalar(
        lambda point: -score(np.exp(point)), bounds=around, options={"xatol": 0.03}
    )
    return max(-best.fun, *scores)


def inpainting(images):
    ours, theirs = [], []
    for seed, clean in enumerate(images):
        missing = np.random.default_rng(seed).random(clean.shape) < 0.8
        ours.append(psnr(clean, cs.inpaint(clean * ~missing, missing)))
        theirs.append(psnr(clean, restoration.inpaint_biharmonic(clean * ~missing, missing)))
    workload = f"inpainting {len(images)} Berkeley crops, 80% missing"
    return margin(workload, np.mean(ours), "biharmonic", np.mean(theirs), 0.5)


def wiener(clean, blurred, kernel, balance):
    """The filter wraps around, so the picture is mirrored first."""
    padded = np.pad(blurred, 32, "symmetric")
    return psnr(clean, restoration.wiener(padded, kernel, balance, clip=False)[32:-32, 32:-32])


def deblurring(images):
    taps = np.exp(-(np.arange(-7, 8) ** 2) / (2 * 1.6**2))
    kernel = np.outer(taps, taps) / taps.sum() ** 2
    ours, theirs = [], []
    for seed, clean in enumerate(images):
        blurred = noisy(ndimage.convolve(clean, kernel), 2, seed)
        ours.append(psnr(clean, cs.deblur(blurred, kernel)))
        theirs.append(tuned(partial(wiener, clean, blurred, kernel), 1e-5, 1))
    workload = f"deblurring {len(images)} Berkeley images, Gaussian 1.6, noise 2/255"
    return margin(workload, np.mean(ours), "Wiener, tuned", np.mean(theirs), 1.3)


def total_variation(kspace, keep, lam, steps=300):
    """Minimise ``½|keep (F x - kspace)|² + lam TV(x)`` over real images, by Chambolle and Pock."""
    mirrored = np.roll(np.flip(keep), 1, (0, 1))
    weight = (1.0 * keep + mirrored) / 2
    x = leading = np.fft.ifft2(kspace * keep, norm="ortho").real
    target, dual = np.fft.fft2(x, norm="ortho"), np.zeros((2, *x.shape))
    step = 2 / lam
    for _ in range(steps):
        dual += np.stack([np.roll(leading, -1, axis) - leading for axis in (0, 1)]) / (8 * step)
        dual /= np.maximum(1, np.hypot(*dual) / lam)
        moved = x + step * sum(dual[axis] - np.roll(dual[axis], 1, axis) for axis in (0, 1))
        spectrum = (np.fft.fft2(moved, norm="ortho") + step * target) / (1 + step * weight)
        previous, x = x, np.fft.ifft2(spectrum, norm="ortho").real
        leading = 2 * x - previous
    return x


def mri(data, crop):
    brain, keep = np.load(data / "real/mri_brain.npy"), np.load(data / "real/mri_mask_20.npy") > 0
    brain = brain * (255 / brain.max())
    kspace, A = np.fft.fft2(brain, norm="ortho"), cs.operators.Fourier(keep)
    ours = psnr(brain, abs(cs.recover(A, kspace[keep], prior="image").x))
    theirs = tuned(lambda lam: psnr(brain, total_variation(kspace, keep, lam)), 1e-3, 10)
    yield margin("brain slice, 20% of k-space", ours, "total variation, tuned", theirs, 1.5)

    limit = best_time(lambda: bm3d.bm3d(noisy(crop, 25) / 255, 0.1))
    missing = np.random.default_rng(0).random(crop.shape) < 0.8
    jobs = {
        "the brain slice": lambda: cs.recover(A, kspace[keep], prior="image"),
        "inpainting 256×256, 80% missing": lambda: cs.inpaint(crop, missing),
    }
    for name, job in jobs.items():
        seconds = best_time(job)
        shown = duration(seconds), f"one bm3d call, {duration(limit)}", f"{limit / seconds:.1f}×"
        yield Row(f"time for {name}", *shown, "1×", seconds <= limit)


def snr(clean, estimate):
    return 10 * np.log10(np.var(clean) / np.mean((estimate - clean) ** 2))


def signal_rows(name, clean, gap):
    """Denoise at 10 dB, and fill gaps of ``gap`` samples or traces along the first axis."""
    level = clean.std() / np.sqrt(10)
    observed = noisy(clean, level)

    def shrunk(wavelet, method, mode, told):
        options = {"wavelet": wavelet, "method": method, "mode": mode, "rescale_sigma": False}
        return snr(clean, restoration.denoise_wavelet(observed, told, **options))

    ways = product(("db1", "db4", "sym8"), ("BayesShrink", "VisuShrink"), ("soft", "hard"))
    theirs = max(tuned(partial(shrunk, *way), level / 10, 4 * level) for way in ways)
    ours = snr(clean, cs.denoise(observed))
    yield margin(f"denoising {name}, from 10 dB", ours, "wavelets, tuned", theirs, 0)

    length = len(clean)
    missing = np.repeat(np.random.default_rng(0).random(length) < 0.2, gap)[:length]
    known = np.flatnonzero(~missing)
    linear = np.apply_along_axis(
        lambda line: np.interp(np.arange(length), known, line), 0, clean[known]
    )
    gapped = clean.copy()
    gapped[missing] = np.nan
    workload = f"{name}, a fifth missing in runs of {gap}"
    yield margin(workload, snr(clean, cs.inpaint(gapped)), "linear", snr(clean, linear), 0)


# Each job holds all its memory within a few tiles, and is stopped there.
LARGE_JOB = """
import sys, numpy as np, cosparse as cs, harness
image = np.random.default_rng(0).random((4000, 6000), dtype=np.float32)
missing = image < 0.5
extra = {"denoise": (), "inpaint": (missing,), "deblur": (np.ones((9, 9)),)}[sys.argv[1]]
def progress(step):
    return step.iteration < (1 if sys.argv[1] == "inpaint" else 2)
def run():
    try:
        getattr(cs, sys.argv[1])(image, *extra, progress=progress)
    except KeyboardInterrupt:
        pass
print(harness.peak_growth(run) / image.nbytes)
"""


def memory(name):
    output = subprocess.check_output(
        [sys.executable, "-c", LARGE_JOB, name], cwd=Path(__file__).parent
    )
    ratio = float(output)
    workload = f"memory that {name} adds, 24 megapixels of float32, first tiles only"
    return Row(workload, f"{ratio * 96:.0f} MB", "", f"{ratio:.1f}× the image", "4×", ratio <= 4)


def rows(data):
    if sys.platform == "linux":
        yield from map(memory, ("denoise", "inpaint", "deblur"))
    if data is None:
        return
    images = list(berkeley(data).values())[::6]
    crops = [middle(image) for image in images]
    yield inpainting(crops)
    yield deblurring(images)
    yield from mri(data, crops[0])
    real = data / "real"
    yield from signal_rows("an ECG", np.load(real / "ecg_1024.npy").astype(float), 4)
    yield from signal_rows("speech", wavfile.read(real / "speech.wav")[1].astype(float), 16)
    yield from signal_rows("a seismic gather", np.load(real / "seismic_mobil.npy").astype(float), 1)


if __name__ == "__main__":
    harness.main(rows)
