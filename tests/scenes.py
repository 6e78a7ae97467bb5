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


def voice(length=90_000, seed=0):
    """Syllables of gliding pitch, with pauses between them, at a root mean square of 1."""
    rng, sound, start = np.random.default_rng(seed), np.zeros(length), 6000
    while start + (size := rng.integers(4000, 8000)) < length:
        phase = np.linspace(*rng.uniform(0.025, 0.05, 2), size).cumsum()
        partials = sum(rng.uniform(0.3, 1) * np.sin(k * phase + k * k) / k for k in range(1, 13))
        sound[start : start + size] = partials * np.hanning(size) * rng.uniform(0.5, 1)
        start += size + rng.choice([500, 9000])
    return sound / sound.std()


def plucked(length=90_000, seed=0):
    """Notes that start at once and ring on over each other, at a root mean square of 1."""
    rng, t = np.random.default_rng(seed), np.arange(length)
    sound = 1e-4 * rng.standard_normal(length)
    for start in range(-6000, length, 7000):
        age, pitch = (t - start).clip(0), 0.04 * 2 ** (rng.integers(20) / 12)
        sound += sum(np.sin(k * pitch * age) * np.exp(-k * age / 2e4) / k for k in range(1, 9))
    return sound / sound.std()


def heartbeats(length=20_000):
    """Three leads of an electrocardiogram at 1 kHz, as columns."""
    beats = np.random.default_rng(0).normal(760, 12, length // 700 + 1).cumsum() - 400
    lags = np.arange(length)[:, None] - beats
    waves = [(-150, 25), (0, 9), (22, 10), (260, 45)]
    sources = np.stack([np.exp(-(((lags - at) / width) ** 2) / 2).sum(1) for at, width in waves], 1)
    leads = sources @ [[0.1, 0.2, 0.17], [1, 0.4, 0.82], [-0.3, -0.9, -0.78], [0.3, 0.1, 0.22]]
    return leads - leads.mean(axis=0)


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
