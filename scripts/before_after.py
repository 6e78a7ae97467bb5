"""Draw docs/images/before-after.png from photographs that scikit-image bundles.

The astronaut (NASA) is in the public domain; the cat (Stefan van der Walt), the coffee (Rachel
Michetti) and the cameraman (Lav Varshney) are CC0.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from scipy import ndimage

import cosparse as cs

OUTPUT = Path(__file__).parents[1] / "docs/images/before-after.png"
SIDE = 224


def crop(image, top, left):
    return image[top : top + SIDE, left : left + SIDE].astype(float)


def panels():
    """Yield the damage, the call, and the clean, damaged and restored pictures."""
    rng = np.random.default_rng(0)
    clean = crop(skimage.data.astronaut(), 20, 115)
    noisy = clean + 35 * rng.standard_normal(clean.shape)
    yield "noise of 35/255", "cs.denoise", clean, noisy, cs.denoise(noisy)

    clean = crop(skimage.data.chelsea(), 60, 130)
    missing = rng.random((SIDE, SIDE)) < 0.8
    holed = clean * ~missing[..., None]
    yield "80% of pixels missing", "cs.inpaint", clean, holed, cs.inpaint(holed, missing)

    kernel, photograph = np.eye(13) / 13, skimage.data.coffee().astype(float)
    clean = crop(photograph, 130, 230)
    blurred = crop(ndimage.convolve(photograph, kernel[..., None]), 130, 230)
    blurred += 1.5 * rng.standard_normal(clean.shape)
    yield "motion blur", "cs.deblur", clean, blurred, cs.deblur(blurred, kernel)

    clean = crop(skimage.data.camera(), 60, 150)
    radius = np.hypot(*np.meshgrid(*[np.fft.fftfreq(SIDE)] * 2))
    chance = rng.random(radius.shape) * radius**1.5
    A = cs.operators.Fourier(chance < np.quantile(chance, 0.15))
    recovered = cs.recover(A, A @ clean, prior="image").x
    yield "15% of Fourier samples", "cs.recover", clean, abs(A.H @ (A @ clean)), abs(recovered)


def main():
    figure, axes = plt.subplots(2, 4, figsize=(9.4, 5.15), dpi=100, layout="constrained")
    for column, (damage, call, clean, *pictures) in zip(axes.T, panels(), strict=True):
        for axis, title, picture in zip(column, (damage, call), pictures, strict=True):
            shown = picture.clip(0, 255)
            psnr = 10 * np.log10(255**2 / np.mean((shown - clean) ** 2))
            axis.imshow(shown / 255, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            axis.set_title(f"{title}: {psnr:.1f} dB", fontsize=10)
            axis.set_axis_off()
    figure.savefig(OUTPUT)


if __name__ == "__main__":
    main()
