"""The clean pictures that train the shipped image model: views of photographs, and synthetic ones.

docs/restoration.md credits the photographs.
"""

import io
from pathlib import Path

import numpy as np
import pywt.data
import skimage.data
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

VIEW = 256  # the side of a picture
LEAVES = VIEW // 2  # the side of a heap of dead leaves
Array = NDArray[np.float64]
Pixels = NDArray[np.uint8]
Rng = np.random.Generator

# The largest zoom at which each bundled photograph is still sharp.
BUNDLED = {
    "astronaut": 1.0,
    "chelsea": 0.9,
    "coffee": 1.0,
    "ascent": 1.0,
    "rocket": 0.9,
    "coins": 1.0,
    "grass": 1.0,
    "gravel": 1.0,
    "immunohistochemistry": 0.8,
    "brick": 1.0,
    "text": 1.0,
    "hubble_deep_field": 0.6,
    "retina": 0.4,
}


def as_pixels(picture: Array) -> Pixels:
    """Round a picture that runs from 0 to 1."""
    return np.round(255 * picture.clip(0, 1)).astype(np.uint8)


def as_jpeg(pixels: Pixels, quality: int, subsampling: int = 2) -> Pixels:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "jpeg", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(file))


def detail(pixels: Pixels) -> float:
    green = pixels[::3, :, 1].astype(np.float32)
    return float(np.minimum(abs(green[:, 2:] - green[:, :-2]), 30).mean())


class Photographs:
    """Random views, mostly of what has detail: any zoom, angle and tone curve."""

    def __init__(self, folder: Path, rng: Rng) -> None:
        self.rng = rng
        files = sorted(folder.glob("*.png"))
        if not files:
            raise SystemExit(f"{folder} holds no PNG files")
        images = [(Image.open(file).copy(), 1.0) for file in files]
        for name, zoom in BUNDLED.items():
            pixels = getattr(pywt.data if name == "ascent" else skimage.data, name)()
            images.append((Image.fromarray(pixels.astype(np.uint8)), zoom))
        self.pictures = [(np.asarray(image.convert("RGB")), zoom) for image, zoom in images]
        sides = [min(pixels.shape[:2]) * zoom for pixels, zoom in self.pictures]
        shares = sides * np.array([min(1 + detail(pixels), 9) for pixels, _ in self.pictures])
        shares[len(files) :] *= 0.7  # these are mostly grey
        self.shares = shares / shares.sum()

    def view(self, side: int = VIEW, enlargement: float = 1.0) -> Pixels:
        rng = self.rng
        pixels, sharpest = self.pictures[rng.choice(len(self.pictures), p=self.shares)]
        smallest = min(max(0.35, side / min(pixels.shape[:2]) / sharpest), 1.0)
        zoom = sharpest * rng.choice([1.0, rng.uniform(smallest, 1.0)], p=[0.3, 0.7]) * enlargement
        angle = rng.uniform(0, 90) if not 0.8 < zoom < 1.2 and rng.random() < 0.4 else 0.0
        span = round(side / zoom)
        reach = round(span * 1.45) if angle else span

        def cut() -> Pixels:
            rows, columns = (mirrored_span(rng, len_, span, reach) for len_ in pixels.shape[:2])
            return np.asarray(pixels.take(rows, 0).take(columns, 1))

        picture, edge = Image.fromarray(max(cut(), cut(), key=detail)), (reach - span) // 2
        picture = picture.rotate(angle, Image.Resampling.BICUBIC)
        picture = picture.crop((edge, edge, edge + span, edge + span))
        view = np.asarray(picture.resize((side, side), Image.Resampling.LANCZOS))
        return np.asarray(as_pixels(np.linspace(0, 1, 256) ** rng.uniform(0.7, 1.3))[view])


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


def dead_leaves(rng: Rng, textures: list[Array]) -> Pixels:
    """Textured leaves that hide one another, drawn at twice the size, sometimes out of focus."""
    side = 2 * LEAVES
    canvas = np.zeros((2 * side, 2 * side, 3), np.float32)
    base, contrast = rng.uniform(0.25, 0.7), rng.uniform(0.06, 0.28)
    tint, variety = rng.normal(1, 0.12, 3), 0.3 * rng.random() ** 2
    roughness = rng.choice([0.0, 1.0], p=[0.08, 0.92])
    count = round(np.exp(rng.uniform(np.log(6), np.log(400))))
    radii = (side / 2 * rng.uniform(1, count, count) ** -rng.uniform(0.3, 0.6)).astype(int)
    for index, radius in enumerate([side // 2] * 6 + list(radii)):
        top, left = rng.integers(side // 2, 3 * side // 2, 2) - radius
        if index == 0:
            top = left = side // 2
        start = rng.integers(side - 2 * radius + 1, size=2)
        texture = textures[rng.integers(len(textures))][start[0] :, start[1] :]
        strength = rng.choice([0.04, 0.2, 0.6], p=[0.3, 0.35, 0.35]) * rng.uniform(0.5, 1.5)
        where = leaf(rng, radius) if index else np.ones((side, side), bool)
        grain = roughness * contrast * strength * texture[: 2 * radius, : 2 * radius][where]
        fill = np.outer(rng.normal(base, contrast) + grain, tint + rng.normal(0, variety, 3))
        canvas[top : top + 2 * radius, left : left + 2 * radius][where] = fill
    picture = Image.fromarray(as_pixels(canvas[LEAVES:-LEAVES, LEAVES:-LEAVES].astype(float)))
    if rng.random() < 0.3:
        small = int(rng.integers(LEAVES // 3, LEAVES))
        picture = picture.resize((small, small), Image.Resampling.BILINEAR)
    return np.asarray(picture.resize((LEAVES, LEAVES), Image.Resampling.LANCZOS))


def fluorescence(rng: Rng, photographs: Photographs) -> Array:
    """Filaments, spots and textured bodies on a dark ground, through a lens; from 0 to 1."""
    strands = Image.new("F", (2 * VIEW, 2 * VIEW))
    for _ in range(rng.choice([0, 20, 100, 300])):
        turns = rng.normal(0, rng.uniform(0.02, 0.5), rng.integers(2, 40))
        steps = 5 * np.exp(1j * (rng.uniform(0, 7) + turns.cumsum()))
        path = complex(*rng.uniform(0, 2 * VIEW, 2)) + steps.cumsum()
        points = [(point.real, point.imag) for point in path]
        ImageDraw.Draw(strands).line(points, rng.lognormal(0, 0.5), int(rng.integers(1, 5)))
    light = np.array(strands.reduce(2), dtype=float)
    spots = rng.choice([0, 30, 300, 3000])
    light[tuple(rng.integers(VIEW, size=(2, spots)))] += rng.lognormal(1, 0.7, spots)
    body = (photographs.view(enlargement=rng.uniform(1, 2))[..., 1] / 255) ** rng.uniform(1, 2.5)
    outline = ndimage.gaussian_filter(coloured_noise(rng, VIEW), 4)
    inside = 1 + np.tanh(rng.uniform(1, 8) * (outline / outline.std() + rng.uniform(-0.5, 1.5)))
    light = (light + rng.uniform(0.3, 3) * body) * (0.02 + inside)
    sharp = ndimage.gaussian_filter(light, rng.uniform(0.6, 2.2))
    light = sharp + rng.uniform(0, 1.5) * ndimage.gaussian_filter(light, rng.uniform(3, 9))
    return np.asarray(light / light.max())


def clean_pictures(rng: Rng, photographs: Photographs, count: int) -> list[NDArray[np.generic]]:
    """Four fifths are photographs. Some have the coarser colour that JPEG leaves."""
    textures = [coloured_noise(rng, VIEW) for _ in range(80)]
    textures += [pattern(rng, VIEW) for _ in range(60)]
    for view in (photographs.view(enlargement=2)[..., 1] / 255 for _ in range(200)):
        textures.append((view - view.mean()) / (view.std() + 0.02))

    def picture() -> NDArray[np.generic]:
        chance = rng.random()
        if chance < 0.04:
            return fluorescence(rng, photographs).astype(np.float32)
        if chance < 0.2:
            heaps = [np.hstack([dead_leaves(rng, textures) for _ in range(2)]) for _ in range(2)]
            return np.vstack(heaps)
        view = photographs.view()
        return as_jpeg(view, int(rng.integers(88, 99))) if chance < 0.5 else view

    return [picture() for _ in range(count)]
