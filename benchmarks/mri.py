"""MRI from raw k-space, against BART, SigPy and FINUFFT."""

import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import finufft
import numpy as np
import scipy.io
import sigpy
import sigpy.mri
from scipy import ndimage

import cosparse as cs
import harness
from harness import Row, best_time, duration, peak_growth
from pictures import margin

PENALTIES = (0.001, 0.003, 0.01)


def timed(call, *arguments, **options):
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def bart(command, *arrays):
    """Return the result of one of BART's commands, on arrays in its layout."""
    with tempfile.TemporaryDirectory() as folder:
        *inputs, output = paths = [Path(folder, str(i)) for i in range(len(arrays) + 1)]
        for path, array in zip(inputs, arrays, strict=True):
            path.with_suffix(".hdr").write_text("# Dimensions\n" + " ".join(map(str, array.shape)))
            array.astype("c8").T.tofile(path.with_suffix(".cfl"))
        subprocess.run(["bart", *command.split(), *paths], check=True, capture_output=True)
        sides = output.with_suffix(".hdr").read_text().splitlines()[1].split()[:5]
        return np.fromfile(output.with_suffix(".cfl"), "c8").reshape([*map(int, sides)][::-1]).T


def coils_last(kspace):
    return np.moveaxis(kspace, 0, -1)[None]


def pics(kspace, maps, lam):
    image = bart(f"pics -S -e -i60 -R W:6:0:{lam}", coils_last(kspace), maps)
    return np.linalg.norm(image, axis=4).squeeze()


def centred(transform, arrays):
    axes = (-2, -1)
    return np.fft.fftshift(transform(np.fft.ifftshift(arrays, axes), norm="ortho"), axes)


def score(image, truth):
    """Return the magnitude's PSNR inside the object, at the best scale."""
    inside = ndimage.gaussian_filter(truth, 2) > 0.12 * np.quantile(truth, 0.99)
    found, right = (
        abs(each.squeeze())[ndimage.binary_fill_holes(inside)] for each in (image, truth)
    )
    errors = found * np.vdot(found, right) / np.vdot(found, found) - right
    return 10 * np.log10(truth.max() ** 2 / np.mean(errors**2))


def patterns(shape):
    rng, (rows, columns) = np.random.default_rng(0), (abs(np.arange(n) - n // 2) for n in shape)
    middle = columns < 12
    odds = ~middle / (1 + (6 * columns / shape[1]) ** 2)
    drawn = middle.copy()
    drawn[rng.choice(shape[1], shape[1] // 4 - middle.sum(), False, odds / odds.sum())] = True
    ranks = (
        rng.random(shape) * (np.hypot(rows[:, None] / shape[0], columns / shape[1]) + 0.075) ** 2
    )
    return {
        "every fourth line": middle | (columns % 4 == 0),
        "a quarter of the lines at random": drawn,
        "12% of the points": (ranks < np.quantile(ranks, 0.12)) | np.outer(rows < 12, middle),
    }


def speed(workload, ours, peer, theirs, target):
    shown = duration(ours), f"{peer}, {duration(theirs)}", f"{theirs / ours:.1f}×", f"{target:g}×"
    return Row(workload, *shown, theirs / ours >= target)


def cartesian(data):
    scores, times = [], np.zeros(2)
    for name, sets in {"brain": 1, "folded_head": 2}.items():
        full = np.load(data / f"mri/{name}.npy")
        truth = np.linalg.norm(centred(np.fft.ifft2, full), axis=0)
        for pattern, keep in patterns(truth.shape).items():
            maps, calibration = timed(bart, f"ecalib -r20 -m{sets}", coils_last(full * keep))
            tries = [timed(pics, full * keep, maps, lam) for lam in PENALTIES]
            found, seconds = timed(cs.mri.reconstruct, full * keep)
            ours, theirs = score(found.x, truth), max(score(image, truth) for image, _ in tries)
            yield margin(f"{name.replace('_', ' ')}, {pattern}", ours, "BART, tuned", theirs, 0.5)
            scores.append((ours, theirs))
            times += seconds, calibration + min(seconds for _, seconds in tries)
    ours, theirs = np.mean(scores, axis=0)
    yield margin("the mean of the six scans", ours, "BART, tuned", theirs, 2)
    yield speed("time for those, with calibration", times[0], "BART", times[1], 1.5)


def lesions(data):
    """Add small discs to the brain, and see how much of each the image gains."""
    full = np.load(data / "mri/brain.npy")
    images, (y, x) = centred(np.fft.ifft2, full), np.ogrid[:230, :180]
    truth, keep = np.linalg.norm(images, axis=0), patterns(full.shape[1:])["every fourth line"]
    places = [(70, 62), (92, 116), (128, 50), (150, 122), (176, 66), (186, 108)]
    discs = np.any([np.hypot(y - row, x - column) < 2.5 for row, column in places], axis=0)
    maps = bart("ecalib -r20 -m1", coils_last(full * keep))
    methods = [lambda k: abs(cs.mri.reconstruct(k).x), partial(pics, maps=maps, lam=PENALTIES[1])]
    befores = [method(full * keep) for method in methods]
    for contrast in (0.1, 0.3):
        # Smoothed, since the lesion should carry none of the scan's noise.
        added = contrast * discs * ndimage.gaussian_filter(images, 2, axes=(1, 2))
        true_change = (np.linalg.norm(images + added, axis=0) - truth)[discs].mean()
        kspace, kept = (full + centred(np.fft.fft2, added)).astype("c8") * keep, []
        for method, before in zip(methods, befores, strict=True):
            unit = np.vdot(before, truth) / np.vdot(before, before)
            kept.append(unit * (method(kspace) - before)[discs].mean() / true_change)
        workload = (
            f"contrast kept of lesions 5 pixels wide and {contrast:.0%} brighter, every fourth line"
        )
        shown = f"{kept[0]:.0%}", f"BART, {kept[1]:.0%}", f"{100 * (kept[0] - kept[1]):+.0f} points"
        yield Row(workload, *shown, "reported", True)


def spiral(data):
    file, shape = scipy.io.loadmat(data / "mri/spiral.mat"), (260, 360)
    turns, samples = np.stack([file["k"].real, file["k"].imag], -1), file["data"].transpose(2, 0, 1)
    angles, trajectory = np.ascontiguousarray(2 * np.pi * turns.reshape(-1, 2).T), turns * shape
    weighted = np.ascontiguousarray((samples * file["w"]).reshape(8, -1), "c16")
    images = finufft.nufft2d1(*angles, weighted, shape)
    truth = np.linalg.norm(images, axis=0)
    maps = bart("ecalib -m1 -r24", coils_last(centred(np.fft.fft2, images)).transpose(1, 2, 0, 3))
    arms, kspace = trajectory[:, ::3], samples[..., ::3].astype("c8")
    path = np.stack([*arms.transpose(2, 0, 1), 0 * arms[..., 0]])
    peer, theirs = timed(bart, "pics -S -e -i60 -R W:3:0:0.001 -t", path, coils_last(kspace), maps)
    found, ours = timed(cs.mri.reconstruct, kspace, arms, shape)
    name = "BART with maps from every arm"
    yield margin("a third of a spiral's arms", score(found.x, truth), name, score(peer, truth), 0)
    yield speed("time for that, with our calibration", ours, "BART", theirs, 2)

    A, x = cs.operators.NUFFT(shape, trajectory), images[0].astype("c8")
    plan = finufft.Plan(2, shape, eps=1e-4, isign=-1, dtype="complex64")
    plan.setpts(*angles.astype("f4"))
    exact = finufft.nufft2d2(*angles, images[0], eps=1e-12, isign=-1) / np.sqrt(x.size)
    assert np.linalg.norm((A @ x).ravel() - exact) < 1e-4 * np.linalg.norm(exact)
    ours, theirs = (best_time(run, 0.3) for run in (lambda: A @ x, lambda: plan.execute(x)))
    yield speed("`NUFFT` 260×360 to 70,920 samples, within 1e-4", ours, "FINUFFT", theirs, 1.5)


def l1_wavelets(data):
    """Haar's wavelets on sides that 16 divides, which all three libraries define alike."""
    kspace, lam = np.load(data / "mri/brain.npy")[:, 3:-3, 2:-2], 0.003
    keep = np.broadcast_to(patterns((224, 176))["a quarter of the lines at random"], (224, 176))
    kspace = kspace * keep * np.float32(30 / abs(kspace).max())
    their_maps = bart("ecalib -r20 -m1", coils_last(kspace))
    maps = np.ascontiguousarray(np.moveaxis(their_maps.squeeze(), -1, 0))
    haar = sigpy.linop.Wavelet(keep.shape, wave_name="haar", level=4)

    def objective(x):
        residual = centred(np.fft.fft2, maps * x.astype("c16")) * keep - kspace
        return np.linalg.norm(residual) ** 2 / 2 + lam * abs(haar(x.astype("c16"))).sum()

    def ours(tol=0.03):
        W = cs.operators.Wavelet(keep.shape, "haar", 4)
        A = cs.operators.Fourier(keep, True, maps) @ W.H
        return W.H @ cs.lasso(A, kspace[:, keep], lam, tol=tol).x

    shrink = sigpy.prox.UnitaryTransform(sigpy.prox.L1Reg(haar.oshape, lam), haar)

    def with_bart(steps):
        command = f"pics -w1 -n -s1 -i{steps} --wavelet haar -R W:6:0:{lam}"
        # It ends on a gradient step, so its last iterate is one shrinkage further.
        return shrink(1, bart(command, coils_last(kspace), their_maps).squeeze())

    def with_sigpy(steps):
        A = sigpy.mri.linop.Sense(maps, weights=keep.astype("f4"))
        options = {"proxg": shrink, "alpha": 1, "max_iter": steps, "show_pbar": False}
        return sigpy.app.LinearLeastSquares(A, kspace, **options).run()

    bar = (1 + 1e-4) * objective(ours(1e-3))
    assert objective(ours()) <= bar
    our_time = best_time(ours, 0.3)
    workload = "l1 wavelets, 8 coils of 224×176, objective within 1e-4 (tol = 0.03)"
    for name, peer in {"BART": with_bart, "SigPy": with_sigpy}.items():
        steps = next(n for n in (75, 90, 110, 140, 200, 400) if objective(peer(n)) <= bar)
        yield speed(workload, our_time, name, min(timed(peer, steps)[1] for _ in range(2)), 3)


def volume_memory(side=256):
    """The object is a thin slab, since empty planes take the same memory in far less time."""
    axis, rng = np.linspace(-1, 1, side), np.random.default_rng(0)
    keep = (np.arange(side) % 4 > 0) | (abs(axis) < 24 / side)
    kspace = rng.random((8, side, side, 2 * side), "f4").view("c8")
    kspace -= 0.5 + 0.5j
    slab = np.fft.fftshift(np.fft.fft(np.fft.ifftshift(abs(axis) < 0.03))).astype("c8")
    for coil, turn in zip(kspace, np.exp(2j * np.pi * np.arange(8) / 8), strict=True):
        y, x = ((abs(axis) < 0.7) * np.exp(slope * axis) for slope in (turn.real, turn.imag))
        coil += slab[:, None, None] * centred(np.fft.fft2, np.outer(y, x)).astype("c8")
        coil *= keep
    share = 1 + peak_growth(lambda: cs.mri.reconstruct(kspace)) / kspace.nbytes
    shown = f"{share * kspace.nbytes / 1e9:.1f} GB", "", f"{share:.1f} times k-space", "at most 4"
    yield Row(f"memory for {side}³ of 8 coils, with the input", *shown, share <= 4)


def rows(data):
    if data and shutil.which("bart"):
        for part in cartesian, lesions, spiral, l1_wavelets:
            yield from part(data)
    yield from volume_memory()


if __name__ == "__main__":
    harness.main(rows)
