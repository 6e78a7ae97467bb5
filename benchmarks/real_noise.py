"""Real noise and real blur, against peers that are tuned on the truth."""

import io

import bm3d
import numpy as np
import tifffile
from PIL import Image
from scipy import fft, ndimage, signal
from skimage import restoration
from skimage.registration import phase_cross_correlation

import cosparse as cs
import harness
from harness import Row
from pictures import berkeley, grey, margin, middle, noisy, psnr


def recordings(folder):
    """Yield each noisy frame with the mean of many."""
    for path in sorted(folder.glob("*_noisy.*")):
        truth = path.with_name(path.name.replace("_noisy", "_truth"))
        yield [np.asarray(Image.open(each), float) for each in (path, truth)]


def tuned_colour_bm3d(frame, truth):
    """A camera's noise is correlated, so BM3D does best when told several times its level."""
    levels = np.std(frame - truth) / 255 * np.array([2, 3.5, 6])
    return max(psnr(truth, 255 * bm3d.bm3d_rgb(frame / 255, level)) for level in levels)


def cameras(data):
    crops = [[*map(middle, pair)] for pair in recordings(data / "camera/cc15")]
    ours = np.mean([psnr(truth, cs.denoise(frame)) for frame, truth in crops])
    theirs = np.mean([tuned_colour_bm3d(*pair) for pair in crops])
    yield margin(
        f"the middles of {len(crops)} high-ISO photographs", ours, "bm3d, tuned", theirs, 0
    )
    for name, folder, target in ("CC15", "cc15", 3.8), ("PolyU", "polyu", 2.4):
        pairs = list(recordings(data / "camera" / folder))
        ours = np.mean([psnr(truth, cs.denoise(frame)) for frame, truth in pairs])
        before = np.mean([psnr(truth, frame) for frame, truth in pairs])
        yield margin(
            f"{len(pairs)} high-ISO photographs, {name}", ours, "the input", before, target
        )


def rescaled_psnr(truth, estimate):
    """Frames and their means are not always on one scale."""
    return psnr(truth, np.polyval(np.polyfit(estimate.ravel(), truth.ravel(), 1), estimate))


def anscombe_bm3d(frame, truth):
    """BM3D after Anscombe's transform, with the variance's line fitted to the true errors."""
    mean = np.polyval(np.polyfit(truth.ravel(), frame.ravel(), 1), truth).ravel()
    bins = np.array_split(np.argsort(mean), 20)
    means, variances = np.array([(mean[b].mean(), np.var(frame.flat[b] - mean[b])) for b in bins]).T
    gain, floor = np.polyfit(means, variances, 1, w=1 / variances)
    root = bm3d.bm3d(2 * np.sqrt((frame / gain + floor / gain**2 + 3 / 8).clip(0)), 1)
    return root**2


def microscopes(data):
    for name in "confocal", "widefield":
        pairs = list(recordings(data / "microscope" / name))
        own = cs.learn_denoiser([frame for frame, _ in pairs], noisy=True)
        ours, adapted, theirs = [], [], []
        for frame, truth in pairs:
            ours.append(rescaled_psnr(middle(truth), middle(cs.denoise(frame))))
            adapted.append(rescaled_psnr(middle(truth), middle(cs.denoise(frame, prior=own))))
            theirs.append(rescaled_psnr(middle(truth), anscombe_bm3d(middle(frame), middle(truth))))
        workload = f"{len(ours)} {name} frames"
        yield margin(workload, np.mean(ours), "Anscombe and bm3d", np.mean(theirs), 0.4)
        workload = "the same, after learning from those frames alone"
        yield margin(workload, np.mean(adapted), "the shipped model", np.mean(ours), 0.3)


def untouched(images):
    kept = [min(psnr(image, cs.denoise(image) + 1e-9), 99) for image in images]
    for name, figure, target in ("median", np.median(kept), 42), ("least", min(kept), 35):
        workload = f"{len(kept)} clean Berkeley images against themselves, the {name}"
        yield Row(workload, f"{figure:.1f} dB", "", "", f"{target} dB", figure >= target)


def filters(observed, kernel):
    """Yield what Richardson-Lucy and Wiener make of a picture with mirrored edges."""
    wide, inner = np.pad(observed, 32, "symmetric"), np.s_[32:-32, 32:-32]
    for rounds in 3, 10, 30, 100:
        yield restoration.richardson_lucy(wide.clip(1e-3), kernel, rounds, clip=False)[inner]
    for balance in np.geomspace(1e-3, 1, 7):
        yield restoration.wiener(wide, kernel, balance, clip=False)[inner]


def bell(width):
    line = signal.windows.gaussian(13, width)
    return np.outer(line, line) / line.sum() ** 2


def compressed(image, quality):
    file = io.BytesIO()
    Image.fromarray(image.clip(0, 255).round().astype("u1")).save(file, "jpeg", quality=quality)
    return grey(file)


def blurs(images):
    rng = np.random.default_rng(0)
    damages = {
        "JPEG 75": lambda x, width: compressed(ndimage.convolve(x, bell(width)), 75),
        "photons": lambda x, width: 2.0 * rng.poisson(ndimage.convolve(x, bell(width)) / 2),
        "hot pixels": lambda x, width: np.where(
            rng.random(x.shape) < 3e-4, 255, noisy(ndimage.convolve(x, bell(width)), 1)
        ),
        "a kernel 10% too wide": lambda x, width: noisy(ndimage.convolve(x, bell(width / 1.1)), 1),
    }
    for name, damage in damages.items():
        ours, theirs = [], []
        for truth, width in zip(images, np.linspace(1, 2, len(images)), strict=True):
            observed = damage(truth, width)
            ours.append(psnr(truth, cs.deblur(observed, bell(width))))
            theirs.append(max(psnr(truth, each) for each in filters(observed, bell(width))))
        workload = f"deblurring {len(images)} crops, Gaussian 1 to 2, with {name}"
        yield margin(workload, np.mean(ours), "the best filter", np.mean(theirs), 0.7)


def aligned_psnr(truth, estimate):
    """A measured kernel's origin is known only to a pixel or two."""
    inner, mean = np.s_[15:-15, 15:-15], truth.mean()
    centred = [each[inner] - mean for each in (truth, estimate)]
    shift = phase_cross_correlation(*centred, upsample_factor=8, normalization=None)[0]
    return psnr(truth[inner], ndimage.shift(estimate, shift, mode="nearest")[inner])


def shake(folder):
    ours, theirs = [], []
    for path in sorted(folder.glob("*_*.png")):
        observed, (truth, taps) = (
            grey(path),
            (grey(folder / f"{n}.png") for n in path.stem.split("_")),
        )
        turns = taps / taps.sum(), np.flip(taps) / taps.sum()
        kernel = max(turns, key=lambda turn: aligned_psnr(observed, ndimage.convolve(truth, turn)))
        ours.append(aligned_psnr(truth, cs.deblur(observed, kernel)))
        theirs.append(aligned_psnr(truth, list(filters(observed, kernel))[2]))
    workload = f"{len(ours)} shaken photographs, with measured kernels"
    return margin(workload, np.mean(ours), "30 rounds of Richardson-Lucy", np.mean(theirs), 2.3)


def periodic_lucy(observed, kernel, rounds):
    """The stack's blur wraps around, which scikit-image's version does not allow for."""
    response, x = fft.rfftn(fft.ifftshift(kernel)), np.full_like(observed, observed.mean())
    for _ in range(rounds):
        ratio = observed / fft.irfftn(response * fft.rfftn(x), x.shape).clip(1e-9)
        x *= fft.irfftn(response.conj() * fft.rfftn(ratio), x.shape)
    return x


def bars(folder):
    observed, kernel, truth = (
        tifffile.imread(folder / f"bars_{name}.tif").astype("f4")
        for name in ("data", "kernel", "actual")
    )
    kernel /= kernel.sum()
    found = cs.deblur(observed, kernel), periodic_lucy(observed, kernel, 200)
    ours, theirs = (np.corrcoef(each.ravel(), truth.ravel())[0, 1] for each in found)
    shown = f"{ours:.3f}", f"200 rounds of Richardson-Lucy, {theirs:.3f}", "", "at least the peer's"
    return Row("a 3-D stack of bars: correlation with the truth", *shown, ours >= theirs)


def salt_and_pepper(images):
    rng = np.random.default_rng(0)
    for share, target in (0.01, 42), (0.1, 34):
        ours, theirs = [], []
        for truth in images:
            draws = rng.random(truth.shape)
            observed = np.where(draws < share, 255.0 * (draws < share / 2), truth)
            ours.append(psnr(truth, cs.despike(observed)))
            theirs.append(psnr(truth, ndimage.median_filter(observed, 3)))
        shown = (
            f"{np.mean(ours):.1f} dB",
            f"3×3 median, {np.mean(theirs):.1f} dB",
            "",
            f"{target} dB",
        )
        yield Row(f"despiking {share:.0%} salt and pepper", *shown, np.mean(ours) >= target)


def rows(data):
    if data is None:
        return
    images = list(berkeley(data).values())
    crops = [middle(image, 192) for image in images[::9]]
    yield from cameras(data)
    yield from microscopes(data)
    yield from untouched(images)
    yield from blurs(crops)
    yield shake(data / "shake")
    yield bars(data / "microscope/volumes")
    yield from salt_and_pepper(crops)


if __name__ == "__main__":
    harness.main(rows)
