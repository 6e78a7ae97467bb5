"""CT from few views and short arcs, and the Radon transform, against ASTRA on the CPU."""

import time

import astra
import h5py
import numpy as np
from scipy import ndimage

import cosparse as cs
import harness
from total_variation import phantom

SIDE = 161
ROUNDS = (50, 150, 400)
"""SIRT gets whichever of these is nearest the truth."""
INSIDE = np.hypot(*np.mgrid[:SIDE, :SIDE] - SIDE // 2) < SIDE // 2 - 2
TOOTH_VIEWS = {"30 views": np.s_[:180:6], "15 views": np.s_[:180:12], "a 120° arc": np.s_[:120:2]}
DISTANCE = 2 * SIDE
"""From a fan's source to the axis."""


def projector(angles, source_distance=None):
    if source_distance:
        kind = "strip_fanflat"
        beam = astra.create_proj_geom("fanflat", 1.0, SIDE, angles, source_distance, 0)
    else:
        kind, beam = "strip", astra.create_proj_geom("parallel", 1.0, SIDE, angles)
    return astra.OpTomo(astra.create_projector(kind, beam, astra.create_vol_geom(SIDE, SIDE)))


def snr(image, truth):
    return -20 * np.log10(np.linalg.norm((image - truth)[INSIDE]) / np.linalg.norm(truth[INSIDE]))


def sirt(sinogram, angles, rounds, source_distance=None):
    """Return the image and the time."""
    start, A = time.perf_counter(), projector(angles, source_distance)
    image = A.reconstruct("SIRT", sinogram, rounds, {"MinConstraint": 0})
    return image, time.perf_counter() - start


def compare(name, sinogram, angles, truth, source_distance=None):
    """Yield the rows on quality and on speed. We are not told where the axis is."""

    def ours():
        return cs.ct.reconstruct(sinogram, angles, source_distance=source_distance).x

    tries = {rounds: sirt(sinogram, angles, rounds, source_distance) for rounds in ROUNDS}
    rounds = max(tries, key=lambda rounds: snr(tries[rounds][0], truth))
    (image, their_time), label = tries[rounds], f"SIRT, {rounds} rounds"
    score, peer = snr(ours(), truth), snr(image, truth)
    shown = f"{score:.2f} dB", f"{label}, {peer:.2f} dB", f"{score - peer:+.2f} dB"
    yield harness.Row(name, *shown, "+1.5 dB", score - peer >= 1.5)
    our_time = harness.best_time(ours)
    shown = harness.duration(our_time), f"{label}, {harness.duration(their_time)}"
    ratio = their_time / our_time
    yield harness.Row("the same, time", *shown, f"{ratio:.1f}×", "3×", ratio >= 3)


def tooth(data):
    """Return a real sinogram, centred on its axis and binned by three, with its angles."""
    with h5py.File(data / "ct" / "tooth.h5") as file:
        counts, flats, darks = (
            file[f"exchange/{name}"][:, 0] for name in ("data", "data_white", "data_dark")
        )
        angles = np.radians(file["exchange/theta"][:])
    dark = darks.mean(axis=0)
    logged = -np.log((counts - dark) / (flats.mean(axis=0) - dark))
    centred = ndimage.shift(logged, (0, 0.5), order=1)[:, 55 : 55 + 3 * SIDE]
    return centred.reshape(-1, SIDE, 3).mean(axis=-1), angles


def lesions(sinogram, angles, truth):
    """Yield the share of a small, dark disc's contrast that each method keeps."""
    disc = np.hypot(*np.mgrid[:SIDE, :SIDE] - np.reshape([100, 100], (2, 1, 1))) <= 2.5
    methods = [lambda y: cs.ct.reconstruct(y, angles).x, lambda y: sirt(y, angles, 150)[0]]
    healthy = [method(sinogram) for method in methods]
    for share in 0.5, 0.1:
        lesion = -share * truth[disc].mean() * disc
        ill = sinogram + projector(angles).FP(lesion)
        ours, theirs = (
            (method(ill) - before)[disc].sum() / lesion.sum()
            for method, before in zip(methods, healthy, strict=True)
        )
        name = f"tooth, 30 views: contrast kept of a lesion 5 pixels wide and {share:.0%} darker"
        shown = f"{ours:.0%}", f"SIRT, 150 rounds, {theirs:.0%}", f"{ours / theirs:.2f}×"
        yield harness.Row(name, *shown, "none", True)


def simulated(views, degrees, photons, source_distance=None):
    """Return a noisy sinogram, made on a grid three times as fine; its angles; and the truth."""
    angles, fine = np.radians(np.arange(views) * degrees / views), phantom(3 * SIDE)
    distance = source_distance and 3 * source_distance
    exact = cs.operators.Radon(fine.shape, angles, source_distance=distance) @ fine
    exact = exact.reshape(views, SIDE, 3).mean(axis=-1) / 3
    gain = 2 / exact.max()
    counts = np.random.default_rng(0).poisson(photons * np.exp(-gain * exact))
    truth = gain * fine.reshape(SIDE, 3, SIDE, 3).mean(axis=(1, 3))
    return np.float32(-np.log(counts / photons)), angles, truth


def transforms(name, source_distance):
    angles, image = np.arange(180) * np.pi / 180, np.float32(phantom(SIDE))
    ours = cs.operators.Radon(image.shape, angles, source_distance=source_distance)
    theirs = projector(angles, source_distance)
    for way, A, run, x in (
        ("forward", ours, theirs.FP, image),
        ("adjoint", ours.H, theirs.BP, ours @ image),
    ):
        expected = run(x)
        yield harness.race(
            f"`Radon` {way}, {name}, {SIDE}×{SIDE}, 180 views, within 2% of ASTRA's strips",
            10,
            lambda y, right=expected: np.linalg.norm(y - right) < 0.02 * np.linalg.norm(right),
            lambda A=A, x=x: A @ x,
            {"ASTRA": [lambda run=run, x=x: run(x)]},
        )


def rows(data):
    if data:
        sinogram, angles = tooth(data)
        truth = projector(angles).reconstruct("FBP", sinogram)
        for name, views in TOOTH_VIEWS.items():
            yield from compare(f"tooth, {name}", sinogram[views], angles[views], truth)
        yield from lesions(sinogram[:180:6], angles[:180:6], truth)
    yield from compare("phantom, 30 views, 10,000 photons", *simulated(30, 180, 1e4))
    yield from compare("phantom, fan, 20 views", *simulated(20, 360, 1e5, DISTANCE), DISTANCE)
    yield from transforms("parallel", None)
    yield from transforms("fan", DISTANCE)


if __name__ == "__main__":
    harness.main(rows)
