"""Synthetic pictures and signals for the restoration tests."""

import io

import numpy as np
from PIL import Image


def scene(height=64, width=80, seed=0):
    """Discs on a shaded ground, in grey levels."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    image = 90 + 30 * np.sin(x / 23 + y / 31)
    for _ in range(max(3, height * width // 700)):
        distance = np.hypot(y - rng.uniform(0, height), x - rng.uniform(0, width))
        inside = np.clip(rng.uniform(5, 16) - distance, 0, 1)
        image += inside * (rng.uniform(20, 235) - image)
    return image


def colour_scene(height=48, width=56):
    brightness, tint = scene(height, width), scene(height, width, seed=1) - 128
    return np.stack([brightness + 0.3 * tint, brightness, brightness - 0.2 * tint], axis=-1)


def volume(side=24):
    z, y, x = np.mgrid[:side, :side, :side] - side / 2
    return 60 + 2 * x + 100 * np.clip(side / 3 - np.sqrt(x**2 + y**2 + z**2), 0, 1)


def tones(length=2000):
    t = np.arange(length)
    return 60 * np.sin(0.21 * t) + 40 * np.sin(0.053 * t + 1) * (t > length / 2)


def stars(side=96, count=25):
    rng, sky = np.random.default_rng(4), np.zeros((side, side))
    sky[tuple(rng.integers(16, side - 8, (2, count)))] = 10 ** rng.uniform(3, 5, count)
    return sky


def as_jpeg(image, quality):
    file = io.BytesIO()
    Image.fromarray(image.clip(0, 255).round().astype("u1")).save(file, "jpeg", quality=quality)
    return np.asarray(Image.open(file), float)


def noisy(clean, level, seed=1):
    return clean + level * np.random.default_rng(seed).standard_normal(clean.shape)


def scattered(shape, share, seed=2):
    return np.random.default_rng(seed).random(shape) < share


def rms(error):
    return np.sqrt(np.mean(np.abs(error) ** 2))
