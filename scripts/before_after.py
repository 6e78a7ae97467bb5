"""Draw docs/images/before-after.png from a photograph that was taken while the camera moved.

It is scikit-image's ``clock``, which Stefan van der Walt released into the public domain. The image
model has not seen it. Nobody measured the motion, so the kernel is a guess: a straight line.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from skimage.restoration import richardson_lucy

import cosparse as cs

OUTPUT = Path(__file__).parents[1] / "docs/images/before-after.png"
# The length is where the picture's cepstrum dips. The slope and the tone curve are guesses.
LENGTH, SLOPE, GAMMA = 36.5, -0.03, 1.6
SHOWN = np.s_[80:230, 130:290]


def main():
    y, x = np.mgrid[-2:3, -20:21]
    kernel = np.clip(LENGTH / 2 + 0.5 - abs(x), 0, 1) * np.clip(1 - abs(y - SLOPE * x), 0, 1)
    kernel /= kernel.sum()
    light = (skimage.data.clock() / 255) ** GAMMA
    lucy = richardson_lucy(np.pad(light, 64, "symmetric"), kernel, 50, clip=False)
    panels = {
        "as the moving camera took it": light,
        "Richardson-Lucy, 50 rounds": lucy[64:-64, 64:-64],
        "cs.deblur(photo, kernel)": cs.deblur(light, kernel),
    }
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.1), dpi=100, layout="constrained")
    for axis, (title, picture) in zip(axes, panels.items(), strict=True):
        axis.imshow(picture[SHOWN].clip(0) ** (1 / GAMMA), cmap="gray", vmin=0.3, vmax=1)
        axis.set_title(title, fontsize=11)
        axis.set_axis_off()
    figure.savefig(OUTPUT)


if __name__ == "__main__":
    main()
