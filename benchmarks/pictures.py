"""What the restoration benchmarks share."""

import numpy as np
from PIL import Image

from harness import Row


def grey(path):
    """Return an image file as grey levels from 0 to 255."""
    return np.asarray(Image.open(path).convert("L"), dtype=float)


def berkeley(data):
    """Return the 68 test images by number."""
    return {number: grey(data / f"berkeley/test{number:03}.png") for number in range(1, 69)}


def middle(image, side=256):
    """Return the square at an image's centre."""
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def noisy(clean, level, seed=0):
    """Return an array with white Gaussian noise added, neither rounded nor clipped."""
    return clean + level * np.random.default_rng(seed).standard_normal(clean.shape)


def psnr(clean, estimate):
    """Return the peak signal-to-noise ratio of a clipped estimate of grey levels."""
    return 10 * np.log10(255**2 / np.mean((estimate.clip(0, 255) - clean) ** 2))


def margin(workload, ours, peer, theirs, target):
    """Return the row for a figure in decibels that should exceed a peer's by ``target``."""
    gain = ours - theirs
    shown = f"{ours:.2f} dB", f"{peer}, {theirs:.2f} dB", f"{gain:+.2f} dB", f"{target:+g} dB"
    return Row(workload, *shown, gain >= target)
