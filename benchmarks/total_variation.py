"""Total variation denoising, against scikit-image.

With ``--lines``, the phantom from radial Fourier lines.
"""

import argparse
from functools import partial

import numpy as np
from skimage.data import camera
from skimage.restoration import denoise_tv_chambolle

import cosparse as cs
import harness
from cosparse.operators import Fourier, Gradient, Identity

LAM = 0.08

# Toft's version of the Shepp-Logan phantom: each ellipse's value, half axes, centre and degrees.
ELLIPSES = [
    (1.0, 0.69, 0.92, 0, 0),
    (-0.8, 0.6624, 0.874, -0.0184j, 0),
    (-0.2, 0.11, 0.31, 0.22, -18),
    (-0.2, 0.16, 0.41, -0.22, 18),
    (0.1, 0.21, 0.25, 0.35j, 0),
    (0.1, 0.046, 0.046, 0.1j, 0),
    (0.1, 0.046, 0.046, -0.1j, 0),
    (0.1, 0.046, 0.023, -0.08 - 0.605j, 0),
    (0.1, 0.023, 0.023, -0.606j, 0),
    (0.1, 0.023, 0.046, 0.06 - 0.605j, 0),
]


def phantom(side):
    ticks = np.linspace(-1, 1, side)
    plane, image = ticks - 1j * ticks[:, None], np.zeros((side, side))
    for value, width, height, centre, degrees in ELLIPSES:
        own = (plane - centre) * np.exp(-1j * np.radians(degrees))
        image += value * (np.hypot(own.real / width, own.imag / height) <= 1)
    return image


def radial_lines(side, count):
    """Return a mask with evenly spaced lines through the zero frequency, at [0, 0]."""
    keep, steps = np.zeros((side, side), bool), np.arange(1 - side // 2, side // 2)
    for angle in np.arange(count) * np.pi / count:
        direction = np.array([np.sin(angle), np.cos(angle)])
        keep[tuple(np.rint(np.outer(direction / abs(direction).max(), steps)).astype(int))] = True
    return keep


def slopes(x):
    return np.stack([np.diff(x, axis=k, append=x.take([-1], k)) for k in range(x.ndim)])


def objective(x, noisy):
    return 0.5 * np.sum((x - noisy) ** 2) + LAM * np.hypot(*slopes(x)).sum()


def lower_bound(noisy):
    """Return the dual objective after 500 accelerated gradient steps, in plain NumPy."""

    def primal(u):
        return noisy + np.diff(u[0], axis=0, prepend=0) + np.diff(u[1], axis=1, prepend=0)

    u = ahead = np.zeros((2, *noisy.shape))
    for step in range(500):
        moved = ahead + slopes(primal(ahead)) / 8
        moved *= LAM / np.maximum(np.sqrt(moved[0] ** 2 + moved[1] ** 2), LAM)
        u, ahead = moved, moved + step / (step + 3) * (moved - u)
    return 0.5 * (np.sum(noisy**2) - np.sum(primal(u) ** 2))


def rows(data):
    noisy = camera() / 255 + 0.1 * np.random.default_rng(0).normal(size=(512, 512))
    least = lower_bound(noisy)

    def ours():
        a, omega = Identity(noisy.shape), Gradient(noisy.shape)
        return cs.analysis_lasso(a, noisy, omega, LAM, isotropic=True, tol=1e-3).x

    chambolle = partial(denoise_tv_chambolle, noisy, weight=LAM, eps=0)
    yield harness.race(
        "isotropic total variation, 512×512, objective within 1e-3",
        10,
        lambda x: objective(x, noisy) <= (1 + 1e-3) * least,
        ours,
        {"scikit-image": [partial(chambolle, max_num_iter=n) for n in range(80, 400, 5)]},
    )


def fewest_lines(side, start, **options):
    """Remove one line at a time, until the phantom's relative error exceeds 1e-3."""
    image = phantom(side).astype(np.float32)
    for count in range(start, 0, -1):
        a = Fourier(radial_lines(side, count))
        x = cs.analysis_pursuit(a, a @ image, Gradient(image.shape), **options).x
        error = np.linalg.norm(x - image) / np.linalg.norm(image)
        print(f"{options}, {count} lines, {a.shape[0]} samples: error {error:.1e}", flush=True)
        if error > 1e-3:
            break


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--lines", action="store_true", help="count the phantom's lines instead")
    if parser.parse_args().lines:
        for isotropic in False, True:
            fewest_lines(256, 20, isotropic=isotropic, reweight=False)
            fewest_lines(256, 12, isotropic=isotropic, reweight=True)
    else:
        print(*rows(None))
