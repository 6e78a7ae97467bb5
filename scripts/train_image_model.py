"""Make the shipped image model again, with `cosparse learn denoiser`.

    python scripts/train_image_model.py

The training pictures are views of public-domain and CC0 photographs that scikit-image and
PyWavelets bundle, and synthetic "dead leaves": shapes of all sizes that hide one another.
docs/restoration.md credits the photographs.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pywt.data
import skimage.data
from numpy.typing import NDArray
from PIL import Image, ImageDraw

MODEL = Path(__file__).parents[1] / "crates/cosparse/src/model/cascade/image.npz"
STEPS = 20_000
SHEETS = 64
VIEW = 128  # the side of a view; a sheet is 5 x 5 of them
Array = NDArray[np.float64]
Rng = np.random.Generator

# Each photograph's share of the views, and the largest zoom at which it is still sharp.
PHOTOGRAPHS = {
    "astronaut": (5, 1.0),
    "camera": (5, 1.0),
    "chelsea": (4, 0.9),
    "coffee": (4, 1.0),
    "ascent": (3, 1.0),
    "rocket": (2, 0.9),
    "coins": (2, 1.0),
    "grass": (2, 1.0),
    "gravel": (2, 1.0),
    "immunohistochemistry": (1.5, 0.8),
    "brick": (1, 1.0),
    "text": (0.5, 1.0),
    "hubble_deep_field": (0.3, 0.8),
    "retina": (0.3, 0.45),
}


class Photographs:
    """Random grey views: any mix of the colours, zoom, angle and tone curve."""

    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self.pictures = []
        for name, (_, zoom) in PHOTOGRAPHS.items():
            pixels = np.atleast_3d(getattr(pywt.data if name == "ascent" else skimage.data, name)())
            self.pictures.append((pixels.astype(np.float32) / 255, zoom))
        shares = np.array([share for share, _ in PHOTOGRAPHS.values()])
        self.shares = shares / shares.sum()

    def view(self, side: int) -> Array:
        rng = self.rng
        pixels, sharpest = self.pictures[rng.choice(len(self.pictures), p=self.shares)]
        zoom = sharpest * rng.choice([1.0, rng.uniform(0.4, 1.0)], p=[0.25, 0.75])
        angle = rng.uniform(0, 90) if zoom < 0.8 and rng.random() < 0.5 else 0.0
        span = round(side / zoom)
        reach = round(span * 1.45) if angle else span
        rows, columns = (mirrored_span(rng, length, span, reach) for length in pixels.shape[:2])
        mix = rng.dirichlet(np.ones(pixels.shape[2]))
        grey = (pixels[rows][:, columns] * mix).sum(axis=2)
        picture = Image.fromarray(grey.astype(np.float32))
        edge = (reach - span) // 2
        picture = picture.rotate(angle, Image.Resampling.BICUBIC)
        picture = picture.crop((edge, edge, edge + span, edge + span))
        view = np.asarray(picture.resize((side, side), Image.Resampling.LANCZOS), dtype=float)
        return np.asarray(view.clip(0, 1) ** rng.uniform(0.7, 1.4))


def mirrored_span(rng: Rng, length: int, span: int, reach: int) -> NDArray[np.intp]:
    """`reach` indices centred on a random `span` of an axis, mirrored at its ends."""
    start = rng.integers(max(length - span, 0) + 1) - (reach - span) // 2
    folded = (start + np.arange(reach)) % (2 * length)
    return np.asarray(np.minimum(folded, 2 * length - 1 - folded))


def coloured_noise(rng: Rng, side: int) -> Array:
    """Noise of unit variance with a power-law spectrum, stretched in a random direction."""
    u, v = np.meshgrid(np.fft.rfftfreq(side), np.fft.fftfreq(side))
    angle, stretch = rng.uniform(0, np.pi), np.exp(abs(rng.normal(0, 1.0)))
    along, across = u * np.cos(angle) + v * np.sin(angle), v * np.cos(angle) - u * np.sin(angle)
    gain = (np.hypot(along * stretch, across) + 0.02) ** -rng.uniform(0.8, 2.0)
    noise = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((side, side))) * gain)
    return np.asarray((noise - noise.mean()) / noise.std())


def pattern(rng: Rng, side: int) -> Array:
    """Stripes or a grid, soft or sharp, slightly warped."""
    y, x = np.mgrid[:side, :side] / side
    angle = rng.choice([rng.normal(0, 0.05), rng.uniform(0, np.pi)])
    waves = []
    for turn in [0, rng.normal(np.pi / 2, 0.2)][: rng.integers(1, 3)]:
        phase = x * np.cos(angle + turn) + y * np.sin(angle + turn)
        phase += rng.normal(0, 0.02) * np.sin(rng.uniform(0, 9) * x + rng.uniform(0, 9) * y)
        wave = np.sin(2 * np.pi * phase * side / np.exp(rng.uniform(np.log(6), np.log(40))))
        waves.append(np.tanh(np.exp(rng.uniform(-1, 2)) * (wave + rng.uniform(-0.7, 0.7))))
    texture = np.max(waves, axis=0)
    return np.asarray((texture - texture.mean()) / texture.std())


def leaf(rng: Rng, radius: int) -> NDArray[np.bool_]:
    """A polygon, a rectangle, a blob or a curved twig, in a square of side `2 * radius`."""
    mask = Image.new("1", (2 * radius, 2 * radius))
    kind, angle = rng.choice(4, p=[0.25, 0.15, 0.4, 0.2]), rng.uniform(0, 2 * np.pi)
    turn = np.linspace(0, 2 * np.pi, 48)
    if kind == 0:
        points = np.exp(1j * np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 7))))
    elif kind == 1:
        points = 0.7 * (np.array([1, 1, -1, -1]) + 1j * rng.random() * np.array([1, -1, -1, 1]))
        angle = rng.normal(0, 0.04) + np.pi / 2 * rng.integers(2)
    elif kind == 2:
        ripple = sum(
            rng.normal(0, 0.2 / k) * np.cos(k * turn + 7 * rng.random()) for k in range(2, 12)
        )
        points = 0.7 * (1 + ripple) * (np.cos(turn) + 1j * rng.uniform(0.3, 1) * np.sin(turn))
    else:
        points = np.cos(turn) + 1j * rng.normal(0, 0.2) * np.cos(turn) ** 2
        points = points + 1j * np.sin(turn) * rng.uniform(0.5, 4) / radius
    points = radius * (1 + 1j + points * np.exp(1j * angle))
    ImageDraw.Draw(mask).polygon([(point.real, point.imag) for point in points], fill=1)
    return np.asarray(mask)


def dead_leaves(rng: Rng, textures: list[Array]) -> Array:
    """Textured leaves, drawn at twice the size and reduced, sometimes out of focus."""
    side = 2 * VIEW
    canvas = np.full((2 * side, 2 * side), rng.uniform(0.2, 0.8))
    base, contrast = rng.uniform(0.25, 0.7), rng.uniform(0.06, 0.28)
    count = round(np.exp(rng.uniform(np.log(6), np.log(400))))
    radii = (side / 2 * rng.uniform(1, count, count) ** -rng.uniform(0.3, 0.6)).astype(int)
    for index, radius in enumerate([side // 2] * 6 + list(radii)):
        top, left = rng.integers(side // 2, 3 * side // 2, 2) - radius
        if index == 0:
            top = left = side // 2
        start = rng.integers(side - 2 * radius + 1, size=2)
        texture = textures[rng.integers(len(textures))][start[0] :, start[1] :]
        strength = (
            contrast * rng.choice([0.04, 0.2, 0.6], p=[0.35, 0.35, 0.3]) * rng.uniform(0.5, 1.5)
        )
        fill = rng.normal(base, contrast) + strength * texture[: 2 * radius, : 2 * radius]
        where = leaf(rng, radius) if index else True
        np.copyto(canvas[top : top + 2 * radius, left : left + 2 * radius], fill, where=where)
    picture = Image.fromarray(canvas[VIEW:-VIEW, VIEW:-VIEW].astype(np.float32))
    if rng.random() < 0.3:
        picture = picture.resize(
            (int(rng.integers(VIEW // 3, VIEW)),) * 2, Image.Resampling.BILINEAR
        )
    return np.asarray(picture.resize((VIEW, VIEW), Image.Resampling.LANCZOS), dtype=float)


def sheets() -> list[NDArray[np.uint8]]:
    """The training pictures. Each holds many views, so that each spans black to white."""
    rng = np.random.default_rng(0)
    photographs = Photographs(rng)
    textures = [coloured_noise(rng, 2 * VIEW) for _ in range(80)]
    textures += [pattern(rng, 2 * VIEW) for _ in range(60)]
    for view in (photographs.view(VIEW) for _ in range(200)):
        doubled = Image.fromarray(view.astype(np.float32)).resize(
            (2 * VIEW,) * 2, Image.Resampling.LANCZOS
        )
        textures.append((np.asarray(doubled, dtype=float) - view.mean()) / (view.std() + 0.02))

    def view() -> Array:
        return photographs.view(VIEW) if rng.random() < 0.6 else dead_leaves(rng, textures)

    grids = (np.block([[view() for _ in range(5)] for _ in range(5)]) for _ in range(SHEETS))
    return [np.round(255 * grid.clip(0, 1)).astype(np.uint8) for grid in grids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="cosparse", help="the cosparse executable")
    parser.add_argument("--output", type=Path, default=MODEL)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{index:03}.png" for index in range(SHEETS)]
        for file, sheet in zip(files, sheets(), strict=True):
            Image.fromarray(sheet).save(file)
        options = ["--from-scratch", "--steps", str(STEPS), "--seed", "0", "-o", arguments.output]
        subprocess.run([arguments.command, "learn", "denoiser", *files, *options], check=True)


if __name__ == "__main__":
    main()
